//! The summaries of a link, joined by symbol. An edit replaces one module's part and reports what differs.

mod directory;

use std::sync::{Arc, mpsc};
use std::thread;

use hashbrown::HashMap;
use itertools::{EitherOrBoth, Itertools};
use smallvec::SmallVec;
use thindb_bitcode::{Definition, DefinitionKind, Edge, Flags, Guid, Summary};
use thindb_link::{LinkedModule, Resolution};

use self::directory::Directory;
use crate::ids::{Id, IdSet, ModuleId, SymbolId};

#[derive(Default)]
pub struct Graph {
    pub modules: Vec<Node>,
    pub symbols: Vec<Symbol>,
    /// The modules in link order.
    pub order: Vec<ModuleId>,
    /// By module, its position in `order`.
    pub ranks: Vec<u32>,
    directory: Directory,
}

#[derive(Default)]
pub struct Node {
    /// `None` once the module has left the link.
    pub linked: Option<LinkedModule>,
    /// As the file has it.
    pub stored: Arc<Body>,
    pub rewrites: Rewrites,
    /// `stored`, with `rewrites` applied.
    pub body: Arc<Body>,
    /// By definition.
    pub resolved: Arc<[Resolved]>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Body {
    pub summary: Arc<Summary>,
    /// By slot.
    pub symbols: Box<[SymbolId]>,
}

/// The calls that the thin link changes before it decides imports.
#[derive(Clone, Default, PartialEq)]
pub struct Rewrites {
    /// Positions of edges, with their new callees.
    pub redirected: Vec<(usize, SymbolId)>,
    /// Functions, ascending, with the callees that they gain.
    pub devirtualized: Vec<(usize, SymbolId)>,
}

/// A definition's flags, once the linker has had its say.
#[derive(Clone, Copy, PartialEq)]
pub struct Resolved {
    pub kind: DefinitionKind,
    pub flags: Flags,
    pub resolution: Resolution,
}

pub struct Symbol {
    pub guid: Guid,
    /// In link order.
    pub copies: SmallVec<Place, 2>,
    /// The modules that refer to it and have no copy, in no order.
    pub users: SmallVec<ModuleId, 4>,
}

/// One module's copy of a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub module: ModuleId,
    definition: u32,
}

impl Place {
    pub fn new(module: ModuleId, definition: usize) -> Self {
        Self { module, definition: definition as u32 }
    }

    /// The position in the module's summary.
    pub fn definition(self) -> usize {
        self.definition as usize
    }
}

pub type Versions = Vec<(ModuleId, Option<LinkedModule>)>;

/// What one update has done to the graph so far.
#[derive(Default)]
pub struct Changes {
    /// Those with a copy that came, went, moved or differs.
    pub symbols: IdSet<SymbolId>,
    pub modules: HashMap<ModuleId, Edit>,
    /// The bare names of the locals among `symbols`.
    pub local_names: Vec<Guid>,
    pub has_new_order: bool,
}

impl Changes {
    /// As after an edit that leaves the summary alone.
    pub fn is_empty(&self) -> bool {
        !self.has_new_order && self.modules.is_empty() && self.symbols.is_empty()
    }
}

pub struct Edit {
    /// The body before the update.
    pub before: Arc<Body>,
    /// The module's own part of [`Changes::symbols`]. Empty if it had no definitions, and so no importers.
    pub definitions: Vec<Guid>,
}

impl Graph {
    pub fn add_module(&mut self) -> ModuleId {
        self.modules.push(Node::default());
        self.ranks.push(0);
        ModuleId::new(self.modules.len() - 1)
    }

    pub fn find(&self, guid: Guid) -> Option<SymbolId> {
        self.directory.ids.get(&guid).copied()
    }

    pub fn linked(&self, module: ModuleId) -> &LinkedModule {
        self.modules[module].linked.as_ref().expect("the module is in the link")
    }

    /// Lets a cold link skip the search for the modules that a change reaches.
    pub fn is_covered_by(&self, modules: &IdSet<ModuleId>) -> bool {
        self.order.iter().all(|&module| modules.contains(module))
    }

    pub fn namesakes(&self, bare_name: Guid) -> &[SymbolId] {
        self.directory.namesakes.get(&bare_name).map_or(&[], |locals| locals)
    }

    #[inline]
    pub fn copies(&self, symbol: SymbolId) -> &[Place] {
        &self.symbols[symbol].copies
    }

    pub fn definers(&self, symbol: SymbolId) -> impl Iterator<Item = ModuleId> {
        self.copies(symbol).iter().map(|copy| copy.module)
    }

    /// The modules with a slot for `symbol`.
    pub fn mentioners(&self, symbol: SymbolId) -> impl Iterator<Item = ModuleId> {
        self.symbols[symbol].users.iter().copied().chain(self.definers(symbol))
    }

    #[inline]
    pub fn body(&self, module: ModuleId) -> &Body {
        &self.modules[module].body
    }

