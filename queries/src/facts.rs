//! Hands each module the link-wide facts that concern it, so that its queries need no view of the whole link.

use std::sync::Arc;

use bitflags::bitflags;
use rayon::prelude::*;
use thindb_bitcode::{DefinitionKind, Flags, Linkage, VariableFlags, Visibility};
use thindb_link::Resolution;

use crate::candidate::Target;
use crate::graph::Place;
use crate::ids::{IdSet, ModuleId, SymbolId, lengthen};
use crate::whole_link::{Fallout, PARALLEL_GRAIN, WholeLink};

/// Bounds the facts that wait to be filed.
const SYMBOLS_PER_BATCH: usize = 1 << 16;

#[derive(Default)]
pub struct SymbolFacts {
    /// By symbol.
    targets: Vec<Target>,
    /// Some copy of these may be preempted, so none is `dso_local`.
    preemptible: IdSet<SymbolId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DefinitionFacts {
    /// With liveness and `dso_local` settled, and linkage as loaded.
    pub flags: Flags,
    pub kind_flags: u16,
    /// What it gets if it stays global.
    pub visibility: Visibility,
    pub position: Position,
}

bitflags! {
    /// Where a definition stands among the copies of its symbol.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Position: u8 {
        const LIVE = 1 << 0;
        const PREVAILING = 1 << 1;
        const ONLY_COPY = 1 << 2;
        /// Needed outside its module, whatever is imported.
        const EXPORTED = 1 << 3;
        const CAN_AUTO_HIDE = 1 << 4;
        /// An interposable copy that lost. Its module may import the winner.
        const OVERRIDDEN = 1 << 5;
        /// A variable that nothing reads, whose initialiser importers drop.
        const WRITE_ONLY = 1 << 6;
    }
}

impl WholeLink {
    pub(crate) fn update_symbol_facts(&mut self, mut symbols: IdSet<SymbolId>, fallout: &mut Fallout) {
        let graph = &self.graph;
        let aliases = symbols.iter().filter(|&symbol| self.standings[symbol].has_alias);
        let copies = aliases.flat_map(|alias| graph.copies(alias));
        let aliasees: Vec<SymbolId> = copies.map(|&alias| graph.symbol_at(graph.base(alias))).collect();
        symbols.extend(aliasees);

        lengthen(&mut self.symbol_facts.targets, graph.symbols.len());
        let is_cold = graph.is_covered_by(&fallout.modules);
        for batch in symbols.to_vec().chunks(SYMBOLS_PER_BATCH) {
            let facts = batch.par_iter().with_min_len(PARALLEL_GRAIN);
            let facts: Vec<_> = facts.map(|&it| (self.target(it), self.is_preemptible(it))).collect();
            let known = &mut self.symbol_facts;
            for (&symbol, (target, is_preemptible)) in batch.iter().zip(facts) {
                let is_retargeted = known.targets[symbol] != target;
                fallout.retargeted.set(symbol, is_retargeted);
                if !is_cold && (is_retargeted || known.preemptible.contains(symbol) != is_preemptible) {
                    fallout.modules.extend(graph.mentioners(symbol));
                }
                known.targets[symbol] = target;
                known.preemptible.set(symbol, is_preemptible);
            }
        }
    }

    fn is_preemptible(&self, symbol: SymbolId) -> bool {
        self.propagates_attributes()
            && self
                .scanned_copies(symbol)
                .any(|copy| !self.graph.resolved(copy).flags.contains(Flags::DSO_LOCAL))
    }

    /// By slot.
    pub(crate) fn targets(&self, module: ModuleId) -> Arc<[Target]> {
        self.graph
            .body(module)
            .symbols
            .iter()
            .map(|&symbol| self.symbol_facts.targets[symbol].clone())
            .collect()
    }

    pub(crate) fn definition_facts(&self, module: ModuleId) -> Arc<[DefinitionFacts]> {
        let count = self.graph.body(module).summary.definitions.len();
        (0..count).map(|definition| self.facts_of(Place::new(module, definition))).collect()
    }

    fn facts_of(&self, place: Place) -> DefinitionFacts {
        let (symbol, resolved) = (self.graph.symbol_at(place), self.graph.resolved(place));
        let standing = self.standings[symbol];
        let is_symbol_live = !self.traits.strips_dead || self.liveness.is_reached(symbol);
        let is_exported =
            standing.is_cross_module && is_symbol_live || self.devirtualization.exported.contains(symbol);
        let is_prevailing = resolved.resolution.contains(Resolution::PREVAILING);

        let mut flags = resolved.flags;
        flags.set(Flags::LIVE, self.is_marked_live(symbol, resolved.flags));
        if self.symbol_facts.preemptible.contains(symbol) {
            flags -= Flags::DSO_LOCAL;
        }
        let mut position = Position::empty();
        position.set(Position::LIVE, self.is_live(symbol, resolved.flags));
        position.set(Position::PREVAILING, is_prevailing);
        position.set(Position::ONLY_COPY, !standing.has_several_copies);
        position.set(Position::EXPORTED, is_exported);
        position.set(Position::CAN_AUTO_HIDE, standing.can_auto_hide);
        let has_lost = standing.has_several_copies && !is_prevailing;
        position.set(Position::OVERRIDDEN, has_lost && flags.linkage().is_interposable());

        let mut kind_flags = self.graph.definition(place).kind_flags;
        if resolved.kind == DefinitionKind::Variable {
            let variable = self.variable_flags(place);
            let is_write_only = variable.contains(VariableFlags::WRITE_ONLY);
            position.set(Position::WRITE_ONLY, is_write_only && self.propagates_attributes());
            kind_flags = variable.bits();
        }

        // Elsewhere than on ELF the prevailing copy sets the visibility, unless it has become internal.
        let visibility = match standing.prevailing {
            _ if self.traits.is_elf => standing.strictest_visibility,
            Some((Linkage::External, _)) if !is_symbol_live && self.settings.internalize => {
                Visibility::Default
            }
            prevailing => prevailing.map(|(_, visibility)| visibility).unwrap_or_default(),
        };
        DefinitionFacts { flags, kind_flags, visibility, position }
    }
}
