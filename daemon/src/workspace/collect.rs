//! Forgetting links: for `thindb gc`, and after a move.

use std::fs;

use itertools::Itertools;
use thindb_backend::{Cache, Capacity, Scratch};
use thindb_db::{LinkHeader, LinkId};

use super::{Shared, Workspace};
use crate::backends::Build;
use crate::protocol::Collected;
use crate::server::note;

impl Workspace {
    /// Forgets the links whose output is gone, and keeps the objects that the others last used, if they fit.
    pub(super) fn collect(&mut self, capacity: Capacity) -> Collected {
        self.save_and_wait();
        let (mut forgotten, mut keys) = (Vec::new(), Vec::new());
        for LinkHeader { id, output, handed_over, .. } in self.headers().cloned().collect_vec() {
            let loaded = self.loaded.get(&id).map(|link| link.backends.build.clone());
            let build: Build = loaded.or_else(|| self.shared.store.build(id)).unwrap_or_default();
            // `thindb index` and `--thinlto-index-only` never had an output.
            let had_output = handed_over.is_some() || !build.keys.is_empty();
            if had_output && !output.exists() {
                self.forget(id);
                forgotten.push(output.to_string_lossy().into_owned());
            } else {
                keys.extend(build.keys.iter().map(|&(_, key)| key));
            }
        }
        Scratch::sweep(self.shared.folder.path());
        forgotten.sort_unstable();
        let cache = Cache::open(self.shared.folder.path()).keep_only(keys.into_iter(), capacity);
        // Last, because it needs room.
        self.shared.store.compact();
        self.save_and_wait();
        Collected { forgotten, cache }
    }

    /// Links name their files by absolute paths, so after a move they would answer from the old place.
    pub(super) fn forget_if_moved(&mut self) {
        if let Some(root) = self.shared.folder.former_root() {
            let is_there = |link: &&LinkHeader| {
                let real = || link.output.parent()?.canonicalize().ok();
                link.output.starts_with(&root) || real().is_some_and(|folder| folder.starts_with(&root))
            };
            let moved = self.headers().filter(is_there).map(|link| link.id).collect_vec();
            if !moved.is_empty() {
                note(format!(
                    "this build folder was {}; its links count once they are made again",
                    root.display()
                ));
            }
            moved.into_iter().for_each(|id| self.forget(id));
        }
        // Until they are gone for good, the next start has to notice the move too.
        if !self.shared.store.is_read_only() && self.shared.store.flush().is_ok() {
            self.shared.folder.record_location().ok();
        }
    }

    pub(super) fn forget(&mut self, id: LinkId) {
        let Shared { store, folder, ahead, .. } = &self.shared;
        self.loaded.remove(&id);
        self.stored.retain(|header| header.id != id);
        ahead.supersede(id, None);
        store.forget(id);
        // While the database has the link, the empty file has to say that its command is out of date.
        if !self.command_files.is_lost(id) || !store.is_read_only() && store.flush().is_ok() {
            self.command_files.remove(id);
        }
        fs::remove_dir_all(folder.kept_inputs(id)).ok();
        self.outdate_answers();
    }
}
