//! The files in a job's own folder. Nothing about them depends on where the folder or the real inputs are.

use std::path::{Path, PathBuf};

use super::SideOutput;
use crate::Fingerprint;

pub const INDEX: &str = "index";
pub const OPTIMIZED: &str = "optimized.bc";
pub const OBJECT: &str = "object.o";

/// LLVM imports in the order of these names.
pub fn module(position: usize) -> String {
    format!("{position:06}.bc")
}

pub fn side_output(kind: SideOutput) -> &'static str {
    match kind {
        SideOutput::SplitDwarf => "object.dwo",
        SideOutput::Remarks => "remarks",
    }
}

/// Where the planner leaves a job's index.
pub fn planned_index(scratch: &Path, key: Fingerprint) -> PathBuf {
    scratch.join(format!("{key}.{INDEX}"))
}
