//! What has gone wrong since the database was opened, on either thread.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::{Error, LinkId};

#[derive(Default)]
pub struct Health {
    /// Why a write of each of these links has failed. Later changes would build on rows that are not there.
    unsaved: Mutex<BTreeMap<i64, String>>,
    is_damaged: AtomicBool,
}

impl Health {
    /// Every result passes through here, so that damage counts even where a caller can do without the record.
    pub fn check<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let result = work();
        if result.as_ref().is_err_and(Error::is_damage) {
            self.is_damaged.store(true, Ordering::Relaxed);
        }
        result
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    pub fn set_unsaved(&self, LinkId(link): LinkId, cause: Option<&Error>) {
        match cause {
            Some(cause) => self.unsaved().insert(link, cause.to_string()),
            None => self.unsaved().remove(&link),
        };
    }

    pub fn is_unsaved(&self, LinkId(link): LinkId) -> bool {
        self.unsaved().contains_key(&link)
    }

    pub fn all_saved(&self) -> Result<(), Error> {
        self.unsaved().values().next().cloned().map(Error::Unsaved).map_or(Ok(()), Err)
    }

    fn unsaved(&self) -> MutexGuard<'_, BTreeMap<i64, String>> {
        self.unsaved.lock().expect("nothing panics under this lock")
    }
}
