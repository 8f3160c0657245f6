//! The files that `--thinlto-index-only` writes.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use thindb_bitcode::index::Index;
use thindb_link::{IndexOutput, Resolver};
use thindb_queries::{Decisions, Imports, ModuleId};
use tracing::instrument;

use crate::stamp::Stamp;

const INDEX: &str = ".thinlto.bc";
const IMPORTS: &str = ".imports";

/// The stamps that a module's index and imports files had when they were last known to be right. The module's
/// next change clears them.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Written([Option<Stamp>; 2]);

pub struct Outputs<'a> {
    pub options: &'a IndexOutput,
    pub resolver: &'a Resolver,
    pub decisions: &'a Decisions,
    /// In link order, if a policy selects the declarations.
    pub selected: Option<&'a [Imports]>,
}

impl Outputs<'_> {
    /// Makes every file right. Returns the modules whose stamps differ from those in `known`.
    #[instrument(name = "write indexes", level = "debug", skip_all)]
    pub fn write(&self, known: impl Fn(ModuleId) -> Written + Sync) -> Result<Vec<(ModuleId, Written)>> {
        let placeholder = Index::skipped().encode();
        self.resolver.unextracted().par_iter().try_for_each(|identifier| {
            let prefix = self.options.placeholder_prefix(identifier);
            self.write_pair(&prefix, Written::default(), || placeholder.clone(), Vec::new).map(drop)
        })?;
        let write = |&module: &ModuleId| {
            let prefix = self.options.output_prefix(&self.decisions.linked(module).identifier);
            let (known, index, imports) = (known(module), || self.index(module), || self.imports(module));
            let written = self.write_pair(&prefix, known, index, imports);
            written.map(|written| (written != known).then_some((module, written))).transpose()
        };
        self.decisions.modules().par_iter().filter_map(write).collect()
    }

    pub fn objects_list(&self) -> Vec<u8> {
        let objects = self.decisions.thin_modules().map(|module| &self.decisions.linked(module).identifier);
        lines(objects.map(|identifier| self.options.listed_object(identifier)))
    }

    /// A full-LTO module's files are empty.
    fn index(&self, module: ModuleId) -> Vec<u8> {
        if self.decisions.is_thin(module) {
            self.decisions.index_importing(module, self.imported(module)).encode()
        } else {
            Vec::new()
        }
    }

    fn imports(&self, module: ModuleId) -> Vec<u8> {
        let sources = if self.decisions.is_thin(module) {
            self.decisions.sources_of(self.imported(module))
        } else {
            Vec::new()
        };
        lines(sources.into_iter().map(|source| &self.decisions.linked(source).identifier))
    }

    fn imported(&self, module: ModuleId) -> &Imports {
        self.selected.map_or(self.decisions.imports(module), |all| &all[self.decisions.rank(module)])
    }

    fn write_pair(
        &self,
        prefix: &Path,
        Written([index_stamp, imports_stamp]): Written,
        index: impl FnOnce() -> Vec<u8>,
        imports: impl FnOnce() -> Vec<u8>,
    ) -> Result<Written> {
        let path = |suffix: &str| {
            let mut path = OsString::from(self.resolver.command().directory().join(prefix));
            path.push(suffix);
            PathBuf::from(path)
        };
        let index_stamp = ensure_contents(&path(INDEX), index_stamp, index)?;
        let wanted =
            self.options.emit_imports_files.then(|| ensure_contents(&path(IMPORTS), imports_stamp, imports));
        Ok(Written([index_stamp, wanted.transpose()?.flatten()]))
    }
}

fn lines(items: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut text = Vec::new();
    for item in items {
        text.extend_from_slice(item.as_ref());
        text.push(b'\n');
    }
    text
}

fn ensure_contents(
    path: &Path,
    known: Option<Stamp>,
    contents: impl FnOnce() -> Vec<u8>,
) -> Result<Option<Stamp>> {
    if known.is_some() && Stamp::of(path) == known {
        return Ok(known);
    }
    let file = write_if_different(path, &contents())?;
    Ok(Some(Stamp::from(&file.metadata()?)))
}

/// Leaves a file that is already right untouched, so that build tools see no change.
pub fn write_if_different(path: &Path, contents: &[u8]) -> Result<File> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
    let write = || {
        let mut file = open().or_else(|error| match (error.kind(), path.parent()) {
            (ErrorKind::NotFound, Some(folder)) => fs::create_dir_all(folder).and_then(|()| open()),
            _ => Err(error),
        })?;
        let size = file.metadata()?.len();
        if size == contents.len() as u64 {
            let mut present = vec![0; contents.len()];
            if file.read_exact_at(&mut present, 0).is_ok() && present == contents {
                return Ok(file);
            }
        }
        // Truncating first, or renaming over the old file, would make ext4 wait for the disk.
        file.write_all(contents)?;
        if size > contents.len() as u64 {
            file.set_len(contents.len() as u64)?;
        }
        io::Result::Ok(file)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
