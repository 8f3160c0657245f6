//! `thindb man`: the help texts as man pages.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;

use crate::arguments::Arguments;

const LINKER: &str = "\
Takes the arguments of ld.lld 22, and builds the program that it would, from a cache of objects. \
`thindb ld` is the same. Have clang call it:

clang -O2 -flto=thin -fuse-ld=lld --ld-path=thindb-ld *.o -o app

It records the link for thindb(1) to answer questions about, in the folder THINDB_DIR, or else in .thindb in the \
build folder. A link that it cannot model exactly goes to the real lld with a note, or fails if THINDB_STRICT is 1. \
THINDB_LLD and THINDB_CLANG name the real tools.";

pub fn write(folder: &Path) -> Result<()> {
    // clap never sees the linker's arguments, so its page for `thindb ld` would list options that do not apply.
    let linker = Command::new("thindb-ld").about("Link with ThinLTO, in place of ld.lld").long_about(LINKER);
    let linker = linker.disable_help_flag(true).arg(clap::arg!([ARGUMENT]... "As for ld.lld(1)"));
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .and_then(|()| Man::new(linker).generate_to(folder).map(drop))
        .with_context(|| format!("cannot write in {}", folder.display()))
}
