//! The versioned SQL schema of a thindb database.
