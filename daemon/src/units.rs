//! The parsed files that are in memory.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use hashbrown::HashMap;
use thindb_link::{Digest, Unit};

const SMALLEST_SWEEP: usize = 1024;

/// The units that some link holds, so that equal bytes are parsed and kept once.
#[derive(Default)]
pub struct Units(Mutex<Table>);

#[derive(Default)]
struct Table {
    units: HashMap<Digest, Weak<Unit>>,
    sweep_at: usize,
}

impl Units {
    pub fn get(&self, digest: Digest) -> Option<Arc<Unit>> {
        self.table().units.get(&digest)?.upgrade()
    }

    /// Returns the unit with the same bytes that is already known, if there is one.
    pub fn share(&self, unit: Arc<Unit>) -> Arc<Unit> {
        let table = &mut *self.table();
        if table.units.len() > table.sweep_at {
            table.units.retain(|_, unit| unit.strong_count() > 0);
            table.sweep_at = 2 * table.units.len().max(SMALLEST_SWEEP);
        }
        let known = table.units.entry(unit.digest).or_default();
        known.upgrade().unwrap_or_else(|| {
            *known = Arc::downgrade(&unit);
            unit
        })
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
