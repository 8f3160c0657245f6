//! What stands in for lines and checksums: their ranks in the order of first appearance.
//!
//! LLVM only copies lines and tests them for equality, so marks give the same code as true lines.

use std::borrow::Cow;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::names;

/// A stand-in for a line in a name is this, and then its rank in hexadecimal. No line is longer than the two.
pub const NAME_MARK_PREFIX: &str = "\x1ethindb\x1e";
pub const NAME_MARK_DIGITS: usize = 8;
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
    /// The lines in debug names. `None` keeps the true ones.
    pub named: Option<IndexSet<Place, DefaultHashBuilder>>,
    /// Whether a whole module has been met in which such names reach more than `.debug_str`.
    pub names_reach_further: bool,
}

impl Marks {
    pub fn new(first_line: Option<u32>, marks_names: bool) -> Self {
        Self {
            first_line,
            places: IndexSet::default(),
            checksums: IndexSet::default(),
            named: marks_names.then(IndexSet::default),
            names_reach_further: false,
        }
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

    pub fn line_in_name(&mut self, place: Place) -> u32 {
        self.named.as_mut().map_or(place.line, |named| named.insert_full(place).0 as u32)
    }

    /// For any string of the metadata.
    pub(super) fn name_text<'a>(&mut self, text: &'a [u8]) -> Cow<'a, [u8]> {
        if self.named.is_none() {
            return text.into();
        }
        let (mut marked, mut copied) = (Vec::new(), 0);
        for (digits, place) in names::lines(text) {
            marked.extend_from_slice(&text[copied..digits.start]);
            marked.extend(
                format!("{NAME_MARK_PREFIX}{:0NAME_MARK_DIGITS$x}", self.line_in_name(place)).bytes(),
            );
            copied = digits.end;
        }
        if marked.is_empty() { text.into() } else { [&marked, &text[copied..]].concat().into() }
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
