//! What the environment and the command line give a link to work with.

use std::ffi::OsString;
use std::num::NonZero;
use std::{env, io, thread};

use anyhow::{Context, Result, ensure};
use thindb_backend::{Capacity, Distributor, Lld, MODELLED_VERSION, OsText, Scratch, Slots, Tool, Toolchain};
use thindb_daemon::Folder;
use thindb_daemon::attributes::DeclarationPolicy;
use thindb_daemon::protocol::{Settings, Setup, Tools};
use thindb_link::CommandLine;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;

pub const SIZE: &str = "a size such as 500M or 20G";
const DEFAULT_CAPACITY: Capacity = Capacity::Spare(5 << 30);

pub fn settings() -> Result<Settings> {
    let ahead_jobs = setting("THINDB_AHEAD_JOBS", "a whole number", |text| text.parse().ok())?;
    let is_lld = |text: &str| matches!(text, "stable" | "lld").then_some(text == "lld");
    let is_on = |text: &str| matches!(text, "0" | "1").then_some(text == "1");
    Ok(Settings {
        cache_capacity: setting("THINDB_CACHE_SIZE", SIZE, parse_size)?
            .map_or(DEFAULT_CAPACITY, Capacity::Total),
        ahead_jobs: ahead_jobs.unwrap_or_else(|| cores().div_ceil(2)),
        uses_lld_suffixes: setting("THINDB_SUFFIXES", "stable or lld", is_lld)?.unwrap_or(false),
        applies_attributes: setting("THINDB_APPLY_ATTRS", "0 or 1", is_on)?.unwrap_or(false),
        lld_banner: env::var_os("LLD_VERSION").map(OsText),
    })
}

pub fn declaration_policy() -> Result<Option<DeclarationPolicy>> {
    setting("THINDB_IMPORT_DECLARATIONS", "narrow, wide or all", |text| {
        serde_json::from_value(text.into()).ok()
    })
}

/// With the scratch folder that the tools name, if they are ready.
pub fn tools(folder: &Folder, settings: &Settings, runs_backends: bool) -> (Tools, Option<Scratch>) {
    let lld = Lld::find().and_then(|lld| Tool::of_lld(&lld, folder.path()));
    let other_lld = lld.as_ref().ok().map(|lld| lld.major_version).filter(|&it| it != MODELLED_VERSION);
    let prepare = || {
        ensure!(!wants_reproducer(), "only lld can honour LLD_REPRODUCE");
        lld.iter().try_for_each(|lld| lld.check_version("lld"))?;
        if !runs_backends {
            return Ok((Tools::None, None));
        }
        let (toolchain, scratch) = (Toolchain::with_lld(lld?, folder.path())?, Scratch::new(folder.path())?);
        let setup = Setup { toolchain, scratch: scratch.path().into(), settings: settings.clone() };
        Ok((Tools::Ready(Box::new(setup)), Some(scratch)))
    };
    prepare().unwrap_or_else(|error| (Tools::Unfit { cause: format!("{error:#}"), other_lld }, None))
}

pub fn wants_reproducer() -> bool {
    variable("LLD_REPRODUCE").is_some()
}

/// Call this before opening any file.
pub fn jobserver() -> Option<jobserver::Client> {
    #[expect(unsafe_code, reason = "the environment names descriptors by number")]
    // SAFETY: this process has opened nothing yet, so a pipe with such a number is inherited and has no owner.
    let found = unsafe { jobserver::Client::from_env_ext(true) };
    found.client.ok()
}

/// The daemon sends its own lines.
pub fn start_logging() {
    if let Ok(filter) = EnvFilter::try_from_env("THINDB_LOG") {
        let format = tracing_subscriber::fmt().with_env_filter(filter).with_span_events(FmtSpan::CLOSE);
        format.with_writer(io::stderr).with_target(false).with_ansi(false).init();
    }
}

pub fn slots(command: Option<&CommandLine>, jobserver: Option<jobserver::Client>) -> Slots {
    let limit = command.and_then(|command| command.value("thinlto-jobs").or(command.value("threads")));
    let limit = limit.and_then(|limit| str::from_utf8(limit).ok()?.parse().ok());
    Slots {
        most: limit.map_or_else(cores, NonZero::get),
        jobserver,
        distributor: command.and_then(Distributor::of),
    }
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn setting<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let parse = |value: OsString| {
        value
            .to_str()
            .and_then(parse)
            .with_context(|| format!("{name} is {}, and must be {expected}", value.display()))
    };
    variable(name).map(parse).transpose()
}

pub fn parse_size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power =
        ["", "K", "M", "G", "T"].iter().position(|unit| text[number.len()..].eq_ignore_ascii_case(unit))?;
    number.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
