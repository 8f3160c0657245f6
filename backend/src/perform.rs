//! Carries out a plan: the missing backends, and then the final link.

mod archive;
mod link;
mod names;
mod schedule;

use std::path::Path;
use std::{fs, panic, thread};

use anyhow::Context;
use bstr::ByteSlice;
use rayon::prelude::*;
use tracing::instrument;

pub use self::schedule::Slots;
use crate::cache::Extras;
use crate::plan::Object;
use crate::{Failure, Fingerprint, OsText, Runner, Stop};

pub struct Performance<'a> {
    pub runner: &'a Runner,
    pub slots: Slots,
    pub stop: &'a Stop,
    /// Told how many backends have finished, and of how many.
    pub progress: &'a mut dyn FnMut(usize, usize),
    pub wants_colour: bool,
}

/// What has happened, whether or not the link has succeeded.
#[derive(Default)]
pub struct Performed {
    /// The keys of the backends that this process ran.
    pub ran: Vec<Fingerprint>,
    /// Whether every object was there in the end.
    pub has_all_objects: bool,
    /// For standard error.
    pub diagnostics: Vec<u8>,
    /// The files written besides the output.
    pub side_outputs: Vec<OsText>,
}

impl Performance<'_> {
    pub fn run(self, performed: &mut Performed) -> Result<(), Failure> {
        let runner = self.runner;
        match self.run_steps(performed) {
            Err(Failure::Stopped) => Err(Failure::Stopped),
            Err(_) if runner.scratch.is_removed() || runner.cache.is_removed() => {
                Err(Failure::Changed("thindb's folder".into()))
            }
            outcome => outcome,
        }
    }

    fn run_steps(mut self, performed: &mut Performed) -> Result<(), Failure> {
        let (runner, plan) = (self.runner, &self.runner.plan);
        runner.copy_all_bitcode()?;
        let mut extras: Vec<Option<Extras>> = plan.objects.iter().map(|_| None).collect();
        let (backends, arguments) = thread::scope(|scope| {
            // After an edit there are often fewer backends than cores.
            let preparing = scope.spawn(|| {
                check_out(runner, &mut extras);
                link::arguments(runner)
            });
            let backends = schedule::run_backends(&mut self, &mut performed.ran);
            (backends, preparing.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        });
        performed.diagnostics = runner.take_diagnostics();
        backends?;

        check_out(runner, &mut extras);
        let extras: Option<Vec<Extras>> = extras.into_iter().collect();
        let extras = extras.ok_or_else(|| Failure::Changed("the object cache".into()))?;
        performed.has_all_objects = true;
        performed.diagnostics.extend(extras.iter().flat_map(|extras| &extras.diagnostics));
        let of_backends = plan.objects.iter().zip(&extras).flat_map(|(object, extras)| {
            object.side_outputs.iter().map(|(kind, path)| (path, &extras.side_outputs[*kind as usize][..]))
        });
        let side_outputs = of_backends.chain(plan.link.empty_files.iter().map(|path| (path, &[][..])));
        for (path, contents) in side_outputs.filter(|_| plan.writes_side_outputs) {
            write_side_output(path.as_path(), contents)?;
            performed.side_outputs.push(path.clone());
        }
        if plan.hides_warnings {
            performed.diagnostics.clear();
        } else if plan.has_fatal_warnings && performed.diagnostics.contains_str("warning: ") {
            return Err(Failure::Rejected("--fatal-warnings makes a backend's warning an error".into()));
        }
        let Some(path) = &plan.link.merged_object else { return link::run(&self, arguments?, performed) };
        let entry = fs::read(names::object(runner, 0))?;
        Ok(write_side_output(path.as_path(), &entry[..extras[0].object_size])?)
    }
}

/// Fills in those of the objects that are in the cache by now.
#[instrument(name = "check objects", level = "debug", skip_all)]
fn check_out(runner: &Runner, extras: &mut [Option<Extras>]) {
    let unchecked = extras.par_iter_mut().enumerate().filter(|(_, extras)| extras.is_none());
    unchecked.for_each_init(Vec::new, |buffer, (position, extras)| {
        let Object { key, backend_key, .. } = runner.plan.objects[position];
        *extras = runner.cache.check_out(key, &names::object(runner, position), buffer);
        if backend_key != key {
            runner.cache.touch(backend_key);
        }
    });
}

fn write_side_output(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, contents))
        .with_context(|| format!("cannot write {}", path.display()))
}
