//! LLVM sends a call whose callee has no summary to the one local of the same bare name. The rule is meant for
//! the targets in sample profiles, but it also catches a call to a native `foo` when someone has a `static foo`.

use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::{DefinitionKind, Flags};

use crate::graph::{Changes, Graph, Place, Rewrites};
use crate::ids::{IdSet, ModuleId, SymbolId};
use crate::standing::Entry;
use crate::whole_link::WholeLink;

impl WholeLink {
    /// `restood` are the symbols whose standing changed.
    pub(crate) fn redirect_calls(&mut self, restood: &IdSet<SymbolId>, changes: &mut Changes) {
        let modules = self.modules_to_redirect(restood, changes).to_vec();
        let redirected: Vec<_> = modules.par_iter().map(|&module| self.redirected_edges(module)).collect();
        for (module, redirected) in modules.into_iter().zip(redirected) {
            let rewrites = Rewrites { redirected, ..self.graph.modules[module].rewrites.clone() };
            self.graph.rewrite(module, rewrites, changes);
        }
    }

    fn modules_to_redirect(&self, restood: &IdSet<SymbolId>, changes: &Changes) -> IdSet<ModuleId> {
        let graph = &self.graph;
        let mut modules: IdSet<ModuleId> = changes.modules.keys().copied().collect();
        if graph.is_covered_by(&modules) {
            return modules;
        }
        for symbol in changes.local_names.iter().filter_map(|&name| graph.find(name)) {
            modules.extend(graph.symbols[symbol].users.iter().copied());
        }
        for symbol in changes.symbols.iter() {
            if !graph.namesakes(graph.symbols[symbol].guid).is_empty() {
                modules.extend(graph.symbols[symbol].users.iter().copied());
            }
            if restood.contains(symbol) || self.standings[symbol].entry.is_root() {
                modules.extend(graph.definers(symbol));
            }
        }
        modules
    }

    fn redirected_edges(&self, module: ModuleId) -> Vec<(usize, SymbolId)> {
        let body = &self.graph.modules[module].stored;
        let summary = &body.summary;
        let undefined = (summary.definitions.len()..body.symbols.len())
            .filter(|&slot| self.standings[body.symbols[slot]].entry == Entry::Never);
        let targets: Vec<(usize, SymbolId)> = undefined
            .filter_map(|slot| Some((slot, local_namesake(&self.graph, body.symbols[slot])?)))
            .collect();
        if targets.is_empty() {
            return Vec::new();
        }
        let mut redirected = Vec::new();
        for (caller, definition) in summary.definitions.iter().enumerate() {
            for position in definition.edge_range().filter(|&position| summary.edges[position].is_call()) {
                if let Ok(found) =
                    targets.binary_search_by_key(&summary.edges[position].slot(), |target| target.0)
                    && !self.follows_root_copy(Place::new(module, caller))
                {
                    redirected.push((position, targets[found].1));
                }
            }
        }
        redirected
    }

    /// LLVM redirects while it looks for roots, and leaves a symbol at its first live copy.
    fn follows_root_copy(&self, place: Place) -> bool {
        let symbol = self.graph.symbol_at(place);
        let entry = self.standings[symbol].entry;
        let mut earlier = self.graph.copies(symbol).iter().take_while(|&&copy| copy != place);
        self.traits.strips_dead
            && entry.is_root()
            && earlier.any(|&copy| {
                entry == Entry::Preserved || self.graph.resolved(copy).flags.contains(Flags::LIVE)
            })
    }
}

fn local_namesake(graph: &Graph, symbol: SymbolId) -> Option<SymbolId> {
    let &local = graph.namesakes(graph.symbols[symbol].guid).iter().all_equal_value().ok()?;
    graph
        .copies(local)
        .iter()
        .all(|&copy| graph.resolved(copy).kind != DefinitionKind::Variable)
        .then_some(local)
}
