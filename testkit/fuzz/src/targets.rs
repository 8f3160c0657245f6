//! What each target does with an input.

mod bitcode;
mod blobs;
mod dwarf;
mod text;

use crate::records::block::*;
use crate::seeds;

pub struct Target {
    pub name: &'static str,
    /// Returns whether the parser accepted the input.
    pub run: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// The blocks whose records are worth changing. One that is listed twice is changed twice as often.
    pub blocks: &'static [u32],
}

pub static TARGETS: [Target; 8] = [
    Target { name: "bitstream", run: bitcode::bitstream, seeds: bitcode::stream_seeds, blocks: &[] },
    Target {
        name: "summary",
        run: bitcode::summary,
        seeds: bitcode::summary_seeds,
        blocks: &[SUMMARY, SUMMARY, SUMMARY, SYMTAB, SYMTAB, MODULE, STRTAB, MODULE_STRTAB, CONSTANTS],
    },
    Target {
        name: "metadata",
        run: bitcode::metadata,
        seeds: seeds::debug_info,
        blocks: &[METADATA, METADATA, METADATA, METADATA, METADATA_ATTACHMENT, FUNCTION, CONSTANTS, MODULE],
    },
    Target {
        name: "bodies",
        run: bitcode::bodies,
        seeds: || [seeds::code(), seeds::debug_info().split_off(1)].concat(),
        blocks: &[
            FUNCTION,
            FUNCTION,
            FUNCTION,
            CONSTANTS,
            TYPE,
            MODULE,
            PARAMATTR,
            PARAMATTR_GROUP,
            METADATA,
            METADATA_ATTACHMENT,
        ],
    },
    Target { name: "scripts", run: text::scripts, seeds: text::script_seeds, blocks: &[] },
    Target { name: "command", run: text::command, seeds: text::command_seeds, blocks: &[] },
    Target { name: "blobs", run: blobs::run, seeds: blobs::seeds, blocks: &[] },
    Target { name: "dwarf", run: dwarf::run, seeds: seeds::objects, blocks: &[] },
];

impl Target {
    pub fn named(name: &str) -> &'static Self {
        let found = TARGETS.iter().find(|target| target.name == name);
        found.unwrap_or_else(|| panic!("no target is called {name}"))
    }
}
