//! The thin link as incremental queries.
