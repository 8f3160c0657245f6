//! Single-implementation devirtualisation on the index, for code built with `-fwhole-program-vtables`.

use std::collections::BTreeMap;

use bstr::BString;
use hashbrown::HashMap;
use itertools::Itertools;
use thindb_bitcode::{DefinitionKind, Guid, GuidMap, Linkage, VariableFlags, VirtualCall};

use crate::graph::{Changes, Place, Rewrites};
use crate::ids::{IdSet, ModuleId, SymbolId};
use crate::whole_link::WholeLink;

#[derive(Default)]
pub struct Devirtualization {
    /// Every type that some vtable serves. Empty in a link without type tests, where no index names one.
    pub types: GuidMap<Type>,
    /// The implementations that are now called from another module.
    pub exported: IdSet<SymbolId>,
    rewritten: Vec<ModuleId>,
}

#[derive(Default)]
pub struct Type {
    pub name: BString,
    /// With their address points.
    vtables: Vec<(SymbolId, u64)>,
    /// By each offset that is called, its implementation if there is only one.
    pub calls: BTreeMap<u64, Option<SymbolId>>,
}

impl WholeLink {
    /// Returns the symbols that start or stop being exported.
    pub(crate) fn devirtualize(&mut self, changes: &mut Changes) -> IdSet<SymbolId> {
        let mut result = Devirtualization::default();
        let mut gained: HashMap<ModuleId, Vec<(usize, SymbolId)>> = HashMap::new();
        if self.traits.has_type_uses {
            result.types = self.types();
            for (call, callers) in self.virtual_calls() {
                let Some(called) = result.types.get_mut(&call.type_id) else { continue };
                let implementation = self.single_implementation(&called.vtables, call.offset);
                called.calls.insert(call.offset, implementation);
                let Some(callee) = implementation else { continue };
                for caller in callers {
                    gained.entry(caller.module).or_default().push((caller.definition(), callee));
                    if caller.module != self.graph.copies(callee)[0].module {
                        result.exported.insert(callee);
                    }
                }
            }
        }
        result.rewritten = gained.keys().copied().collect();
        let mut before = std::mem::replace(&mut self.devirtualization, result);
        for module in before.rewritten {
            gained.entry(module).or_default();
        }
        for (module, mut devirtualized) in gained {
            devirtualized.sort_by_key(|&(caller, _)| caller);
            let rewrites = Rewrites { devirtualized, ..self.graph.modules[module].rewrites.clone() };
            self.graph.rewrite(module, rewrites, changes);
        }
        before.exported.toggle(&self.devirtualization.exported);
        before.exported
    }

    fn types(&self) -> GuidMap<Type> {
        let mut types: HashMap<&[u8], Vec<(SymbolId, u64)>> = HashMap::new();
        for &module in &self.graph.order {
            let (body, strings) = (self.graph.body(module), &self.graph.linked(module).module().symbols);
            for group in &body.summary.compatible_vtables {
                let vtables = group.vtables.iter().map(|&(slot, point)| (body.symbols[slot as usize], point));
                types.entry(strings.text(group.type_name)).or_default().extend(vtables);
            }
        }
        let finish = |(name, vtables): (&[u8], Vec<_>)| {
            let vtables = vtables.into_iter().unique().collect();
            (Guid::of(name), Type { name: name.into(), vtables, calls: BTreeMap::new() })
        };
        types.into_iter().map(finish).collect()
    }

    /// In the order in which LLVM first meets them, which is the order of the calls that it adds.
    fn virtual_calls(&self) -> Vec<(VirtualCall, Vec<Place>)> {
        let mut uses = Vec::new();
        for &module in &self.graph.order {
            let summary = &self.graph.body(module).summary;
            for type_use in &summary.type_uses {
                let caller = Place::new(module, type_use.function as usize);
                uses.extend(type_use.calls().map(|call| (summary.guids[caller.definition()], caller, call)));
            }
        }
        uses.sort_by_key(|&(guid, ..)| guid);
        let mut positions = HashMap::new();
        let mut calls: Vec<(VirtualCall, Vec<Place>)> = Vec::new();
        for (_, caller, call) in uses {
            let position = *positions.entry(call).or_insert_with(|| {
                calls.push((call, Vec::new()));
                calls.len() - 1
            });
            calls[position].1.push(caller);
        }
        calls
    }

    fn single_implementation(&self, vtables: &[(SymbolId, u64)], offset: u64) -> Option<SymbolId> {
        let mut targets = Vec::new();
        for &(symbol, address_point) in vtables {
            let vtable = self.representative_vtable(symbol)?;
            if !self.variable_flags(vtable).intersects(VariableFlags::VCALL_VISIBILITY) {
                return None;
            }
            let flags = self.graph.resolved(vtable).flags;
            if self.is_marked_live(self.graph.symbol_at(vtable), flags) {
                let body = self.graph.body(vtable.module);
                let entries = body.summary.virtual_functions_of(vtable.definition()).iter();
                let at_offset = entries.filter(|entry| entry.offset == address_point.wrapping_add(offset));
                targets.extend(at_offset.map(|entry| body.symbols[entry.function_slot as usize]));
            }
        }
        let target = targets.into_iter().all_equal_value().ok()?;
        (!self.graph.copies(target).is_empty() && !self.is_ambiguous_local(target)).then_some(target)
    }

    /// Old compilers gave `available_externally` vtables no type metadata, so an empty one proves nothing.
    fn representative_vtable(&self, symbol: SymbolId) -> Option<Place> {
        let is_informative = |&copy: &Place| {
            let base = self.graph.base(copy);
            self.graph.resolved(copy).flags.linkage() != Linkage::AvailableExternally
                || !self.graph.body(base.module).summary.virtual_functions_of(base.definition()).is_empty()
        };
        let vtable = self.graph.base(self.graph.copies(symbol).iter().copied().find(is_informative)?);
        let is_variable = self.graph.resolved(vtable).kind == DefinitionKind::Variable;
        (is_variable && !self.is_ambiguous_local(symbol)).then_some(vtable)
    }

    fn is_ambiguous_local(&self, symbol: SymbolId) -> bool {
        self.standings[symbol].has_several_copies && self.standings[symbol].has_local_copy
    }
}
