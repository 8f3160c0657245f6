//! The daemon's part in running backends: it plans, and keeps the record. The client does the work.

mod ahead;
mod build;
mod reasons;

use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use thindb_backend::plan::{Keyed, Request, Scan, Shelf, Slices};
use thindb_backend::{Cache, Failure, Planner};
use thindb_db::Store;
use thindb_link::{Digest, LinkedModule};

pub use self::ahead::Ahead;
pub use self::build::{Build, Pending};
use crate::protocol::Setup;
use crate::subject::Subject;

const SLICES: &str = "slices";

/// What one link's plans have in common.
#[derive(Default)]
pub struct Plans {
    pub planner: Planner,
    scans: HashMap<Digest, Arc<Scan>>,
    attributes: crate::attributes::State,
}

/// What a plan is for.
pub struct Purpose<'a> {
    pub setup: &'a Setup,
    pub cache: &'a Cache,
    pub scratch: &'a Path,
    pub is_rehearsal: bool,
}

struct StoredSlices<'a>(&'a Store);

impl Shelf for StoredSlices<'_> {
    fn load(&self, modules: &[Digest]) -> Vec<Option<Slices>> {
        self.0.extracts(SLICES, modules).unwrap_or_else(|_| vec![None; modules.len()])
    }

    fn save(&self, slices: Vec<(Digest, Arc<Slices>)>) {
        self.0.save_extracts(SLICES, slices.into_iter().map(|(module, it)| (module, it as _)).collect());
    }
}

impl Plans {
    pub fn make(&mut self, subject: &Subject<'_>, purpose: &Purpose<'_>) -> Result<Keyed, Failure> {
        let &Purpose { setup, cache, scratch, is_rehearsal } = purpose;
        let (scans, inputs) = (self.scan(subject)?, subject.inputs);
        let gained_flags = match setup.settings.applies_attributes {
            true => self.attributes.up_to_date(subject)?.gained_flags(),
            false => Vec::new(),
        };
        self.planner.plan(
            &Request {
                resolver: subject.resolver,
                decisions: subject.decisions()?,
                scans: &scans,
                kept_path: &|path| inputs.kept_path(path),
                input_stamps: &|| inputs.stamps(),
                toolchain: &setup.toolchain,
                uses_lld_suffixes: setup.settings.uses_lld_suffixes,
                gained_flags: &gained_flags,
                cache,
                scratch,
                is_rehearsal,
            },
            &StoredSlices(subject.store),
        )
    }

    fn scan(&mut self, subject: &Subject<'_>) -> Result<Vec<Arc<Scan>>, Failure> {
        let modules = subject.resolver.modules();
        let new: Vec<&LinkedModule> =
            modules.iter().filter(|it| !self.scans.contains_key(&it.unit.digest)).collect();
        let scanned = subject.extract::<Scan>(&new);
        let scanned = scanned.map_err(|error| error.downcast().unwrap_or_else(Failure::Other))?;
        self.scans.extend(new.iter().map(|module| module.unit.digest).zip(scanned));
        let digests = modules.iter().map(|module| module.unit.digest);
        let scans: Vec<Arc<Scan>> = digests.clone().map(|digest| self.scans[&digest].clone()).collect();
        self.scans = digests.zip(scans.iter().cloned()).collect();
        Ok(scans)
    }
}
