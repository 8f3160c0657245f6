//! Telling that the folder has been moved or copied.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use super::{Folder, LOCK};

const LOCATION: &str = "location";
/// These are never written in place, so two folders can share them.
const SHAREABLE: [&str; 3] = [LOCATION, ".gitignore", "objects"];

impl Folder {
    /// The build folder that it was last used in, if that is another.
    pub(crate) fn former_root(&self) -> Option<PathBuf> {
        let (former, here) = (self.recorded_location()?, self.path.canonicalize().ok()?);
        former.parent().filter(|&root| here.parent() != Some(root)).map(PathBuf::from)
    }

    pub(crate) fn record_location(&self) -> io::Result<()> {
        let (here, draft) = (self.path.canonicalize()?, self.path.join("location.new"));
        if self.recorded_location().as_ref() == Some(&here) {
            return Ok(());
        }
        fs::write(&draft, here.as_os_str().as_bytes())?;
        fs::rename(draft, self.path.join(LOCATION))
    }

    /// A copy made of hard links would share the original's database, lock and even daemon.
    pub(super) fn part_from_original(&self) {
        let is_shared =
            |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| !it.is_dir() && it.nlink() > 1);
        let lock = self.path.join(LOCK);
        if !is_shared(&lock) || self.former_root().is_none() {
            return;
        }
        let is_shareable = |entry: &DirEntry| SHAREABLE.iter().any(|name| entry.file_name() == *name);
        let entries = WalkDir::new(&self.path).min_depth(1).into_iter().filter_entry(|it| !is_shareable(it));
        let shared = entries.flatten().map(DirEntry::into_path).filter(is_shared);
        // The lock goes last, so that a crash leaves the rest to the next process.
        for path in shared.filter(|path| *path != lock).chain([lock.clone()]) {
            fs::remove_file(path).ok();
        }
    }

    fn recorded_location(&self) -> Option<PathBuf> {
        fs::read(self.path.join(LOCATION)).ok().map(|path| OsString::from_vec(path).into())
    }
}
