//! The debug-info merge.
