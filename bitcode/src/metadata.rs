//! Debug metadata.
