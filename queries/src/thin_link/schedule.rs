//! The per-module half of an update. Validating every module's memos would take longer than the whole edit may,
//! so each step works out which modules the previous one can have affected, and demands only those.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;
use salsa::Setter;
use thindb_bitcode::{FunctionFlags, Guid};
use thindb_link::LinkedModule;
use tracing::instrument;

use crate::database::{Database, Link, Module};
use crate::decisions::Decisions;
use crate::function_attributes;
use crate::graph::{Changes, pair_definitions};
use crate::ids::{Id, IdSet, ModuleId, SymbolId};
use crate::imports::{Import, ImportKind, Imports, imports};
use crate::linkage::{Outcome, outcomes};
use crate::whole_link::{Fallout, LinkTraits};

pub struct Schedule<'a> {
    db: &'a mut Database,
    inputs: &'a Vec<Module>,
    decisions: &'a mut Decisions,
    changes: &'a Changes,
    stale_imports: IdSet<ModuleId>,
    stale_outcomes: IdSet<ModuleId>,
    stale_indexes: IdSet<ModuleId>,
}

impl<'a> Schedule<'a> {
    pub fn new(
        db: &'a mut Database,
        inputs: &'a Vec<Module>,
        decisions: &'a mut Decisions,
        changes: &'a Changes,
    ) -> Self {
        let (stale_imports, stale_outcomes, stale_indexes) = Default::default();
        Self { db, inputs, decisions, changes, stale_imports, stale_outcomes, stale_indexes }
    }

    /// Notes what index files show besides decisions: link-wide flags, and the paths and hashes of modules.
    pub fn note_link(&mut self, before: &LinkTraits, replaced: &[(ModuleId, Option<LinkedModule>)]) {
        let link = &self.decisions.link;
        if (before.flags, before.block_count) != (link.traits.flags, link.traits.block_count) {
            self.stale_indexes.extend(link.graph.order.iter().copied());
        }
        if before.full_lto != link.traits.full_lto {
            Link::get(self.db).set_full_lto(self.db).to(link.traits.full_lto.clone());
            for (modules, is_full_lto) in [(&before.full_lto, false), (&link.traits.full_lto, true)] {
                for &module in modules {
                    self.inputs[module].set_is_full_lto(self.db).to(is_full_lto);
                    self.stale_imports.insert(module);
                    self.stale_indexes.insert(module);
                }
            }
        }
        for (module, old) in replaced {
            let (old, new) = (old.as_ref(), link.graph.modules[*module].linked.as_ref());
            let label = |linked: &LinkedModule| (linked.identifier.clone(), linked.module().hash);
            if old.map(label) != new.map(label) {
                self.stale_indexes.insert(*module);
                self.stale_indexes.extend(self.decisions.importers(*module).iter().copied());
            }
        }
    }

    #[instrument(name = "module facts", level = "debug", skip_all)]
    pub fn set_facts(&mut self, fallout: &Fallout) {
        let (decisions, changes) = (&*self.decisions, self.changes);
        let modules = fallout.modules.to_vec();
        let facts = modules.par_iter().map(|&module| {
            let edited = changes.modules.get(&module).map_or(&[][..], |edit| &edit.definitions);
            let walkers = decisions.importers_of(module, || {
                [edited, &users_of_retargeted(decisions, module, edited, &fallout.retargeted)].concat()
            });
            let readers = decisions.importers_of(module, || edited.to_vec());
            (decisions.link.targets(module), decisions.link.definition_facts(module), walkers, readers)
        });
        for ((targets, definitions, walkers, readers), module) in
            facts.collect::<Vec<_>>().into_iter().zip(modules)
        {
            self.stale_imports.extend(walkers);
            self.stale_indexes.extend(readers);
            let (input, decided) = (self.inputs[module], &mut self.decisions.modules[module]);
            let body = &self.decisions.link.graph.modules[module].body;
            let (has_new_body, has_new_facts) =
                (input.body(self.db) != body, decided.definitions != definitions);
            if has_new_body {
                input.set_body(self.db).to(body.clone());
                self.stale_indexes.insert(module);
            }
            if has_new_facts {
                decided.definitions = definitions.clone();
                input.set_definitions(self.db).to(definitions);
            }
            if decided.targets != targets {
                decided.targets = targets.clone();
                input.set_targets(self.db).to(targets);
                self.stale_imports.insert(module);
            }
            if has_new_body || has_new_facts {
                self.stale_imports.insert(module);
                self.stale_outcomes.insert(module);
            }
        }
        let full_lto = &self.decisions.link.traits.full_lto;
        if full_lto.iter().any(|&module| self.stale_imports.contains(module)) {
            self.stale_imports.insert(full_lto[0]);
        }
    }

