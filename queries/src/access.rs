//! Which variables are only read, or only written, by the live code of the whole link.

use rayon::prelude::*;
use thindb_bitcode::{Flags, VariableFlags};

use crate::graph::Place;
use crate::ids::{IdSet, ModuleId, SymbolId, lengthen};
use crate::standing::Entry;
use crate::whole_link::WholeLink;

const ATTRIBUTES: [VariableFlags; 2] = [VariableFlags::READ_ONLY, VariableFlags::WRITE_ONLY];

/// Counts the modules that cost each symbol an attribute, so that an edit can take its part back.
#[derive(Default)]
pub struct Accesses {
    /// By symbol, then as in [`ATTRIBUTES`].
    objections: Vec<[u32; 2]>,
    /// By module.
    costs: Vec<Costs>,
}

type Costs = Box<[(SymbolId, VariableFlags)]>;

impl Accesses {
    /// Adds `step` to the counts, and notes the symbols with a count that was or becomes zero.
    fn count(&mut self, costs: &Costs, step: i32, flipped: &mut IdSet<SymbolId>) {
        for &(symbol, lost) in costs {
            for (count, attribute) in self.objections[symbol].iter_mut().zip(ATTRIBUTES) {
                if lost.contains(attribute) {
                    let before = std::mem::replace(count, count.wrapping_add_signed(step));
                    if before == 0 || *count == 0 {
                        flipped.insert(symbol);
                    }
                }
            }
        }
    }

    fn kept_by(&self, symbol: SymbolId) -> VariableFlags {
        let counts = self.objections[symbol].into_iter().zip(ATTRIBUTES);
        counts.filter(|&(count, _)| count == 0).map(|(_, attribute)| attribute).collect()
    }
}

impl WholeLink {
    /// Returns the symbols that gained or lost an attribute.
    pub(crate) fn count_accesses(&mut self, modules: &[ModuleId]) -> IdSet<SymbolId> {
        let costs: Vec<Costs> = modules.par_iter().map(|&module| self.costs_of(module)).collect();
        let accesses = &mut self.accesses;
        lengthen(&mut accesses.objections, self.graph.symbols.len());
        accesses.costs.resize(self.graph.modules.len(), Costs::default());
        let mut flipped = IdSet::default();
        for (&module, costs) in modules.iter().zip(costs) {
            // Adding first keeps a count that does not change away from zero.
            accesses.count(&costs, 1, &mut flipped);
            let old = std::mem::replace(&mut accesses.costs[module], costs);
            accesses.count(&old, -1, &mut flipped);
        }
        flipped
    }

    fn costs_of(&self, module: ModuleId) -> Costs {
        let body = self.graph.body(module);
        let mut lost = vec![VariableFlags::empty(); body.symbols.len()];
        for definition in 0..body.summary.definitions.len() {
            if self.is_scanned(Place::new(module, definition)) {
                for reference in body.summary.references(definition) {
                    lost[reference.slot()] |= VariableFlags::ACCESS - reference.access();
                }
            }
        }
        body.symbols.iter().copied().zip(lost).filter(|(_, lost)| !lost.is_empty()).collect()
    }

    /// A variable's flags after propagation.
    pub(crate) fn variable_flags(&self, variable: Place) -> VariableFlags {
        let mut flags = self.graph.definition(variable).variable_flags();
        let standing = self.standings[self.graph.symbol_at(variable)];
        if self.settings.whole_program_visibility
            && !standing.is_exported_dynamically
            && !flags.intersects(VariableFlags::VCALL_VISIBILITY)
        {
            flags |= VariableFlags::VCALL_LINKAGE_UNIT;
        }
        if self.propagates_attributes() && flags.intersects(VariableFlags::ACCESS) {
            let aliases = self.graph.body(variable.module).summary.aliases_of(variable.definition());
            for name in aliases.map(|alias| Place::new(variable.module, alias)).chain([variable]) {
                flags -= VariableFlags::ACCESS - self.access_kept_through(name);
            }
        }
        flags
    }

    fn access_kept_through(&self, name: Place) -> VariableFlags {
        let symbol = self.graph.symbol_at(name);
        let flags = self.graph.resolved(name).flags;
        let has_unseen_users = self.standings[symbol].entry == Entry::Preserved
            || flags.linkage().is_interposable()
            || flags.contains(Flags::NOT_ELIGIBLE_TO_IMPORT);
        if has_unseen_users && self.is_scanned(name) {
            VariableFlags::empty()
        } else {
            self.accesses.kept_by(symbol)
        }
    }
}
