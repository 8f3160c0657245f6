//! `thindb-ld`: performs a link, or hands it to lld.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use thindb_daemon::protocol::{Linked, OsText, Request};
use thindb_daemon::{Client, Folder, Lld, write_if_different};
use thindb_link::{CommandLine, has_bitcode};

use crate::session::call;
use crate::{FINDING, terminal};

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    link(&arguments).map_or_else(|error| terminal::fail(&error, FINDING), |()| ExitCode::SUCCESS)
}

fn link(arguments: &[OsString]) -> Result<()> {
    let directory = env::current_dir().context("cannot find the working directory")?;
    let command = match CommandLine::parse(arguments, &directory) {
        Ok(command) if has_bitcode(&command) => command,
        Ok(_) => return become_lld(arguments),
        Err(error) => return hand_over(arguments, &error.to_string()),
    };
    match ask_daemon(&command) {
        Ok(Linked::Indexed { objects_list }) => {
            objects_list.map_or(Ok(()), |list| write_objects_list(&command, &list))
        }
        Ok(Linked::ForLld { has_thin_modules: false, .. }) => become_lld(arguments),
        Ok(Linked::ForLld { cause, .. }) => hand_over(arguments, &cause),
        Ok(Linked::Failed { message }) => bail!(message),
        Err(error) => hand_over(arguments, &format!("{error:#}")),
    }
}

fn ask_daemon(command: &CommandLine) -> Result<Linked> {
    let directory = command.directory();
    let output = directory.join(command.output());
    // Nothing can be put beside `/dev/null`.
    let anchor = if output.parent() == Some(Path::new("/dev")) { &directory.join("a.out") } else { &output };
    let mut client = Client::new(Folder::for_output(anchor)?);
    let arguments = command.arguments().iter().cloned().map(OsText).collect();
    let request = Request::Link { directory: directory.to_owned().into(), output: output.into(), arguments };
    Ok(serde_json::from_value(call(&mut client, &request)?)?)
}

fn write_objects_list(command: &CommandLine, list: &OsText) -> Result<()> {
    let path = command.index_output().and_then(|output| output.objects_list.as_deref());
    let path = path.context("the daemon sent an objects list that was not asked for")?;
    let path = if path == Path::new("-") { Path::new("/dev/stdout") } else { path };
    write_if_different(path, list.0.as_bytes()).map(drop)
}

fn hand_over(arguments: &[OsString], cause: &str) -> Result<()> {
    if env::var_os("THINDB_STRICT").is_some_and(|strict| !strict.is_empty() && strict != "0") {
        bail!("{cause} (THINDB_STRICT forbids handing the link to lld)");
    }
    terminal::note(&format!("handing this link to lld: {cause}"));
    become_lld(arguments)
}

/// Returns only if lld cannot be run.
fn become_lld(arguments: &[OsString]) -> Result<()> {
    let lld = Lld::find()?;
    Err(lld.command().args(arguments).exec()).with_context(|| format!("cannot run {}", lld.path.display()))
}
