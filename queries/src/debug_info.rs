//! The debug-info merge: the type table, ODR conflicts, subprogram groups and local-type hazards.
//!
//! `read` turns a module's bitcode into a `summary`, and `merge` holds the summaries of a link as salsa inputs.
//! A new summary changes only the buckets in which its records differ from the old one's.

mod merge;
mod read;
mod summary;

pub use merge::{
    Carried, Conflict, DebugMerge, Difference, Form, Group, Hazard, MergedType, SubprogramCopy, amount,
};
pub use read::{CallSite, FileOutline, Item, Outline, SourceLine, Sources};
pub use summary::{
    Coverage, Key, ModuleCode, ModuleTypes, Position, Retained, RetainedKind, SubprogramRecord, TypeRecord,
};
