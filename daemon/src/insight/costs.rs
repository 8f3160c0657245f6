//! What each module's backend costs.

use std::iter::Sum;

use hashbrown::HashMap;
use rayon::prelude::*;
use thindb_backend::plan::{Identity, identities};
use thindb_backend::{Cache, Fingerprint};
use thindb_queries::{Decisions, ImportKind, ModuleId};

use super::Cost;
use crate::subject::Subject;

/// Where to find the times of a link's backends.
pub struct Measurements {
    /// Those of the latest `ld` call.
    pub keys: Vec<(Identity, Fingerprint)>,
    pub cache: Cache,
    /// Costs hold until this changes.
    pub revision: u64,
}

#[derive(Default)]
pub(super) struct Costs {
    revision: Option<u64>,
    /// In link order. The first full-LTO module stands for the backend that all of them share.
    backends: Vec<Cost>,
    merged: Option<usize>,
}

impl Costs {
    pub fn update(&mut self, subject: &Subject<'_>, decisions: &Decisions, measurements: &Measurements) {
        if self.revision == Some(measurements.revision) {
            return;
        }
        let keys: HashMap<Identity, Fingerprint> = measurements.keys.iter().copied().collect();
        let cost = |(&module, identity): (&ModuleId, Identity)| {
            let time = keys.get(&identity).and_then(|&key| measurements.cache.cost(key));
            Cost {
                backends: 1,
                seconds: time.map(|time| time.as_secs_f64()),
                unmeasured: time.is_none().into(),
                instructions: own_instructions(decisions, module) + imported_instructions(decisions, module),
            }
        };
        self.backends = decisions.modules().par_iter().zip(identities(subject.resolver)).map(cost).collect();
        let mut full_lto =
            (0..self.backends.len()).filter(|&rank| !decisions.is_thin(decisions.modules()[rank]));
        self.merged = full_lto.next();
        if let Some(merged) = self.merged {
            for rank in full_lto {
                self.backends[merged].instructions += std::mem::take(&mut self.backends[rank]).instructions;
            }
        }
        self.revision = Some(measurements.revision);
    }

    /// The position in link order of the module that stands for this one's backend.
    pub fn backend_of(&self, decisions: &Decisions, module: ModuleId) -> usize {
        self.merged.filter(|_| !decisions.is_thin(module)).unwrap_or_else(|| decisions.rank(module))
    }

    pub fn of(&self, backend: usize) -> Cost {
        self.backends[backend]
    }

    pub fn whole_link(&self) -> Cost {
        self.backends.iter().copied().sum()
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            backends: sum.backends + cost.backends,
            seconds: sum.seconds.into_iter().chain(cost.seconds).reduce(|left, right| left + right),
            unmeasured: sum.unmeasured + cost.unmeasured,
            instructions: sum.instructions + cost.instructions,
        })
    }
}

fn own_instructions(decisions: &Decisions, module: ModuleId) -> u64 {
    let live = decisions.definitions(module).filter(|&place| decisions.is_live(place));
    live.map(|place| u64::from(decisions.definition(place).instructions)).sum()
}

pub(super) fn imported_instructions(decisions: &Decisions, module: ModuleId) -> u64 {
    let imports = decisions.backend_imports(module).iter().filter(|it| it.kind == ImportKind::Definition);
    let copies = imports.filter_map(|import| decisions.place(import.source, import.guid));
    copies.map(|copy| u64::from(decisions.base(copy).instructions)).sum()
}
