//! Gathers what goes into one module's index file.

use std::collections::BTreeSet;

use bstr::BString;
use thindb_bitcode::index::{Index, IndexEntry, IndexModule, TypeId};
use thindb_bitcode::{DefinitionKind, Flags, Guid, GuidMap, ModuleHash};

use crate::decisions::Decisions;
use crate::graph::Place;
use crate::ids::{ModuleId, SymbolId};
use crate::imports::{ImportKind, Imports};

#[derive(PartialEq)]
pub(crate) struct ResolvedType {
    name: BString,
    calls: Vec<(u64, Option<Implementation>)>,
}

#[derive(PartialEq)]
struct Implementation {
    name: BString,
    /// For a promoted local, the module whose hash becomes part of its name.
    promoted_in: Option<(ModuleId, ModuleHash)>,
}

impl Decisions {
    /// The index that lld writes for a thin module.
    pub fn index(&self, module: ModuleId) -> Index<'_> {
        self.index_importing(module, self.imports(module))
    }

    /// The same with other declarations, which change no other decision.
    pub fn index_importing(&self, module: ModuleId, imports: &Imports) -> Index<'_> {
        self.gather(module, imports, |module| {
            let linked = self.linked(module);
            IndexModule { path: &linked.identifier, hash: linked.module().hash }
        })
    }

    /// The same decisions, with modules under other paths and hashes.
    pub fn index_with<'a>(
        &'a self,
        module: ModuleId,
        describe: impl Fn(ModuleId) -> IndexModule<'a>,
    ) -> Index<'a> {
        self.gather(module, self.imports(module), describe)
    }

    fn gather<'a>(
        &'a self,
        module: ModuleId,
        imports: &Imports,
        describe: impl Fn(ModuleId) -> IndexModule<'a>,
    ) -> Index<'a> {
        let imported = imports.by_source().map(|run| (describe(run[0].source), Some(run)));
        let mut parts: Vec<_> = imported.chain([(describe(module), None)]).collect();
        parts.sort_unstable_by_key(|(described, _)| described.path);

        let mut entries = Vec::with_capacity(self.modules[module].outcomes.len() + imports.all().len());
        for (number, (_, run)) in parts.iter().enumerate() {
            match run {
                None => entries.extend(self.definitions(module).map(|place| self.entry(number, place))),
                Some(run) => entries.extend(run.iter().map(|import| {
                    let place = self.place(import.source, import.guid).expect("an import is a definition");
                    let mut entry = self.entry(number, place);
                    entry.flags.set(Flags::DECLARATION, import.kind == ImportKind::Declaration);
                    entry
                })),
            }
        }
        Index {
            flags: self.link.traits.flags,
            block_count: self.link.traits.block_count,
            type_ids: self.type_ids(&entries, |module| describe(module).hash),
            modules: parts.into_iter().map(|(described, _)| described).collect(),
            entries,
        }
    }

    /// The modules that `module` imports from, by identifier.
    pub fn sources(&self, module: ModuleId) -> Vec<ModuleId> {
        self.sources_of(self.imports(module))
    }

    pub fn sources_of(&self, imports: &Imports) -> Vec<ModuleId> {
        let mut sources: Vec<ModuleId> = imports.by_source().map(|run| run[0].source).collect();
        sources.sort_unstable_by_key(|&source| &self.linked(source).identifier);
        sources
    }

    fn entry(&self, module: usize, place: Place) -> IndexEntry<'_> {
        let graph = &self.link.graph;
        let outcome = self.outcome(place);
        let mut kind_flags = outcome.kind_flags;
        if !self.gained_flags.is_empty() && graph.resolved(place).kind == DefinitionKind::Function {
            kind_flags |= self.gained_flags[graph.symbol_at(place)].bits();
        }
        let summary = &graph.body(place.module).summary;
        IndexEntry { module, summary, definition: place.definition(), flags: outcome.flags, kind_flags }
    }

    fn type_ids(&self, entries: &[IndexEntry<'_>], hash: impl Fn(ModuleId) -> ModuleHash) -> Vec<TypeId<'_>> {
        if self.types.is_empty() {
            return Vec::new();
        }
        let uses = entries.iter().flat_map(|entry| entry.summary.type_uses_of(entry.definition));
        let named: BTreeSet<Guid> = uses.flat_map(|type_use| type_use.type_ids()).collect();
        let name = |implementation: &Implementation| match implementation.promoted_in {
            Some((module, _)) => hash(module).promoted_name(&implementation.name),
            None => implementation.name.to_vec(),
        };
        let types = named.iter().filter_map(|guid| self.types.get(guid));
        types
            .map(|resolved| TypeId {
                name: &resolved.name,
                calls: resolved
                    .calls
                    .iter()
                    .map(|(offset, only)| (*offset, only.as_ref().map(name)))
                    .collect(),
            })
            .collect()
    }

    /// Names the implementations, which has to wait until promotion is decided.
    pub(crate) fn resolve_types(&self) -> GuidMap<ResolvedType> {
        let implementation = |symbol: SymbolId| {
            let copy = self.link.graph.copies(symbol)[0];
            let module = self.linked(copy.module).module();
            Implementation {
                name: module.symbols.text(module.summary.names[copy.definition()]).into(),
                promoted_in: self.outcome(copy).is_promoted.then_some((copy.module, module.hash)),
            }
        };
        let types = self.link.devirtualization.types.iter();
        types
            .map(|(&guid, found)| {
                let calls =
                    found.calls.iter().map(|(&offset, only)| (offset, only.map(implementation))).collect();
                (guid, ResolvedType { name: found.name.clone(), calls })
            })
            .collect()
    }
}
