//! What a thin link needs from one bitcode file.

use std::sync::Arc;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::{Summary, SymbolTable};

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
