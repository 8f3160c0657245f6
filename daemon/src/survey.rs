//! How the objects of a build were compiled, for `thindb doctor`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use thindb_backend::OsText;
use thindb_bitcode::{DefinitionKind, FunctionFlags, LtoKind, Module};
use thindb_link::{FileKind, InputFile, LinkError, Unit};

use crate::folder::build_root;
use crate::indexing::{is_linkable_name, walk};
use crate::subject::Subject;

/// The lists name objects, and for a member its archive.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub optimized: usize,
    pub unoptimized: Vec<String>,
    pub full_lto: Vec<String>,
    pub native: Vec<String>,
    /// A message for each.
    pub unreadable: Vec<String>,
    /// Likewise, for those that may be sound.
    pub unmodelled: Vec<String>,
    /// The LLVM releases that wrote the bitcode.
    pub producers: BTreeSet<String>,
    /// Those that a daemon would watch.
    pub folders: Vec<OsText>,
    /// `--lto-O`, if there is a link.
    pub link_level: Option<u8>,
}

impl Survey {
    /// Of files, and of the objects and archives in folders.
    pub fn of_paths(paths: &[PathBuf]) -> Result<Self> {
        let (mut survey, mut files) = (Self::default(), Vec::new());
        for path in paths {
            if path.metadata().with_context(|| format!("cannot open {}", path.display()))?.is_dir() {
                let found = walk(path).filter(|it| is_linkable_name(it.file_name()) && it.path().is_file());
                files.extend(found.map(|entry| entry.into_path()));
            } else {
                files.push(path.clone());
            }
        }
        for path in &files {
            let name = path.strip_prefix(".").unwrap_or(path);
            let bytes =
                fs::read(path).map_err(|error| LinkError::Invalid(format!("{}: {error}", name.display())));
            match bytes.and_then(|bytes| InputFile::parse(name, &bytes, &|_| None)) {
                Ok(file) => file.units().for_each(|unit| survey.add(name.display().to_string(), unit)),
                Err(error @ LinkError::Unmodelled(_)) => survey.unmodelled.push(error.to_string()),
                Err(error) => survey.unreadable.push(error.to_string()),
            }
        }
        let files: Vec<PathBuf> = files.iter().map(std::path::absolute).try_collect()?;
        survey.folders = folders_of(files.iter().map(PathBuf::as_path));
        Ok(survey)
    }

    pub(crate) fn of_link(subject: &Subject<'_>) -> Self {
        let command = subject.resolver.command();
        let output = command.directory().join(command.output());
        let mut survey = Self {
            folders: folders_of(subject.inputs.paths()),
            link_level: Some(command.settings().optimization_level),
            ..Self::default()
        };
        // The system's objects, and those that a compiler driver makes up, are not the user's to recompile.
        let is_own = |path: &Path| {
            (path.starts_with(command.directory()) || path.starts_with(build_root(&output))) && path.exists()
        };
        for file in subject.resolver.selected() {
            let name = file.given.to_str_lossy().into_owned();
            match file.kind {
                FileKind::Bitcode => survey.add(name, &file.unit),
                FileKind::Object if is_own(&file.path) && file.has_native_symbols() => {
                    survey.native.push(name)
                }
                FileKind::Object | FileKind::SharedLibrary => {}
            }
        }
        survey
    }

    fn add(&mut self, name: String, unit: &Unit) {
        match unit.bitcode() {
            Some(module) => {
                self.producers.insert(module.producer.clone());
                match module.kind {
                    LtoKind::Full | LtoKind::Unsummarized => self.full_lto.push(name),
                    LtoKind::Thin | LtoKind::Split if looks_unoptimized(module) => {
                        self.unoptimized.push(name)
                    }
                    LtoKind::Thin | LtoKind::Split => self.optimized += 1,
                }
            }
            // An rlib's metadata is an object too, but without symbols.
            None if unit.has_native_symbols() => self.native.push(name),
            None => {}
        }
    }
}

/// A summary does not show `optnone`, but the `noinline` that always comes with it.
pub(crate) fn looks_unoptimized(module: &Module) -> bool {
    let functions = module.summary.definitions.iter().filter(|it| it.kind == DefinitionKind::Function);
    let flags = functions.map(|function| function.function_flags());
    let mut flags = flags.filter(|flags| !flags.contains(FunctionFlags::ALWAYS_INLINE)).peekable();
    flags.peek().is_some() && flags.all(|flags| flags.contains(FunctionFlags::NO_INLINE))
}

fn folders_of<'a>(files: impl Iterator<Item = &'a Path>) -> Vec<OsText> {
    files.filter_map(Path::parent).unique().filter(|folder| folder.is_dir()).map(Into::into).collect()
}
