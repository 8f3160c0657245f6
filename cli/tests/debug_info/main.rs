//! `thindb odr`, `thindb debug-info` and source positions, against `llvm-link` and `g++ -Wodr`.

mod build;
mod conflicts;
mod damage;
mod edits;
mod merge;
mod positions;
mod report;
