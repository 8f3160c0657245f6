//! `thindb-ld`: performs a link, or hands it to lld.

pub mod perform;
mod probe;
pub mod setup;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use thindb_backend::stamp::Stamp;
use thindb_backend::{
    Cache, Failure, Fingerprint, Lld, OsText, Performed, Plan, Runner, Scratch, Slots, touch,
};
use thindb_daemon::attributes::DeclarationPolicy;
use thindb_daemon::protocol::{Linked, Report, Request, Settings, Tools};
use thindb_daemon::{Client, Folder, write_if_different};
use thindb_link::{CommandLine, has_bitcode};

use self::perform::perform;
use self::probe::is_probe;
use crate::session::{call, with_messages};
use crate::{FINDING, settings, terminal};

/// How often a link starts, if its inputs keep changing under it.
const MOST_ATTEMPTS: usize = 5;

struct Link {
    command: CommandLine,
    settings: Settings,
    declarations: Option<DeclarationPolicy>,
    slots: Slots,
    client: Client,
    /// Whether to look at lld even for index files.
    checks_lld: bool,
    /// The keys of the backends that have run, in any attempt.
    ran: Vec<Fingerprint>,
}

/// How an attempt has ended, if not in a failure.
enum Outcome {
    Linked,
    /// It has no ThinLTO module, so there is nothing to remark on.
    NotOurs,
}

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let jobserver = setup::jobserver();
    setup::start_logging();
    link(&arguments, jobserver).unwrap_or_else(|error| terminal::fail(&error, FINDING))
}

fn link(arguments: &[OsString], jobserver: Option<jobserver::Client>) -> Result<ExitCode> {
    settings::apply()?;
    let directory = env::current_dir().context("cannot find the working directory")?;
    let command = match CommandLine::parse(arguments, &directory) {
        Ok(command) if !is_probe(&command) && has_bitcode(&command) => command,
        Ok(_) => return become_lld(arguments),
        Err(error) => return hand_over(arguments, &error.to_string()),
    };
    let (mut settings, slots) = (setup::settings()?, setup::slots(Some(&command), jobserver));
    if slots.distributor.is_some() {
        // Backends are meant to stay off this machine.
        settings.ahead_jobs = 0;
    }
    let declarations = setup::declaration_policy()?;
    let outcome = folder(&command).map_err(Failure::Other).and_then(|folder| {
        let mut link = Link {
            command,
            settings,
            declarations,
            slots,
            client: Client::new(folder),
            checks_lld: setup::wants_reproducer(),
            ran: Vec::new(),
        };
        let settled =
            (1..MOST_ATTEMPTS).map(|_| link.attempt()).find(|it| !matches!(it, Err(Failure::Changed(_))));
        settled.unwrap_or_else(|| link.attempt()).inspect_err(|failure| link.make_room_after(failure))
    });
    match outcome {
        Ok(Outcome::Linked) => Ok(ExitCode::SUCCESS),
        Ok(Outcome::NotOurs) => become_lld(arguments),
        Err(Failure::Lld(status)) => Ok(status.into()),
        Err(failure @ (Failure::Rejected(_) | Failure::Stopped)) => bail!(failure),
        Err(failure) => hand_over(arguments, &failure.to_string()),
    }
}

fn folder(command: &CommandLine) -> Result<Folder> {
    let output = command.directory().join(command.output());
    // Nothing can be put beside `/dev/null`.
    let is_device = output.parent() == Some(Path::new("/dev"));
    Folder::for_output(&if is_device { command.directory().join("a.out") } else { output })
}

impl Link {
    fn attempt(&mut self) -> Result<Outcome, Failure> {
        let command = &self.command;
        if self.client.folder().has_left_its_path() {
            if env::current_dir().ok().as_deref() != Some(command.directory()) {
                return Err(anyhow!("the build folder has been moved or deleted").into());
            }
            self.client = Client::new(folder(command)?);
        }
        let runs_backends = command.index_output().is_none()
            || command.value("lto-obj-path").is_some_and(|it| !it.is_empty());
        let (tools, scratch) = match runs_backends || self.checks_lld {
            true => setup::tools(self.client.folder(), &self.settings, runs_backends),
            false => (Tools::Unchecked, None),
        };
        let toolchain = if let Tools::Ready(setup) = &tools { Some(setup.toolchain.clone()) } else { None };
        let arguments = command.arguments().iter().cloned().map(OsText).collect();
        let request = Request::Link {
            directory: command.directory().into(),
            output: self.output(),
            arguments,
            tools,
            declarations: self.declarations,
        };
        let (answer, home) = (call(&mut self.client, &request), self.client.folder().path().to_owned());
        if self.client.folder().has_left_its_path() || scratch.as_ref().is_some_and(Scratch::is_removed) {
            return Err(Failure::Changed(home.display().to_string()));
        }
        let linked = serde_json::from_value(answer?).context("the daemon makes no sense")?;
        let runner = |plan: Box<Plan>| {
            let (toolchain, scratch) =
                toolchain.zip(scratch).context("the daemon sent a plan that was not asked for")?;
            anyhow::Ok(Runner::new(*plan, toolchain, Cache::open(&home), scratch))
        };
        match linked {
            Linked::Current => {}
            Linked::CheckLld => {
                self.checks_lld = true;
                return self.attempt();
            }
            Linked::Planned { plan, ticket } => self.perform(runner(plan)?, Some(ticket))?,
            Linked::Indexed { objects_list, plan } => {
                plan.map_or(Ok(()), |plan| self.perform(runner(plan)?, None))?;
                let written = objects_list.map_or(Ok(()), |list| write_objects_list(&self.command, &list));
                written.map_err(|error| Failure::Rejected(format!("{error:#}")))?;
            }
            Linked::ForLld { has_thin_modules: false, .. } => return Ok(Outcome::NotOurs),
            Linked::ForLld { cause, .. } => return Err(Failure::Unsupported(cause)),
            Linked::Changed { path } => return Err(Failure::Changed(path)),
            Linked::Failed { message } => return Err(Failure::Rejected(message)),
        }
        Ok(Outcome::Linked)
    }

