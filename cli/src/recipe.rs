//! `thindb recipe`: the files that set a build system up. They are embedded, since `cargo install` installs no data.

use anyhow::Result;
use thindb_backend::{MODELLED_VERSION, executables_named};

use crate::terminal;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum BuildSystem {
    /// A toolchain file
    Cmake,
    /// A makefile to read after the project's own
    Make,
    /// A native file
    Meson,
    /// A configuration file, for Rust alone or with C
    Cargo,
}

pub fn print(system: BuildSystem) -> Result<()> {
    let recipe = match system {
        BuildSystem::Cmake => include_str!("../recipes/thindb.cmake"),
        BuildSystem::Make => include_str!("../recipes/thindb.mk"),
        BuildSystem::Meson => include_str!("../recipes/thindb.ini"),
        BuildSystem::Cargo => include_str!("../recipes/config.toml"),
    };
    terminal::print(&with_installed_names(recipe))
}

/// Some systems call the tools `clang-22` and `llvm-ar-22`, and others `clang` and `llvm-ar`.
pub fn with_installed_names(text: &str) -> String {
    let suffix = format!("-{MODELLED_VERSION}");
    let is_installed = |name: &str| executables_named(name.as_ref()).next().is_some();
    let drops_suffix = !is_installed(&format!("clang{suffix}")) && is_installed("clang");
    if drops_suffix { text.replace(&suffix, "") } else { text.to_owned() }
}
