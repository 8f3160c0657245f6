//! Compares the crate with `ld.lld-22`.

mod command;
mod conclusions;
mod damage;
mod exports;
mod fixture;
mod oracle;
mod random;
mod scripts;
mod selection;
mod text;
mod toolchains;
mod updates;
