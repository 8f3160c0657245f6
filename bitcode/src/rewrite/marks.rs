//! What stands in for lines and checksums: their ranks in the order of first appearance.
//!
//! LLVM only copies lines and tests them for equality, so marks give the same code as true lines.

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A stand-in for an MD5 is this, and then its rank as four big-endian bytes.
pub const CHECKSUM_PREFIX: [u8; 12] = *b"thindb\xC5\x1E\xC7\x5A\x0D\x35";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// A hash of the path. Two files that share it only share marks for equal lines, which is harmless.
    file: u32,
    pub line: u32,
}

impl Place {
    pub(super) fn new(file: u32, line: u64) -> Self {
        Self { file, line: line as u32 }
    }

    /// The upper half depends only on the last part of the path, which is all that a message surely has.
    pub(super) fn hash_path(directory: &[u8], path: &[u8]) -> u32 {
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        (xxh3_64(name) as u32) << 16 | u32::from(xxh3_64_with_seed(path, xxh3_64(directory)) as u16)
    }

    pub fn may_be_in(self, path: &[u8]) -> bool {
        self.file >> 16 == Self::hash_path(b"", path) >> 16
    }
}

/// One backend's inputs share them, so that LLVM still merges what two modules have from the same header.
pub struct Marks {
    /// `None` keeps the true lines.
    pub first_line: Option<u32>,
    pub places: IndexSet<Place, DefaultHashBuilder>,
    pub checksums: IndexSet<[u8; 16], DefaultHashBuilder>,
}

impl Marks {
    pub fn new(first_line: Option<u32>) -> Self {
        Self { first_line, places: IndexSet::default(), checksums: IndexSet::default() }
    }

    /// Line 0 means that there is none, and stays.
    pub fn line(&mut self, place: Place) -> u32 {
        if place.line == 0 {
            return 0;
        }
        let rank = self.places.insert_full(place).0 as u32;
        self.first_line.map_or(place.line, |first| first + rank)
    }

    pub fn checksum(&mut self, md5: [u8; 16]) -> u32 {
        self.checksums.insert_full(md5).0 as u32
    }

    /// For an MD5 as metadata spells it.
    pub(super) fn checksum_text(&mut self, text: &[u8]) -> Vec<u8> {
        let digits = str::from_utf8(text).ok().filter(|text| text.len() == 32);
        let Some(md5) = digits.and_then(|text| u128::from_str_radix(text, 16).ok()) else {
            return text.to_vec();
        };
        let prefix = CHECKSUM_PREFIX.iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
        format!("{prefix:024x}{:08x}", self.checksum(md5.to_be_bytes())).into_bytes()
    }
}
