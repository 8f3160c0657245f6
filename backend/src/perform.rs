//! Carries out a plan: the missing backends, and then the final link.

mod archive;
mod link;
mod names;
mod schedule;

use std::fs;
use std::path::Path;

use anyhow::Context;
use bstr::ByteSlice;
use rayon::prelude::*;
use tracing::instrument;

pub use self::schedule::Slots;
use crate::cache::Extras;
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
    pub fn run(mut self, performed: &mut Performed) -> Result<(), Failure> {
        let plan = &self.runner.plan;
        self.runner.copy_all_bitcode()?;
        let backends = schedule::run_backends(&mut self, &mut performed.ran);
        backends.inspect_err(|_| performed.diagnostics = self.runner.take_diagnostics())?;

        let extras = self.check_out()?;
        performed.has_all_objects = true;
        for (object, extras) in plan.objects.iter().zip(&extras) {
            performed.diagnostics.extend(&extras.diagnostics);
            for (kind, path) in object.side_outputs.iter().filter(|_| plan.writes_side_outputs) {
                write_side_output(path.as_path(), &extras.side_outputs[*kind as usize])?;
                performed.side_outputs.push(path.clone());
            }
        }
        if plan.hides_warnings {
            performed.diagnostics.clear();
        } else if plan.has_fatal_warnings && performed.diagnostics.contains_str("warning: ") {
            return Err(Failure::Rejected("--fatal-warnings makes a backend's warning an error".into()));
        }
        let Some(path) = &plan.link.merged_object else { return link::run(&self, performed) };
        let entry = fs::read(names::object(self.runner, 0))?;
        Ok(write_side_output(path.as_path(), &entry[..extras[0].object_size])?)
    }

    #[instrument(name = "check objects", level = "debug", skip_all)]
    fn check_out(&self) -> Result<Vec<Extras>, Failure> {
        let Runner { plan, cache, .. } = self.runner;
        let objects = plan.objects.par_iter().enumerate();
        let extras: Vec<Option<Extras>> = objects
            .map_init(Vec::new, |buffer, (position, object)| {
                cache.check_out(object.key, &names::object(self.runner, position), buffer)
            })
            .collect();
        extras.into_iter().collect::<Option<_>>().ok_or_else(|| Failure::Changed("the object cache".into()))
    }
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
