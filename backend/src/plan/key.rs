//! Everything that a backend's object depends on, in parts, so that a change can be traced.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thindb_bitcode::{Flags, Guid};

use super::Identity;
use crate::{Fingerprint, OsText};

/// Raise it when the same parts come to mean another object.
const FORMAT: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyParts {
    pub compiler: Fingerprint,
    pub options: Fingerprint,
    /// The module itself and those that it imports from, in the order of the index.
    pub sources: Vec<Source>,
    /// The module's own position among them.
    pub own: usize,
    /// Which lines and checksums of the sources are the same; or the lines themselves, if the backend gets those.
    pub lines: Fingerprint,
    /// Profiles, and what assembly reads. `None` for a file that is missing.
    pub files: Vec<(OsText, Option<Fingerprint>)>,
    /// The thin link's decisions, as the backend gets them.
    pub index: Fingerprint,
    /// The gist of the index, ascending by GUID. It only serves to explain.
    pub entries: Arc<[Entry]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub module: Identity,
    /// Of the bitcode that the backend gets.
    pub contents: Fingerprint,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub guid: Guid,
    pub origin: Origin,
    pub flags: Flags,
    pub kind_flags: u16,
    /// A hash of its code or contents, or zero.
    pub gist: u32,
    /// A constant that is named after its contents. The thin link knows it by another GUID.
    pub is_renamed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Own,
    /// A position in [`KeyParts::sources`].
    Imported(u32),
    /// Defined elsewhere in the output, and not imported.
    Declared,
}

impl KeyParts {
    pub fn key(&self) -> Fingerprint {
        Fingerprint::of((
            FORMAT,
            self.compiler,
            self.options,
            &self.sources,
            self.own,
            self.lines,
            &self.files,
            self.index,
        ))
    }
}
