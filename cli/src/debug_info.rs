//! The commands about debug info.

mod details;
mod odr;
mod overview;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use thindb_daemon::debug_info::{Checked, Omission, Question};
use thindb_daemon::protocol::{self, Position};

pub use self::odr::news as render_news;
use crate::FINDING;
use crate::arguments::example;
use crate::render::{Text, count};
use crate::session::Session;

const LINE_WIDTH: usize = 110;
const MOST_LINES: usize = 8;

#[derive(Subcommand)]
pub enum Command {
    /// Report C++ types that modules define in different ways; exit with 1 if there are any
    #[command(after_help = example("odr\nodr --accept known-conflicts.txt"))]
    Odr {
        #[command(flatten)]
        accepted: Accepted,
        /// Also exit with 1 if some module was built without -g
        #[arg(long)]
        deny_unchecked: bool,
    },
    /// Show how debug info merges: totals, or the copies of one type or function
    #[command(after_help = example("debug-info net::Buffer"))]
    DebugInfo {
        /// A type or a function, with or without scopes and template arguments, or a mangled name
        name: Option<String>,
        /// Show every type and function
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

#[derive(Args)]
pub struct Accepted {
    /// Silence the ODR conflicts of the types named in this file, one to a line
    #[arg(long, value_name = "FILE")]
    accept: Vec<PathBuf>,
}

impl Accepted {
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.accept.iter().map(|file| accepted_names(file)).collect::<Result<Vec<_>>>()?.concat())
    }
}

pub fn run(command: Command, session: &Session) -> Result<ExitCode> {
    let asking = protocol::Question::DebugInfo;
    match command {
        Command::Odr { accepted, deny_unchecked } => {
            let answer = session.ask(asking(Question::Odr { accepted: accepted.names()? }), odr::answer)?;
            let Checked { checked, unchecked } = &answer.modules;
            if !answer.conflicts.is_empty() || (deny_unchecked && !unchecked.is_empty()) {
                return Ok(FINDING.into());
            }
            ensure!(*checked > 0, "no module has types to check; compile with -g");
        }
        Command::DebugInfo { name: None, all: false } => {
            session.ask(asking(Question::Overview), overview::overview)?;
        }
        Command::DebugInfo { name, all } => {
            session.ask(asking(Question::Details { name }), |text, answer| {
                details::details(text, answer, all)
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A comment starts with a `#` at the start of a line or after white space, since a lambda's name holds one.
fn accepted_names(file: &Path) -> Result<Vec<String>> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let name = |line: &str| {
        line.split_whitespace().take_while(|word| !word.starts_with('#')).collect::<Vec<_>>().join(" ")
    };
    Ok(text.trim_start_matches('\u{feff}').lines().map(name).filter(|name| !name.is_empty()).collect())
}

fn unchecked(text: &mut Text, modules: &Checked) {
    for (reason, how) in
        [(Omission::NoDebugInfo, "without -g"), (Omission::LineTablesOnly, "with line tables only")]
    {
        let names: Vec<_> =
            modules.unchecked.iter().filter(|it| it.reason == reason).map(|it| &it.module).collect();
        if !names.is_empty() {
            let heading = format!("warning: {} unchecked, built {how}:", count(names.len(), "module"));
            listing(text, &heading, &names);
        }
    }
}

/// On one line if that fits, and otherwise an item to a line: the names of archive members are long.
fn listing(text: &mut Text, heading: &str, items: &[impl AsRef<str>]) {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    let line = format!("{heading} {}", items.join(", "));
    if items.len() == 1 || line.len() <= LINE_WIDTH {
        return text.line(line);
    }
    text.line(heading);
    let shown = if items.len() > MOST_LINES { MOST_LINES - 1 } else { items.len() };
    items[..shown].iter().for_each(|item| text.line(format_args!("      {item}")));
    if shown < items.len() {
        text.line(format_args!("      and {} more, which --json lists", items.len() - shown));
    }
}

/// Relative to the working directory if it lies below, as a compiler would print it.
fn short_path(file: &str) -> String {
    let below = std::env::current_dir().ok().and_then(|here| Path::new(file).strip_prefix(here).ok());
    below.unwrap_or(Path::new(file)).display().to_string()
}

/// Rust's types and many declarations have no position.
fn place(Position { file, line }: &Position) -> Option<String> {
    (*line != 0).then(|| format!("{}:{line}", short_path(file)))
}

/// " at file.h:12", or nothing.
fn at(position: &Position) -> String {
    place(position).map(|place| format!(" at {place}")).unwrap_or_default()
}
