//! Reads LLVM bitcode summaries and writes ThinLTO index files.

mod module;
mod symbols;

pub use module::{LtoKind, Module, ModuleHash};
pub use symbols::{Comdat, Span, Symbol, SymbolFlags, SymbolTable, Uncommon};

#[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Summary;
