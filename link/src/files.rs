//! The only way by which resolution reaches the file system.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::InputFile;
use crate::error::{Result, invalid, unmodelled};

/// Every path is absolute, and a link depends on each one that it asks about.
pub trait Files {
    /// One result for each path, in order.
    fn load(&mut self, paths: &[PathBuf]) -> Vec<Result<Arc<InputFile>>>;

    fn exists(&mut self, path: &Path) -> bool;

    /// For version scripts, dynamic lists and `-T` scripts.
    fn read(&mut self, path: &Path) -> Result<Arc<[u8]>>;

    /// Tells whether a script lies under `--sysroot`, however the two are spelled.
    fn same_directory(&mut self, first: &Path, second: &Path) -> bool {
        let identity = |path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
        identity(first).is_some_and(|first| identity(second) == Some(first))
    }
}

/// Reads from disk every time, in parallel.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiskFiles;

impl Files for DiskFiles {
    fn load(&mut self, paths: &[PathBuf]) -> Vec<Result<Arc<InputFile>>> {
        paths.par_iter().map(|path| InputFile::parse(path, &read(path)?, &|_| None).map(Arc::new)).collect()
    }

    fn exists(&mut self, path: &Path) -> bool {
        path.exists()
    }

    fn read(&mut self, path: &Path) -> Result<Arc<[u8]>> {
        read(path).map(Arc::from)
    }
}

/// A pipe can be read only once, and `/dev/stdin` or `/dev/fd/3` is another file in each process.
pub fn check_rereadable(path: &Path) -> Result<()> {
    let is_per_process = ["/dev/fd", "/dev/stdin", "/proc/self"].iter().any(|start| path.starts_with(start));
    let is_special = || path != "/dev/null" && path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    if is_per_process || is_special() {
        return Err(unmodelled!("{} is a pipe or a device, which only lld can read", path.display()));
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    check_rereadable(path)?;
    fs::read(path).map_err(|error| invalid!("cannot open {}: {error}", path.display()))
}
