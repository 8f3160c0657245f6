//! What a thin link needs from one bitcode file.

use std::sync::Arc;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::globals::Globals;
use crate::symbols::StoredTable;
use crate::{Container, Error, Summary, SymbolTable, summary_reader};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub kind: LtoKind,
    /// Such as `22.1.8`, or `22.1.2-rust-1.95.0-stable`.
    pub producer: String,
    pub triple: String,
    pub source_name: BString,
    pub hash: ModuleHash,
    pub symbols: SymbolTable,
    /// Empty for [`LtoKind::Unsummarized`]. For [`LtoKind::Split`], that of the thin half.
    pub summary: Arc<Summary>,
}

impl Module {
    /// Reads the global values, the summary and the symbol table, and steps over code and metadata.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let container = Container::parse(bytes)?;
        let strings = container.string_table;
        let blob = container.symbol_table.ok_or(Error::Unsupported("the bitcode has no symbol table"))?;
        let stored = StoredTable::parse(blob, strings)?;
        let globals = Globals::read(container.modules[0], strings)?;
        let (symbols, symbol_of_value) = stored.linker_symbols(&globals)?;
        let (kind, summary) = match globals.summary {
            Some((kind, block)) => (kind, summary_reader::read(block, &globals, &symbol_of_value, strings)?),
            None => (LtoKind::Unsummarized, Summary::default()),
        };
        Ok(Self {
            kind: if container.modules.len() > 1 { LtoKind::Split } else { kind },
            producer: stored.producer,
            triple: stored.triple,
            source_name: globals.source_name,
            hash: globals.hash,
            symbols,
            summary: Arc::new(summary),
        })
    }

    /// The IR name of the value in a summary slot. A profile's call targets have none.
    pub fn name(&self, slot: usize) -> Option<&[u8]> {
        let name = self.symbols.text(*self.summary.names.get(slot)?);
        Some(without_escape(name)).filter(|name| !name.is_empty())
    }
}

/// A leading `\1` only tells LLVM not to add the platform's prefix.
pub fn without_escape(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"\x01").unwrap_or(name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LtoKind {
    Thin,
    /// Full LTO, with a summary.
    Full,
    /// Full LTO, without one.
    Unsummarized,
    /// Several modules in one file, as `-fsplit-lto-unit` writes.
    Split,
}

/// The SHA-1 that the producer recorded, or zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleHash(pub [u32; 5]);

impl ModuleHash {
    /// The name under which a local of this module is exported.
    pub fn promoted_name(self, local: &[u8]) -> Vec<u8> {
        let suffix = u64::from(self.0[0]) << 32 | u64::from(self.0[1]);
        [local, format!(".llvm.{suffix}").as_bytes()].concat()
    }
}
