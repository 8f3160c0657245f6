//! The results of `impact`, `what-if` and `report`. `--json` prints them, so their field names are a promise.

use serde::{Deserialize, Serialize};

use crate::debug_info::OdrAnswer;

/// Of running some backends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub backends: usize,
    /// The CPU time that they last took. Null if none was measured.
    pub seconds: Option<f64>,
    /// How many of the backends `seconds` leaves out.
    pub unmeasured: usize,
    /// In the live functions that they compile, imported ones included.
    pub instructions: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Impact {
    /// The symbol or the module.
    pub name: String,
    /// In link order.
    pub backends: Vec<Backend>,
    pub cost: Cost,
    pub whole_link: Cost,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Backend {
    pub module: String,
    pub reason: Involvement,
    pub seconds: Option<f64>,
    pub instructions: u64,
}

/// How a module comes to hold some code, from the closest to the loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Involvement {
    Defines,
    Inlines,
    Imports,
}

/// Both lists start with the costliest.
#[derive(Debug, Serialize, Deserialize)]
pub struct HotSpots {
    pub modules: Vec<HotSpot>,
    pub functions: Vec<HotSpot>,
    pub whole_link: Cost,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HotSpot {
    /// The function, or the module's source file.
    pub name: String,
    pub module: String,
    pub cost: Cost,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WhatIf {
    pub before: ImportTotals,
    pub after: ImportTotals,
    /// The modules whose imports would differ.
    pub changed_modules: usize,
    /// Functions come before variables, and among each the one that most modules would gain or lose.
    pub gained: Vec<ImportShift>,
    pub lost: Vec<ImportShift>,
    /// Every module whose fan-out would differ, from the largest difference on.
    pub fan_out: Vec<FanOutShift>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ImportTotals {
    pub modules: usize,
    /// Of definitions.
    pub imports: usize,
    pub declarations: usize,
    pub imported_instructions: u64,
    /// A module's fan-out is the number of backends that hold any of its code.
    pub mean_fan_out: f64,
    pub largest_fan_out: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportShift {
    pub name: String,
    /// Null for a variable.
    pub instructions: Option<u32>,
    pub into: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FanOutShift {
    pub module: String,
    pub before: usize,
    pub after: usize,
}

/// A module is referred to by its position in `modules`.
#[derive(Debug, Serialize, Deserialize)]
pub struct LinkReport {
    pub link: String,
    pub totals: ImportTotals,
    pub hot_spots: HotSpots,
    /// In link order.
    pub modules: Vec<ReportedModule>,
    /// The functions that some module finds too large, from the nearest to its limit on. Only the first are named.
    pub near_misses: Vec<NearMiss>,
    /// For all of them, how many instructions over the limit.
    pub excesses: Vec<u32>,
    /// The latest first.
    pub history: Vec<PastLink>,
    pub odr: OdrAnswer,
    pub symbols: SymbolColumns,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReportedModule {
    pub name: String,
    pub source: String,
    /// Of its own backend, and of an edit to all of it.
    pub own: Cost,
    pub edit: Cost,
    /// The modules that it imports definitions from, and how many from each.
    pub sources: Vec<usize>,
    pub counts: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NearMiss {
    pub name: String,
    pub module: usize,
    pub instructions: u32,
    /// The highest limit that any module tried.
    pub threshold: u32,
    /// How many modules find it too large.
    pub refusals: usize,
}

/// One `ld` call. This is a stored type.
#[derive(Debug, Serialize, Deserialize)]
pub struct PastLink {
    /// In seconds since 1970.
    pub time: u64,
    pub objects: usize,
    pub handed_over: Option<String>,
    pub rebuilt: Vec<PastBackend>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PastBackend {
    pub module: String,
    pub reasons: Vec<String>,
}

/// One entry in each list for each symbol, which takes a fraction of the space of objects.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SymbolColumns {
    pub names: Vec<String>,
    /// Empty where it equals the name.
    pub linker_names: Vec<String>,
    pub modules: Vec<usize>,
    /// Zero for a variable.
    pub instructions: Vec<u32>,
    pub importers: Vec<Vec<usize>>,
    /// The positions of the dead symbols in the other lists.
    pub dead: Vec<usize>,
}
