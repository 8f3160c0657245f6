//! Runs one backend into the cache: prepares its folder, executes it, and checks and stores the result.

mod modules;

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;

use rayon::prelude::*;

use self::modules::Modules;
use crate::cache::Extras;
use crate::plan::{Job, Object, Sheet, SideOutput, Step, Work, files};
use crate::process::Exit;
use crate::rebase::{Truth, with_true_lines};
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
    modules: Modules,
    /// Those of a distributor, and of the backends that failed. The others' are in the cache.
    diagnostics: Mutex<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    Ran,
    /// The backend had run before, on other lines or checksums.
    Patched,
    /// Another process has made the object.
    Found,
    /// Another process is making it.
    Busy,
}

impl Runner {
    pub fn new(plan: Plan, toolchain: Toolchain, cache: Cache, scratch: Scratch) -> Self {
        let modules = Modules::new(&plan, scratch.path());
        Self { plan, toolchain, cache, scratch, modules, diagnostics: Mutex::default() }
    }

    pub fn attempt(&self, job: &Job, stop: &Stop) -> Result<Attempt, Failure> {
        let Object { key, backend_key, .. } = self.plan.objects[job.object];
        let Some(_claim) = self.cache.claim(backend_key)? else { return Ok(Attempt::Busy) };
        if self.cache.contains(key) {
            return Ok(Attempt::Found);
        }
        if let Some((made, extras)) = self.cache.read(backend_key) {
            let truth = Sheet::load(self.scratch.path(), key)?.truth;
            return self.store_patched(job, &truth, made, extras).map(|()| Attempt::Patched);
        }
        let (folder, truth) = self.prepare(job)?;
        let mut extras = Extras::default();
        let executed = self.execute(job, &folder, stop, &mut extras);
        check_reads(job)?;
        if let Err(Failure::Rejected(_)) = executed {
            self.keep_diagnostics(&with_true_lines(&extras.diagnostics, &[&truth]));
        }
        executed?;
        self.store(job, &folder, &truth, extras).map(|()| Attempt::Ran)
    }

    /// Copies what all the backends read, so that from here on the compiler may rewrite its files.
    pub(crate) fn copy_all_bitcode(&self) -> Result<(), Failure> {
        (0..self.plan.bitcode.len()).into_par_iter().try_for_each(|input| self.modules.copy(input))
    }

    pub(crate) fn keep_diagnostics(&self, diagnostics: &[u8]) {
        self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner).extend(diagnostics);
    }

    pub(crate) fn take_diagnostics(&self) -> Vec<u8> {
        std::mem::take(&mut self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Returns the job's folder, which holds only what the first step reads, and what the marks there stand for.
    pub(crate) fn prepare(&self, job: &Job) -> Result<(PathBuf, Truth), Failure> {
        let key = self.plan.objects[job.object].key;
        let folder = self.scratch.path().join(key.to_string());
        fs::create_dir(&folder)?;
        let Work::Thin { inputs, .. } = &job.work else { return Ok((folder, Truth::default())) };
        let Sheet { forms, index, truth } = Sheet::load(self.scratch.path(), key)?;
        let mut marks = truth.blank_marks();
        for (position, (&input, form)) in inputs.iter().zip(forms).enumerate() {
            let bitcode = self.modules.rewrite(input, &form, &mut marks)?;
            fs::write(folder.join(files::module(position)), bitcode)?;
        }
        if Truth::from(marks) != truth {
            return Err(Failure::Unsupported(format!("the input of {} is not as planned", self.name(job))));
        }
        fs::write(folder.join(files::INDEX), index)?;
        Ok((folder, truth))
    }

    /// On this machine. A distributor takes the place of this step alone.
    fn execute(&self, job: &Job, folder: &Path, stop: &Stop, extras: &mut Extras) -> Result<(), Failure> {
        let mut run = |command: &mut Command, output: &str| {
            let Exit { status, stderr, cpu } = stop.run(command.stdout(Stdio::null()))?;
            extras.cost += cpu;
            let lines = stderr.lines_with_terminator().filter(|line| !line.contains_str(NO_THIN_MODULE));
            extras.diagnostics.extend(lines.flatten());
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
            Work::Patch => Err(Failure::Changed("the object cache".into())),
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
    pub(crate) fn store(
        &self,
        job: &Job,
        folder: &Path,
        truth: &Truth,
        mut extras: Extras,
    ) -> Result<(), Failure> {
        let object = &self.plan.objects[job.object];

        for (kind, destination) in &object.side_outputs {
            let written = match job.work {
                Work::Merged { .. } => destination.clone().into(),
                _ => folder.join(files::side_output(*kind)),
            };
            extras.side_outputs[*kind as usize] = match fs::read(written) {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                read => read?,
            };
        }
        let mut made = fs::read(folder.join(files::OBJECT))?;
        elf::keep_all_groups(&mut made).map_err(|error| {
            Failure::Rejected(format!("{} wrote a damaged object: {error}", self.name(job)))
        })?;
        self.cache.insert(object.backend_key, &made, &extras, &folder.join("entry"))?;
        fs::remove_dir_all(folder).ok();
        if object.key == object.backend_key { Ok(()) } else { self.store_patched(job, truth, made, extras) }
    }

    fn store_patched(
        &self,
        job: &Job,
        truth: &Truth,
        mut made: Vec<u8>,
        mut extras: Extras,
    ) -> Result<(), Failure> {
        let split_dwarf = &mut extras.side_outputs[SideOutput::SplitDwarf as usize];
        truth.apply(&mut made).and_then(|()| truth.apply(split_dwarf)).map_err(|error| {
            Failure::Unsupported(format!(
                "{} wrote debug info that cannot be patched: {error}",
                self.name(job)
            ))
        })?;
        extras.diagnostics = with_true_lines(&extras.diagnostics, &[truth]);
        let key = self.plan.objects[job.object].key;
        Ok(self.cache.insert(key, &made, &extras, &self.scratch.path().join(format!("{key}.entry")))?)
    }

    fn name(&self, job: &Job) -> String {
        format!("the backend of {}", self.plan.objects[job.object].module)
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
    Failure::check_space(name, status, stderr)?;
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
