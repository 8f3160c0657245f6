use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasherDefault, Hasher};

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::module::without_escape;

/// What ThinLTO knows a value by: the start of the MD5 of its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Guid(pub u64);

impl Guid {
    pub fn of(name: &[u8]) -> Self {
        Self::of_parts([name])
    }

    /// That of an IR name. A local one counts together with its module's source file.
    pub(crate) fn of_global(name: &[u8], local_to: Option<&[u8]>) -> Self {
        let name = without_escape(name);
        match local_to {
            None => Self::of(name),
            Some([]) => Self::of_parts([b"<unknown>;", name]),
            Some(source) => Self::of_parts([source, b";", name]),
        }
    }

    fn of_parts<const COUNT: usize>(parts: [&[u8]; COUNT]) -> Self {
        let hasher = parts.into_iter().fold(Md5::new(), Md5::chain_update);
        Self(u128::from_le_bytes(hasher.finalize().into()) as u64)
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
