//! `thindb gc`.

use std::fs;

use anyhow::Result;
use itertools::Itertools;
use thindb_backend::{Cache, Scratch};
use thindb_db::LinkHeader;

use super::{Shared, Workspace};
use crate::backends::Build;
use crate::protocol::Collected;

impl Workspace {
    /// Forgets the links whose output is gone, and keeps the objects that the others last used, if they fit.
    pub(super) fn collect(&mut self, cache_bytes: u64) -> Result<Collected> {
        self.save();
        self.shared.store.flush()?;
        let (mut forgotten, mut keys) = (Vec::new(), Vec::new());
        for LinkHeader { id, output, handed_over, .. } in self.headers().cloned().collect_vec() {
            let Shared { store, folder, ahead, .. } = &self.shared;
            let build: Build = store.build(id).unwrap_or_default();
            // `thindb index` and `--thinlto-index-only` never had an output.
            let had_output = handed_over.is_some() || !build.keys.is_empty();
            if had_output && !output.exists() {
                self.loaded.remove(&id);
                self.stored.retain(|header| header.id != id);
                ahead.supersede(id, None);
                store.forget(id);
                fs::remove_dir_all(folder.kept_inputs(id)).ok();
                forgotten.push(output.to_string_lossy().into_owned());
            } else {
                keys.extend(build.keys.iter().map(|&(_, key)| key));
            }
        }
        self.shared.store.compact();
        self.shared.store.flush()?;
        Scratch::sweep(self.shared.folder.path());
        forgotten.sort_unstable();
        let cache = Cache::open(self.shared.folder.path()).keep_only(keys.into_iter(), cache_bytes);
        Ok(Collected { forgotten, cache })
    }
}
