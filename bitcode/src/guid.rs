use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasherDefault, Hasher};

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

/// What ThinLTO knows a value by: the start of the MD5 of its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Guid(pub u64);

impl Guid {
    pub fn of(name: &[u8]) -> Self {
        Self(u128::from_le_bytes(Md5::digest(name).into()) as u64)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

pub type GuidMap<V> = HashMap<Guid, V, BuildHasherDefault<GuidHasher>>;

/// A GUID is a hash already.
#[derive(Default)]
pub struct GuidHasher(u64);

impl Hasher for GuidHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write_u64(&mut self, guid: u64) {
        self.0 = guid;
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("only GUIDs are hashed")
    }
}
