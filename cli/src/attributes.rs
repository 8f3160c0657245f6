//! The commands about attributes.

mod function;
mod overview;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use thindb_daemon::attributes::Question;
use thindb_daemon::protocol;

use crate::arguments::example;
use crate::session::Session;

#[derive(Subcommand)]
pub enum Command {
    /// Show what the whole program says about a function, and what blocks the rest; or totals
    #[command(after_help = example("attrs parse_header"))]
    Attrs {
        /// A linker name, a demangled name or a GUID
        symbol: Option<String>,
        /// List the facts of every function
        #[arg(long, conflicts_with = "symbol")]
        all: bool,
    },
}

pub fn run(Command::Attrs { symbol, all }: Command, session: &Session) -> Result<ExitCode> {
    let asking = protocol::Question::Attributes;
    match symbol {
        Some(symbol) => drop(session.ask(asking(Question::Function { symbol }), function::answer)?),
        None if all => drop(session.ask(asking(Question::Everything), function::listing)?),
        None => drop(session.ask(asking(Question::Overview), overview::overview)?),
    }
    Ok(ExitCode::SUCCESS)
}
