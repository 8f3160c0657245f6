//! The commands that look ahead: what an edit would cost, and what other options would do.

mod impact;
mod what_if;

use anyhow::Result;
use clap::{Parser, Subcommand};
use thindb_daemon::protocol::Question;

pub use self::impact::work;
use crate::arguments::{Options, as_shown, example};
use crate::session::Session;

#[derive(Subcommand)]
pub enum Command {
    /// Show the backends that an edit would re-run, and their cost; or the costliest places to edit
    #[command(after_help = example("impact parse_header\nimpact src/header.c\nimpact --top 30"))]
    Impact {
        /// A function, a variable or a module
        #[arg(value_name = "SYMBOL|MODULE", value_parser = as_shown())]
        target: Option<String>,
        /// How many of the costliest modules and functions to list
        #[arg(long, value_name = "N", default_value_t = 10, conflicts_with = "target")]
        top: usize,
    },
    /// Show how other import options would change imports and rebuilds, without touching the link
    #[command(after_help = example("what-if -import-instr-limit=30"))]
    WhatIf {
        /// Options of LLVM's thin link, such as -import-instr-limit=N or -import-hot-multiplier=X
        #[arg(required = true, allow_hyphen_values = true, value_name = "OPTION")]
        settings: Vec<String>,
    },
}

/// clap leaves thindb's own options among LLVM's, once it has seen the first of those.
#[derive(Parser)]
#[command(name = "thindb what-if", no_binary_name = true)]
struct Stragglers {
    #[command(flatten)]
    options: Options,
}

pub fn run(command: Command, mut session: Session) -> Result<()> {
    match command {
        Command::Impact { target: Some(target), .. } => {
            session.ask(Question::Impact { target }, impact::impact).map(drop)
        }
        Command::Impact { target: None, top } => {
            session.ask(Question::HotSpots { most: top }, impact::hot_spots).map(drop)
        }
        Command::WhatIf { settings } => {
            let (mut words, mut own, mut options) = (settings.into_iter(), Vec::new(), Vec::new());
            while let Some(word) = words.next() {
                match word.as_str() {
                    "--link" => own.extend([word].into_iter().chain(words.next())),
                    _ if word == "--json" || word.starts_with("--link=") => own.push(word),
                    _ => options.push(word),
                }
            }
            let Options { json, link } = Stragglers::parse_from(own).options;
            session.options =
                Options { json: json || session.options.json, link: link.or(session.options.link) };
            session.ask(Question::WhatIf { options }, what_if::what_if).map(drop)
        }
    }
}
