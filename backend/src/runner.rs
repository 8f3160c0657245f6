//! Runs one backend into the cache.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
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
/// clang knows fewer of LLVM's options and processors than lld does.
const REFUSALS: [&str; 3] =
    ["Unknown command line argument", "error: unknown target", "error: invalid value"];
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
    /// Those of the backends that failed. The others' are in the cache.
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
        let object = &self.plan.objects[job.object];
        let Some(_claim) = self.cache.claim(object.key)? else { return Ok(Attempt::Busy) };
        if self.cache.contains(object.key) {
            return Ok(Attempt::Found);
        }
        let folder = self.scratch.path().join(object.key.to_string());
        fs::create_dir(&folder)?;
        let mut extras = Extras::default();
        let made = self.make(job, &folder, stop, &mut extras);
        if let Some((path, _)) = job.reads.iter().find(|(path, stamp)| Stamp::of(path.as_path()) != *stamp) {
            return Err(Failure::Changed(path.as_path().display().to_string()));
        }
        let made = made.inspect_err(|failure| {
            if let Failure::Rejected(_) = failure {
                self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner).extend(&extras.diagnostics);
            }
        })?;
        self.cache.insert(object.key, made, &extras, &folder.join("entry"))?;
        fs::remove_dir_all(folder).ok();
        Ok(Attempt::Ran)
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

    pub(crate) fn take_diagnostics(&self) -> Vec<u8> {
        std::mem::take(&mut self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn make(&self, job: &Job, folder: &Path, stop: &Stop, extras: &mut Extras) -> Result<Vec<u8>, Failure> {
        let object = &self.plan.objects[job.object];
        let mut run = |command: &mut Command, output: &str| {
            let (status, stderr) = stop.run(command.stdout(Stdio::null()))?;
            let lines = stderr.lines_with_terminator().filter(|line| !line.contains_str(NO_THIN_MODULE));
            extras.diagnostics.extend(lines.flatten());
            let find = |phrases: &[&str]| {
                stderr.lines().find(|it| phrases.iter().any(|phrase| it.contains_str(phrase)))
            };
            let is_empty = folder.join(output).metadata().map_or(true, |file| file.len() == 0);
            let failed =
                |how: String| Err(Failure::Rejected(format!("the backend of {} {how}", object.module)));
            match find(&REFUSALS) {
                Some(line) if !status.success() => {
                    Err(Failure::Unsupported(format!("clang cannot stand in for lld: {}", line.as_bstr())))
                }
                _ if !status.success() => failed(format!("failed ({status})")),
                _ if is_empty || find(&SILENT_FAILURES).is_some() => failed("wrote no object".into()),
                _ => Ok(()),
            }
        };
        match &job.work {
            Work::Thin { inputs, steps } => {
                for (position, &input) in inputs.iter().enumerate() {
                    symlink(self.copy_of(input)?, folder.join(files::module(position)))?;
                }
                fs::rename(files::planned_index(self.scratch.path(), object.key), folder.join(files::INDEX))?;
                for Step { arguments, output } in steps {
                    let mut clang = self.toolchain.clang.command();
                    run(clang.args(arguments).args(["-o", output]).current_dir(folder), output)?;
                }
            }
            Work::Merged { arguments } => {
                let mut arguments: Vec<OsString> = arguments.iter().cloned().map(Into::into).collect();
                arguments.push(
                    ["--lto-obj-path=".as_ref(), folder.join(files::OBJECT).as_os_str()]
                        .into_iter()
                        .collect(),
                );
                let mut lld = self.toolchain.lld.as_lld();
                pass_arguments(&mut lld, &arguments, &folder.join("arguments"))?;
                run(lld.current_dir(self.plan.directory.as_path()), files::OBJECT)?;
            }
        }
        for (kind, destination) in &object.side_outputs {
            let written = match job.work {
                Work::Thin { .. } => folder.join(files::side_output(*kind)),
                Work::Merged { .. } => destination.clone().into(),
            };
            extras.side_outputs[*kind as usize] = fs::read(written).unwrap_or_default();
        }
        let mut made = fs::read(folder.join(files::OBJECT))?;
        elf::keep_all_groups(&mut made).map_err(|error| {
            Failure::Rejected(format!("the backend of {} wrote a damaged object: {error}", object.module))
        })?;
        Ok(made)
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
