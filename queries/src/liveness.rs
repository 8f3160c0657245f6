//! Reachability from the roots. Each live symbol remembers one edge that supports it, so losing any other edge
//! costs nothing, and losing that one detaches only a subtree.

use rayon::prelude::*;
use thindb_bitcode::DefinitionKind;

use crate::graph::{Changes, Graph, Place};
use crate::ids::{Id, IdSet, ModuleId, SymbolId, lengthen};
use crate::standing::{Entry, Standing};
use crate::whole_link::PARALLEL_GRAIN;

/// A repair that would touch more than this share of the symbols gives way to the full pass.
const REPAIR_BUDGET_DIVISOR: usize = 8;
/// Below this, either way takes microseconds.
const SMALLEST_REPAIR_BUDGET: usize = 16;

#[derive(Default)]
pub struct Liveness {
    reached: IdSet<SymbolId>,
    /// By symbol, and meaningful for those reached. A root has none.
    supports: Vec<Option<Support>>,
    is_repaired: bool,
}

/// The copy of `symbol` in `module` has an edge to the symbol that it supports.
#[derive(Clone, Copy, PartialEq)]
pub struct Support {
    pub symbol: SymbolId,
    pub module: ModuleId,
}

#[derive(Clone, Copy)]
pub struct Reachability<'a> {
    pub graph: &'a Graph,
    pub standings: &'a Vec<Standing>,
}

impl Liveness {
    /// Its supports form shortest chains, and do not depend on the history of edits.
    pub fn from_scratch(rules: Reachability<'_>) -> Self {
        let mut liveness = Self::default();
        lengthen(&mut liveness.supports, rules.standings.len());
        let symbols = (0..rules.standings.len()).map(SymbolId::new);
        let roots: Vec<SymbolId> = symbols.filter(|&symbol| rules.is_root(symbol)).collect();
        liveness.reached.extend(roots.iter().copied());
        liveness.spread(rules, roots);
        liveness
    }

    #[inline]
    pub fn is_reached(&self, symbol: SymbolId) -> bool {
        self.reached.contains(symbol)
    }

    /// Whether the supports may differ from those of [`Self::from_scratch`].
    pub fn is_repaired(&self) -> bool {
        self.is_repaired
    }

    pub fn support(&self, symbol: SymbolId) -> Option<Support> {
        self.supports[symbol]
    }

    /// Returns the symbols that came to life or died.
    pub fn update(&mut self, rules: Reachability<'_>, changes: &Changes) -> IdSet<SymbolId> {
        if changes.is_empty() {
            return IdSet::default();
        }
        self.is_repaired = true;
        let mut flipped = self.reached.clone();
        let budget = (rules.standings.len() / REPAIR_BUDGET_DIVISOR).max(SMALLEST_REPAIR_BUDGET);
        match (changes.symbols.len() <= budget)
            .then(|| self.detach_unsupported(rules, changes, budget))
            .flatten()
        {
            Some(detached) => self.reattach(rules, detached.into_iter().chain(changes.symbols.iter())),
            None => *self = Self::from_scratch(rules),
        }
        flipped.toggle(&self.reached);
        flipped
    }

    fn detach_unsupported(
        &mut self,
        rules: Reachability<'_>,
        changes: &Changes,
        budget: usize,
    ) -> Option<Vec<SymbolId>> {
        lengthen(&mut self.supports, rules.standings.len());
        let once_supported_by_an_edit = changes.modules.iter().flat_map(|(&module, edit)| {
            let supports = &self.supports;
            let symbols = edit.before.symbols.iter().copied();
            symbols.filter(move |&symbol| supports[symbol].is_some_and(|support| support.module == module))
        });
        let suspects = changes.symbols.iter().chain(once_supported_by_an_edit);
        let mut pending: Vec<SymbolId> =
            suspects.filter(|&symbol| self.is_reached(symbol) && !self.is_supported(rules, symbol)).collect();

        let mut detached = Vec::new();
        while let Some(symbol) = pending.pop() {
            if !self.is_reached(symbol) {
                continue;
            }
            if detached.len() == budget {
                return None;
            }
            self.reached.set(symbol, false);
            detached.push(symbol);
            for &copy in rules.graph.copies(symbol) {
                let support = Some(Support { symbol, module: copy.module });
                pending.extend(rules.successors(copy).filter(|&child| self.supports[child] == support));
            }
        }
        Some(detached)
    }

