//! Sends the missing backends to another program, by LLVM's DTLTO protocol.
//!
//! The protocol has one working directory for all jobs. So each job's files are named by their way from the link's
//! folder, in its arguments and in its index.

pub mod batch;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::index::with_path_prefix;
use thindb_link::CommandLine;
use tracing::instrument;

use self::batch::{Batch, Common, Compilation};
use crate::cache::Extras;
use crate::plan::{Job, Step, Work, files};
use crate::process::Exit;
use crate::rebase::{Truth, with_true_lines};
use crate::runner::{check_exit, check_reads};
use crate::{Failure, Fingerprint, Runner, Stop, Tool};

#[derive(Clone, Debug)]
pub struct Distributor {
    program: PathBuf,
    arguments: Vec<OsString>,
    /// `None` for the clang that local backends use.
    compiler: Option<OsString>,
    /// They go between the compiler and its own arguments.
    leading_arguments: Vec<OsString>,
    linker_output: PathBuf,
}

struct Prepared<'a> {
    job: &'a Job,
    steps: &'a [Step],
    folder: PathBuf,
    truth: Truth,
    /// The way to the folder, with a final slash.
    prefix: String,
}

impl Distributor {
    /// `None` unless the link has `--thinlto-distributor`.
    pub fn of(command: &CommandLine) -> Option<Self> {
        let owned = |value: &[u8]| OsStr::from_bytes(value).to_owned();
        let value = |option| command.value(option).filter(|value| !value.is_empty()).map(owned);
        Some(Self {
            program: value("thinlto-distributor")?.into(),
            arguments: command.values("thinlto-distributor-arg").map(owned).collect(),
            compiler: value("thinlto-remote-compiler"),
            leading_arguments: command.values("thinlto-remote-compiler-prepend-arg").map(owned).collect(),
            linker_output: command.output().into(),
        })
    }

    /// Stands for the compiler in a key. Workers share objects with this machine only if they are told to run the
    /// same clang.
    pub(crate) fn compiler_build(&self, local: &Tool) -> Fingerprint {
        let real = |path: &Path| path.canonicalize().ok();
        let other = self.compiler.as_ref().filter(|it| real(it.as_ref()) != real(local.path.as_path()));
        match (other, &self.leading_arguments[..]) {
            (None, []) => local.build,
            remote => Fingerprint::of((local.build, remote)),
        }
    }

    /// Only lld can merge modules. Assembly finds its files by a search path, which leads nowhere on a worker.
    pub(crate) fn steps_for_worker(job: &Job) -> Option<&[Step]> {
        let Work::Thin { steps, .. } = &job.work else { return None };
        let searches = steps.iter().flat_map(|step| &step.arguments).any(|argument| argument.0 == "-I");
        (!searches).then_some(steps)
    }

    /// Returns the keys of the backends that ran. After a failure no result is trusted, since the protocol does not
    /// say which job it was.
    #[instrument(name = "distribute", level = "debug", skip_all)]
    pub(crate) fn run(&self, runner: &Runner, stop: &Stop) -> Result<Vec<Fingerprint>, Failure> {
        let key = |job: &Job| runner.plan.objects[job.object].key;
        let missing = runner.plan.jobs.par_iter().filter(|job| !runner.cache.contains(key(job)));
        let prepared: Vec<Prepared<'_>> = missing
            .filter_map(|job| Some(Prepared::new(runner, job, Self::steps_for_worker(job)?)))
            .collect::<Result<_, _>>()?;
        // A link's backends all have the same number of steps.
        for step in 0..prepared.first().map_or(0, |first| first.steps.len()) {
            let called = self.call(runner, &prepared, step, stop);
            prepared.iter().try_for_each(|it| check_reads(it.job))?;
            called?;
            prepared.iter().try_for_each(|it| it.check_outputs(runner, step))?;
        }
        prepared
            .par_iter()
            .map(|it| runner.store(it.job, &it.folder, &it.truth, Extras::default()).map(|()| key(it.job)))
            .collect()
    }

