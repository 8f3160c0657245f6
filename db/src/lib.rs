//! Stores summaries and derived results in SQLite.
