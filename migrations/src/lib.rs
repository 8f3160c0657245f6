//! The versioned SQL schema of a thindb database.

/// A database's `user_version` says how many of these it has had. A released migration never changes.
pub const MIGRATIONS: &[&str] =
    &[include_str!("../sql/0001_links.sql"), include_str!("../sql/0002_patches_and_history.sql")];
