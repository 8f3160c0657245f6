//! The results of questions. `--json` prints them as they are, so their field names are a promise.

use serde::{Deserialize, Serialize};
pub use thindb_bitcode::Hotness;
pub use thindb_queries::{ImportKind, Refusal};

#[derive(Debug, Serialize, Deserialize)]
pub struct Symbol {
    /// Demangled.
    pub name: String,
    pub linker_name: String,
    /// In decimal. It does not fit in a JSON number.
    pub guid: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub file: String,
    pub line: u32,
}

/// Answers `why-imported` and `why-not-imported` alike, so that asking the wrong one still helps.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImportAnswer {
    pub symbol: Symbol,
    pub defined_at: Option<Position>,
    pub imports: Vec<ImportReason>,
    pub refusals: Vec<RefusalReason>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportReason {
    pub into: String,
    pub from: String,
    pub kind: ImportKind,
    pub chain: Vec<ChainEdge>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RefusalReason {
    pub into: String,
    /// The copy that came nearest.
    pub from: String,
    pub reason: Refusal,
    /// The highest limit tried. A variable has none.
    pub threshold: Option<u32>,
    pub instructions: Option<u32>,
    pub linkage: String,
    /// The smallest `-import-instr-limit` that imports it along this chain.
    pub sufficient_limit: Option<u32>,
    pub chain: Vec<ChainEdge>,
}

/// The numbers are null for a reference.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChainEdge {
    pub caller: String,
    pub callee: String,
    pub edge: EdgeKind,
    pub hotness: Option<Hotness>,
    pub threshold: Option<u32>,
    pub instructions: Option<u32>,
    /// What the threshold is the product of: the base limit, the decay of each earlier call, and the
    /// multiplier of this one's hotness. Factors of one are left out.
    pub factors: Vec<f64>,
    /// The module that the callee comes from.
    pub from: Option<String>,
    pub site: Option<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EdgeKind {
    Call,
    VirtualCall,
    Reference,
    Alias,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LivenessAnswer {
    pub symbol: Symbol,
    pub live: bool,
    /// From a root to the symbol.
    pub chain: Vec<LivenessStep>,
    /// Why the chain's first symbol is a root.
    pub root: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LivenessStep {
    pub name: String,
    pub module: String,
    /// How the step before leads to this one.
    pub edge: Option<EdgeKind>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportsAnswer {
    pub module: String,
    pub imports: Vec<ImportedSymbol>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportedSymbol {
    #[serde(flatten)]
    pub symbol: Symbol,
    pub from: String,
    pub kind: ImportKind,
    /// Null for a variable.
    pub instructions: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ExportsAnswer {
    pub module: String,
    pub exports: Vec<ExportedSymbol>,
    pub notes: Vec<String>,
}

/// With no importers, it is exported because imported code refers to it.
#[derive(Debug, Serialize, Deserialize)]
pub struct ExportedSymbol {
    #[serde(flatten)]
    pub symbol: Symbol,
    /// A declaration if no module imports more than that.
    pub kind: ImportKind,
    pub importers: Vec<String>,
    pub promoted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Verification {
    pub modules: usize,
    /// Whether the binary was compared too, as it is when thindb has performed the link.
    pub compared_binary: bool,
    pub differences: Vec<Difference>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Difference {
    /// "a cold run" or "lld".
    pub against: String,
    pub module: String,
    pub difference: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub daemon: Option<Daemon>,
    pub folder: Option<String>,
    /// The latest first.
    pub links: Vec<LinkStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Daemon {
    pub pid: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LinkStatus {
    pub name: String,
    pub output: String,
    /// The ThinLTO modules that thindb decided for.
    pub modules: usize,
    /// The bitcode modules that it did not.
    pub other_modules: usize,
    pub imports: usize,
    pub backends_run: usize,
    pub backends_reused: usize,
    /// How many of the reused ones got other lines or checksums.
    pub backends_patched: usize,
    /// How many of the reused ones the daemon had run for this link.
    pub backends_ahead: usize,
    /// What `thindb index` assumed.
    pub roots: Option<String>,
    /// Why lld performed the latest `ld` call.
    pub handed_over: Option<String>,
    /// Why there are no decisions.
    pub error: Option<String>,
    /// The inputs that have vanished, and count in their last version.
    pub gone: Vec<String>,
}