    fn is_supported(&self, rules: Reachability<'_>, symbol: SymbolId) -> bool {
        let Some(support) = self.supports[symbol] else { return rules.is_root(symbol) };
        let definition =
            rules.graph.body(support.module).summary.find(rules.graph.symbols[support.symbol].guid);
        definition.is_some_and(|definition| rules.leads_to(Place::new(support.module, definition), symbol))
    }

    /// Finds support for those of `symbols` that are dead, then follows the edges of all that live.
    fn reattach(&mut self, rules: Reachability<'_>, symbols: impl Iterator<Item = SymbolId>) {
        let mut frontier = Vec::new();
        for symbol in symbols.filter(|&symbol| rules.standings[symbol].entry != Entry::Never) {
            if rules.is_root(symbol) {
                self.supports[symbol] = None;
            } else if !self.is_reached(symbol) {
                let Some(support) = self.find_support(rules, symbol) else { continue };
                self.supports[symbol] = Some(support);
            }
            self.reached.insert(symbol);
            frontier.push(symbol);
        }
        self.spread(rules, frontier);
    }

    fn find_support(&self, rules: Reachability<'_>, wanted: SymbolId) -> Option<Support> {
        rules.graph.mentioners(wanted).find_map(|module| {
            let body = rules.graph.body(module);
            let definitions = body.symbols[..body.summary.definitions.len()].iter().enumerate();
            let mut live = definitions.filter(|&(_, &symbol)| self.is_reached(symbol));
            let (_, &symbol) = live.find(|&(slot, _)| rules.leads_to(Place::new(module, slot), wanted))?;
            Some(Support { symbol, module })
        })
    }

    /// Breadth first. Each level goes in link order, which is canonical and also the order in memory.
    fn spread(&mut self, rules: Reachability<'_>, mut frontier: Vec<SymbolId>) {
        let graph = rules.graph;
        while !frontier.is_empty() {
            let symbols = frontier.par_chunks(PARALLEL_GRAIN);
            let copies = symbols.flat_map_iter(|chunk| chunk.iter().flat_map(|&symbol| graph.copies(symbol)));
            let mut level: Vec<u64> = copies
                .map(|copy| u64::from(graph.ranks[copy.module]) << 32 | copy.definition() as u64)
                .collect();
            level.par_sort_unstable();
            let place = |key: u64| Place::new(graph.order[(key >> 32) as usize], key as u32 as usize);
            let discover = |chunk: &[u64]| {
                let mut found = Vec::new();
                chunk.iter().for_each(|&key| self.discover(rules, place(key), &mut found));
                found
            };
            frontier.clear();
            for (child, support) in
                level.par_chunks(PARALLEL_GRAIN).map(discover).collect::<Vec<_>>().into_iter().flatten()
            {
                if self.reached.insert(child) {
                    self.supports[child] = Some(support);
                    frontier.push(child);
                }
            }
        }
    }

    fn discover(&self, rules: Reachability<'_>, copy: Place, found: &mut Vec<(SymbolId, Support)>) {
        for (child, is_aliasee) in rules.edges(copy) {
            if !self.is_reached(child) && rules.can_enter(child, is_aliasee) {
                found.push((child, Support { symbol: rules.graph.symbol_at(copy), module: copy.module }));
            }
        }
    }
}

impl Reachability<'_> {
    fn is_root(self, symbol: SymbolId) -> bool {
        self.standings[symbol].entry.is_root()
    }

    fn can_enter(self, symbol: SymbolId, as_aliasee: bool) -> bool {
        match self.standings[symbol].entry {
            Entry::Never => false,
            Entry::AsAliasee => as_aliasee,
            _ => true,
        }
    }

    /// LLVM adds devirtualised calls only after liveness.
    #[inline]
    fn edges(self, copy: Place) -> impl Iterator<Item = (SymbolId, bool)> {
        let body = self.graph.body(copy.module);
        let is_alias = body.summary.definitions[copy.definition()].kind == DefinitionKind::Alias;
        let edges = body.summary.edges(copy.definition()).iter().filter(|edge| !edge.is_devirtualized());
        edges.map(move |edge| (body.symbols[edge.slot()], is_alias))
    }

    fn successors(self, copy: Place) -> impl Iterator<Item = SymbolId> {
        self.edges(copy).map(|(child, _)| child)
    }

    fn leads_to(self, copy: Place, symbol: SymbolId) -> bool {
        self.edges(copy).any(|(child, is_aliasee)| child == symbol && self.can_enter(child, is_aliasee))
    }
}
