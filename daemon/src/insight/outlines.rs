//! The outlines of all modules of a link, by source file.

use std::sync::Arc;

use anyhow::Result;
use hashbrown::HashMap;
use thindb_link::Digest;
use thindb_queries::debug_info::{FileOutline, Outline};

use crate::subject::Subject;

#[derive(Default)]
pub(super) struct Outlines {
    /// In link order.
    modules: Vec<(Digest, Arc<Outline>)>,
    /// Each module that mentions the file, with the file's position in its outline.
    by_path: HashMap<Arc<str>, Vec<(usize, usize)>>,
}

impl Outlines {
    pub fn update(&mut self, subject: &Subject<'_>) -> Result<()> {
        let modules = subject.resolver.modules();
        let digests = || modules.iter().map(|module| module.unit.digest);
        if digests().eq(self.digests()) {
            return Ok(());
        }
        let mut known: HashMap<Digest, Arc<Outline>> = self.modules.iter().cloned().collect();
        let new: Vec<_> = modules.iter().filter(|module| !known.contains_key(&module.unit.digest)).collect();
        let read = subject.extract(&new)?;
        known.extend(new.iter().map(|module| module.unit.digest).zip(read));
        self.modules = digests().map(|digest| (digest, known[&digest].clone())).collect();
        self.by_path.clear();
        for (rank, (_, outline)) in self.modules.iter().enumerate() {
            for (position, file) in outline.files.iter().enumerate() {
                self.by_path.entry(file.path.clone()).or_default().push((rank, position));
            }
        }
        Ok(())
    }

    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        self.modules.iter().map(|&(digest, _)| digest)
    }

    pub fn of_module(&self, rank: usize) -> &[FileOutline] {
        &self.modules[rank].1.files
    }

    /// As debug info spells them, in no order.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.by_path.keys().map(|path| &**path)
    }

    /// With each module's position in link order.
    pub fn of_path(&self, path: &str) -> impl Iterator<Item = (usize, &FileOutline)> + use<'_> {
        let mentions = self.by_path.get(path).into_iter().flatten();
        mentions.map(|&(rank, position)| (rank, &self.of_module(rank)[position]))
    }
}
