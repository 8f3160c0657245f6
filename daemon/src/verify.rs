//! `thindb verify`: the incremental decisions against a cold run's, and against lld's.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use rayon::prelude::*;
use thindb_backend::{Lld, Tool, pass_arguments};
use thindb_bitcode::index::{IndexModule, difference};
use thindb_link::{Class, CommandLine, DiskFiles, Resolver};
use thindb_queries::{Decisions, ModuleId, ThinLink};

use crate::folder::Trust;
use crate::protocol::{Difference, Verification};
use crate::questions::names::Naming;
use crate::server::progress;
use crate::subject::Subject;

/// The options that say where index files go. The check has its own place for them.
const OUTPUT_OPTIONS: [&str; 4] =
    ["output", "thinlto-index-only", "thinlto-prefix-replace", "thinlto-emit-imports-files"];

pub fn run(subject: &Subject<'_>, lld: PathBuf) -> Result<Verification> {
    check_may_run(subject)?;
    let warm = subject.decisions()?;
    let lld = Lld { path: lld };
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    Tool::of_lld(&lld, scratch.path())?.check_version("lld").context("set THINDB_LLD")?;

    progress(|| "deciding from scratch".into());
    let command = Arc::new(replayable(subject, scratch.path())?);
    let resolver = Resolver::new(command.clone(), &mut DiskFiles)?;
    let mut cold = ThinLink::new(command.settings().clone());
    cold.update(resolver.modules());
    let cold = cold.decisions();

    progress(|| "running lld".into());
    let mut lld = lld.command();
    pass_arguments(&mut lld, command.arguments(), &scratch.path().join("arguments"))?;
    let output = lld.current_dir(command.directory()).output()?;
    ensure!(output.status.success(), "lld failed: {}", output.stderr.trim_ascii().as_bstr());

    let mut differences = against_cold(warm, cold)?;
    differences.extend(against_lld(cold, &command)?);
    Ok(Verification { modules: warm.thin_modules().count(), compared_binary: false, differences })
}

/// lld's options can run programs and write anywhere.
pub fn check_may_run(subject: &Subject<'_>) -> Result<()> {
    ensure!(
        subject.inputs.trust == Trust::Run,
        "this link was not recorded in this .thindb, or by an earlier thindb, so its command is not run; link again"
    );
    Ok(())
}

/// The link's command with only what decides the thin link, with kept copies for vanished inputs, and with all
/// its output under `scratch`.
fn replayable(subject: &Subject<'_>, scratch: &Path) -> Result<CommandLine> {
    let command = subject.resolver.command();
    let mut arguments: Vec<Option<OsString>> = command.arguments().iter().cloned().map(Some).collect();
    for option in command.options() {
        if matches!(option.class, Class::Backend | Class::NeedsLld) || OUTPUT_OPTIONS.contains(&option.name) {
            arguments[option.arguments.clone()].fill(None);
        }
    }
    let mut arguments: Vec<OsString> = arguments.into_iter().flatten().collect();
    use_kept_copies(subject, arguments.iter_mut().collect())?;
    let is_replaced = |gone: &Path| {
        let kept = subject.inputs.kept_path(gone);
        arguments.iter().any(|argument| argument.as_bytes().ends_with(kept.as_os_str().as_bytes()))
    };
    if let Some(gone) = subject.inputs.gone().into_iter().find(|gone| !is_replaced(gone)) {
        bail!("{} is gone, and lld would look for it by itself; link again first", gone.display());
    }

    // lld puts the prefix before each path as it is, so it has to be deep enough for every `..`.
    let selected = subject.resolver.selected().map(|file| file.given.to_vec());
    let climbs =
        selected.chain(subject.resolver.unextracted()).map(|path| path.find_iter("../").count()).max();
    let prefix = scratch.join("indexes/".repeat(climbs.unwrap_or(0) + 1));
    for (option, path) in [
        ("--thinlto-prefix-replace=;", prefix),
        ("--thinlto-index-only=", scratch.join("list")),
        ("--output=", scratch.join("output")),
    ] {
        arguments.push([option.as_ref(), path.as_os_str()].join(OsStr::new("")));
    }
    Ok(CommandLine::parse(&arguments, command.directory())?)
}

/// Points the arguments that name a vanished input at its kept copy.
pub fn use_kept_copies(subject: &Subject<'_>, mut arguments: Vec<&mut OsString>) -> Result<()> {
    let command = subject.resolver.command();
    for gone in subject.inputs.gone() {
        let kept = subject.inputs.kept_path(gone);
        ensure!(kept.exists(), "{} vanished while no daemon held it, so lld cannot read it", gone.display());
        for argument in &mut arguments {
            let value = argument.as_bytes().split_once_str("=").filter(|(name, _)| name.starts_with(b"-"));
            let start = value.map_or(0, |(name, _)| name.len() + 1);
            if command.directory().join(OsStr::from_bytes(&argument.as_bytes()[start..])) == gone {
                **argument =
                    OsStr::from_bytes(&[&argument.as_bytes()[..start], kept.as_os_str().as_bytes()].concat())
                        .into();
            }
        }
    }
    Ok(())
}

fn against_cold(warm: &Decisions, cold: &Decisions) -> Result<Vec<Difference>> {
    let digests = |decisions: &Decisions| -> Vec<_> {
        decisions.modules().iter().map(|&module| decisions.linked(module).unit.digest).collect()
    };
    if digests(warm) != digests(cold) {
        return Ok(vec![whole_link("a cold run")]);
    }
    // A kept copy has another path than the file that vanished.
    let as_in_cold = |module: ModuleId| {
        let linked = cold.linked(cold.modules()[warm.rank(module)]);
        IndexModule { path: &linked.identifier, hash: linked.module().hash }
    };
    compare(cold, "a cold run", |module| {
        Ok(warm.index_with(warm.modules()[cold.rank(module)], as_in_cold).encode())
    })
}

fn against_lld(cold: &Decisions, command: &CommandLine) -> Result<Vec<Difference>> {
    let output = command.index_output().expect("the command has just been given --thinlto-index-only");
    let listed = fs::read(output.objects_list.as_ref().expect("and a list"))?;
    let expected = cold.thin_modules().map(|module| output.listed_object(&cold.linked(module).identifier));
    if !expected.eq(listed.lines()) {
        return Ok(vec![whole_link("lld")]);
    }
    compare(cold, "lld", |module| {
        let path = output.output_prefix(&cold.linked(module).identifier).with_added_extension("thinlto.bc");
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    })
}

fn compare(
    cold: &Decisions,
    against: &str,
    other: impl Fn(ModuleId) -> Result<Vec<u8>> + Sync,
) -> Result<Vec<Difference>> {
    let compare = |module: ModuleId| {
        let found = difference(&cold.index(module).encode(), &other(module)?)?;
        Ok(found.map(|difference| Difference {
            against: against.into(),
            module: cold.module_name(module),
            difference,
        }))
    };
    cold.thin_modules()
        .collect::<Vec<_>>()
        .into_par_iter()
        .filter_map(|module| compare(module).transpose())
        .collect()
}

fn whole_link(against: &str) -> Difference {
    let difference = "the linked modules or their order differ".into();
    Difference { against: against.into(), module: "the link".into(), difference }
}
