//! The linked bitcode files, as the thin link sees them.

use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use thindb_bitcode::{LtoKind, Module};

use super::discovery::FileId;
use super::file::{FileKind, MemberPlace};
use super::outcome::Outcome;
use crate::error::{Result, invalid};
use crate::{CommandLine, Resolution, Unit};

/// Across an update, each `Arc` stays the same for as long as its content does.
#[derive(Clone, Debug, PartialEq)]
pub struct LinkedModule {
    pub key: ModuleKey,
    /// lld's name for it, such as `lib.a(m.o at 1234)`, after suffix replacement.
    pub identifier: Arc<[u8]>,
    /// The absolute path of the file that holds the bytes.
    pub path: Arc<Path>,
    pub member: Option<MemberPlace>,
    pub unit: Arc<Unit>,
    /// One for each of the module's symbols.
    pub resolutions: Arc<[Resolution]>,
}

impl LinkedModule {
    pub fn module(&self) -> &Module {
        self.unit.bitcode().expect("only bitcode becomes a linked module")
    }

    fn keep_unchanged_parts(&mut self, old: &Self) {
        fn keep<T: PartialEq + ?Sized>(new: &mut Arc<T>, old: &Arc<T>) {
            if new == old {
                new.clone_from(old);
            }
        }
        keep(&mut self.identifier, &old.identifier);
        keep(&mut self.path, &old.path);
        keep(&mut self.resolutions, &old.resolutions);
        if self.unit.digest == old.unit.digest {
            self.unit = old.unit.clone();
        }
    }
}

/// An identity that survives edits, and shifts within an archive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModuleKey {
    /// The file or its archive, as lld spells it.
    pub path: Arc<[u8]>,
    pub member: Option<Arc<[u8]>>,
    /// How many files before it on the link line have the same path and member name.
    pub occurrence: u32,
}

#[derive(Default)]
pub(super) struct Modules {
    /// In link order.
    pub list: Vec<LinkedModule>,
    /// Parallel to `list`.
    pub files: Vec<FileId>,
}

impl Modules {
    pub fn new(outcome: &Outcome, command: &CommandLine, previous: &Self) -> Result<Self> {
        let link = &outcome.link;
        let mut counts = HashMap::with_capacity(link.files.len());
        let keys = link.files.iter().map(|file| {
            let member = file.member.as_ref().map(|member| &member.name);
            let count = counts.entry((&file.given, member)).and_modify(|count| *count += 1).or_insert(0);
            ModuleKey { path: file.given.clone(), member: member.cloned(), occurrence: *count }
        });
        let keys: Vec<_> = keys.collect();
        let previous: HashMap<_, _> = previous.list.iter().map(|module| (&module.key, module)).collect();

        let is_bitcode = |file: &FileId| link.file(*file).kind == FileKind::Bitcode;
        let files: Vec<_> = link.timeline.linked.iter().copied().filter(is_bitcode).collect();
        let list = files.iter().map(|&file| {
            let key = &keys[file.index()];
            describe(outcome, command, file, key, previous.get(key).copied())
        });
        let modules = Self { list: list.collect(), files };
        modules.check_identifiers()?;
        Ok(modules)
    }

    /// After a repair, which leaves the order alone.
    pub fn refresh(&mut self, outcome: &Outcome, command: &CommandLine, file: FileId) {
        let position = |file: &FileId| outcome.link.timeline.files[file.index()].position;
        if let Ok(index) = self.files.binary_search_by_key(&position(&file), position) {
            let old = &self.list[index];
            self.list[index] = describe(outcome, command, file, &old.key, Some(old));
        }
    }

    fn check_identifiers(&self) -> Result<()> {
        let mut seen = HashSet::with_capacity(self.list.len());
        let mut thin =
            self.list.iter().filter(|it| matches!(it.module().kind, LtoKind::Thin | LtoKind::Split));
        match thin.find(|module| !seen.insert(&module.identifier)) {
            Some(module) => Err(invalid!("two ThinLTO modules are called {}", module.identifier.as_bstr())),
            None => Ok(()),
        }
    }
}

fn describe(
    outcome: &Outcome,
    command: &CommandLine,
    id: FileId,
    key: &ModuleKey,
    old: Option<&LinkedModule>,
) -> LinkedModule {
    let file = outcome.link.file(id);
    let mut module = LinkedModule {
        key: old.map_or(key, |old| &old.key).clone(),
        identifier: file.identifier(command).into(),
        path: file.path.clone(),
        member: file.member.clone(),
        unit: file.unit.clone(),
        resolutions: outcome.resolutions[id.index()].as_slice().into(),
    };
    if let Some(old) = old {
        module.keep_unchanged_parts(old);
    }
    module
}
