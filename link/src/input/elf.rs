//! The global symbols of native objects and shared libraries.

use bstr::BString;
use hashbrown::HashMap;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{Endianness, FileKind, ReadRef, SectionIndex, SymbolIndex};
use serde::{Deserialize, Serialize};
use thindb_bitcode::Span;

use super::unit::{Content, EmbeddedBitcode, parse_bitcode};
use crate::LinkError;
use crate::error::Result;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ElfFile {
    pub(crate) machine: u16,
    strings: BString,
    /// A shared library's versioned symbols appear under the names that lld gives them: `name@VERSION`, and
    /// for a default version also plain `name`.
    pub(crate) symbols: Vec<ElfSymbol>,
    /// The signatures of COMDAT groups.
    pub(crate) comdats: Vec<Span>,
    pub(crate) dependent_libraries: Vec<BString>,
    pub(crate) soname: Option<BString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ElfSymbol {
    pub name: Span,
    pub placement: Placement,
    pub binding: Binding,
    pub visibility: Visibility,
    pub symbol_type: SymbolType,
    /// Saturated, since it is only compared with the sizes of common symbols.
    pub size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Placement {
    Undefined,
    Common,
    Absolute(u64),
    Section,
    /// A position in [`ElfFile::comdats`].
    Comdat(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Binding {
    #[default]
    Global,
    Weak,
    Unique,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Visibility {
    Default,
    Protected,
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum SymbolType {
    Unspecified,
    ThreadLocal,
    Ordinary,
}

impl ElfFile {
    pub(crate) fn text(&self, span: Span) -> &[u8] {
        &self.strings[span.offset as usize..][..span.size as usize]
    }

    fn store(&mut self, parts: &[&[u8]]) -> Result<Span, Damage> {
        let start = self.strings.len();
        parts.iter().for_each(|part| self.strings.extend_from_slice(part));
        let end = u32::try_from(self.strings.len()).map_err(|_| Damage("names take over 4 GB".into()))?;
        Ok(Span { offset: start as u32, size: end - start as u32 })
    }
}

const BITCODE_SECTION: &[u8] = b".llvm.lto";

pub(super) fn parse(bytes: &[u8]) -> Result<Content> {
    let content = match FileKind::parse(bytes) {
        Ok(FileKind::Elf32) => Reader::<FileHeader32<Endianness>, _>::new(bytes).and_then(Reader::content),
        _ => Reader::<FileHeader64<Endianness>, _>::new(bytes).and_then(Reader::content),
    };
    content.map_err(|Damage(cause)| LinkError::Damaged(format!("damaged ELF file: {cause}")))
}

/// Reads no more than the section headers and their names.
pub(crate) fn has_embedded_bitcode<'data>(data: impl ReadRef<'data>) -> bool {
    let section = match FileKind::parse(data) {
        Ok(FileKind::Elf32) => Reader::<FileHeader32<Endianness>, _>::new(data).map(|it| it.bitcode_range()),
        _ => Reader::<FileHeader64<Endianness>, _>::new(data).map(|it| it.bitcode_range()),
    };
    matches!(section, Ok(Some(_)))
}

struct Damage(String);

impl From<object::Error> for Damage {
    fn from(error: object::Error) -> Self {
        Self(error.to_string())
    }
}

struct Reader<'data, Elf: FileHeader, R: ReadRef<'data>> {
    data: R,
    endian: Endianness,
    header: &'data Elf,
    sections: SectionTable<'data, Elf, R>,
    file: ElfFile,
}

impl<'data, Elf: FileHeader<Endian = Endianness>, R: ReadRef<'data>> Reader<'data, Elf, R> {
    fn new(data: R) -> Result<Self, Damage> {
        let header = Elf::parse(data)?;
        let endian = header.endian()?;
        let file = ElfFile { machine: header.e_machine(endian).0, ..ElfFile::default() };
        Ok(Self { data, endian, header, sections: header.sections(endian, data)?, file })
    }

    fn content(mut self) -> Result<Content, Damage> {
        Ok(match self.header.e_type(self.endian) {
            elf::ET_REL => {
                self.read_object()?;
                Content::Object { embedded: self.embedded_bitcode()?, elf: self.file }
            }
            elf::ET_DYN => {
                self.read_shared_library()?;
                Content::SharedLibrary(self.file)
            }
            _ => Content::Other,
        })
    }

    /// Offset and size. A section of one byte only marks where bitcode would be.
    fn bitcode_range(&self) -> Option<(u64, u64)> {
        let (_, section) = self.sections.section_by_name(self.endian, BITCODE_SECTION)?;
        section.file_range(self.endian).filter(|&(_, size)| size > 1)
    }

    fn embedded_bitcode(&self) -> Result<Option<Box<EmbeddedBitcode>>, Damage> {
        let Some((offset, size)) = self.bitcode_range() else { return Ok(None) };
        let bytes = self.data.read_bytes_at(offset, size).map_err(|()| Damage(".llvm.lto is cut".into()))?;
        Ok(Some(Box::new(EmbeddedBitcode { data: offset..offset + size, module: parse_bitcode(bytes) })))
    }

    fn read_object(&mut self) -> Result<(), Damage> {
        let (endian, data) = (self.endian, self.data);
        let symbols = self.sections.symbols(endian, data, elf::SHT_SYMTAB)?;
        let mut comdat_of_section = HashMap::new();
        for section in self.sections.iter() {
            if let Some((elf::GRP_COMDAT, members)) = section.group(endian, data)? {
                let signature = symbols.symbol(SymbolIndex(section.sh_info(endian) as usize))?;
                let signature = self.file.store(&[symbols.symbol_name(endian, signature)?])?;
                let comdat = self.file.comdats.len() as u32;
                self.file.comdats.push(signature);
                let members = members.iter().map(|member| SectionIndex(member.get(endian) as usize));
                comdat_of_section.extend(members.map(|member| (member, comdat)));
            } else if section.sh_type(endian) == elf::SHT_LLVM_DEPENDENT_LIBRARIES {
                let names = section.data(endian, data)?.split_inclusive(|&byte| byte == 0);
                self.file.dependent_libraries.extend(names.map(|name| name[..name.len() - 1].into()));
            }
        }
        for (index, symbol) in self.globals(&symbols)? {
            let placement = match symbols.symbol_section(endian, symbol, index)? {
                Some(section) => comdat_of_section
                    .get(&section)
                    .map_or(Placement::Section, |&comdat| Placement::Comdat(comdat)),
                None if symbol.is_undefined(endian) => Placement::Undefined,
                None if symbol.st_shndx(endian) == elf::SHN_COMMON => Placement::Common,
                None => Placement::Absolute(symbol.st_value(endian).into()),
            };
            self.add(&[symbols.symbol_name(endian, symbol)?], symbol, placement)?;
        }
        Ok(())
    }

    fn read_shared_library(&mut self) -> Result<(), Damage> {
        let (endian, data) = (self.endian, self.data);
        let dynamic = self.sections.dynamic_table(endian, data)?;
        for entry in dynamic.iter().filter(|entry| entry.tag == elf::DT_SONAME) {
            self.file.soname = Some(dynamic.string(entry)?.into());
        }
        let symbols = self.sections.symbols(endian, data, elf::SHT_DYNSYM)?;
        let versions = self.sections.versions(endian, data)?.unwrap_or_default();
        for (index, symbol) in self.globals(&symbols)? {
            let name = symbols.symbol_name(endian, symbol)?;
            let undefined = symbol.is_undefined(endian);
            let placement = if undefined { Placement::Undefined } else { Placement::Section };
            let version_index = versions.version_index(endian, index);
            let version = versions.version(version_index.index())?;
            if version.is_none() || !(undefined || version_index.is_hidden()) {
                self.add(&[name], symbol, placement)?;
            }
            if let Some(version) = version {
                self.add(&[name, b"@", version.name()], symbol, placement)?;
            }
        }
        Ok(())
    }

    fn globals(
        &self,
        symbols: &SymbolTable<'data, Elf, R>,
    ) -> Result<impl Iterator<Item = (SymbolIndex, &'data Elf::Sym)> + use<'data, Elf, R>, Damage> {
        let locals = match symbols.is_empty() {
            true => 0,
            false => self.sections.section(symbols.section())?.sh_info(self.endian),
        };
        Ok(symbols.enumerate().skip(locals as usize))
    }

    fn add(&mut self, name: &[&[u8]], symbol: &Elf::Sym, placement: Placement) -> Result<(), Damage> {
        let binding = match symbol.st_bind() {
            elf::STB_GLOBAL => Binding::Global,
            elf::STB_WEAK => Binding::Weak,
            elf::STB_GNU_UNIQUE => Binding::Unique,
            _ => return Err(Damage(format!("{} is not global", BString::from(name.concat())))),
        };
        let visibility = match symbol.st_visibility() {
            elf::STV_DEFAULT => Visibility::Default,
            elf::STV_PROTECTED => Visibility::Protected,
            _ => Visibility::Hidden,
        };
        let symbol_type = match symbol.st_type() {
            elf::STT_NOTYPE => SymbolType::Unspecified,
            elf::STT_TLS => SymbolType::ThreadLocal,
            _ => SymbolType::Ordinary,
        };
        let size = u32::try_from(symbol.st_size(self.endian).into()).unwrap_or(u32::MAX);
        let name = self.file.store(name)?;
        self.file.symbols.push(ElfSymbol { name, placement, binding, visibility, symbol_type, size });
        Ok(())
    }
}
