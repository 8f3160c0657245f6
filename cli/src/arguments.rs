//! The command line of `thindb`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;

use crate::{attributes, debug_info, insight};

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
    #[arg(long, global = true, value_name = "NAME", value_parser = as_shown())]
    pub link: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Link, with ld.lld's arguments; the same as thindb-ld
    #[command(after_help = example("ld main.o util.o -e main -o app"))]
    Ld {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Record bitcode files, archives and folders as a link, without a link line
    #[command(after_help = example("index build/"))]
    Index {
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Print what each change to the inputs does to the decisions; index any paths first
    #[command(after_help = example("watch\nwatch build/"))]
    Watch {
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Show the chain of calls or references that imports a symbol
    #[command(after_help = example("why-imported parse --into http.o\nwhy-imported parse --dot | dot -Tsvg > a.svg"))]
    WhyImported(ImportQuery),
    /// Show why a symbol is not imported, and what would import it
    #[command(after_help = example("why-not-imported parse_header --into http.o"))]
    WhyNotImported(ImportQuery),
    /// Show the chain from a root that keeps a symbol alive, or that it is dead
    #[command(after_help = example("why-live 'net::parse(int)'\nwhy-live util.c:helper --dot | dot -Tsvg > chain.svg"))]
    WhyLive {
        #[arg(help = SYMBOL_HELP)]
        symbol: String,
        #[arg(long, help = DOT_HELP, conflicts_with = "json")]
        dot: bool,
    },
    /// Show, for each backend that the last link ran, the input that changed
    #[command(after_help = example("why-rebuilt\nwhy-rebuilt http.c"))]
    WhyRebuilt {
        #[arg(help = MODULE_HELP, value_parser = as_shown())]
        module: Option<String>,
    },
    /// List what a module imports
    #[command(after_help = example("imports http.o"))]
    Imports {
        #[arg(help = MODULE_HELP, value_parser = as_shown())]
        module: String,
    },
    /// List what other modules need from a module
    #[command(after_help = example("exports 'libnet.a(request.o)'"))]
    Exports {
        #[arg(help = MODULE_HELP, value_parser = as_shown())]
        module: String,
    },
    #[command(flatten)]
    Attributes(attributes::Command),
    #[command(flatten)]
    DebugInfo(debug_info::Command),
    #[command(flatten)]
    Insight(insight::Command),
    /// Write one HTML page about the link, which works offline
    #[command(after_help = example("report -o build/thinlto.html"))]
    Report {
        /// The file to write, or - for standard output
        #[arg(short, long, value_name = "FILE", default_value = crate::report::DEFAULT_FILE)]
        output: PathBuf,
    },
    /// Serve an editor as a language server, on standard input and output
    #[command(after_help = example("lsp --link server"))]
    Lsp {
        #[command(flatten)]
        accepted: debug_info::Accepted,
        /// Some editors add this by themselves
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print a script that makes a shell complete thindb's commands and options
    #[command(after_help = example("completions bash > ~/.local/share/bash-completion/completions/thindb"))]
    Completions { shell: Shell },
    /// Show the daemon and the recorded links
    #[command(after_help = example("status --json"))]
    Status,
    /// Compare the decisions with a cold run's and with lld's, and the binary with a cold link's
    #[command(after_help = example("verify --link server"))]
    Verify,
    /// Forget the links whose output is gone, and delete the objects that no other link last used
    #[command(after_help = example("gc --all"))]
    Gc {
        /// Delete every cached object
        #[arg(long)]
        all: bool,
    },
    /// Check the tools, the inputs and the watch limits, and print the flags to add
    #[command(after_help = example("doctor build/"))]
    Doctor {
        /// Objects, archives or folders [default: the latest link's inputs, or else the working directory]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Print the file that makes a build system use thindb
    #[command(after_help = example("recipe cmake > thindb.cmake"))]
    Recipe { system: crate::recipe::BuildSystem },
    /// Write the man pages into a folder, such as ~/.local/share/man/man1
    #[command(after_help = example("man ~/.local/share/man/man1"))]
    Man { folder: PathBuf },
    /// Run backends on other machines over ssh; the linker calls this as its --thinlto-distributor
    #[command(after_help = example("distribute 16/alpha 8/builder@beta jobs.json"))]
    Distribute(crate::distribute::Arguments),
    /// Control the background process, which otherwise starts on demand and exits when idle
    #[command(subcommand)]
    #[command(after_help = example("daemon stop"))]
    Daemon(DaemonCommand),
}

#[derive(Args)]
pub struct ImportQuery {
    #[arg(help = SYMBOL_HELP)]
    pub symbol: String,
    /// Answer only for this importing module
    #[arg(long, value_name = "MODULE", value_parser = as_shown())]
    pub into: Option<String>,
    #[arg(long, help = DOT_HELP, conflicts_with = "json")]
    pub dot: bool,
}

#[derive(Subcommand)]
pub enum DaemonCommand {
    /// Start it, and load the latest link
    #[command(after_help = example("daemon start"))]
    Start,
    /// Store everything, and wait until it is gone
    #[command(after_help = example("daemon stop"))]
    Stop,
    /// Run it in the foreground
    #[command(after_help = example("daemon run 2> daemon.log"))]
    Run,
}

pub const SYMBOL_HELP: &str =
    "A linker name, a demangled name with or without parameters, FILE:NAME, or a GUID";
pub const MODULE_HELP: &str = "An object, an archive member, a source file, or a unique suffix of one";
const DOT_HELP: &str = "Print a Graphviz graph";

/// Answers show U+FFFD for the bytes of a path that are not UTF-8, and names are matched in that spelling.
pub fn as_shown() -> impl TypedValueParser<Value = String> {
    OsStringValueParser::new().map(|name| name.to_string_lossy().into_owned())
}

/// The end of a command's help. Each line holds the arguments of one call.
pub fn example(calls: &str) -> String {
    let heading = if calls.contains('\n') { "Examples:" } else { "Example:" };
    calls.lines().fold(heading.to_owned(), |text, call| format!("{text}\n  thindb {call}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn check_examples(parent: &clap::Command) {
        for command in parent.get_subcommands() {
            let name = command.get_name();
            let help =
                command.get_after_help().unwrap_or_else(|| panic!("{name} has no example")).to_string();
            for line in help.lines().skip(1) {
                let words = line.split_whitespace().take_while(|word| !word.ends_with(['|', '>']));
                assert!(words.clone().any(|word| word == name), "{line}");
                Arguments::try_parse_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
            }
            check_examples(command);
        }
    }

    #[test]
    fn each_command_has_an_example_that_parses() {
        check_examples(&Arguments::command());
    }
}
