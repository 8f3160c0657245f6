//! Test inputs, LLVM oracles and the benchmark.

mod ir;
mod link_command;
pub mod programs;
mod project;
mod random;
pub mod tools;

pub use link_command::LinkCommand;
pub use project::Project;
pub use random::{Edit, RandomLink};
pub use tools::Producer;
