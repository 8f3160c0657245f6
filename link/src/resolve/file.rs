//! One object or shared library, at one place on the link line.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use object::elf::Machine;
use thindb_bitcode::Module;

use super::mention::{self, Draft, Mention, Origin};
use super::names::Names;
use crate::input::{ElfFile, Placement};
use crate::search::file_name;
use crate::{CommandLine, Unit, target};

#[derive(Clone, Debug, PartialEq)]
pub struct LinkFile {
    pub kind: FileKind,
    /// The file or its archive, as lld spells it.
    pub given: Arc<[u8]>,
    /// The absolute path of the file that holds the bytes.
    pub path: Arc<Path>,
    pub member: Option<MemberPlace>,
    pub unit: Arc<Unit>,
    /// Linked only if something needs it.
    pub lazy: bool,
    /// The position in [`CommandLine::inputs`] that it came from. `None` for a dependent library.
    pub input: Option<usize>,
    /// A linker script named it, and not the command line.
    pub in_script: bool,
    pub(super) searched: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    /// Also a fat object under `--fat-lto-objects`.
    Bitcode,
    Object,
    SharedLibrary,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MemberPlace {
    pub name: Arc<[u8]>,
    pub header_offset: u64,
    /// Within [`LinkFile::path`]. `None` in a thin archive, whose members are whole files.
    pub data: Option<Range<u64>>,
}

/// The side of a unit that the link uses.
enum View<'a> {
    Bitcode(&'a Module),
    Elf(&'a ElfFile),
}

impl LinkFile {
    fn view(&self) -> View<'_> {
        let view = match self.kind {
            FileKind::Bitcode => self.unit.bitcode().map(View::Bitcode),
            FileKind::Object | FileKind::SharedLibrary => self.unit.elf().map(View::Elf),
        };
        view.expect("a file's kind comes from its unit")
    }

    /// The global symbols that a native object defines, commons aside.
    pub fn native_definitions(&self) -> impl Iterator<Item = &[u8]> {
        let elf = self.unit.elf().filter(|_| self.kind == FileKind::Object);
        elf.into_iter().flat_map(|elf| {
            let symbols = elf.symbols.iter();
            let defined =
                symbols.filter(|it| !matches!(it.placement, Placement::Undefined | Placement::Common));
            defined.map(|symbol| elf.text(symbol.name))
        })
    }

    /// Whether a native object has any global symbol.
    pub fn has_native_symbols(&self) -> bool {
        self.kind == FileKind::Object && self.unit.has_native_symbols()
    }

    /// The signatures of the groups of which a link keeps only the first.
    pub fn comdats(&self) -> Vec<&[u8]> {
        match self.view() {
            View::Bitcode(Module { symbols, .. }) => {
                symbols.comdats.iter().filter(|it| it.deduplicates).map(|it| symbols.text(it.name)).collect()
            }
            View::Elf(elf) => elf.comdats.iter().map(|&signature| elf.text(signature)).collect(),
        }
    }

    pub(super) fn module(&self) -> Option<&Module> {
        self.unit.bitcode().filter(|_| self.kind == FileKind::Bitcode)
    }

    /// The name of the module within LTO.
    pub(super) fn identifier(&self, command: &CommandLine) -> Vec<u8> {
        let own_name = self.own_name();
        let name = command.index_output().map_or(own_name.into(), |output| output.replace_suffix(own_name));
        let Some(member) = &self.member else { return name };
        [&self.given, &b"("[..], file_name(&name), format!(" at {})", member.header_offset).as_bytes()]
            .concat()
    }

    /// Without its archive.
    pub(super) fn own_name(&self) -> &[u8] {
        self.member.as_ref().map_or(&self.given, |member| &member.name)
    }

    /// Of shared libraries with the same one, lld reads the first.
    pub(super) fn soname(&self) -> Option<&[u8]> {
        let elf = self.unit.elf().filter(|_| self.kind == FileKind::SharedLibrary)?;
        let default = if self.searched { file_name(&self.given) } else { &self.given };
        Some(elf.soname.as_ref().map_or(default, |soname| soname))
    }

    pub(super) fn machine(&self) -> Option<Machine> {
        match self.view() {
            View::Bitcode(module) => target::machine_of_triple(&module.triple),
            View::Elf(elf) => Some(Machine(elf.machine)),
        }
    }

    pub(super) fn dependent_libraries(&self) -> Vec<&[u8]> {
        match self.view() {
            View::Bitcode(Module { symbols, .. }) => {
                symbols.dependent_libraries.iter().map(|&name| symbols.text(name)).collect()
            }
            View::Elf(elf) => elf.dependent_libraries.iter().map(|name| name.as_bytes()).collect(),
        }
    }

    pub(super) fn draft(&self) -> Draft<'_> {
        match self.view() {
            View::Bitcode(module) => Draft::of_bitcode(module),
            View::Elf(elf) if self.kind == FileKind::Object => Draft::of_elf(elf, Origin::Object),
            View::Elf(elf) => Draft::of_elf(elf, Origin::SharedLibrary),
        }
    }

