//! Runs one backend into the cache: prepares its folder, executes it, and checks and stores the result.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;
use itertools::Itertools;
use rayon::prelude::*;

use crate::cache::Extras;
use crate::plan::{Job, Step, Work, files};
use crate::stamp::Stamp;
use crate::{Cache, Failure, Plan, Scratch, Stop, Toolchain, elf, pass_arguments};

/// clang reports these, and exits as if all were well.
const SILENT_FAILURES: [&str; 2] = ["Error running ThinLTO backend", "Error loading index file"];
/// clang knows fewer of LLVM's options and processors than lld does. When it writes bitcode, between two steps, it
/// does not search for the files that assembly reads.
const REFUSALS: [&str; 5] = [
    "Unknown command line argument",
    "error: unknown argument",
    "error: unknown target",
    "error: invalid value",
    "error: Could not find inc",
];
/// lld says this when it is asked for the merged module alone.
const NO_THIN_MODULE: &str = "[ThinLTO] No module compiled";

pub struct Runner {
    pub plan: Plan,
    pub toolchain: Toolchain,
    pub cache: Cache,
    /// The folder that the plan was made for.
    pub scratch: Scratch,
    /// By position in [`Plan::bitcode`].
    is_copied: Vec<Mutex<bool>>,
    /// Those of a distributor, and of the backends that failed. The others' are in the cache.
    diagnostics: Mutex<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    Ran,
    /// Another process has made the object.
    Found,
    /// Another process is making it.
    Busy,
}

impl Runner {
    pub fn new(plan: Plan, toolchain: Toolchain, cache: Cache, scratch: Scratch) -> Self {
        let is_copied = plan.bitcode.iter().map(|_| Mutex::new(false)).collect();
        Self { plan, toolchain, cache, scratch, is_copied, diagnostics: Mutex::default() }
    }

    pub fn attempt(&self, job: &Job, stop: &Stop) -> Result<Attempt, Failure> {
        let key = self.plan.objects[job.object].key;
        let Some(_claim) = self.cache.claim(key)? else { return Ok(Attempt::Busy) };
        if self.cache.contains(key) {
            return Ok(Attempt::Found);
        }
        let folder = self.prepare(job)?;
        let mut diagnostics = Vec::new();
        let executed = self.execute(job, &folder, stop, &mut diagnostics);
        check_reads(job)?;
        if let Err(Failure::Rejected(_)) = executed {
            self.keep_diagnostics(&diagnostics);
        }
        executed?;
        self.store(job, &folder, diagnostics).map(|()| Attempt::Ran)
    }

    /// Copies what all the backends read, so that from here on the compiler may rewrite its files.
    pub(crate) fn copy_all_bitcode(&self) -> Result<(), Failure> {
        let inputs = self.plan.jobs.iter().flat_map(|job| match &job.work {
            Work::Thin { inputs, .. } => &inputs[..],
            Work::Merged { .. } => &[],
        });
        let inputs: Vec<usize> = inputs.copied().unique().collect();
        inputs.into_par_iter().try_for_each(|input| self.copy_of(input).map(drop))
    }

