//! Reads LLVM bitcode summaries and writes ThinLTO index files.

pub mod bitstream;
mod codes;
mod container;
mod error;
mod globals;
mod guid;
pub mod index;
pub mod ir;
pub mod metadata;
mod module;
pub mod rewrite;
mod summary;
mod summary_reader;
mod symbols;

pub use container::{Container, is_bitcode};
pub use error::Error;
pub use guid::{Guid, GuidMap};
pub use module::{LtoKind, Module, ModuleHash, without_escape};
pub use summary::{
    CompatibleVtables, Definition, DefinitionKind, Edge, Flags, FunctionFlags, Hotness, IndexFlags, Linkage,
    Summary, TypeUse, TypeUseKind, VariableFlags, VirtualCall, VirtualFunction, Visibility,
};
pub use symbols::{Comdat, Span, Symbol, SymbolFlags, SymbolTable, Uncommon};
