//! Test inputs, LLVM oracles and the benchmark.

pub mod benchmark;
mod draw;
mod editable;
mod editor;
pub mod function_attrs;
mod ir;
mod link_command;
pub mod llvm_link;
pub mod objects;
pub mod outputs;
pub mod programs;
mod project;
mod random;
mod sketch;
pub mod source_edit;
pub mod synthetic;
mod thindb;
pub mod tools;

pub use editor::Editor;
pub use ir::{PROFILE_SUMMARY, guid};
pub use link_command::LinkCommand;
pub use project::Project;
pub use random::{Edit, RandomLink, seeds};
pub use sketch::Sketch;
pub use thindb::Thindb;
pub use tools::Producer;
