//! LLVM's propagation of `norecurse` and `nounwind`, which `-disable-thinlto-funcattrs=false` turns on.
//!
//! It orders components by the calls of each symbol's first copy, but judges by the prevailing one, and it
//! misses some cycles. So the result depends on the order of the search, and the order here is LLVM's.

use thindb_bitcode::{DefinitionKind, Flags, FunctionFlags, Linkage};
use thindb_link::Resolution;

use crate::components::components;
use crate::decisions::Decisions;
use crate::graph::Place;
use crate::ids::{Id, IdSet, SymbolId};

/// By symbol, the flags that its function copies gain.
pub fn propagate(decisions: &Decisions) -> Vec<FunctionFlags> {
    let symbols = (0..decisions.link.graph.symbols.len()).map(SymbolId::new);
    let mut propagation = Propagation {
        decisions,
        representatives: symbols.map(|symbol| representative(decisions, symbol)).collect(),
        gained: vec![FunctionFlags::empty(); decisions.link.graph.symbols.len()],
    };
    propagation.search(roots(decisions));
    propagation.gained
}

struct Propagation<'a> {
    decisions: &'a Decisions,
    /// By symbol.
    representatives: Vec<Option<Place>>,
    gained: Vec<FunctionFlags>,
}

impl Propagation<'_> {
    fn search(&mut self, roots: Vec<SymbolId>) {
        let decisions = self.decisions;
        let children = |symbol| {
            let first_copy = decisions.link.graph.copies(SymbolId::new(symbol)).first().copied();
            first_copy.into_iter().flat_map(|copy| callees(decisions, copy)).map(SymbolId::index)
        };
        components(self.gained.len(), roots.into_iter().map(SymbolId::index), children, |component| {
            self.settle(&component.into_iter().map(SymbolId::new).collect::<Vec<_>>());
        });
    }

    fn settle(&mut self, component: &[SymbolId]) {
        let inferred = self.infer(component).unwrap_or_default();
        component.iter().for_each(|&member| self.gained[member] = inferred);
    }

    fn infer(&self, component: &[SymbolId]) -> Option<FunctionFlags> {
        let mut inferred = FunctionFlags::NO_UNWIND;
        inferred.set(FunctionFlags::NO_RECURSE, component.len() == 1);
        for &member in component {
            let function = self.representatives[member]?;
            if self.flags(function).contains(FunctionFlags::MAY_THROW) {
                inferred -= FunctionFlags::NO_UNWIND;
            }
            for callee in callees(self.decisions, function) {
                inferred &= self.flags(self.representatives[callee]?);
            }
        }
        Some(inferred)
    }

    fn flags(&self, function: Place) -> FunctionFlags {
        let graph = &self.decisions.link.graph;
        graph.definition(function).function_flags() | self.gained[graph.symbol_at(function)]
    }
}

fn callees(decisions: &Decisions, copy: Place) -> impl Iterator<Item = SymbolId> {
    let body = decisions.link.graph.body(copy.module);
    body.summary.calls(body.summary.base(copy.definition())).iter().map(|call| body.symbols[call.slot()])
}

/// LLVM goes through the functions by GUID, and passes over the calls of one that it already knows to be called.
fn roots(decisions: &Decisions) -> Vec<SymbolId> {
    let graph = &decisions.link.graph;
    let is_function = |copy: &Place| graph.resolved(*copy).kind == DefinitionKind::Function;
    let mut functions: Vec<SymbolId> = (0..graph.symbols.len()).map(SymbolId::new).collect();
    functions.retain(|&symbol| graph.copies(symbol).first().is_some_and(is_function));
    functions.sort_unstable_by_key(|&symbol| graph.symbols[symbol].guid);
    let mut called = IdSet::default();
    for &function in &functions {
        if !called.contains(function) {
            called.extend(callees(decisions, graph.copies(function)[0]));
        }
    }
    functions.retain(|&function| !called.contains(function));
    functions
}

/// The function whose flags and calls speak for `symbol`, if any can.
fn representative(decisions: &Decisions, symbol: SymbolId) -> Option<Place> {
    let graph = &decisions.link.graph;
    let mut local = None;
    for &copy in graph.copies(symbol) {
        let flags = decisions.outcome(copy).flags;
        if !flags.contains(Flags::LIVE) {
            continue;
        }
        let base = graph.base(copy);
        let definition = graph.definition(base);
        if definition.kind != DefinitionKind::Function
            || definition.function_flags().contains(FunctionFlags::HAS_UNKNOWN_CALL)
        {
            return None;
        }
        let is_prevailing = graph.resolved(copy).resolution.contains(Resolution::PREVAILING);
        let linkage = flags.linkage();
        if linkage.is_local() && local.replace(base).is_some() {
            return None;
        }
        if linkage == Linkage::External || linkage.is_weak_or_link_once() && is_prevailing {
            return local.or(Some(base));
        }
    }
    local
}
