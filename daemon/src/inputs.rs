//! Every path that one link depends on, in the version that the link last saw.

mod input;
mod keep;

mod version;

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use hashbrown::{DefaultHashBuilder, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;
pub use thindb_backend::Bytes;
use thindb_db::{InputChange, LinkId, Store};
use thindb_link::{Digest, Files, InputFile, LinkError, Unit};
use tracing::instrument;

use self::input::{Input, Needs, Seen};
pub use self::keep::hold_many_files;
use crate::folder::Trust;
use crate::indexing::is_linkable_name;
use crate::sentry::GuardedFolders;
use crate::server::progress;
use crate::stamp::Stamp;
use crate::units::Units;
use crate::workspace::Shared;

/// Checking one stamp takes about a microsecond.
const STAT_GRAIN: usize = 256;

pub struct Inputs {
    /// By absolute path. An `OsString` is much quicker to hash than a path, and files are quicker to check folder
    /// by folder than in hash order.
    entries: IndexMap<OsString, Input, DefaultHashBuilder>,
    unsaved: HashSet<OsString>,
    kept_folder: PathBuf,
    guarded_folders: GuardedFolders,
    has_new_paths: bool,
    pub trust: Trust,
}

/// What a missing file means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vanished {
    /// For a link, as for lld.
    IsMissing,
    /// For a question, since compiler drivers delete their temporary objects.
    KeepsLastVersion,
}

impl Inputs {
    pub fn new(kept_folder: PathBuf, trust: Trust) -> Self {
        Self {
            entries: IndexMap::default(),
            unsaved: HashSet::new(),
            kept_folder,
            guarded_folders: GuardedFolders::default(),
            has_new_paths: false,
            trust,
        }
    }

    /// Reads no input file.
    #[instrument(name = "load summaries", level = "debug", skip_all)]
    pub fn restore(&mut self, link: LinkId, store: &Store, units: &Units) -> Result<(), thindb_db::Error> {
        let _held: Vec<Arc<Unit>> =
            store.units(link)?.into_iter().map(|unit| units.share(Arc::new(unit))).collect();
        for (path, seen) in store.inputs::<Seen<Digest>>(link)? {
            let seen = seen.try_map(|&digest| units.get(digest).ok_or(thindb_db::Error::Damaged))?;
            self.entries.insert(path.into(), Input::new(seen));
        }
        self.entries.sort_unstable_keys();
        self.has_new_paths = true;
        Ok(())
    }

    /// Returns the paths whose contents or existence changed. For a link it looks at every one.
    #[instrument(name = "check inputs", level = "debug", skip_all)]
    pub fn refresh(&mut self, vanished: Vanished, shared: &Shared) -> Vec<PathBuf> {
        let count = self.entries.len();
        let sentry = shared.sentry.as_ref().filter(|_| vanished == Vanished::KeepsLastVersion);
        let mut round = sentry.and_then(|sentry| sentry.round(count, &mut self.guarded_folders));
        let is_suspect = |(path, input): &mut (&OsString, &mut Input)| {
            let is_quiet = round.as_mut().is_some_and(|round| round.renew(&mut input.guard, path.as_ref()));
            !(is_quiet && input.seen.is_settled)
        };
        let mut suspects: Vec<_> = self.entries.iter_mut().collect();
        suspects.retain_mut(is_suspect);
        let (kept_folder, units) = (&self.kept_folder, &shared.units);
        let check = |(path, input): &mut (&OsString, &mut Input)| {
            let stamp = Stamp::of(path.as_ref());
            if input.is_current(stamp, vanished) {
                return None;
            }
            let has_changed = input.refresh(path.as_ref(), stamp, vanished, kept_folder, units);
            Some((path.clone(), has_changed))
        };
        let touched: Vec<_> = suspects.par_iter_mut().with_min_len(STAT_GRAIN).filter_map(check).collect();
        self.unsaved.extend(touched.iter().map(|(path, _)| path.clone()));
        touched.into_iter().filter(|&(_, has_changed)| has_changed).map(|(path, _)| path.into()).collect()
    }

