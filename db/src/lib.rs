//! Stores summaries and derived results in SQLite. No other crate speaks SQL.
//!
//! Writes go to a thread of their own, so no answer waits for the disk. Each [`LinkChanges`] is one
//! transaction: after a crash, a link's stored decisions still follow from its stored inputs.

pub mod codec;
mod command_files;
mod health;
mod rows;
mod schema;
mod store;
mod voucher;
mod write;

use std::ffi::OsString;
use std::path::PathBuf;

pub use codec::Value;
pub use command_files::CommandFiles;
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
    #[error("{0}")]
    Unsaved(String),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether starting afresh would help.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Damaged => true,
            Self::Sqlite(error) => !error.sqlite_error().is_some_and(is_caused_by_the_system),
            Self::Newer { .. } | Self::Unsaved(_) | Self::Io(_) => false,
        }
    }
}

/// Damage takes any other shape: a table that is missing, a number where a blob was, a broken constraint.
fn is_caused_by_the_system(error: &rusqlite::ffi::Error) -> bool {
    use rusqlite::ErrorCode::*;
    use rusqlite::ffi::{
        SQLITE_IOERR_CORRUPTFS, SQLITE_IOERR_READ, SQLITE_IOERR_SHORT_READ, SQLITE_READONLY,
    };
    match error.extended_code.get() {
        // The file was writable when it was opened, so its header says otherwise.
        SQLITE_READONLY => false,
        SQLITE_IOERR_READ | SQLITE_IOERR_SHORT_READ | SQLITE_IOERR_CORRUPTFS => false,
        _ => matches!(
            error.code,
            DiskFull
                | SystemIoFailure
                | CannotOpen
                | ReadOnly
                | PermissionDenied
                | DatabaseBusy
                | DatabaseLocked
                | FileLockingProtocolFailed
                | OutOfMemory
                | TooBig
        ),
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

impl Command {
    /// Whether the user gave both in the same words. The arguments of an indexed link follow from its files.
    pub fn is_given_like(&self, other: &Self) -> bool {
        (&self.directory, &self.indexed_paths) == (&other.directory, &other.indexed_paths)
            && (!self.indexed_paths.is_empty() || self.arguments == other.arguments)
    }
}
