//! The driver: applies a batch of edits, and asks salsa only about the modules that the edits can reach.

mod schedule;

use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;
use salsa::Setter;
use thindb_bitcode::Guid;
use thindb_link::{LinkedModule, ModuleKey, ThinLinkSettings};
use tracing::{debug_span, instrument};

use self::schedule::Schedule;
use crate::database::{Database, Link, Module};
use crate::decisions::{Decided, Decisions};
use crate::graph::{Changes, Versions};
use crate::ids::{IdSet, ModuleId};
use crate::imports::Imports;
use crate::whole_link::WholeLink;

const SPARE_SYMBOLS: usize = 1024;

pub struct ThinLink {
    db: Database,
    /// By [`ModuleId`].
    inputs: Vec<Module>,
    ids: HashMap<ModuleKey, ModuleId>,
    unused_ids: Vec<ModuleId>,
    decisions: Decisions,
    /// Symbols are never forgotten, and rustc renames many with each build. Past this many the link is restored
    /// from its own results.
    symbol_limit: usize,
}

/// What a batch of edits did.
#[derive(Default)]
pub struct Update {
    /// The modules that came, went or changed, with their earlier versions.
    pub replaced: Vec<(ModuleId, Option<LinkedModule>)>,
    /// The modules whose imports changed, with their earlier imports.
    pub reimported: Vec<(ModuleId, Arc<Imports>)>,
    /// The symbols that came to life or died.
    pub flipped: Vec<Guid>,
    /// The modules whose index files may differ.
    pub stale_indexes: Vec<ModuleId>,
}

impl ThinLink {
    pub fn new(settings: ThinLinkSettings) -> Self {
        Self::with_database(Database::default(), settings)
    }

    /// Reports each of salsa's events to `log`.
    pub fn with_event_log(
        settings: ThinLinkSettings,
        log: impl Fn(salsa::Event) + Send + Sync + 'static,
    ) -> Self {
        Self::with_database(Database::with_event_log(Box::new(log)), settings)
    }

    /// Picks up an earlier run. `saved` holds the id and the imports that each of `modules` had in it.
    /// Salsa's memos stay empty until an edit needs them.
    pub fn restore(
        settings: ThinLinkSettings,
        modules: &[LinkedModule],
        saved: Vec<(ModuleId, Arc<Imports>)>,
    ) -> Self {
        let mut thin_link = Self::new(settings);
        let taken: IdSet<ModuleId> = saved.iter().map(|&(id, _)| id).collect();
        for _ in 0..taken.iter().last().map_or(0, |last| last.0 + 1) {
            let id = thin_link.add_module();
            thin_link.unused_ids.extend((!taken.contains(id)).then_some(id));
        }
        thin_link.ids =
            modules.iter().zip(&saved).map(|(module, &(id, _))| (module.key.clone(), id)).collect();
        thin_link.apply(modules, Some(saved));
        thin_link
    }

    fn with_database(db: Database, settings: ThinLinkSettings) -> Self {
        Link::new(&db, settings.clone(), Vec::new(), Vec::new());
        let decisions = Decisions { link: WholeLink::new(settings), ..Decisions::default() };
        Self {
            db,
            inputs: Vec::new(),
            ids: HashMap::new(),
            unused_ids: Vec::new(),
            decisions,
            symbol_limit: usize::MAX,
        }
    }

    pub fn decisions(&self) -> &Decisions {
        &self.decisions
    }

    /// Also those that earlier versions of modules named.
    pub fn remembered_symbols(&self) -> usize {
        self.decisions.link.graph.symbols.len()
    }

    /// Brings the decisions up to date with `modules`, the whole link in link order.
    pub fn update(&mut self, modules: &[LinkedModule]) -> Update {
        let update = self.apply(modules, None);
        if self.remembered_symbols() > self.symbol_limit {
            let decisions = &self.decisions;
            let saved = decisions.modules().iter().map(|&id| (id, decisions.imports(id).clone())).collect();
            *self = Self::restore(decisions.settings().clone(), modules, saved);
        }
        update
    }

