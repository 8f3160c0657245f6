//! Keeps links current and answers questions about them.
