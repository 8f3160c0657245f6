//! Remembers what [`Files`] has answered, so that an update asks only about what changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;

use crate::error::Result;
use crate::{Files, InputFile};

#[derive(Default)]
pub(super) struct Cache {
    loaded: HashMap<PathBuf, Result<Arc<InputFile>>>,
    exists: HashMap<PathBuf, bool>,
    texts: HashMap<PathBuf, Result<Arc<[u8]>>>,
}

impl Cache {
    /// Lets go of the objects and archives that the link no longer uses.
    pub fn retain(&mut self, is_used: impl Fn(&Path) -> bool) {
        self.loaded.retain(|path, file| is_used(path) || matches!(file.as_deref(), Ok(InputFile::Script(_))));
    }
}

pub(super) struct CachedFiles<'a> {
    pub cache: &'a mut Cache,
    pub files: &'a mut dyn Files,
}

impl CachedFiles<'_> {
    /// Returns the inputs that changed, or `None` if a script or the outcome of a search did.
    pub fn refresh(&mut self, changed: &[PathBuf]) -> Option<Vec<PathBuf>> {
        let mut inputs = Vec::new();
        let mut only_inputs = true;
        for path in changed {
            let existed = self.cache.exists.remove(path);
            let came_or_went = existed.is_some_and(|existed| existed != self.exists(path));
            only_inputs &= self.cache.texts.remove(path).is_none() && !came_or_went;
            inputs.extend(self.cache.loaded.remove_entry(path).map(|(path, _)| path));
        }
        self.load(&inputs);
        only_inputs.then_some(inputs)
    }
}

impl Files for CachedFiles<'_> {
    fn load(&mut self, paths: &[PathBuf]) -> Vec<Result<Arc<InputFile>>> {
        let loaded = &mut self.cache.loaded;
        let mut missing: Vec<_> = paths.iter().filter(|path| !loaded.contains_key(*path)).cloned().collect();
        if !missing.is_empty() {
            let mut seen = hashbrown::HashSet::new();
            missing.retain(|path| seen.insert(path.clone()));
            let files = self.files.load(&missing);
            loaded.extend(missing.into_iter().zip(files));
        }
        paths.iter().map(|path| loaded[path].clone()).collect()
    }

    fn exists(&mut self, path: &Path) -> bool {
        *self.cache.exists.entry_ref(path).or_insert_with(|| self.files.exists(path))
    }

    fn read(&mut self, path: &Path) -> Result<Arc<[u8]>> {
        self.cache.texts.entry_ref(path).or_insert_with(|| self.files.read(path)).clone()
    }

    fn same_directory(&mut self, first: &Path, second: &Path) -> bool {
        self.files.same_directory(first, second)
    }
}