    /// Serves resolution. Paths that are already known are not looked at again.
    pub fn files<'a>(&'a mut self, store: &'a Store, units: &'a Units) -> Reader<'a> {
        Reader { inputs: self, store, units }
    }

    /// Runs `resolve`, and if it succeeds forgets the paths that it did not ask about.
    pub fn retain_needed<T, E>(&mut self, resolve: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        self.entries.values_mut().for_each(|input| input.is_needed = false);
        let resolved = resolve(self)?;
        for (path, input) in self.entries.extract_if(.., |_, input| !input.is_needed) {
            input.discard_kept(path.as_ref(), &self.kept_folder);
            self.unsaved.insert(path);
        }
        Ok(resolved)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.entries.keys().map(Path::new)
    }

    /// Whether paths have been added since the last call.
    pub fn take_has_new_paths(&mut self) -> bool {
        std::mem::take(&mut self.has_new_paths)
    }

    /// The files that count in their last version, sorted.
    pub fn gone(&self) -> Vec<&Path> {
        let gone = self.entries.iter().filter(|(_, input)| input.seen.is_gone && input.seen.has_contents());
        let mut paths: Vec<&Path> = gone.map(|(path, _)| Path::new(path)).collect();
        paths.sort_unstable();
        paths
    }

    /// lld takes an empty object for an empty script, but it is more likely half written.
    pub fn empty_objects(&self) -> impl Iterator<Item = &Path> {
        let is_empty = |input: &Input| matches!(&input.seen.parsed, Some(Ok(file)) if matches!(&**file, InputFile::Script(text) if text.is_empty()));
        let empty =
            self.entries.iter().filter(move |(path, input)| is_empty(input) && is_linkable_name(path));
        empty.map(|(path, _)| Path::new(path))
    }

    pub fn take_unsaved(&mut self, everything: bool) -> Vec<(PathBuf, Option<InputChange>)> {
        let mut paths = std::mem::take(&mut self.unsaved);
        if everything {
            paths.extend(self.entries.keys().cloned());
        }
        let change = |input: &Input| {
            let Ok(value) = input.seen.try_map(|unit| Ok::<_, Infallible>(unit.digest));
            InputChange { value: Box::new(value), units: input.seen.units().cloned().collect() }
        };
        paths.into_iter().map(|path| (PathBuf::from(&path), self.entries.get(&path).map(change))).collect()
    }
}

pub struct Reader<'a> {
    inputs: &'a mut Inputs,
    store: &'a Store,
    units: &'a Units,
}

impl Reader<'_> {
    /// Makes the link depend on a directory's list of names.
    pub fn depend_on_listing(&mut self, directory: &Path) {
        self.get(directory, Needs::LISTING);
    }

    fn get(&mut self, path: &Path, need: Needs) -> &Seen {
        self.fetch(&[path], need);
        &self.inputs.entries[path.as_os_str()].seen
    }

    fn fetch(&mut self, paths: &[impl AsRef<Path>], need: Needs) {
        let mut missing = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let known = self.inputs.entries.get_mut(path.as_os_str());
            let needs = known.map(|input| {
                input.is_needed = true;
                input.seen.needs()
            });
            if !needs.is_some_and(|needs| needs.contains(need)) {
                missing.push((path, needs.unwrap_or(need) | need, self.seen_by_another_link(path, need)));
            }
        }
        if missing.len() > 1 {
            progress(|| format!("reading {} files", missing.len()));
        }
        let (units, may_read) = (self.units, self.inputs.trust != Trust::None);
        let read = missing.into_par_iter().map(|(path, needs, seen)| {
            // No file has an empty name.
            let read = || Input::read(if may_read { path } else { Path::new("") }, needs, units);
            (path, seen.filter(|seen| seen.needs() == needs).map_or_else(read, Input::new))
        });
        for (path, input) in read.collect::<Vec<_>>() {
            self.inputs.entries.insert(path.into(), input);
            self.inputs.unsaved.insert(path.into());
            self.inputs.has_new_paths = true;
        }
    }

    /// Spares reading a file that the database has in its current version.
    fn seen_by_another_link(&self, path: &Path, need: Needs) -> Option<Seen> {
        if need != Needs::PARSED {
            return None;
        }
        let seen: Seen<Digest> = self.store.input(path).ok()??;
        let unit = |&digest: &Digest| {
            let stored = || Some(self.units.share(Arc::new(self.store.unit(digest).ok()??)));
            self.units.get(digest).or_else(stored).ok_or(())
        };
        (seen.is_settled && !seen.is_gone && seen.stamp == Stamp::of(path))
            .then(|| seen.try_map(unit).ok())?
    }
}

impl Files for Reader<'_> {
    #[instrument(name = "read inputs", level = "debug", skip_all, fields(files = paths.len()))]
    fn load(&mut self, paths: &[PathBuf]) -> Vec<Result<Arc<InputFile>, LinkError>> {
        self.fetch(paths, Needs::PARSED);
        let parsed = |path: &PathBuf| self.inputs.entries[path.as_os_str()].seen.parsed.clone();
        paths.iter().map(|path| parsed(path).expect("it has just been fetched")).collect()
    }

    fn exists(&mut self, path: &Path) -> bool {
        self.get(path, Needs::empty()).stamp.is_some()
    }

    fn read(&mut self, path: &Path) -> Result<Arc<[u8]>, LinkError> {
        self.get(path, Needs::TEXT).text.clone().expect("it has just been fetched")
    }
}
