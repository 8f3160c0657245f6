//! Stores summaries and derived results in SQLite. No other crate speaks SQL.
//!
//! Writes go to a thread of their own, so no answer waits for the disk. Each [`LinkChanges`] is one
//! transaction: after a crash, a link's stored decisions still follow from its stored inputs.

pub mod codec;
mod schema;
mod store;
mod write;

use std::ffi::OsString;
use std::path::PathBuf;

pub use codec::Value;
pub use store::Store;
pub use write::{InputChange, LinkChanges};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the database is from a newer thindb: its format is version {found}, and this thindb knows {known}"
    )]
    Newer { found: usize, known: usize },
    #[error("the database holds a damaged record")]
    Damaged,
    #[error("database error: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether starting afresh would help.
    pub fn is_damage(&self) -> bool {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match self {
            Self::Damaged => true,
            Self::Sqlite(error) => matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase)),
            Self::Newer { .. } | Self::Io(_) => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId(pub i64);

#[derive(Clone, Debug, PartialEq)]
pub struct LinkHeader {
    pub id: LinkId,
    /// Absolute.
    pub output: PathBuf,
    /// Higher for a link that was made later.
    pub recency: i64,
    /// Why lld had to perform the latest `ld` call, if it did.
    pub handed_over: Option<String>,
    /// The major version of that lld, if it is not the one that thindb models.
    pub other_lld: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub directory: PathBuf,
    pub arguments: Vec<OsString>,
    /// What `thindb index` made the arguments from. Empty for a link line.
    pub indexed_paths: Vec<OsString>,
}
