//! The results of questions about attributes, which are also the JSON that `attrs` prints.

use serde::{Deserialize, Serialize};
pub use thindb_queries::attributes::DeclarationPolicy;

use crate::protocol::Position;

/// Attributes as LLVM 22 spells them, one to a string.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FunctionFacts {
    pub name: String,
    pub linker_name: String,
    /// The modules whose bodies count, the prevailing one first.
    pub copies: Vec<String>,
    pub function: Vec<String>,
    #[serde(rename = "return")]
    pub result: Vec<String>,
    pub parameters: Vec<Vec<String>>,
    /// The facts that come from callers.
    pub arguments: Vec<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub functions: Vec<FunctionFacts>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FunctionAnswer {
    #[serde(flatten)]
    pub facts: FunctionFacts,
    pub sources: Vec<SourcedFact>,
    pub missing: Vec<MissingFact>,
    /// The callees whose facts the solved ones rest on.
    pub callees: Vec<String>,
    /// The number of calls that can happen, if all callers are known.
    pub calls: Option<usize>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SourcedFact {
    /// Such as `function`, `return`, `parameter 0` or `argument 0`.
    pub of: String,
    pub fact: String,
    pub source: FactSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FactSource {
    Stated,
    Solved,
    Callers,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MissingFact {
    pub of: String,
    pub fact: String,
    /// From the function to the cause.
    pub blocker: Vec<BlockerStep>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockerStep {
    pub function: String,
    pub module: String,
    /// Such as `calls log_write` or `stores`.
    pub action: String,
    /// Why nothing is known about the callee.
    pub because: Option<String>,
    pub position: Option<Position>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Overview {
    pub functions: usize,
    pub with_known_callers: usize,
    pub facts: Vec<FactCount>,
    /// Of functions that another module defines.
    pub declarations: usize,
    pub gaining_declarations: usize,
    /// Empty if lld makes the link's decisions.
    pub declaration_imports: Vec<PolicyCost>,
    pub blockers: Vec<Blocker>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FactCount {
    pub fact: String,
    pub stated: usize,
    /// The stated ones included.
    pub solved: usize,
}

/// What a policy adds to the index files, summed over modules.
#[derive(Debug, Serialize, Deserialize)]
pub struct PolicyCost {
    pub policy: DeclarationPolicy,
    pub summaries: usize,
    pub source_modules: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Blocker {
    pub name: String,
    /// How many missing function-level facts trace back to it.
    pub blocks: usize,
    /// One of its reasons, such as `has no body in bitcode`.
    pub reason: String,
}
