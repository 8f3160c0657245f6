//! The symbol table that LLVM stores beside a module for linkers (`irsymtab`).

use bitflags::bitflags;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::globals::Globals;

/// The symbols that a linker sees: global and not format-specific, in file order.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SymbolTable {
    /// The file's string table, which every [`Span`] of the module points into.
    pub strings: BString,
    pub symbols: Vec<Symbol>,
    pub comdats: Vec<Comdat>,
    /// Sorted by symbol.
    pub uncommons: Vec<Uncommon>,
    /// From `#pragma comment(lib, …)`.
    pub dependent_libraries: Vec<Span>,
}

impl SymbolTable {
    pub fn text(&self, span: Span) -> &[u8] {
        span.of(&self.strings)
    }

    pub fn uncommon(&self, symbol: usize) -> Option<&Uncommon> {
        let found = self.uncommons.binary_search_by_key(&symbol, |uncommon| uncommon.symbol as usize);
        found.ok().map(|position| &self.uncommons[position])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub offset: u32,
    pub size: u32,
}

impl Span {
    pub(crate) fn within(strings: &[u8], offset: u64, size: u64) -> Option<Self> {
        let span = Self { offset: offset.try_into().ok()?, size: size.try_into().ok()? };
        (offset + size <= strings.len() as u64).then_some(span)
    }

