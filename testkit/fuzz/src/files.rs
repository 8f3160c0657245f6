//! Links whose files are in memory.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thindb_link::{CommandLine, Files, InputFile, LinkError, Resolver};

/// By file name. Folders do not count, so no input can lead to the disk.
pub struct Memory<'a>(pub &'a [(&'a str, &'a [u8])]);

impl Memory<'_> {
    pub fn resolve(&mut self, arguments: &str) -> Option<Resolver> {
        let arguments: Vec<OsString> = arguments.split(' ').map(OsString::from).collect();
        let command = CommandLine::parse(&arguments, Path::new("/")).expect("the line is valid");
        Resolver::new(Arc::new(command), self).ok()
    }

    fn find(&self, path: &Path) -> Result<&[u8], LinkError> {
        let found = self.0.iter().find(|(name, _)| path.ends_with(name));
        found.map(|&(_, bytes)| bytes).ok_or_else(|| LinkError::Invalid("no such file".into()))
    }
}

impl Files for Memory<'_> {
    fn load(&mut self, paths: &[PathBuf]) -> Vec<Result<Arc<InputFile>, LinkError>> {
        paths.iter().map(|path| InputFile::parse(path, self.find(path)?, &|_| None).map(Arc::new)).collect()
    }

    fn exists(&mut self, path: &Path) -> bool {
        self.find(path).is_ok()
    }

    fn read(&mut self, path: &Path) -> Result<Arc<[u8]>, LinkError> {
        self.find(path).map(Arc::from)
    }

    fn same_directory(&mut self, first: &Path, second: &Path) -> bool {
        first == second
    }
}