    #[instrument(name = "thin link", level = "debug", skip_all)]
    fn apply(&mut self, modules: &[LinkedModule], saved: Option<Vec<(ModuleId, Arc<Imports>)>>) -> Update {
        let mut changes = Changes::default();
        let is_first = self.decisions.link.graph.order.is_empty();
        let replaced = debug_span!("load").in_scope(|| self.load(modules, &mut changes));
        if replaced.is_empty() && !changes.has_new_order {
            return Update::default();
        }
        if is_first {
            self.symbol_limit = 2 * self.remembered_symbols() + SPARE_SYMBOLS;
        }

        let traits_before = self.decisions.link.traits.clone();
        let fallout = self.decisions.link.repair(&mut changes);
        if !changes.is_empty() {
            self.decisions.canonical_liveness = OnceLock::new();
        }
        self.decisions.distinct_copies = Mutex::default();

        let link = Link::get(&self.db);
        if link.modules(&self.db).len() != self.inputs.len() {
            link.set_modules(&mut self.db).to(self.inputs.clone());
        }
        let mut schedule = Schedule::new(&mut self.db, &self.inputs, &mut self.decisions, &changes);
        schedule.note_link(&traits_before, &replaced);
        schedule.set_facts(&fallout);
        let reimported = schedule.decide_imports(saved);
        schedule.decide_outcomes();
        schedule.propagate_function_attributes();
        schedule.resolve_types();
        let stale_indexes = schedule.stale_indexes();

        let graph = &self.decisions.link.graph;
        let gone = replaced.iter().map(|&(id, _)| id).filter(|&id| graph.modules[id].linked.is_none());
        self.unused_ids.extend(gone);
        let flipped = fallout.flipped.iter().map(|symbol| graph.symbols[symbol].guid).collect();
        Update { replaced, reimported, flipped, stale_indexes }
    }

    fn load(&mut self, modules: &[LinkedModule], changes: &mut Changes) -> Versions {
        let mut order = Vec::with_capacity(modules.len());
        let mut edited = Vec::new();
        for (rank, module) in modules.iter().enumerate() {
            let graph = &self.decisions.link.graph;
            let is_unchanged =
                |&id: &ModuleId| graph.modules[id].linked.as_ref().is_some_and(|old| is_same(old, module));
            // Nearly always a module is where it was, and its key need not be hashed.
            let unchanged = graph.order.get(rank).copied().filter(is_unchanged);
            let id = unchanged
                .or_else(|| self.ids.get(&module.key).copied().filter(is_unchanged))
                .unwrap_or_else(|| {
                    let id = self.id_for(&module.key);
                    edited.push((id, Some(module.clone())));
                    id
                });
            order.push(id);
        }

        let link = &mut self.decisions.link;
        let staying: IdSet<ModuleId> = order.iter().copied().collect();
        let leaving =
            link.graph.order.iter().filter(|&&id| !staying.contains(id)).map(|&id| (id, None)).collect();
        let mut replaced = link.load(leaving, changes);
        for left in replaced.iter().filter_map(|(_, module)| module.as_ref()) {
            self.ids.remove(&left.key);
        }
        link.graph.set_order(order, changes);
        replaced.extend(link.load(edited, changes));
        replaced
    }

    fn id_for(&mut self, key: &ModuleKey) -> ModuleId {
        if let Some(&id) = self.ids.get(key) {
            return id;
        }
        let id = self.unused_ids.pop().unwrap_or_else(|| self.add_module());
        self.ids.insert(key.clone(), id);
        id
    }

    fn add_module(&mut self) -> ModuleId {
        let id = self.decisions.link.graph.add_module();
        self.decisions.modules.push(Decided::default());
        self.inputs.push(Module::new(&self.db, id));
        id
    }
}

/// The resolver keeps a module's `Arc`s while it does not change, and equal pointers are compared no further.
fn is_same(old: &LinkedModule, new: &LinkedModule) -> bool {
    Arc::ptr_eq(&old.unit, &new.unit)
        && (Arc::ptr_eq(&old.resolutions, &new.resolutions) || old.resolutions == new.resolutions)
        && (Arc::ptr_eq(&old.identifier, &new.identifier)
            || old.identifier == new.identifier && old.key == new.key)
}
