//! Scripts, symbol names and command lines.

use std::fs;
use std::sync::Arc;

use thindb_link::{CommandLine, Resolver, demangle};

use crate::files::Memory;
use crate::seeds::{PARTNER, paragraphs};

/// Parts a command's outer response file from the one called `inner`.
const NEXT_FILE: u8 = b'~';

/// The input is read as each kind of script, and its lines as mangled names.
pub fn scripts(input: &[u8]) -> bool {
    let names = input.split(|&byte| byte == b'\n').filter_map(demangle).count();
    let files = [("a.o", &PARTNER[..]), ("script", input), ("empty", b"")];
    let options = ["-T script", "--version-script=script", "--dynamic-list=script"];
    let accepts = |option: &&str| Memory(&files).resolve(&format!("-shared {option} a.o")).is_some();
    options.into_iter().filter(accepts).count() + names > 0
}

pub fn script_seeds() -> Vec<Vec<u8>> {
    paragraphs(include_str!("../../seeds/scripts.txt"))
}

pub fn command(input: &[u8]) -> bool {
    // Without slashes, no response file can name one outside the folder.
    let input: Vec<u8> = input.iter().map(|&byte| if byte == b'/' { b'_' } else { byte }).collect();
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in ["outer", "inner"].into_iter().zip(input.splitn(2, |&byte| byte == NEXT_FILE)) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let Ok(command) = CommandLine::parse(&["@outer".into()], folder.path()) else { return false };
    if let Some(output) = command.index_output() {
        _ = (output.output_prefix(b"a.o"), output.placeholder_prefix(b"a.o"), output.listed_object(b"a.o"));
    }
    _ = Resolver::new(Arc::new(command), &mut Memory(&[("a.o", &PARTNER)]));
    true
}

pub fn command_seeds() -> Vec<Vec<u8>> {
    let wide = || "\u{feff}a.o -o 'é 𝄞'\r\n".encode_utf16();
    let mut seeds = paragraphs(include_str!("../../seeds/commands.txt"));
    seeds.extend([u16::to_le_bytes, u16::to_be_bytes].map(|order| wide().flat_map(order).collect()));
    seeds
}
