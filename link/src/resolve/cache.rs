//! Remembers what [`Files`] has answered, so that an update asks only about what changed.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::error::Result;
use crate::{Files, InputFile};

#[derive(Default)]
pub(super) struct Cache {
    loaded: HashMap<PathBuf, Result<Arc<InputFile>>>,
    /// What the replay under way has not asked for yet.
    unclaimed: HashMap<PathBuf, Result<Arc<InputFile>>>,
    exists: HashMap<PathBuf, bool>,
    texts: HashMap<PathBuf, Result<Arc<[u8]>>>,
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

    /// Lets go of the inputs that `replay` does not load.
    pub fn sweep<T>(&mut self, replay: impl FnOnce(&mut Self) -> T) -> T {
        self.cache.unclaimed = mem::take(&mut self.cache.loaded);
        let result = replay(self);
        self.cache.unclaimed = HashMap::new();
        result
    }
}

impl Files for CachedFiles<'_> {
    fn load(&mut self, paths: &[PathBuf]) -> Vec<Result<Arc<InputFile>>> {
        let Cache { loaded, unclaimed, .. } = self.cache;
        let (mut missing, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            if let Some((path, file)) = unclaimed.remove_entry(path) {
                loaded.insert(path, file);
            } else if !loaded.contains_key(path) && seen.insert(path) {
                missing.push(path.clone());
            }
        }
        if !missing.is_empty() {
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