    /// Returns the modules whose imports changed, with their earlier ones.
    #[instrument(name = "imports", level = "debug", skip_all, fields(modules = self.stale_imports.len()))]
    pub fn decide_imports(
        &mut self,
        saved: Option<Vec<(ModuleId, Arc<Imports>)>>,
    ) -> Vec<(ModuleId, Arc<Imports>)> {
        let results = match saved {
            Some(saved) => saved,
            None => self.demand(&self.stale_imports, imports),
        };
        let mut reimported = Vec::new();
        for (importer, new) in results {
            let modules = &mut self.decisions.modules;
            let old = std::mem::replace(&mut modules[importer].imports, new.clone());
            if old == new {
                continue;
            }
            let runs =
                old.by_source().merge_join_by(new.by_source(), |old, new| old[0].source.cmp(&new[0].source));
            for runs in runs.filter(|runs| !matches!(runs, EitherOrBoth::Both(old, new) if old == new)) {
                let source = runs.into_left()[0].source;
                let importers = &mut modules[source].importers;
                match (importers.binary_search(&importer), runs.has_right()) {
                    (Err(position), true) => importers.insert(position, importer),
                    (Ok(position), false) => drop(importers.remove(position)),
                    _ => {}
                }
                self.stale_outcomes.insert(source);
            }
            self.decisions.diverging.set(importer, new.diverges);
            self.stale_indexes.insert(importer);
            reimported.push((importer, old));
        }
        reimported
    }

    #[instrument(name = "linkage", level = "debug", skip_all, fields(modules = self.stale_outcomes.len()))]
    pub fn decide_outcomes(&mut self) {
        let (decisions, modules) = (&*self.decisions, self.stale_outcomes.to_vec());
        let runs = runs_by_source(decisions, &self.stale_outcomes);
        let imported: Vec<FixedBitSet> =
            modules.par_iter().map(|&module| imported_from(decisions, module, &runs[module])).collect();
        for (module, imported) in modules.into_iter().zip(imported) {
            if *self.inputs[module].imported(self.db) != imported {
                self.inputs[module].set_imported(self.db).to(imported);
            }
        }
        for (module, new) in self.demand(&self.stale_outcomes, outcomes) {
            let old = std::mem::replace(&mut self.decisions.modules[module].outcomes, new.clone());
            if old != new {
                self.stale_indexes.insert(module);
            }
            if self.decisions.importers(module).iter().any(|&importer| !self.stale_indexes.contains(importer))
            {
                self.stale_indexes
                    .extend(self.decisions.importers_of(module, || self.reflagged(module, &old, &new)));
            }
        }
    }

    fn reflagged(&self, module: ModuleId, old: &[Outcome], new: &[Outcome]) -> Vec<Guid> {
        let summary = &self.decisions.link.graph.body(module).summary;
        let old_summary = self.changes.modules.get(&module).map_or(summary, |edit| &edit.before.summary);
        let in_both = pair_definitions(old_summary, summary).filter_map(EitherOrBoth::both);
        in_both
            .filter(|&(before, after)| old[before] != new[after])
            .map(|(_, after)| summary.guids[after])
            .collect()
    }

