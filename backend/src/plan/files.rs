//! The files in a job's own folder. Nothing about them depends on where the folder or the real inputs are.
//!
//! Assembly looks for a file here before it looks in the link's folder, so the names are unlikely ones.

use std::path::{Path, PathBuf};

use super::SideOutput;
use crate::Fingerprint;

pub const INDEX: &str = "thindb.index";
pub const OPTIMIZED: &str = "thindb.optimized";
pub const OBJECT: &str = "thindb.o";

/// LLVM imports in the order of these names.
pub fn module(position: usize) -> String {
    format!("thindb.{position:06}")
}

pub fn side_output(kind: SideOutput) -> &'static str {
    match kind {
        SideOutput::SplitDwarf => "thindb.dwo",
        SideOutput::Remarks => "thindb.remarks",
    }
}

/// Where the planner leaves a job's sheet.
pub fn sheet(scratch: &Path, key: Fingerprint) -> PathBuf {
    scratch.join(format!("{key}.sheet"))
}

/// From a job's folder, a name that starts like this leaves the database's, and could find the wrong file.
pub const WAY_OUT: &str = "../../../../";
