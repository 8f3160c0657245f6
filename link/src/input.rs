//! One file on a link line, parsed as far as resolution needs.

mod elf;
mod unit;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use object::read::archive::ArchiveFile;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::elf::ElfFile;
pub(crate) use self::elf::{Binding, ElfSymbol, Placement, SymbolType, Visibility, has_embedded_bitcode};
pub use self::unit::{Content, Digest, EmbeddedBitcode, Unit};
use crate::LinkError;
use crate::error::{Result, unmodelled};

/// `U` stands for a unit, so that a file can be stored apart from its units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputFile<U = Arc<Unit>> {
    Single(U),
    Archive(Vec<Member<U>>),
    ThinArchive(Vec<ThinMember>),
    Script(BString),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member<U = Arc<Unit>> {
    pub name: BString,
    pub header_offset: u64,
    pub data: Range<u64>,
    pub unit: U,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThinMember {
    /// Absolute, or relative to the archive's directory.
    pub path: BString,
    pub header_offset: u64,
}

type KnownUnits<'a> = &'a (dyn Fn(Digest) -> Option<Arc<Unit>> + Sync);

impl InputFile {
    /// Parses only the units that `known` does not return. `path` serves for messages.
    pub fn parse(path: &Path, bytes: &[u8], known: KnownUnits) -> Result<Self> {
        let file = match Format::of(bytes) {
            Format::Archive => parse_archive(bytes, known),
            Format::Text => Ok(Self::Script(bytes.into())),
            Format::Bitcode | Format::Elf | Format::Other => parse_unit(bytes, known).map(Self::Single),
        };
        file.map_err(|error| error.within(path.display()))
    }
}

impl<U> InputFile<U> {
    pub fn units(&self) -> impl Iterator<Item = &U> {
        let (single, members) = match self {
            Self::Single(unit) => (Some(unit), &[][..]),
            Self::Archive(members) => (None, &members[..]),
            Self::ThinArchive(_) | Self::Script(_) => (None, &[][..]),
        };
        single.into_iter().chain(members.iter().map(|member| &member.unit))
    }

    pub fn try_map<V, E>(&self, mut map: impl FnMut(&U) -> Result<V, E>) -> Result<InputFile<V>, E> {
        Ok(match self {
            Self::Single(unit) => InputFile::Single(map(unit)?),
            Self::Archive(members) => {
                let members = members.iter().map(|member| Ok(member.with_unit(map(&member.unit)?)));
                InputFile::Archive(members.collect::<Result<_, E>>()?)
            }
            Self::ThinArchive(members) => InputFile::ThinArchive(members.clone()),
            Self::Script(text) => InputFile::Script(text.clone()),
        })
    }
}

impl<U> Member<U> {
    fn with_unit<V>(&self, unit: V) -> Member<V> {
        Member { name: self.name.clone(), header_offset: self.header_offset, data: self.data.clone(), unit }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Bitcode,
    Elf,
    Archive,
    Text,
    Other,
}

impl Format {
    /// How many of a file's first bytes tell its format.
    pub const PREFIX: usize = 64;

    pub fn of(bytes: &[u8]) -> Self {
        if thindb_bitcode::is_bitcode(bytes) {
            Self::Bitcode
        } else if bytes.starts_with(b"\x7fELF") {
            Self::Elf
        } else if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") {
            Self::Archive
        } else if bytes.iter().take(Self::PREFIX).any(|&byte| byte == 0) {
            Self::Other
        } else {
            Self::Text
        }
    }
}

fn parse_unit(bytes: &[u8], known: KnownUnits) -> Result<Arc<Unit>> {
    let digest = Digest::of(bytes);
    known(digest).map_or_else(|| Ok(Arc::new(Unit { digest, content: Content::parse(bytes)? })), Ok)
}

fn parse_archive(bytes: &[u8], known: KnownUnits) -> Result<InputFile> {
    let damaged = |error: object::Error| LinkError::Damaged(format!("damaged archive: {error}"));
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    let mut members = Vec::new();
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let header = member.header().ok_or_else(|| unmodelled!("this kind of archive is not modelled"))?;
        let header_offset = (std::ptr::from_ref(header).addr() - bytes.as_ptr().addr()) as u64;
        let (start, size) = member.file_range();
        let data = member.data(bytes).map_err(|error| damaged(error).within(member.name().as_bstr()))?;
        members.push(Member {
            name: member.name().into(),
            header_offset,
            data: start..start + size,
            unit: data,
        });
    }
    if archive.is_thin() {
        let thin = |member: Member<_>| ThinMember { path: member.name, header_offset: member.header_offset };
        return Ok(InputFile::ThinArchive(members.into_iter().map(thin).collect()));
    }
    let parse = |member: &Member<&[u8]>| match parse_unit(member.unit, known) {
        Ok(unit) => Ok(member.with_unit(unit)),
        Err(error) => Err(error.within(&member.name)),
    };
    // Collected in two steps so that the first error is reported, whichever thread finds one first.
    let parsed: Vec<_> = members.par_iter().map(parse).collect();
    parsed.into_iter().collect::<Result<_>>().map(InputFile::Archive)
}
