//! The links with which a build system gets to know its machine: trial programs, and Cargo's build scripts.

use std::env;
use std::path::Path;

use thindb_link::CommandLine;

/// CMake and Meson keep their trials in these.
const FOLDERS: [&str; 2] = ["CMakeFiles", "meson-private"];

/// Nobody links one again or asks about it, and its folder is no place for a database and a daemon.
pub fn is_probe(command: &CommandLine) -> bool {
    let output = command.directory().join(command.output());
    let name = output.file_stem().unwrap_or_default().as_encoded_bytes();
    // Such a link often runs among the sources.
    let has_no_place = output == Path::new("/dev/null") && env::var_os("THINDB_DIR").is_none();
    let is_trial = output.iter().any(|part| FOLDERS.iter().any(|folder| part == *folder))
        || name.starts_with(b"cmTC_")
        || name.starts_with(b"build_script_")
        || name == b"conftest";
    command.index_output().is_none() && (has_no_place || is_trial)
}