    fn batch(&self, runner: &Runner, prepared: &[Prepared<'_>], step: usize) -> Result<Batch> {
        let profiles = prepared.iter().flat_map(|it| &it.job.reads).map(|(path, _)| path.as_path()).unique();
        let profiles: Vec<(&str, String)> =
            profiles.map(|path| anyhow::Ok((text(path.as_ref())?, way_to(runner, path)?))).try_collect()?;
        let compiler = self.compiler.as_ref().unwrap_or(&runner.toolchain.clang.path.0);
        let leading = [compiler].into_iter().chain(&self.leading_arguments);
        let common = Common {
            linker_output: self.linker_output.to_string_lossy().into_owned(),
            args: leading.map(|argument| text(argument).map(str::to_owned)).try_collect()?,
            inputs: profiles.iter().map(|(_, way)| way.clone()).collect(),
        };
        Ok(Batch::new(
            common,
            prepared.iter().map(|it| it.compilation(runner, step, &profiles)).try_collect()?,
        ))
    }

    fn call(
        &self,
        runner: &Runner,
        prepared: &[Prepared<'_>],
        step: usize,
        stop: &Stop,
    ) -> Result<(), Failure> {
        let batch = &self.batch(runner, prepared, step)?;
        let file = runner.scratch.path().join("dist-file.json");
        fs::write(&file, serde_json::to_vec(batch).context("cannot describe the backends")?)?;
        // lld looks in its working directory and nowhere else.
        let nearby = runner.plan.directory.as_path().join(&self.program);
        let mut command = Command::new(if nearby.is_file() { &nearby } else { &self.program });
        command.args(&self.arguments).arg(file).current_dir(runner.plan.directory.as_path());
        let Exit { status, stderr, .. } = stop.run(&mut command).map_err(|failure| match failure {
            Failure::Other(error) => Failure::Rejected(format!("{error:#}")),
            failure => failure,
        })?;
        runner
            .keep_diagnostics(&with_true_lines(&stderr, &prepared.iter().map(|it| &it.truth).collect_vec()));
        check_exit(&format!("the distributor {}", self.program.display()), status, &stderr)?;
        // The warning belongs to no one object, so a cache hit would let the next link pass.
        if runner.plan.has_fatal_warnings && !runner.plan.hides_warnings && stderr.contains_str("warning: ") {
            return Err(Failure::Rejected("--fatal-warnings makes a worker's warning an error".into()));
        }
        Ok(())
    }
}

impl<'a> Prepared<'a> {
    fn new(runner: &Runner, job: &'a Job, steps: &'a [Step]) -> Result<Self, Failure> {
        let (folder, truth) = runner.prepare(job)?;
        let (index, prefix) = (folder.join(files::INDEX), way_to(runner, &folder)? + "/");
        let relocated = with_path_prefix(&fs::read(&index)?, prefix.as_bytes());
        fs::write(index, relocated.context("cannot rewrite an index")?)?;
        Ok(Self { job, steps, folder, truth, prefix })
    }

    /// `profiles` has each file's absolute path, and the way to it.
    fn compilation(&self, runner: &Runner, step: usize, profiles: &[(&str, String)]) -> Result<Compilation> {
        let Step { arguments, output } = &self.steps[step];
        let arguments: Vec<&str> = arguments.iter().map(|argument| text(&argument.0)).try_collect()?;
        let module = *arguments.last().context("a step has no input")?;
        let mut inputs = vec![module.to_owned()];
        if step == 0 {
            let present =
                self.folder.read_dir()?.map_ok(|file| file.file_name().to_string_lossy().into_owned());
            let present: Vec<String> = present.try_collect()?;
            inputs.push(files::INDEX.into());
            inputs.extend(present.into_iter().filter(|name| name != module && name != files::INDEX).sorted());
        }
        let outputs = self.outputs(runner, step);

        let in_folder = |name: &str| format!("{}{name}", self.prefix);
        let relocate = |argument: &str| {
            if let Some((flag, way)) =
                profiles.iter().find_map(|(path, way)| Some((argument.strip_suffix(path)?, way)))
            {
                return format!("{flag}{way}");
            }
            let (flag, name) = argument.split_at(argument.find('=').map_or(0, |position| position + 1));
            let is_file = inputs.iter().any(|input| input == name) || outputs.contains(&name);
            if is_file { format!("{flag}{}", in_folder(name)) } else { argument.to_owned() }
        };
        Ok(Compilation {
            args: arguments.into_iter().chain(["-o", output]).map(relocate).collect(),
            inputs: inputs.iter().map(|name| in_folder(name)).collect(),
            outputs: outputs.iter().map(|name| in_folder(name)).collect(),
        })
    }

    fn outputs(&self, runner: &Runner, step: usize) -> Vec<&str> {
        let output = &*self.steps[step].output;
        let kinds = runner.plan.objects[self.job.object].side_outputs.iter().map(|&(kind, _)| kind);
        let mut outputs: Vec<&str> =
            kinds.filter(|_| output == files::OBJECT).map(files::side_output).collect();
        outputs.insert(0, output);
        outputs
    }

    /// A side output that a local backend lacks is empty. One that a worker lacks may have been lost.
    fn check_outputs(&self, runner: &Runner, step: usize) -> Result<(), Failure> {
        runner.check_output(self.job, &self.folder.join(&self.steps[step].output))?;
        match self.outputs(runner, step).into_iter().find(|name| !self.folder.join(name).exists()) {
            Some(name) => {
                Err(Failure::Rejected(format!("the distributor did not bring back {}{name}", self.prefix)))
            }
            None => Ok(()),
        }
    }
}

/// From the link's folder, so that a worker can lay the files out anywhere.
fn way_to(runner: &Runner, path: &Path) -> Result<String> {
    let real = |path: &Path| path.canonicalize().with_context(|| format!("cannot find {}", path.display()));
    let way = pathdiff::diff_paths(real(path)?, real(runner.plan.directory.as_path())?);
    let way = way.expect("both paths are absolute");
    let way = text(way.as_ref())?;
    Ok(if way.starts_with(['-', '@']) { format!("./{way}") } else { way.to_owned() })
}

fn text(value: &OsStr) -> Result<&str> {
    value.to_str().with_context(|| format!("{} is not UTF-8, as a distributor needs", value.display()))
}
