//! The files that `--thinlto-index-only` writes.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hashbrown::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use thindb_bitcode::index::Index;
use thindb_link::{IndexOutput, Resolver};
use thindb_queries::{Decisions, Imports, ModuleId};
use tracing::instrument;

use crate::sentry::{Guard, GuardedFolders, Sentry};
use crate::stamp::Stamp;

const INDEX: &str = ".thinlto.bc";
const IMPORTS: &str = ".imports";

/// The stamps that a module's index and imports files had when they were last known to be right. The module's
/// next change clears them.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Written([Option<Stamp>; 2]);

/// What is known about a link's files on disk.
#[derive(Default)]
pub struct Ledger {
    modules: HashMap<ModuleId, (Written, [Guard; 2])>,
    folders: GuardedFolders,
    /// What the guards' paths follow from.
    guarded: Option<(PathBuf, IndexOutput)>,
}

impl Ledger {
    pub fn written(&self, module: ModuleId) -> Written {
        self.modules.get(&module).map(|&(written, _)| written).unwrap_or_default()
    }

    pub fn note(&mut self, module: ModuleId, written: Written) {
        self.modules.insert(module, (written, Default::default()));
    }

    pub fn forget(&mut self, module: ModuleId) {
        self.modules.remove(&module);
    }
}

pub struct Outputs<'a> {
    pub options: &'a IndexOutput,
    pub resolver: &'a Resolver,
    pub decisions: &'a Decisions,
    /// In link order, if a policy selects the declarations.
    pub selected: Option<&'a [Imports]>,
}

impl Outputs<'_> {
    /// Makes every file right. Returns the modules whose stamps are new.
    #[instrument(name = "write indexes", level = "debug", skip_all)]
    pub fn write(&self, ledger: &mut Ledger, sentry: Option<&Sentry>) -> Result<Vec<ModuleId>> {
        let placeholder = Index::skipped().encode();
        self.resolver.unextracted().par_iter().try_for_each(|identifier| {
            let prefix = self.options.placeholder_prefix(identifier);
            self.write_pair(&prefix, Written::default(), || placeholder.clone(), Vec::new).map(drop)
        })?;
        // A stamp vouches only for the files that lld would write.
        if self.selected.is_some() {
            *ledger = Ledger::default();
        }
        let suspects = self.suspects(ledger, sentry);
        let write = |&module: &ModuleId| {
            let (known, index, imports) =
                (ledger.written(module), || self.index(module), || self.imports(module));
            let written = self.write_pair(&self.prefix(module), known, index, imports);
            written.map(|written| (written != known).then_some((module, written))).transpose()
        };
        let written: Vec<_> = suspects.par_iter().filter_map(write).collect::<Result<_>>()?;
        if self.selected.is_none() {
            written.iter().for_each(|&(module, written)| ledger.note(module, written));
        }
        Ok(written.into_iter().map(|(module, _)| module).collect())
    }

    /// Spares the next link a look at the files that are right.
    #[instrument(name = "guard indexes", level = "debug", skip_all)]
    pub fn guard(&self, ledger: &mut Ledger, sentry: &Sentry) {
        if ledger.guarded.replace(self.place()) != Some(self.place()) {
            ledger.folders.dismiss();
        }
        let Some(mut round) = sentry.round(ledger.modules.len(), &mut ledger.folders) else { return };
        for (&module, (Written(stamps), guards)) in &mut ledger.modules {
            for ((stamp, guard), suffix) in stamps.iter_mut().zip(guards).zip([INDEX, IMPORTS]) {
                if stamp.is_some() && round.can_post(*guard) {
                    let path = self.path(&self.prefix(module), suffix);
                    round.renew(guard, &path);
                    *stamp = stamp.filter(|&stamp| Stamp::of(&path) == Some(stamp));
                }
            }
        }
    }

    fn suspects(&self, ledger: &mut Ledger, sentry: Option<&Sentry>) -> Vec<ModuleId> {
        let mut modules = self.decisions.modules().to_vec();
        let sentry = sentry.filter(|_| ledger.guarded == Some(self.place()));
        if let Some(round) = sentry.and_then(|sentry| sentry.round(modules.len(), &mut ledger.folders)) {
            let is_quiet = |(Written(stamps), guards): &(Written, [Guard; 2])| {
                let mut files =
                    stamps.iter().zip(guards).take(1 + usize::from(self.options.emit_imports_files));
                files.all(|(stamp, &guard)| stamp.is_some() && round.is_quiet(guard))
            };
            modules.retain(|module| !ledger.modules.get(module).is_some_and(is_quiet));
        }
        modules
    }

    fn place(&self) -> (PathBuf, IndexOutput) {
        (self.resolver.command().directory().into(), self.options.clone())
    }

    fn prefix(&self, module: ModuleId) -> PathBuf {
        self.options.output_prefix(&self.decisions.linked(module).identifier)
    }

    fn path(&self, prefix: &Path, suffix: &str) -> PathBuf {
        let mut path = OsString::from(self.resolver.command().directory().join(prefix));
        path.push(suffix);
        path.into()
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
        let path = |suffix| self.path(prefix, suffix);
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
