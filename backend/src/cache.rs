//! The object cache: one file for each key.
//!
//! An entry is the object, then the backend's other results, their sizes, its cost and a checksum. ELF ignores what
//! follows it, so lld reads the file as it is, and one rename publishes all of it.

mod claim;
mod eviction;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use self::claim::Claim;
pub use self::eviction::{Capacity, Reclaimed};
use crate::Fingerprint;

const ENTRY: &str = "o";
const LOCK: &str = "lock";
const DAMAGED: &str = "damaged";
/// The object, the diagnostics, and each [`SideOutput`].
const PARTS: usize = 4;

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    /// How many entries have been set aside, and not yet told of.
    damaged: Arc<AtomicUsize>,
}

/// A file that a backend writes besides its object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SideOutput {
    SplitDwarf,
    Remarks,
}

/// What an entry holds besides the object.
#[derive(Default)]
pub(crate) struct Extras {
    pub object_size: usize,
    pub diagnostics: Vec<u8>,
    /// By [`SideOutput`].
    pub side_outputs: [Vec<u8>; 2],
    /// The backend's CPU time. Zero if it ran elsewhere.
    pub cost: Duration,
}

impl Cache {
    /// `home` is the database's folder.
    pub fn open(home: &Path) -> Self {
        let folder = home.join("objects");
        fs::create_dir(&folder).ok();
        Self { folder, damaged: Arc::default() }
    }

    pub fn contains(&self, key: Fingerprint) -> bool {
        self.path(key, ENTRY).exists()
    }

    /// The CPU time that the entry's backend took, if that was measured.
    pub fn cost(&self, key: Fingerprint) -> Option<Duration> {
        let (file, mut bytes) = (File::open(self.path(key, ENTRY)).ok()?, [0; 8]);
        file.read_exact_at(&mut bytes, file.metadata().ok()?.len().checked_sub(16)?).ok()?;
        Some(decode_cost(bytes)).filter(|cost| !cost.is_zero())
    }

    pub fn remove(&self, key: Fingerprint) {
        fs::remove_file(self.path(key, ENTRY)).ok();
    }

    /// The object and the rest. `None` if the entry is missing or was damaged.
    pub(crate) fn read(&self, key: Fingerprint) -> Option<(Vec<u8>, Extras)> {
        let mut entry = Vec::new();
        let extras = self.check(key, &mut File::open(self.path(key, ENTRY)).ok()?, &mut entry)?;
        entry.truncate(extras.object_size);
        Some((entry, extras))
    }

    /// Reads the entry into `buffer`, and sets it aside unless it is sound.
    fn check(&self, key: Fingerprint, entry: &mut File, buffer: &mut Vec<u8>) -> Option<Extras> {
        buffer.clear();
        let extras = entry.read_to_end(buffer).ok().and_then(|_| decode(buffer));
        if extras.is_none() && fs::rename(self.path(key, ENTRY), self.path(key, DAMAGED)).is_ok() {
            self.damaged.fetch_add(1, Ordering::Relaxed);
        }
        extras
    }

    /// About the entries that have been set aside since the last call.
    pub fn take_damage_note(&self) -> Option<String> {
        let (count, folder) = (self.damaged.swap(0, Ordering::Relaxed), self.folder.display());
        let objects = if count == 1 { "object was" } else { "objects were" };
        (count > 0)
            .then(|| format!("{count} cached {objects} damaged, and set aside as {folder}/*.{DAMAGED}"))
    }

    pub(crate) fn is_removed(&self) -> bool {
        !self.folder.exists()
    }

    /// Counts the entry as used.
    pub(crate) fn touch(&self, key: Fingerprint) {
        crate::touch(&self.path(key, ENTRY));
    }

    /// `None` while another thread or process has the claim.
    pub(crate) fn claim(&self, key: Fingerprint) -> Result<Option<Claim>> {
        let path = self.path(key, LOCK);
        Claim::take(&path).with_context(|| format!("cannot lock {}", path.display()))
    }

    /// `draft` is a free path on the cache's file system.
    pub(crate) fn insert(
        &self,
        key: Fingerprint,
        object: &[u8],
        extras: &Extras,
        draft: &Path,
    ) -> Result<()> {
        let [split_dwarf, remarks] = &extras.side_outputs;
        let parts = [object, &extras.diagnostics, split_dwarf, remarks];
        let numbers = parts.iter().map(|part| part.len() as u64).chain([extras.cost.as_micros() as u64]);
        let mut rest = parts[1..].concat();
        rest.extend(numbers.flat_map(u64::to_le_bytes));
        let mut checksum = Xxh3Default::new();
        [object, &rest].into_iter().for_each(|part| checksum.update(part));
        rest.extend(checksum.digest().to_le_bytes());
        File::create(draft)
            .and_then(|mut file| [object, &rest].into_iter().try_for_each(|part| file.write_all(part)))
            .and_then(|()| fs::rename(draft, self.path(key, ENTRY)))
            .with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    /// Gives the entry a second name, which outlasts its eviction.
    pub(crate) fn pin(&self, key: Fingerprint, to: &Path) {
        let path = self.path(key, ENTRY);
        let lacks_links =
            |error: io::Error| !matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound);
        if fs::hard_link(&path, to).is_err_and(lacks_links) && fs::copy(path, to).is_err() {
            // Half a copy would pass for a damaged entry.
            fs::remove_file(to).ok();
        }
    }

    /// Pins the entry, checks it, and counts it as used. `None` if it is missing or was damaged.
    pub(crate) fn check_out(&self, key: Fingerprint, to: &Path, buffer: &mut Vec<u8>) -> Option<Extras> {
        self.pin(key, to);
        let mut file = File::open(to).ok()?;
        self.check(key, &mut file, buffer).inspect(|_| drop(file.set_modified(SystemTime::now())))
    }

    fn path(&self, key: Fingerprint, extension: &str) -> PathBuf {
        self.folder.join(format!("{key}.{extension}"))
    }
}

fn decode(entry: &[u8]) -> Option<Extras> {
    let (checked, checksum) = entry.split_last_chunk()?;
    if xxh3_64(checked) != u64::from_le_bytes(*checksum) {
        return None;
    }
    let (checked, cost) = checked.split_last_chunk()?;
    let (mut rest, sizes) = checked.split_last_chunk::<{ 8 * PARTS }>()?;
    let mut parts =
        sizes.as_chunks().0.iter().map(|&size| rest.split_off(..u64::from_le_bytes(size) as usize));
    let object_size = parts.next()??.len();
    let mut next = || parts.next()?.map(<[u8]>::to_vec);
    Some(Extras {
        object_size,
        diagnostics: next()?,
        side_outputs: [next()?, next()?],
        cost: decode_cost(*cost),
    })
}

fn decode_cost(bytes: [u8; 8]) -> Duration {
    Duration::from_micros(u64::from_le_bytes(bytes))
}
