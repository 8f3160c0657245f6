//! Which entries leave the cache.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry};
use std::path::Path;
use std::time::Duration;

use hashbrown::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::{Cache, ENTRY, LOCK};
use crate::Fingerprint;

/// The extension of a list of the keys that the latest link of one output uses.
const USES: &str = "uses";
/// Nobody tells the cache when an output is of no further interest.
const LIFE_OF_USES: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Capacity {
    Total(u64),
    /// Besides what links use. A large program would otherwise lose some of its own objects after every link.
    Spare(u64),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reclaimed {
    pub removed_objects: usize,
    pub removed_bytes: u64,
    pub objects: usize,
    pub bytes: u64,
}

impl Cache {
    /// `draft` is a free path on the cache's file system. Without room for the list, the entries only age as others do.
    pub fn record_uses(&self, output: &Path, keys: impl Iterator<Item = Fingerprint>, draft: &Path) {
        let list = self.path(Fingerprint::of(output), USES);
        fs::write(draft, keys.dedup().join("\n")).and_then(|()| fs::rename(draft, list)).ok();
    }

    /// Evicts the least recently used entries until the rest fit.
    pub fn shrink_to(&self, capacity: Capacity) -> Reclaimed {
        self.evict(|_| true, capacity)
    }

    /// For when the disk is full.
    pub fn halve(&self) -> Reclaimed {
        self.shrink_to(Capacity::Total(self.shrink_to(Capacity::Total(u64::MAX)).bytes / 2))
    }

    /// Also keeps what those objects are patched from.
    pub fn keep_only(&self, keys: impl Iterator<Item = Fingerprint>, capacity: Capacity) -> Reclaimed {
        let wanted: HashSet<u64> = keys.map(Fingerprint::family).collect();
        let family = |path: &Path| u64::from_str_radix(path.file_stem()?.to_str()?.get(..16)?, 16).ok();
        let is_sound = |path: &Path| path.extension() == Some(OsStr::new(ENTRY));
        self.evict(|path| is_sound(path) && family(path).is_some_and(|it| wanted.contains(&it)), capacity)
    }

    fn evict(&self, is_wanted: impl Fn(&Path) -> bool, capacity: Capacity) -> Reclaimed {
        let (mut entries, mut lists) = (Vec::new(), Vec::new());
        for file in self.folder.read_dir().into_iter().flatten().flatten() {
            let path = file.path();
            if path.extension() == Some(OsStr::new(LOCK)) {
                // Dropping the claim deletes what a killed process has left.
                Claim::take(&path).ok();
            } else if path.extension() == Some(OsStr::new(USES)) {
                lists.push(file);
            } else if let Ok(metadata) = file.metadata() {
                entries.push((is_wanted(&path), metadata.modified().ok(), metadata.len(), path));
            }
        }
        let bytes = entries.iter().map(|(_, _, size, _)| size).sum();
        let mut state = Reclaimed { objects: entries.len(), bytes, ..Reclaimed::default() };
        let (Capacity::Total(mut room) | Capacity::Spare(mut room)) = capacity;
        if matches!(capacity, Capacity::Spare(_)) && bytes > room {
            let used = used_keys(&lists);
            let is_used = |path: &Path| path.file_stem().is_some_and(|key| used.contains(key));
            let spared = entries.extract_if(.., |(is_wanted, _, _, path)| *is_wanted && is_used(path));
            room += spared.map(|(_, _, size, _)| size).sum::<u64>();
        }
        entries.sort_unstable();
        for (is_wanted, _, size, path) in entries {
            if (!is_wanted || state.bytes > room) && fs::remove_file(path).is_ok() {
                (state.removed_objects, state.objects) = (state.removed_objects + 1, state.objects - 1);
                (state.removed_bytes, state.bytes) = (state.removed_bytes + size, state.bytes - size);
            }
        }
        for list in lists.iter().filter(|list| state.objects == 0 || !is_current(list)) {
            fs::remove_file(list.path()).ok();
        }
        state
    }
}

fn used_keys(lists: &[DirEntry]) -> HashSet<OsString> {
    let texts = lists.iter().filter(|list| is_current(list)).flat_map(|list| fs::read_to_string(list.path()));
    texts.flat_map(|text| text.lines().map(OsString::from).collect_vec()).collect()
}

fn is_current(list: &DirEntry) -> bool {
    let modified = list.metadata().ok().filter(fs::Metadata::is_file).and_then(|it| it.modified().ok());
    modified.is_some_and(|time| time.elapsed().unwrap_or_default() < LIFE_OF_USES)
}
