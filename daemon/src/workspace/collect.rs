//! Forgetting links: for `thindb gc`, and after a move.

use std::fs;

use anyhow::Result;
use itertools::Itertools;
use thindb_backend::{Cache, Scratch};
use thindb_db::{LinkHeader, LinkId};

use super::{Shared, Workspace};
use crate::backends::Build;
use crate::protocol::{Collected, Notification};
use crate::server::notify_client;

impl Workspace {
    /// Forgets the links whose output is gone, and keeps the objects that the others last used, if they fit.
    pub(super) fn collect(&mut self, cache_bytes: u64) -> Result<Collected> {
        self.save();
        self.shared.store.flush()?;
        let (mut forgotten, mut keys) = (Vec::new(), Vec::new());
        for LinkHeader { id, output, handed_over, .. } in self.headers().cloned().collect_vec() {
            let build: Build = self.shared.store.build(id).unwrap_or_default();
            // `thindb index` and `--thinlto-index-only` never had an output.
            let had_output = handed_over.is_some() || !build.keys.is_empty();
            if had_output && !output.exists() {
                self.forget(id);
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

    /// Links name their files by absolute paths, so after a move they would answer from the old place.
    pub(super) fn forget_if_moved(&mut self) -> Result<()> {
        let Some(root) = self.shared.folder.take_former_root()? else { return Ok(()) };
        let moved =
            self.headers().filter(|link| link.output.starts_with(&root)).map(|link| link.id).collect_vec();
        if !moved.is_empty() {
            let text =
                format!("this build folder was {}; its links count once they are made again", root.display());
            notify_client(Notification::Note(text));
        }
        moved.into_iter().for_each(|id| self.forget(id));
        Ok(())
    }

    fn forget(&mut self, id: LinkId) {
        let Shared { store, folder, ahead, .. } = &self.shared;
        self.loaded.remove(&id);
        self.stored.retain(|header| header.id != id);
        ahead.supersede(id, None);
        store.forget(id);
        fs::remove_dir_all(folder.kept_inputs(id)).ok();
    }
}