    #[inline]
    pub fn definition(&self, place: Place) -> &Definition {
        &self.body(place.module).summary.definitions[place.definition()]
    }

    #[inline]
    pub fn resolved(&self, place: Place) -> Resolved {
        self.modules[place.module].resolved[place.definition()]
    }

    #[inline]
    pub fn symbol_at(&self, place: Place) -> SymbolId {
        self.body(place.module).symbols[place.definition()]
    }

    /// The copy itself, or its aliasee.
    #[inline]
    pub fn base(&self, place: Place) -> Place {
        Place::new(place.module, self.body(place.module).summary.base(place.definition()))
    }

    /// Call this after modules have left, and before any is loaded.
    pub fn set_order(&mut self, order: Vec<ModuleId>, changes: &mut Changes) {
        if order == self.order {
            return;
        }
        changes.has_new_order = true;
        for (rank, &module) in order.iter().enumerate() {
            self.ranks[module] = rank as u32;
        }
        let before = std::mem::replace(&mut self.order, order);
        let staying = before.into_iter().filter(|&module| self.modules[module].linked.is_some());
        if staying.is_sorted_by_key(|module| self.ranks[module]) {
            return;
        }
        for (index, symbol) in self.symbols.iter_mut().enumerate() {
            if !symbol.copies.is_sorted_by_key(|copy| self.ranks[copy.module]) {
                symbol.copies.sort_by_key(|copy| self.ranks[copy.module]);
                changes.symbols.insert(SymbolId::new(index));
            }
        }
    }

    /// Puts in new versions of modules, and takes out those that have none. Returns the old versions.
    pub fn load(&mut self, versions: Versions, changes: &mut Changes) -> Versions {
        let mut directory = std::mem::take(&mut self.directory);
        if directory.ids.is_empty() {
            let winners: usize =
                versions.iter().filter_map(|(_, linked)| linked.as_ref()).map(count_winners).sum();
            directory.ids.reserve(winners + winners / 16);
            // Pages that stay untouched cost nothing, and growing would copy the largest table.
            self.symbols.reserve(2 * winners);
        }
        let stored: Vec<Arc<Body>> =
            versions.iter().map(|&(module, _)| self.modules[module].stored.clone()).collect();
        // Interning and filing both wait for memory, and each has to go in order, so they run side by side.
        let old = thread::scope(|scope| {
            let (sender, prepared) = mpsc::channel();
            let directory = &mut directory;
            scope.spawn(move || {
                versions.into_iter().zip(stored).try_for_each(|((module, linked), stored)| {
                    sender.send((module, directory.intern(linked.as_ref(), stored), linked)).ok()
                })
            });
            let file = |(module, (stored, resolved), linked)| {
                self.file(module, stored, resolved, changes);
                (module, std::mem::replace(&mut self.modules[module].linked, linked))
            };
            prepared.into_iter().map(file).collect()
        });
        self.directory = directory;
        old
    }

    fn file(
        &mut self,
        module: ModuleId,
        stored: Arc<Body>,
        resolved: Arc<[Resolved]>,
        changes: &mut Changes,
    ) {
        let node = &mut self.modules[module];
        if !Arc::ptr_eq(&stored, &node.stored) {
            (node.stored, node.rewrites) = (stored.clone(), Rewrites::default());
            for (&symbol, &guid) in stored.symbols.iter().zip(&stored.summary.guids) {
                if symbol.index() == self.symbols.len() {
                    self.symbols.push(Symbol { guid, copies: SmallVec::new(), users: SmallVec::new() });
                }
            }
            self.replace(module, stored, resolved, changes);
        } else if resolved != node.resolved {
            let body = node.body.clone();
            self.replace(module, body, resolved, changes);
        }
    }

    pub fn rewrite(&mut self, module: ModuleId, rewrites: Rewrites, changes: &mut Changes) {
        let node = &self.modules[module];
        if node.rewrites == rewrites {
            return;
        }
        let mut summary = Summary::clone(&node.stored.summary);
        for &(position, callee) in &rewrites.redirected {
            let slot = summary.slot_for(self.symbols[callee].guid);
            summary.edges[position] = summary.edges[position].with_slot(slot);
        }
        for gained in rewrites.devirtualized.chunk_by(|left, right| left.0 == right.0) {
            let call = |&(_, callee): &(usize, SymbolId)| {
                Edge::devirtualized(summary.slot_for(self.symbols[callee].guid))
            };
            let calls: Vec<Edge> = gained.iter().map(call).collect();
            summary.append_calls(gained[0].0, &calls);
        }
        let symbols = summary.guids.iter().map(|guid| self.directory.ids[guid]).collect();
        let resolved = node.resolved.clone();
        self.modules[module].rewrites = rewrites;
        self.replace(module, Arc::new(Body { summary: Arc::new(summary), symbols }), resolved, changes);
    }