    pub(crate) fn of(self, strings: &[u8]) -> &[u8] {
        &strings[self.offset as usize..][..self.size as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: Span,
    /// Empty for a symbol of module assembly.
    pub ir_name: Span,
    pub flags: SymbolFlags,
    comdat: u32,
}

impl Symbol {
    /// A position in [`SymbolTable::comdats`].
    pub fn comdat(&self) -> Option<usize> {
        (self.comdat != u32::MAX).then_some(self.comdat as usize)
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub struct SymbolFlags: u32 {
        const HIDDEN = 1 << 0;
        const PROTECTED = 1 << 1;
        const HAS_UNCOMMON = 1 << 2;
        const UNDEFINED = 1 << 3;
        const WEAK = 1 << 4;
        const COMMON = 1 << 5;
        const INDIRECT = 1 << 6;
        /// In `llvm.used` or `llvm.compiler.used`, or undefined in module assembly. LLVM also counts runtime
        /// library calls, but which names those are is up to the linker and not to the producer.
        const USED = 1 << 7;
        const TLS = 1 << 8;
        const MAY_OMIT = 1 << 9;
        const GLOBAL = 1 << 10;
        const FORMAT_SPECIFIC = 1 << 11;
        const UNNAMED_ADDR = 1 << 12;
        const EXECUTABLE = 1 << 13;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comdat {
    pub name: Span,
    /// False for the selection kind `nodeduplicate`.
    pub deduplicates: bool,
}

/// The fields that few symbols have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uncommon {
    /// A position in [`SymbolTable::symbols`].
    pub symbol: u32,
    pub common_size: u32,
    pub common_alignment: u32,
    pub section: Span,
}

const STORED_VERSION: u32 = 3;
const NO_DEDUPLICATE: u32 = 3;
const DAMAGED: Error = Error::Damaged("the symbol table does not fit the module");

type Word = [u8; 4];

/// The table as it lies in the file: arrays of little-endian words.
pub(crate) struct StoredTable<'a> {
    pub producer: String,
    pub triple: String,
    strings: &'a [u8],
    comdats: &'a [[Word; 3]],
    symbols: &'a [[Word; 6]],
    uncommons: &'a [[Word; 6]],
    dependent_libraries: &'a [[Word; 2]],
}

impl<'a> StoredTable<'a> {
    pub fn parse(blob: &'a [u8], strings: &'a [u8]) -> Result<Self, Error> {
        let (&version, header) = blob.as_chunks().0.split_first().ok_or(DAMAGED)?;
        if u32::from_le_bytes(version) != STORED_VERSION {
            return Err(Error::Unsupported("the bitcode is from an LLVM newer than 22 or older than 13"));
        }
        let &[producer, _modules, comdats, symbols, uncommons, triple, _source, _coff_options, libraries, ..] =
            header.as_chunks().0
        else {
            return Err(DAMAGED);
        };
        let text =
            |range| span(strings, range).map(|span| String::from_utf8_lossy(span.of(strings)).into_owned());
        Ok(Self {
            producer: text(producer)?,
            triple: text(triple)?,
            strings,
            comdats: array(blob, comdats)?,
            symbols: array(blob, symbols)?,
            uncommons: array(blob, uncommons)?,
            dependent_libraries: array(blob, libraries)?,
        })
    }

    /// The table, and by value id each global's position in it.
    pub fn linker_symbols(&self, globals: &Globals<'_>) -> Result<(SymbolTable, Vec<Option<u32>>), Error> {
        let strings = self.strings;
        let comdat = |&[offset, size, selection]: &[Word; 3]| {
            let deduplicates = u32::from_le_bytes(selection) != NO_DEDUPLICATE;
            Ok(Comdat { name: span(strings, [offset, size])?, deduplicates })
        };
        let libraries = self.dependent_libraries.iter().map(|&name| span(strings, name));
        let mut table = SymbolTable {
            strings: strings.into(),
            symbols: Vec::with_capacity(self.symbols.len()),
            comdats: self.comdats.iter().map(comdat).collect::<Result<_, _>>()?,
            uncommons: Vec::new(),
            dependent_libraries: libraries.collect::<Result<_, _>>()?,
        };
        let kept = self.keep_visible_symbols(&mut table)?;
        table.symbols.shrink_to_fit();

        let positions = globals.symbol_positions();
        let symbol_of_value = positions.iter().map(|&position| kept.get(position).copied().ok_or(DAMAGED));
        let symbol_of_value = symbol_of_value.collect::<Result<Vec<_>, _>>()?;
        if let Some(used) = globals.used(strings)? {
            for &symbol in symbol_of_value.iter().flatten() {
                table.symbols[symbol as usize].flags -= SymbolFlags::USED;
            }
            for symbol in used.into_iter().filter_map(|value| symbol_of_value[value]) {
                table.symbols[symbol as usize].flags |= SymbolFlags::USED;
            }
        }
        Ok((table, symbol_of_value))
    }

    /// Returns where each stored symbol went.
    fn keep_visible_symbols(&self, table: &mut SymbolTable) -> Result<Vec<Option<u32>>, Error> {
        let mut uncommons = self.uncommons.iter();
        let mut kept = Vec::with_capacity(self.symbols.len());
        for &[offset, size, ir_offset, ir_size, comdat, flags] in self.symbols {
            let mut flags = SymbolFlags::from_bits_truncate(u32::from_le_bytes(flags));
            let uncommon = flags.contains(SymbolFlags::HAS_UNCOMMON).then(|| uncommons.next().ok_or(DAMAGED));
            if !flags.contains(SymbolFlags::GLOBAL) || flags.contains(SymbolFlags::FORMAT_SPECIFIC) {
                kept.push(None);
                continue;
            }
            let position = table.symbols.len() as u32;
            if let Some(&[size, alignment, _, _, section_offset, section_size]) = uncommon.transpose()? {
                table.uncommons.push(Uncommon {
                    symbol: position,
                    common_size: u32::from_le_bytes(size),
                    common_alignment: u32::from_le_bytes(alignment),
                    section: span(self.strings, [section_offset, section_size])?,
                });
            }
            let ir_name = span(self.strings, [ir_offset, ir_size])?;
            if ir_name.size == 0 {
                flags.set(SymbolFlags::USED, flags.contains(SymbolFlags::UNDEFINED));
            }
            let name = span(self.strings, [offset, size])?;
            let symbol = Symbol { name, ir_name, flags, comdat: u32::from_le_bytes(comdat) };
            if symbol.comdat().is_some_and(|comdat| comdat >= table.comdats.len()) {
                return Err(DAMAGED);
            }
            table.symbols.push(symbol);
            kept.push(Some(position));
        }
        Ok(kept)
    }
}

fn span(strings: &[u8], range: [Word; 2]) -> Result<Span, Error> {
    let [offset, size] = range.map(u32::from_le_bytes);
    Span::within(strings, offset.into(), size.into()).ok_or(DAMAGED)
}

fn array<const WORDS: usize>(blob: &[u8], range: [Word; 2]) -> Result<&[[Word; WORDS]], Error> {
    let [offset, count] = range.map(|word| u32::from_le_bytes(word) as usize);
    let words = blob.get(offset..).ok_or(DAMAGED)?.as_chunks().0;
    words.as_chunks().0.get(..count).ok_or(DAMAGED)
}
