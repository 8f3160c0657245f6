//! The results of `odr` and `debug-info`. `--json` prints them as they are, so their field names are a promise.

use serde::{Deserialize, Serialize};

use crate::protocol::{ImportKind, Position};

#[derive(Debug, Serialize, Deserialize)]
pub struct OdrAnswer {
    pub conflicts: Vec<Conflict>,
    /// The conflicts that were silenced.
    pub accepted: Vec<String>,
    /// The accepted names that are in no conflict.
    pub needlessly_accepted: Vec<String>,
    #[serde(flatten)]
    pub modules: Checked,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Checked {
    /// How many modules describe their types.
    pub checked: usize,
    pub unchecked: Vec<Unchecked>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Unchecked {
    pub module: String,
    pub reason: Omission,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    NoDebugInfo,
    LineTablesOnly,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub name: String,
    /// Between the first two variants.
    pub difference: String,
    /// Between the first variant and each one after the second.
    pub further_differences: Vec<String>,
    /// By variant, and then in link order.
    pub definitions: Vec<Definition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub module: String,
    /// The file that the module was compiled from.
    pub source: String,
    #[serde(flatten)]
    pub position: Position,
    /// Equal for definitions that agree. Counted from one.
    pub variant: usize,
    pub bytes: u64,
    /// The module records only the size.
    pub is_declaration: bool,
}

/// What an edit did to the merge, for `thindb watch`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub new_conflicts: Vec<Conflict>,
    pub resolved_conflicts: Vec<String>,
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Overview {
    pub totals: Totals,
    pub most_duplicated: Vec<DuplicatedType>,
    pub headers: Vec<Header>,
    pub hazards: Vec<Hazard>,
    #[serde(flatten)]
    pub modules: Checked,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    /// The identifiers that some module defines.
    pub types: usize,
    pub type_definitions: usize,
    /// The identifiers that none does.
    pub undefined_types: usize,
    /// Named types without an identifier, which never merge.
    pub unmerged_types: usize,
    pub unmerged_definitions: usize,
    pub conflicts: usize,
    pub subprogram_groups: usize,
    pub groups_spanning_modules: usize,
    pub subprograms: usize,
    pub surviving_subprograms: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DuplicatedType {
    pub name: String,
    #[serde(flatten)]
    pub position: Position,
    pub definitions: usize,
    pub merges: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Header {
    pub file: String,
    /// Those that several modules define.
    pub types: usize,
    /// Their definitions after the first.
    pub duplicates: usize,
}

/// A local type whose winning copy lies in one subprogram while another copy of that subprogram uses it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hazard {
    pub name: String,
    pub function: String,
    /// The module whose subprogram is the type's scope.
    pub scope: String,
    pub users: Vec<String>,
    /// The prevailing function is described by another subprogram than the scope.
    pub displaced: bool,
    pub displaced_by: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Details {
    pub types: Vec<Type>,
    /// Types without an identifier. They have no winner.
    pub unmerged_types: Vec<Type>,
    pub subprograms: Vec<Subprogram>,
    pub hazards: Vec<Hazard>,
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub modules: Checked,
}

/// The position and size are the winner's. Modules are in link order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Type {
    pub name: String,
    pub identifier: Option<String>,
    #[serde(flatten)]
    pub position: Position,
    pub bytes: u64,
    /// Null if only code that the link drops has a copy.
    pub winner: Option<String>,
    /// False if the winner is a declaration.
    pub is_complete: bool,
    pub definitions: Vec<String>,
    pub declarations: Vec<String>,
    /// The modules whose copy has another tag than the winner, and so stays apart.
    pub split_off: Vec<String>,
    pub has_conflict: bool,
    pub receivers: Vec<Receiver>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Subprogram {
    /// Demangled.
    pub name: String,
    pub linker_name: Option<String>,
    #[serde(flatten)]
    pub position: Position,
    /// Its copies are grouped by name and position, since each is local to its unit.
    pub is_local: bool,
    pub copies: Vec<SubprogramCopy>,
    /// The names in `retained_nodes`.
    pub retained: Vec<String>,
    pub retained_nodes: Vec<RetainedNode>,
    pub receivers: Vec<Receiver>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SubprogramCopy {
    pub module: String,
    pub survives: bool,
    /// It describes a function of its module, and not just inlined code.
    pub is_out_of_line: bool,
    /// The link keeps that function.
    pub prevails: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RetainedNode {
    pub name: String,
    /// `argument`, `variable`, `label` or `import`.
    pub kind: String,
    pub argument: Option<u32>,
    pub line: u32,
    /// The line and column of each enclosing lexical block, outermost first.
    pub blocks: Vec<(u32, u32)>,
    pub modules: Vec<String>,
}

/// A ThinLTO backend that gets another module's copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receiver {
    pub into: String,
    pub from: String,
    /// The first imported symbol that brings it.
    pub through: String,
    pub kind: ImportKind,
}
