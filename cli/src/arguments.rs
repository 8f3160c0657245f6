//! The command line of `thindb`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::{attributes, debug_info};

/// A persistent, incremental ThinLTO summary database.
///
/// Link with `clang -flto=thin -fuse-ld=lld --ld-path=thindb-ld …`, or run `thindb index` on a build folder.
/// Then ask.
#[derive(Parser)]
#[command(name = "thindb", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
pub struct Options {
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// The link to ask about, named after its output [default: the latest]
    #[arg(long, global = true, value_name = "NAME")]
    pub link: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Link, with ld.lld's arguments; the same as thindb-ld
    Ld {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Record bitcode files, archives and folders as a link, without a link line
    Index {
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Print what each change to the inputs does to the decisions; index any paths first
    Watch {
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Show the chain of calls or references that imports a symbol
    WhyImported(ImportQuery),
    /// Show why a symbol is not imported, and what would import it
    WhyNotImported(ImportQuery),
    /// Show the chain from a root that keeps a symbol alive, or that it is dead
    WhyLive {
        #[arg(help = SYMBOL_HELP)]
        symbol: String,
    },
    /// Show, for each backend that the last link ran, the input that changed
    WhyRebuilt {
        #[arg(help = MODULE_HELP)]
        module: Option<String>,
    },
    /// List what a module imports
    Imports {
        #[arg(help = MODULE_HELP)]
        module: String,
    },
    /// List what other modules need from a module
    Exports {
        #[arg(help = MODULE_HELP)]
        module: String,
    },
    #[command(flatten)]
    Attributes(attributes::Command),
    #[command(flatten)]
    DebugInfo(debug_info::Command),
    /// Show the daemon and the recorded links
    Status,
    /// Compare the decisions with a cold run's and with lld's, and the binary with a cold link's
    Verify,
    /// Forget the links whose output is gone, and delete the objects that no other link last used
    Gc {
        /// Delete every cached object
        #[arg(long)]
        all: bool,
    },
    /// Check the tools, the inputs and the watch limits, and print the flags to add
    Doctor {
        /// Objects, archives or folders [default: the latest link's inputs, or else the working directory]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Print the file that makes a build system use thindb
    Recipe { system: crate::recipe::BuildSystem },
    /// Write the man pages into a folder, such as ~/.local/share/man/man1
    Man { folder: PathBuf },
    /// Run backends on other machines over ssh; the linker calls this as its --thinlto-distributor
    Distribute(crate::distribute::Arguments),
    /// Control the background process, which otherwise starts on demand and exits when idle
    #[command(subcommand)]
    Daemon(DaemonCommand),
}

#[derive(Args)]
pub struct ImportQuery {
    #[arg(help = SYMBOL_HELP)]
    pub symbol: String,
    /// Answer only for this importing module
    #[arg(long, value_name = "MODULE")]
    pub into: Option<String>,
}

#[derive(Subcommand)]
pub enum DaemonCommand {
    /// Start it, and load the latest link
    Start,
    /// Store everything, and wait until it is gone
    Stop,
    /// Run it in the foreground
    Run,
}

pub const SYMBOL_HELP: &str =
    "A linker name, a demangled name with or without parameters, FILE:NAME, or a GUID";
pub const MODULE_HELP: &str = "An object, an archive member, a source file, or a unique suffix of one";
