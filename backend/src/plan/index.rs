//! The index that a backend gets. It differs from lld's index files, in order to give what lld gets in process.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::index::{IndexEntry, IndexModule};
use thindb_bitcode::rewrite::Survey;
use thindb_bitcode::{Flags, FunctionFlags, Guid, ModuleHash, Summary};
use thindb_link::Digest;
use thindb_queries::{Decisions, ImportKind, ModuleId};

use super::{Entry, Origin, files};
use crate::Fingerprint;

/// All that the index depends on besides the module's own decisions.
#[derive(PartialEq)]
pub struct Frame {
    /// The module and its sources, in the order of import, each with the hash that names its promoted locals.
    pub modules: Vec<(ModuleId, ModuleHash)>,
    /// Of their bitcode.
    pub digests: Vec<Digest>,
    /// Ascending. A backend learns that a symbol is `dso_local` only from a summary, so each of these gets one.
    pub local_declarations: Vec<Guid>,
    /// With LLVM 16's bitcode, every edit changes it.
    pub needs_block_count: bool,
    /// Ascending. Propagated attributes, for the functions that the module itself names.
    pub gained_flags: Vec<(Guid, FunctionFlags)>,
}

pub struct Encoded {
    pub bytes: Vec<u8>,
    pub entries: Arc<[Entry]>,
}

/// The symbols that the module or its imports refer to, and that other bitcode defines for good.
pub fn local_declarations(decisions: &Decisions, module: ModuleId) -> Vec<Guid> {
    let own = &decisions.linked(module).module().summary;
    let imports = decisions.imports(module).all();
    let mut named = own.guids[own.definitions.len()..].to_vec();
    for import in imports.iter().filter(|import| import.kind == ImportKind::Definition) {
        let summary = &decisions.linked(import.source).module().summary;
        let edges = summary.find(import.guid).map_or(&[][..], |found| summary.edges(summary.base(found)));
        named.extend(edges.iter().map(|edge| summary.guids[edge.slot()]));
    }
    named.sort_unstable();
    named.dedup();
    let imported: Vec<Guid> = imports.iter().map(|import| import.guid).sorted_unstable().collect();
    // A promoted local is hidden, which says as much.
    let is_global =
        |guid| decisions.copies(guid).first().is_some_and(|&it| !decisions.loaded_linkage(it).is_local());
    named.retain(|&guid| {
        imported.binary_search(&guid).is_err()
            && own.find(guid).is_none()
            && is_global(guid)
            && is_dso_local(decisions, guid)
    });
    named
}

/// Covers all that [`local_declarations`] depends on besides the module, its imports and their sources.
pub fn locality(decisions: &Decisions) -> Fingerprint {
    let describe = |place| {
        let (guid, is_local) = (decisions.guid(place), decisions.loaded_linkage(place).is_local());
        // Most edits add or rename a local. One that is alone counts as no symbol at all.
        (!is_local || decisions.copies(guid).len() > 1)
            .then(|| (guid, is_local, decisions.outcome(place).flags.contains(Flags::DSO_LOCAL)))
    };
    let of_module = |&module: &ModuleId| {
        Fingerprint::of(decisions.definitions(module).filter_map(describe).collect_vec())
    };
    let modules: Vec<Fingerprint> = decisions.modules().par_iter().map(of_module).collect();
    Fingerprint::of((modules, copies_may_disagree(decisions)))
}

/// Without propagation, one copy's flag says nothing about the others', and a module's index shows only one.
pub fn copies_may_disagree(decisions: &Decisions) -> bool {
    let settings = decisions.settings();
    settings.optimization_level == 0 || !settings.propagate_variable_attributes
}

fn is_dso_local(decisions: &Decisions, guid: Guid) -> bool {
    let asked = if copies_may_disagree(decisions) { usize::MAX } else { 1 };
    decisions
        .copies(guid)
        .iter()
        .take(asked)
        .all(|&copy| decisions.outcome(copy).flags.contains(Flags::DSO_LOCAL))
}

impl Frame {
    /// `hash` is also asked about the homes of devirtualised functions, which need not be sources.
    /// `surveys` has one for each of the modules that is rewritten.
    pub fn encode(
        &self,
        decisions: &Decisions,
        module: ModuleId,
        hash: impl Fn(ModuleId) -> ModuleHash,
        surveys: &[Option<&Survey>],
    ) -> Encoded {
        let paths: hashbrown::HashMap<ModuleId, String> = self
            .modules
            .iter()
            .enumerate()
            .map(|(position, &(id, _))| (id, files::module(position)))
            .collect();
        let declarations = Summary::of_declarations(self.local_declarations.clone());
        let mut index = decisions.index_with(module, |id| IndexModule {
            path: paths.get(&id).map_or(&[], String::as_bytes),
            hash: hash(id),
        });
        if !self.needs_block_count {
            index.block_count = 0;
        }
        let guid = |entry: &IndexEntry<'_>| entry.summary.guids[entry.definition];
        if copies_may_disagree(decisions) {
            index
                .entries
                .iter_mut()
                .for_each(|it| it.flags.set(Flags::DSO_LOCAL, is_dso_local(decisions, guid(it))));
        }

        // Under the module's own name, because the backend imports whatever stands under another.
        let own =
            self.modules.iter().position(|&(id, _)| id == module).expect("a module is in its own index");
        let added = (0..declarations.guids.len()).map(|definition| IndexEntry {
            module: own,
            summary: &declarations,
            definition,
            flags: Flags::LIVE | Flags::DSO_LOCAL,
            kind_flags: 0,
        });
        let end = index.entries.partition_point(|entry| entry.module <= own);
        index.entries.splice(end..end, added);
        for entry in index.entries.iter_mut().filter(|entry| entry.module == own) {
            let gained = self.gained_flags.binary_search_by_key(&guid(entry), |&(guid, _)| guid);
            entry.kind_flags |= gained.map_or(0, |position| self.gained_flags[position].1.bits());
        }

        let item = |module: usize, guid| surveys[module].and_then(|survey| survey.find(guid));
        let renamed = |module, guid| item(module, guid).map_or(guid, |item| item.lasting_guid);
        let lasting_guid = |entry: &IndexEntry<'_>| renamed(entry.module, guid(entry));
        index.entries.sort_by_cached_key(|entry| (entry.module, lasting_guid(entry)));

        let gist = index.entries.iter().map(|entry| {
            let origin = match entry.module {
                _ if std::ptr::eq(entry.summary, &declarations) => Origin::Declared,
                source if source == own => Origin::Own,
                source => Origin::Imported(source as u32),
            };
            let (gist, lasting) =
                (item(entry.module, guid(entry)).map_or(0, |item| item.gist), lasting_guid(entry));
            let IndexEntry { flags, kind_flags, .. } = *entry;
            Entry { guid: lasting, origin, flags, kind_flags, gist, is_renamed: lasting != guid(entry) }
        });
        Encoded {
            entries: gist.sorted_by_key(|entry| entry.guid).collect(),
            bytes: index.encode_decisions(&renamed),
        }
    }
}