    fn perform(&mut self, runner: Runner, ticket: Option<Fingerprint>) -> Result<(), Failure> {
        let (cache, is_repeatable) = (runner.cache.clone(), runner.plan.link.is_repeatable);
        let adds_objects = !runner.plan.jobs.is_empty();
        let keys = runner.plan.objects.iter().flat_map(|object| [object.key, object.backend_key]);
        cache.record_uses(self.output().as_path(), keys, &runner.scratch.path().join("uses"));
        let mut performed = Performed::default();
        let outcome = perform(runner, self.slots.clone(), &mut performed);
        self.ran.append(&mut performed.ran);
        cache.take_damage_note().inspect(|note| terminal::note(note));
        let handed_over = match &outcome {
            Err(Failure::Changed(_)) => return outcome,
            Err(failure @ (Failure::Unsupported(_) | Failure::Other(_))) => Some(failure.to_string()),
            _ => None,
        };
        if handed_over.is_none() {
            io::stderr().write_all(&performed.diagnostics).ok();
        }
        if adds_objects {
            cache.shrink_to(self.settings.cache_capacity);
        }
        Scratch::sweep(self.client.folder().path());
        if let Some(ticket) = ticket {
            // A link that had something to say has to say it again.
            let may_be_skipped = outcome.is_ok() && is_repeatable && performed.diagnostics.is_empty();
            let outputs = may_be_skipped.then(|| self.stamp_outputs(performed.side_outputs)).flatten();
            let (ran, has_all_objects) = (self.ran.clone(), performed.has_all_objects);
            let report =
                Report { ticket, ran, has_all_objects, handed_over, outputs: outputs.unwrap_or_default() };
            // The output is right without it. Only the record suffers.
            let request = Request::Report { output: self.output(), report };
            with_messages(|show| self.client.tell(&request, show));
        }
        outcome
    }

    /// lld is about to try, and must not fail for the space that thindb takes.
    fn make_room_after(&self, failure: &Failure) {
        if failure.is_for_lack_of_space() {
            Scratch::sweep(self.client.folder().path());
            Cache::open(self.client.folder().path()).halve();
        }
    }

    fn stamp_outputs(&self, side_outputs: Vec<OsText>) -> Option<Vec<(OsText, Stamp)>> {
        let output = touch(self.output().as_path()).map(|stamp| (self.output(), stamp));
        let others =
            side_outputs.into_iter().map(|path| Stamp::of(path.as_path()).map(|stamp| (path, stamp)));
        [output].into_iter().chain(others).collect()
    }

    fn output(&self) -> OsText {
        self.command.directory().join(self.command.output()).into()
    }
}

fn write_objects_list(command: &CommandLine, list: &OsText) -> Result<()> {
    let path = command.index_output().and_then(|output| output.objects_list.as_deref());
    let path = path.context("the daemon sent an objects list that was not asked for")?;
    let path = if path == Path::new("-") { Path::new("/dev/stdout") } else { path };
    write_if_different(path, list.0.as_bytes()).map(drop)
}

fn hand_over(arguments: &[OsString], cause: &str) -> Result<ExitCode> {
    if env::var_os("THINDB_STRICT").is_some_and(|strict| !strict.is_empty() && strict != "0") {
        bail!("{cause} (THINDB_STRICT forbids handing the link to lld)");
    }
    terminal::note(&format!("handing this link to lld: {cause}"));
    become_lld(arguments)
}

/// Returns only if lld cannot be run.
fn become_lld(arguments: &[OsString]) -> Result<ExitCode> {
    let lld = Lld::find_for_any_bitcode()?;
    Err(lld.command().args(arguments).exec()).with_context(|| format!("cannot run {}", lld.path.display()))
}