    #[instrument(name = "function attributes", level = "debug", skip_all)]
    pub fn propagate_function_attributes(&mut self) {
        let has_changes = !self.changes.symbols.is_empty() || !self.stale_outcomes.is_empty();
        if !self.decisions.link.settings.propagate_function_attributes || !has_changes {
            return;
        }
        let gained = function_attributes::propagate(self.decisions);
        let mut before = std::mem::replace(&mut self.decisions.gained_flags, gained);
        let (decisions, graph) = (&*self.decisions, &self.decisions.link.graph);
        if graph.is_covered_by(&self.stale_indexes) {
            return;
        }
        before.resize(graph.symbols.len(), FunctionFlags::empty());
        for symbol in
            (0..before.len()).map(SymbolId::new).filter(|&id| before[id] != decisions.gained_flags[id])
        {
            for module in graph.definers(symbol) {
                self.stale_indexes.insert(module);
                self.stale_indexes
                    .extend(decisions.importers_of(module, || vec![graph.symbols[symbol].guid]));
            }
        }
    }

    pub fn resolve_types(&mut self) {
        let types = self.decisions.resolve_types();
        let before = std::mem::replace(&mut self.decisions.types, types);
        let decisions = &*self.decisions;
        if before == decisions.types {
            return;
        }
        for &module in decisions.modules() {
            let summary = &decisions.link.graph.body(module).summary;
            let uses = summary.type_uses.iter();
            let changed =
                uses.filter(|used| used.type_ids().any(|id| before.get(&id) != decisions.types.get(&id)));
            let functions: Vec<Guid> = changed.map(|used| summary.guids[used.function as usize]).collect();
            if !functions.is_empty() {
                self.stale_indexes.insert(module);
                self.stale_indexes.extend(decisions.importers_of(module, || functions));
            }
        }
    }

    pub fn stale_indexes(self) -> Vec<ModuleId> {
        let graph = &self.decisions.link.graph;
        self.stale_indexes.iter().filter(|&module| graph.modules[module].linked.is_some()).collect()
    }

    fn demand<T: Send>(
        &self,
        modules: &IdSet<ModuleId>,
        query: fn(&dyn salsa::Database, Module) -> T,
    ) -> Vec<(ModuleId, T)> {
        let inputs = self.inputs;
        let modules = modules.to_vec().into_par_iter();
        modules.map_with(self.db.clone(), |db, module| (module, query(db, inputs[module]))).collect()
    }
}

/// The definitions on which an importer's walk would now go differently, besides the edited ones themselves.
fn users_of_retargeted(
    decisions: &Decisions,
    module: ModuleId,
    edited: &[Guid],
    retargeted: &IdSet<SymbolId>,
) -> Vec<Guid> {
    let body = decisions.link.graph.body(module);
    let summary = &body.summary;
    let is_affected = |&definition: &usize| {
        let base = summary.base(definition);
        base != definition && edited.contains(&summary.guids[base])
            || summary.edges(base).iter().any(|edge| retargeted.contains(body.symbols[edge.slot()]))
    };
    (0..summary.definitions.len()).filter(is_affected).map(|definition| summary.guids[definition]).collect()
}

/// One pass over each importer misses the cache far less often than a search in it for each source.
fn runs_by_source<'a>(decisions: &'a Decisions, sources: &IdSet<ModuleId>) -> Vec<Vec<&'a [Import]>> {
    let mut runs = vec![Vec::new(); decisions.modules.len()];
    let mut importers = IdSet::default();
    for source in sources.iter() {
        runs[source].reserve_exact(decisions.importers(source).len());
        importers.extend(decisions.importers(source).iter().copied());
    }
    let all = importers.iter().flat_map(|importer| decisions.imports(importer).by_source());
    all.filter(|run| sources.contains(run[0].source)).for_each(|run| runs[run[0].source].push(run));
    runs
}

fn imported_from(decisions: &Decisions, source: ModuleId, runs: &[&[Import]]) -> FixedBitSet {
    let summary = &decisions.link.graph.body(source).summary;
    let mut imported = FixedBitSet::with_capacity(summary.definitions.len());
    let definitions = runs.iter().copied().flatten().filter(|import| import.kind == ImportKind::Definition);
    imported.extend(definitions.filter_map(|import| summary.find(import.guid)));
    imported
}
