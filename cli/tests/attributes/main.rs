//! `thindb attrs`, and the links that use its facts, against LLVM's passes and the programs' behaviour.

mod blockers;
mod build;
mod cases;
mod edits;
mod linking;
mod reader;
mod soundness;
