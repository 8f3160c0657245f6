//! The files besides a link's inputs that shape its output: profiles, ordering files, and what assembly reads.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::stamp::Stamp;
use crate::{Fingerprint, OsText};

/// One version of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observed {
    pub path: OsText,
    pub stamp: Option<Stamp>,
    /// `None` if it cannot be read.
    pub contents: Option<Fingerprint>,
    is_settled: bool,
}

impl Observed {
    pub fn is_current(&self) -> bool {
        let path = self.path.as_path();
        Stamp::of(path) == self.stamp && (self.is_settled || Self::of(path).contents == self.contents)
    }

    fn of(path: &Path) -> Self {
        let (started, stamp) = (SystemTime::now(), Stamp::of(path));
        let contents = path.is_file().then(|| fs::read(path).ok()).flatten();
        let is_settled = stamp.is_none_or(|stamp| stamp.is_settled_at(started));
        Self {
            path: path.into(),
            stamp,
            contents: contents.as_deref().map(Fingerprint::of_bytes),
            is_settled,
        }
    }
}

/// Reads a file again only if it may have changed.
#[derive(Default)]
pub struct Observer(HashMap<PathBuf, Observed>);

impl Observer {
    pub fn observe(&mut self, path: &Path) -> Observed {
        match self.0.get(path) {
            Some(known) if known.is_settled && known.is_current() => known.clone(),
            _ => self.0.entry(path.to_owned()).insert(Observed::of(path)).get().clone(),
        }
    }
}