    fn replace(
        &mut self,
        module: ModuleId,
        new: Arc<Body>,
        resolved: Arc<[Resolved]>,
        changes: &mut Changes,
    ) {
        let old = std::mem::replace(&mut self.modules[module].body, new.clone());
        let old_resolved = std::mem::replace(&mut self.modules[module].resolved, resolved.clone());
        let Changes { symbols, modules, local_names, .. } = changes;
        let edit =
            modules.entry(module).or_insert_with(|| Edit { before: old.clone(), definitions: Vec::new() });

        let is_same = |before: usize, after: usize| {
            old_resolved[before] == resolved[after] && is_same_definition((&old, before), (&new, after))
        };
        if edit.before.summary.definitions.is_empty() {
            local_names
                .extend([&old, &new].into_iter().flat_map(|it| it.summary.locals()).map(|(_, name)| name));
        }
        for pair in pair_definitions(&old.summary, &new.summary) {
            let (before, after) = pair.left_and_right();
            if before != after {
                let symbol = before.map(|slot| old.symbols[slot]).or(after.map(|slot| new.symbols[slot]));
                self.move_copy(symbol.expect("a pair has a side"), module, after);
            }
            // An alias has its aliasee's size, attributes and edges, so it changes with it.
            if let (Some(before), Some(after)) = (before, after)
                && is_same(before, after)
                && (old.summary.base(before) == before
                    || is_same(old.summary.base(before), new.summary.base(after)))
            {
                continue;
            }
            for (body, slot) in [(&old, before), (&new, after)] {
                let Some(slot) = slot else { continue };
                // An alias can cost its aliasee attributes.
                symbols.extend([body.symbols[slot], body.symbols[body.summary.base(slot)]]);
                if !edit.before.summary.definitions.is_empty() {
                    edit.definitions.push(body.summary.guids[slot]);
                    local_names.extend(body.summary.original_id(slot));
                }
            }
        }

        if !Arc::ptr_eq(&old, &new) {
            for (body, is_new) in [(&old, false), (&new, true)] {
                for &symbol in &body.symbols[body.summary.definitions.len()..] {
                    set_member(&mut self.symbols[symbol].users, module, is_new);
                }
            }
        }
    }

    fn move_copy(&mut self, symbol: SymbolId, module: ModuleId, definition: Option<usize>) {
        let copies = &mut self.symbols[symbol].copies;
        let rank = self.ranks[module];
        let found = match copies.last() {
            Some(last) if self.ranks[last.module] < rank => Err(copies.len()),
            _ => copies.binary_search_by_key(&rank, |copy| self.ranks[copy.module]),
        };
        match (found, definition) {
            (Ok(position), Some(definition)) => copies[position] = Place::new(module, definition),
            (Err(position), Some(definition)) => copies.insert(position, Place::new(module, definition)),
            (Ok(position), None) => drop(copies.remove(position)),
            (Err(_), None) => unreachable!("a module's definitions are among the copies"),
        }
    }
}

/// Lines up the definitions of two versions of a module.
pub fn pair_definitions(old: &Summary, new: &Summary) -> impl Iterator<Item = EitherOrBoth<usize>> {
    (0..old.definitions.len())
        .merge_join_by(0..new.definitions.len(), |&before, &after| old.guids[before].cmp(&new.guids[after]))
}

fn is_same_definition(old: (&Body, usize), new: (&Body, usize)) -> bool {
    fn parts(
        (body, slot): (&Body, usize),
    ) -> (impl PartialEq, impl Iterator<Item = (SymbolId, Edge)>, impl Iterator<Item = (u32, &[u64])>) {
        let summary = &body.summary;
        let Definition { kind_flags, instructions, .. } = summary.definitions[slot];
        let edges = summary.edges(slot).iter().map(|edge| (body.symbols[edge.slot()], edge.with_slot(0)));
        let type_uses =
            summary.type_uses_of(slot).iter().map(|used| (used.kind as u32, used.operands.as_slice()));
        ((kind_flags, instructions), edges, type_uses)
    }
    let (old, new) = (parts(old), parts(new));
    old.0 == new.0 && old.1.eq(new.1) && old.2.eq(new.2)
}

/// Adds `item` to a list without order, or takes one such item out.
fn set_member<T: PartialEq>(list: &mut SmallVec<T, 4>, item: T, is_member: bool) {
    if is_member {
        list.push(item);
    } else if let Some(position) = list.iter().rposition(|member| *member == item) {
        list.swap_remove(position);
    }
}

/// Nearly every symbol has exactly one such copy in the link.
fn count_winners(linked: &LinkedModule) -> usize {
    let wins = |symbol: usize| linked.resolutions[symbol].contains(Resolution::PREVAILING);
    linked
        .module()
        .summary
        .definitions
        .iter()
        .filter(|definition| definition.symbol().is_none_or(wins))
        .count()
}