    pub(super) fn mentions(&self, draft: &Draft<'_>, names: &mut Names) -> Arc<Vec<Mention>> {
        Arc::new(match self.view() {
            View::Bitcode(module) => mention::of_bitcode(module, draft, names),
            View::Elf(elf) => mention::of_elf(elf, draft, names),
        })
    }

    /// Whether the two differ in their symbols at most, as far as resolution can tell.
    pub(super) fn has_same_role(&self, other: &Self) -> bool {
        fn target(file: &LinkFile) -> Option<(&str, thindb_bitcode::LtoKind)> {
            file.module().map(|module| (&*module.triple, module.kind))
        }
        (self.kind, self.own_name(), &self.path) == (other.kind, other.own_name(), &other.path)
            && (self.lazy, self.member.is_some()) == (other.lazy, other.member.is_some())
            && (Arc::ptr_eq(&self.unit, &other.unit)
                || (self.machine(), target(self), self.soname(), self.dependent_libraries())
                    == (other.machine(), target(other), other.soname(), other.dependent_libraries()))
    }

    // Details of a symbol that its mention leaves out.

    pub(super) fn spelling(&self, symbol: u32) -> &[u8] {
        match self.view() {
            View::Bitcode(Module { symbols, .. }) => symbols.text(symbols.symbols[symbol as usize].name),
            View::Elf(elf) => elf.text(elf.symbols[symbol as usize].name),
        }
    }

    /// The name that the symbol resolves as.
    pub(super) fn name(&self, symbol: u32) -> &[u8] {
        mention::split_version(self.spelling(symbol)).0
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &[u8]> {
        let count = match self.view() {
            View::Bitcode(module) => module.symbols.symbols.len(),
            View::Elf(elf) => elf.symbols.len(),
        };
        (0..count as u32).map(|symbol| self.name(symbol))
    }

    pub(super) fn size(&self, symbol: u32) -> u32 {
        match self.view() {
            View::Bitcode(module) => module.symbols.uncommon(symbol as usize).map_or(0, |it| it.common_size),
            View::Elf(elf) => elf.symbols[symbol as usize].size,
        }
    }

    pub(super) fn comdat(&self, symbol: u32) -> Option<&[u8]> {
        match self.view() {
            View::Bitcode(Module { symbols, .. }) => {
                Some(symbols.text(symbols.comdats[symbols.symbols[symbol as usize].comdat()?].name))
            }
            View::Elf(elf) => match elf.symbols[symbol as usize].placement {
                Placement::Comdat(comdat) => Some(elf.text(elf.comdats[comdat as usize])),
                _ => None,
            },
        }
    }

    pub(super) fn absolute_value(&self, symbol: u32) -> Option<u64> {
        match self.view() {
            View::Elf(elf) if let Placement::Absolute(value) = elf.symbols[symbol as usize].placement => {
                Some(value)
            }
            _ => None,
        }
    }

    /// Empty for a native symbol, and for one of module assembly.
    pub(super) fn ir_name(&self, symbol: u32) -> &[u8] {
        self.module()
            .map_or(b"", |Module { symbols, .. }| symbols.text(symbols.symbols[symbol as usize].ir_name))
    }

    /// Empty unless bitcode names one.
    pub(super) fn section(&self, symbol: u32) -> &[u8] {
        let symbols = self.module().map(|module| &module.symbols);
        symbols.and_then(|it| Some(it.text(it.uncommon(symbol as usize)?.section))).unwrap_or_default()
    }
}

impl fmt::Display for LinkFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.member {
            Some(member) => write!(formatter, "{}({})", self.given.as_bstr(), member.name.as_bstr()),
            None => write!(formatter, "{}", self.given.as_bstr()),
        }
    }
}
