//! The `thindb` and `thindb-ld` programs: thin clients of the daemon.

mod arguments;
mod attributes;
mod commands;
mod debug_info;
mod distribute;
mod doctor;
mod insight;
mod ld;
mod lsp;
mod manual;
mod recipe;
mod render;
mod report;
mod session;
mod settings;
mod terminal;
mod verify;
mod watch;

use std::env;
use std::process::ExitCode;

use clap::Parser;

/// A conflict, a difference or a failed link.
const FINDING: u8 = 1;
const COULD_NOT_ANSWER: u8 = 2;

pub fn main() -> ExitCode {
    thindb_daemon::run_if_spawned_as_daemon();
    // lld's arguments are none of clap's business, `--help` included.
    if env::args_os().nth(1).is_some_and(|command| command == "ld") {
        return ld::run(env::args_os().skip(2).collect());
    }
    commands::run(arguments::Arguments::parse())
        .unwrap_or_else(|error| terminal::fail(&error, COULD_NOT_ANSWER))
}

pub fn linker_main() -> ExitCode {
    thindb_daemon::run_if_spawned_as_daemon();
    ld::run(env::args_os().skip(1).collect())
}
