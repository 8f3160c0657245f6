//! Small edits to ELF objects. They make a plain link treat the backends' objects as lld treats its own.

use std::mem::offset_of;

use anyhow::{Result, bail, ensure};
use bstr::BString;
use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable};
use object::{Architecture, BinaryFormat, Endianness, LittleEndian as Le, SymbolIndex, write};
use serde::{Deserialize, Serialize};

/// What a native object has that bitcode has won. The backends' objects come last, and would lose.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Losses {
    /// Sorted.
    pub symbols: Vec<BString>,
    /// Sorted.
    pub comdats: Vec<BString>,
}

impl Losses {
    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty() && self.comdats.is_empty()
    }

    /// Turns the lost definitions into references, and excludes the sections of the lost groups.
    pub fn apply(&self, object: &mut [u8]) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let lists =
            |list: &[BString], name: &[u8]| list.binary_search_by(|it| it.as_slice().cmp(name)).is_ok();
        let sections = sections(object)?;
        let symbols = sections.symbols(Le, &*object, elf::SHT_SYMTAB)?;
        let mut edits = Vec::new();
        for symbol in symbols.iter().filter(|symbol| symbol.st_bind() != elf::STB_LOCAL) {
            if lists(&self.symbols, symbols.symbol_name(Le, symbol)?) {
                // The section, the value and the size are the last fields, and are zero in a reference.
                let start = offset_of!(Sym64<Le>, st_shndx);
                edits.push((offset(object, symbol) + start, vec![0; size_of::<Sym64<Le>>() - start]));
            }
        }
        for group in sections.iter() {
            let Some((_, members)) = group.group(Le, &*object)? else { continue };
            let signature = symbols.symbol(SymbolIndex(group.sh_info(Le) as usize))?;
            if lists(&self.comdats, symbols.symbol_name(Le, signature)?) {
                for member in members {
                    let header = sections.section(object::SectionIndex(member.get(Le) as usize))?;
                    let flags = header.sh_flags(Le) | elf::SHF_EXCLUDE;
                    let place = offset(object, header) + offset_of!(SectionHeader64<Le>, sh_flags);
                    edits.push((place, flags.0.to_le_bytes().to_vec()));
                }
            }
        }
        edits.into_iter().for_each(|(start, bytes)| object[start..][..bytes.len()].copy_from_slice(&bytes));
        Ok(())
    }
}

/// The thin link has already chosen among the copies, so no group of a backend may be discarded as a duplicate.
/// Fails for what is no object at all.
pub fn keep_all_groups(object: &mut [u8]) -> Result<()> {
    let sections = sections(object)?;
    ensure!(!sections.is_empty(), "it has no sections");
    let mut starts = Vec::new();
    for section in sections.iter() {
        starts.extend(section.group(Le, &*object)?.map(|_| section.sh_offset(Le) as usize));
    }
    starts.into_iter().for_each(|start| object[start..][..size_of::<u32>()].fill(0));
    Ok(())
}

/// An object that only refers to `names`, weakly and as hidden. That keeps them out of the dynamic symbol table.
pub fn hiding(names: &[BString], triple: &str) -> Result<Vec<u8>> {
    let Some(architecture) = architecture(triple) else { bail!("no objects can be written for {triple}") };
    let mut object = write::Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    for name in names {
        object.add_symbol(write::Symbol {
            name: name.to_vec(),
            value: 0,
            size: 0,
            kind: object::SymbolKind::Unknown,
            scope: object::SymbolScope::Linkage,
            weak: true,
            section: write::SymbolSection::Undefined,
            flags: object::SymbolFlags::None,
        });
    }
    // lld drops a protection, such as branch tracking, unless every object claims it. This one has no code.
    let property = match architecture {
        Architecture::Aarch64 => elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
        _ => elf::GNU_PROPERTY_X86_FEATURE_1_AND,
    };
    object.add_elf_gnu_property_u32(property, u32::MAX);
    Ok(object.write()?)
}

/// `None` for a target on which clang's backend is not known to equal lld's.
pub fn architecture(triple: &str) -> Option<Architecture> {
    match triple.split('-').next()? {
        _ if triple.ends_with("x32") || triple.ends_with("ilp32") => None,
        "x86_64" => Some(Architecture::X86_64),
        "aarch64" => Some(Architecture::Aarch64),
        _ => None,
    }
}

pub fn sections(object: &[u8]) -> object::Result<SectionTable<'_, FileHeader64<Le>>> {
    FileHeader64::<Le>::parse(object)?.sections(Le, object)
}

pub fn offset<T>(object: &[u8], part: &T) -> usize {
    std::ptr::from_ref(part).addr() - object.as_ptr().addr()
}
