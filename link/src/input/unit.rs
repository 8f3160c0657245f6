//! One object, whether it is a file of its own or a member of an archive.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use thindb_bitcode::Module;

use super::{ElfFile, Format, elf};
use crate::LinkError;
use crate::error::Result;

/// Depends on nothing but its bytes, so links can share it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Unit {
    pub digest: Digest,
    pub content: Content,
}

impl Unit {
    /// Also that of a fat object, whether or not a link uses it.
    pub fn bitcode(&self) -> Option<&Module> {
        match &self.content {
            Content::Bitcode(module) => Some(module),
            Content::Object { embedded, .. } => embedded.as_ref()?.module.as_ref().ok(),
            Content::SharedLibrary(_) | Content::Other => None,
        }
    }

    /// Whether it is a relocatable ELF file with any global symbol.
    pub fn has_native_symbols(&self) -> bool {
        matches!(&self.content, Content::Object { elf, .. } if !elf.symbols.is_empty())
    }

    pub(crate) fn elf(&self) -> Option<&ElfFile> {
        match &self.content {
            Content::Object { elf, .. } | Content::SharedLibrary(elf) => Some(elf),
            Content::Bitcode(_) | Content::Other => None,
        }
    }
}

/// The XXH3-128 hash of a unit's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub u128);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_128(bytes))
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Bitcode(Module),
    /// A relocatable ELF file.
    Object {
        elf: ElfFile,
        embedded: Option<Box<EmbeddedBitcode>>,
    },
    SharedLibrary(ElfFile),
    /// lld passes over it in an archive, and refuses it anywhere else.
    Other,
}

/// The `.llvm.lto` section of a fat object.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddedBitcode {
    /// Within the unit's bytes.
    pub data: Range<u64>,
    /// An error here only concerns links with `--fat-lto-objects`.
    pub module: Result<Module>,
}

impl Content {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        match Format::of(bytes) {
            Format::Bitcode => parse_bitcode(bytes).map(Self::Bitcode),
            Format::Elf => elf::parse(bytes),
            Format::Archive | Format::Text | Format::Other => Ok(Self::Other),
        }
    }
}

pub(super) fn parse_bitcode(bytes: &[u8]) -> Result<Module> {
    Module::parse(bytes).map_err(|error| {
        let kind = if error.is_unsupported() { LinkError::Unmodelled } else { LinkError::Damaged };
        kind(error.to_string())
    })
}
