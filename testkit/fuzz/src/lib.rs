//! One target for each parser. `run` feeds them from libFuzzer, and `tests` from a seeded generator.

pub mod files;
pub mod mutation;
pub mod positions;
pub mod records;
pub mod seeds;
mod targets;

pub use targets::{TARGETS, Target};
