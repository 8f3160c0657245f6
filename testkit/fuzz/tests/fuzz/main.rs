//! No input makes a parser panic, hang or overflow its stack.

mod depth;
mod findings;
mod mutants;
