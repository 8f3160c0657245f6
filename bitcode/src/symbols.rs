//! The symbol table that LLVM stores beside a module for linkers (`irsymtab`).

use bitflags::bitflags;
use bstr::BString;
use serde::{Deserialize, Serialize};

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
        &self.strings[span.offset as usize..][..span.size as usize]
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
