//! Compares `thindb ld --thinlto-index-only` with lld, file by file and record by record.

mod benchmark;
mod case;
mod cases;
mod disassembly;
mod random;
mod twins;
