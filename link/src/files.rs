//! The only way by which resolution reaches the file system.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::InputFile;
use crate::error::{Result, invalid};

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

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| invalid!("cannot open {}: {error}", path.display()))
}
