use std::fmt;
use std::hash::Hash;

use serde::{Deserialize, Serialize};
use thindb_link::Digest;
use xxhash_rust::xxh3::Xxh3Default;

/// A 128-bit hash, in halves because JSON has no number that wide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u64, u64);

impl Fingerprint {
    pub fn of(value: impl Hash) -> Self {
        let mut hasher = Xxh3Default::new();
        value.hash(&mut hasher);
        Digest(hasher.digest128()).into()
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Digest::of(bytes).into()
    }

    /// The key of an object that is patched from the one with this key. The two have their first half in common.
    pub(crate) fn patched(self, truth: impl Hash) -> Self {
        Self(self.0, Self::of((self, truth)).1)
    }

    /// Equal for the keys of all objects that come from one run of a backend.
    pub fn family(self) -> u64 {
        self.0
    }
}

impl From<Digest> for Fingerprint {
    fn from(Digest(digest): Digest) -> Self {
        Self((digest >> 64) as u64, digest as u64)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}{:016x}", self.0, self.1)
    }
}
