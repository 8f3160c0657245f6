//! Symbol resolution, in phases:
//!
//! 1. `discovery` follows the command line to a list of files, and `mention` reduces their symbol tables.
//! 2. `replay` and `driver` meet the mentions in lld's order, which decides extraction and link order. They
//!    leave a `timeline`, and with it a history for each name.
//! 3. `settle` and `conclude` turn each history, on its own, into resolutions.
//!
//! After an edit, `repair` rewrites a few histories and repeats phase 3 for those. The rules for a single
//! name are in `state`, which all of them share.

mod cache;
mod conclude;
mod discovery;
mod driver;
mod explain;
mod exports;
mod file;
mod link;
mod mention;
mod modules;
mod names;
mod outcome;
mod patterns;
mod repair;
mod replay;
mod settle;
mod state;
mod timeline;

use std::path::PathBuf;
use std::sync::Arc;

use hashbrown::HashSet;

use self::cache::{Cache, CachedFiles};
pub use self::file::{FileKind, LinkFile, MemberPlace};
use self::link::Link;
use self::modules::Modules;
pub use self::modules::{LinkedModule, ModuleKey};
use self::names::Names;
use self::outcome::Outcome;
use self::repair::NeedsReplay;
use self::replay::KnownMentions;
use self::state::Source;
use crate::error::Result;
use crate::{CommandLine, Files};

/// One link's resolutions, kept up to date.
pub struct Resolver {
    command: Arc<CommandLine>,
    cache: Cache,
    outcome: Outcome,
    modules: Modules,
    /// Names are never forgotten, so past this many the resolver starts afresh.
    name_limit: usize,
    replays: usize,
}

impl Resolver {
    /// Fails for an unmodelled option too, unless it is one of LLVM's, which cannot affect resolution.
    #[tracing::instrument(name = "resolve", skip_all)]
    pub fn new(command: Arc<CommandLine>, files: &mut dyn Files) -> Result<Self> {
        command.check_resolvable()?;
        let mut cache = Cache::default();
        let files = &mut CachedFiles { cache: &mut cache, files };
        let outcome = Outcome::new(Link::replay(&command, Names::default(), KnownMentions::new(), files)?)?;
        let modules = Modules::new(&outcome, &command, &Modules::default())?;
        Ok(Self { name_limit: name_limit(&outcome), command, cache, outcome, modules, replays: 1 })
    }

    /// Takes in paths that have changed, appeared or vanished. After an error the resolver must be dropped.
    #[tracing::instrument(name = "resolve again", skip_all, fields(changed = changed.len()))]
    pub fn update(&mut self, changed: &[PathBuf], files: &mut dyn Files) -> Result<()> {
        let is_cluttered = self.is_cluttered();
        let cached = &mut CachedFiles { cache: &mut self.cache, files };
        let repaired = match cached.refresh(changed) {
            _ if is_cluttered => Err(NeedsReplay("most names are stale")),
            None => Err(NeedsReplay("a script or the outcome of a search changed")),
            Some(inputs) => self.outcome.repair(&inputs, &self.command, cached),
        };
        match repaired {
            Ok(repaired) => {
                repaired.into_iter().for_each(|it| self.modules.refresh(&self.outcome, &self.command, it));
                Ok(())
            }
            Err(NeedsReplay(reason)) => {
                tracing::debug!(reason, "replaying the link");
                self.replay(files)
            }
        }
    }

    /// Like [`Self::new`], but spares the work on the files that this link has too.
    #[tracing::instrument(name = "resolve another command", skip_all)]
    pub fn with_command(mut self, command: Arc<CommandLine>, files: &mut dyn Files) -> Result<Self> {
        command.check_resolvable()?;
        (self.command, self.cache) = (command, Cache::default());
        self.replay(files).map(|()| self)
    }

    fn replay(&mut self, files: &mut dyn Files) -> Result<()> {
        let is_cluttered = self.is_cluttered();
        let (names, known) = if is_cluttered { Default::default() } else { self.outcome.link.recycle() };
        let files = &mut CachedFiles { cache: &mut self.cache, files };
        self.outcome = Outcome::new(files.sweep(|files| Link::replay(&self.command, names, known, files))?)?;
        self.modules = Modules::new(&self.outcome, &self.command, &self.modules)?;
        self.replays += 1;
        if is_cluttered {
            self.name_limit = name_limit(&self.outcome);
        }
        Ok(())
    }

    fn is_cluttered(&self) -> bool {
        self.outcome.link.names.len() > self.name_limit
    }

    pub fn command(&self) -> &Arc<CommandLine> {
        &self.command
    }

    /// The linked bitcode files of every kind, in link order.
    pub fn modules(&self) -> &[LinkedModule] {
        &self.modules.list
    }

    /// Every linked file, native ones and shared libraries included, in link order.
    pub fn selected(&self) -> impl Iterator<Item = &LinkFile> {
        let link = &self.outcome.link;
        link.timeline.linked.iter().map(|&file| link.file(file))
    }

    /// Every file on the link line, in its order there, with whether it is linked.
    pub fn offered(&self) -> impl Iterator<Item = (&LinkFile, bool)> {
        let link = &self.outcome.link;
        link.files.iter().zip(link.timeline.files.iter().map(|file| file.position.is_some()))
    }

    /// A pattern in a script that would not match a copy of a file under another path.
    pub fn file_pattern(&self) -> Option<&str> {
        self.outcome.link.file_pattern.as_deref()
    }

    /// Whether a bitcode module's definition wins.
    pub fn prevails_in_bitcode(&self, name: &[u8]) -> bool {
        let link = &self.outcome.link;
        let state = link.names.find(name).and_then(|name| link.settle(name).ok());
        state.is_some_and(|state| state.origin == mention::Origin::Bitcode && state.is_defined_or_common())
    }

    /// The identifiers of the bitcode files that stayed lazy and get a placeholder index file.
    pub fn unextracted(&self) -> Vec<Vec<u8>> {
        let link = &self.outcome.link;
        // lld takes a member for linked if any linked bitcode has its name, from whichever archive.
        let linked: HashSet<_> = self.modules.files.iter().map(|&file| link.file(file).own_name()).collect();
        let offered = link.files.iter().zip(&link.timeline.files).filter(|(_, it)| !it.moments.is_empty());
        let left =
            offered.filter(|(file, _)| file.kind == FileKind::Bitcode && !linked.contains(file.own_name()));
        let mut seen = HashSet::new();
        left.map(|(file, _)| file.identifier(&self.command)).filter(|it| seen.insert(it.clone())).collect()
    }

    /// A clause such as "crt1.o refers to it", for a position in [`Self::modules`] and one in its symbols.
    pub fn why_preserved(&self, module: usize, symbol: usize) -> String {
        let link = &self.outcome.link;
        let name = link.name(Source { file: self.modules.files[module], symbol: symbol as u32 });
        link.why_preserved(name).unwrap_or_else(|| "nothing outside the bitcode needs it".into())
    }

    /// The native object or shared library whose definition wins.
    pub fn defined_in(&self, name: &[u8]) -> Option<String> {
        self.outcome.link.defined_in(self.outcome.link.names.find(name)?)
    }

    /// How often the whole link has been walked, as opposed to repaired.
    pub fn replays(&self) -> usize {
        self.replays
    }
}

fn name_limit(outcome: &Outcome) -> usize {
    2 * outcome.link.names.len()
}
