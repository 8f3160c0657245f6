//! A folder for the files of one run.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

const PARENT: &str = "scratch";
/// A folder that is younger may not have been locked yet.
const LOCKING_TIME: Duration = Duration::from_secs(2);

/// Dropping it deletes it. The lock tells it from what a killed process has left.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    /// `home` is the database's folder.
    pub fn new(home: &Path) -> Result<Self> {
        let parent = home.join(PARENT);
        // Not `create_dir_all`: a database that is being deleted must not come back.
        fs::create_dir(&parent).ok();
        let folder = TempDir::with_prefix_in("", &parent);
        let folder = folder.with_context(|| format!("cannot write in {}", parent.display()))?;
        let lock = File::open(folder.path())?;
        lock.lock_shared()?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn is_removed(&self) -> bool {
        !self.path().exists()
    }

    /// Deletes the folders that no process holds.
    pub fn sweep(home: &Path) {
        for entry in home.join(PARENT).read_dir().into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            let is_held = || File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_err());
            if age.is_some_and(|age| age > LOCKING_TIME) && !is_held() {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
    }
}
