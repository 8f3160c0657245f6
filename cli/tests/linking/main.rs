//! Whole links through `thindb-ld`, with a fresh lld link as the oracle.

mod ahead;
mod build;
mod cache;
mod code;
mod contents;
mod diagnostics;
mod distributor;
mod inputs;
mod keys;
mod mishaps;
mod parallel;
mod paths;
mod rebasing;
mod spy;
mod toolchain;
mod worker;
