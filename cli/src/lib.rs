//! A persistent, incremental ThinLTO summary database.