    pub(crate) fn keep_diagnostics(&self, diagnostics: &[u8]) {
        self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner).extend(diagnostics);
    }

    pub(crate) fn take_diagnostics(&self) -> Vec<u8> {
        std::mem::take(&mut self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Returns the job's folder. It holds plain files, and only what the first step reads.
    pub(crate) fn prepare(&self, job: &Job) -> Result<PathBuf, Failure> {
        let key = self.plan.objects[job.object].key;
        let folder = self.scratch.path().join(key.to_string());
        fs::create_dir(&folder)?;
        if let Work::Thin { inputs, .. } = &job.work {
            for (position, &input) in inputs.iter().enumerate() {
                fs::hard_link(self.copy_of(input)?, folder.join(files::module(position)))?;
            }
            fs::rename(files::planned_index(self.scratch.path(), key), folder.join(files::INDEX))?;
        }
        Ok(folder)
    }

    /// On this machine. A distributor takes the place of this step alone.
    fn execute(
        &self,
        job: &Job,
        folder: &Path,
        stop: &Stop,
        diagnostics: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let mut run = |command: &mut Command, output: &str| {
            let (status, stderr) = stop.run(command.stdout(Stdio::null()))?;
            let lines = stderr.lines_with_terminator().filter(|line| !line.contains_str(NO_THIN_MODULE));
            diagnostics.extend(lines.flatten());
            check_exit(&self.name(job), status, &stderr)?;
            self.check_output(job, &folder.join(output))
        };
        match &job.work {
            Work::Thin { steps, .. } => steps.iter().try_for_each(|Step { arguments, output }| {
                run(
                    self.toolchain.clang.command().args(arguments).args(["-o", output]).current_dir(folder),
                    output,
                )
            }),
            Work::Merged { arguments } => {
                let mut arguments: Vec<OsString> = arguments.iter().cloned().map(Into::into).collect();
                arguments.push(
                    ["--lto-obj-path=".as_ref(), folder.join(files::OBJECT).as_os_str()]
                        .into_iter()
                        .collect(),
                );
                let mut lld = self.toolchain.lld.as_lld();
                pass_arguments(&mut lld, &arguments, &folder.join("arguments"))?;
                run(lld.current_dir(self.plan.directory.as_path()), files::OBJECT)
            }
        }
    }

    pub(crate) fn check_output(&self, job: &Job, output: &Path) -> Result<(), Failure> {
        match output.metadata() {
            Ok(file) if file.len() > 0 => Ok(()),
            _ => Err(Failure::Rejected(format!("{} wrote no object", self.name(job)))),
        }
    }

    /// Checks the object in the job's folder, puts it into the cache, and removes the folder.
    pub(crate) fn store(&self, job: &Job, folder: &Path, diagnostics: Vec<u8>) -> Result<(), Failure> {
        let object = &self.plan.objects[job.object];
        let mut extras = Extras { diagnostics, ..Extras::default() };
        for (kind, destination) in &object.side_outputs {
            let written = match job.work {
                Work::Thin { .. } => folder.join(files::side_output(*kind)),
                Work::Merged { .. } => destination.clone().into(),
            };
            extras.side_outputs[*kind as usize] = fs::read(written).unwrap_or_default();
        }
        let mut made = fs::read(folder.join(files::OBJECT))?;
        elf::keep_all_groups(&mut made).map_err(|error| {
            Failure::Rejected(format!("{} wrote a damaged object: {error}", self.name(job)))
        })?;
        self.cache.insert(object.key, made, &extras, &folder.join("entry"))?;
        fs::remove_dir_all(folder).ok();
        Ok(())
    }

    fn name(&self, job: &Job) -> String {
        format!("the backend of {}", self.plan.objects[job.object].module)
    }

    fn copy_of(&self, input: usize) -> Result<PathBuf, Failure> {
        let path = self.scratch.path().join(files::module(input));
        let mut is_copied = self.is_copied[input].lock().unwrap_or_else(PoisonError::into_inner);
        if !*is_copied {
            fs::write(&path, self.plan.bitcode[input].read()?)?;
            *is_copied = true;
        }
        Ok(path)
    }
}

/// A result counts only if the files that the job read in place are still the planned ones.
pub(crate) fn check_reads(job: &Job) -> Result<(), Failure> {
    match job.reads.iter().find(|(path, stamp)| Stamp::of(path.as_path()) != *stamp) {
        Some((path, _)) => Err(Failure::Changed(path.as_path().display().to_string())),
        None => Ok(()),
    }
}

/// `name` is that of whatever ran clang.
pub(crate) fn check_exit(name: &str, status: ExitStatus, stderr: &[u8]) -> Result<(), Failure> {
    let find =
        |phrases: &[&str]| stderr.lines().find(|it| phrases.iter().any(|phrase| it.contains_str(phrase)));
    match find(&REFUSALS) {
        Some(line) if !status.success() => {
            Err(Failure::Unsupported(format!("clang cannot stand in for lld: {}", line.as_bstr())))
        }
        _ if !status.success() => Err(Failure::Rejected(format!("{name} failed ({status})"))),
        _ if find(&SILENT_FAILURES).is_some() => Err(Failure::Rejected(format!("{name} wrote no object"))),
        _ => Ok(()),
    }
}
