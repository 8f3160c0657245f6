//! What each command of `thindb` does.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::CommandFactory;
use serde_json::json;
use thindb_backend::Capacity;
use thindb_daemon::protocol::{Question, Request};
use thindb_daemon::{Client, Folder, Launch};

use crate::arguments::{Arguments, Command, DaemonCommand, ImportQuery};
use crate::session::{Session, call, call_without_starting, with_messages};
use crate::{attributes, debug_info, insight, ld, lsp, render, report, terminal, verify, watch};

/// The name of the link that `thindb index` records, unless `--link` gives one.
const INDEXED_LINK: &str = "index";

pub fn run(Arguments { command, options }: Arguments) -> Result<ExitCode> {
    crate::settings::apply()?;
    let session = Session::new(options)?;
    match command {
        Command::Ld { arguments } => return Ok(ld::run(arguments)),
        Command::Attributes(command) => return attributes::run(command, &session),
        Command::DebugInfo(command) => return debug_info::run(command, &session),
        Command::Doctor { paths } => return crate::doctor::run(&session, &paths),
        Command::Recipe { system } => crate::recipe::print(system)?,
        Command::Man { folder } => crate::manual::write(&folder)?,
        Command::Distribute(arguments) => return crate::distribute::run(&arguments),
        Command::Verify => return verify::run(&session),
        Command::WhyRebuilt { module } => {
            let request = Request::WhyRebuilt { context: session.context_for_printing(), module };
            session.print(call(&mut session.client()?, &request)?, render::backends::why_rebuilt)?;
        }
        Command::Gc { all } => collect(&session, all)?,
        Command::Watch { paths } => watch::run(session, &paths)?,
        Command::Index { paths } => {
            let (_, status) = index(&session, &paths)?;
            session.print(status, render::status::link)?;
        }
        Command::WhyImported(ImportQuery { symbol, into, dot }) => {
            explain_imports(&session, Question::WhyImported { symbol, into }, dot)?;
        }
        Command::WhyNotImported(ImportQuery { symbol, into, dot }) => {
            explain_imports(&session, Question::WhyNotImported { symbol, into }, dot)?;
        }
        Command::WhyLive { symbol, dot } => {
            let render = if dot { render::graphviz::liveness } else { render::liveness::explanation };
            session.ask(Question::WhyLive { symbol }, render)?;
        }
        Command::Insight(command) => insight::run(command, session)?,
        Command::Report { output } => report::run(&session, &output)?,
        Command::Lsp { accepted, stdio: _ } => lsp::run(session, accepted.names()?)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "thindb", &mut script);
            terminal::print(&String::from_utf8(script)?)?;
        }
        Command::Imports { module } => {
            drop(session.ask(Question::Imports { module }, render::lists::imports)?)
        }
        Command::Exports { module } => {
            drop(session.ask(Question::Exports { module }, render::lists::exports)?)
        }
        Command::Status => status(&session)?,
        Command::Daemon(command) => daemon(&session, command)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the link's status.
pub fn index(session: &Session, paths: &[PathBuf]) -> Result<(Client, serde_json::Value)> {
    if let Some((path, error)) = paths.iter().find_map(|path| Some((path, path.metadata().err()?))) {
        bail!("cannot open {}: {error}", path.display());
    }
    let output = session.directory.join(session.options.link.as_deref().unwrap_or(INDEXED_LINK));
    let mut client = Client::new(Folder::for_output(&output)?);
    let paths = paths.iter().cloned().map(Into::into).collect();
    let request =
        Request::Index { directory: session.directory.clone().into(), output: output.into(), paths };
    let status = call(&mut client, &request)?;
    Ok((client, status))
}

fn explain_imports(session: &Session, question: Question, dot: bool) -> Result<()> {
    session
        .ask(question, if dot { render::graphviz::imports } else { render::imports::explanation })
        .map(drop)
}

fn collect(session: &Session, all: bool) -> Result<()> {
    let capacity = if all { Capacity::Total(0) } else { ld::setup::settings()?.cache_capacity };
    let collected = call_without_starting(session.client()?, &Request::Collect { capacity })?;
    session.print(collected, render::backends::collected).map(drop)
}

fn status(session: &Session) -> Result<()> {
    let status = match Folder::find(&session.directory)? {
        Some(folder) => {
            call_without_starting(Client::new(folder), &Request::Status { context: session.context() })?
        }
        None => json!({ "daemon": null, "folder": null, "links": [] }),
    };
    session.print(status, render::status::status).map(drop)
}

fn daemon(session: &Session, command: DaemonCommand) -> Result<()> {
    match command {
        DaemonCommand::Start => {
            let daemon =
                call(&mut Client::new(Folder::find_or_create(&session.directory)?), &Request::Start)?;
            session.print(daemon, render::status::started).map(drop)
        }
        DaemonCommand::Stop => {
            let stop = |folder| with_messages(|show| Client::new(folder).stop(show));
            let stopped = Folder::find(&session.directory)?.map(stop).transpose()?;
            session.print(json!({ "stopped": stopped.flatten() }), render::status::stopped).map(drop)
        }
        DaemonCommand::Run => {
            let folder = Folder::find_or_create(&session.directory)?;
            let path = folder.path().to_owned();
            thindb_daemon::run(folder, Launch::Foreground)?;
            bail!("a daemon already runs for {}; `thindb daemon stop` ends it", path.display())
        }
    }
}
