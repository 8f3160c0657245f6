//! Decodes a module's summary block, then renumbers its value ids into slots.

use crate::bitstream::{BlockInfo, Record, SubBlock};
use crate::codes::summary as code;
use crate::globals::{GlobalKind, Globals};

use crate::{
    CompatibleVtables, Definition, DefinitionKind, Edge, Error, Flags, FunctionFlags, Guid, GuidMap,
    IndexFlags, Span, Summary, TypeUse, TypeUseKind, VariableFlags, VirtualFunction,
};

/// A call in a `PERMODULE_RELBF` record has its tail bit above the frequency.
const RELATIVE_FREQUENCY_BITS: u32 = 28;

pub(crate) fn read(
    block: SubBlock<'_>,
    globals: &Globals<'_>,
    symbol_of_value: &[Option<u32>],
    strings: &[u8],
) -> Result<Summary, Error> {
    let mut block = block.enter(&BlockInfo::default());
    let mut record = Record::default();
    let version = match (block.next_record(&mut record)?, record.operands.as_slice()) {
        (Some(code::VERSION), &[version]) => version,
        _ => return Err(block.damage("a summary without a version")),
    };
    if version > code::CURRENT_VERSION {
        return Err(Error::NewerSummary(version));
    }
    if version < code::OLDEST_VERSION {
        return Err(Error::Unsupported("the summary is older than LLVM 11"));
    }
    let mut reader = Reader {
        version,
        globals,
        strings,
        summary: Summary::default(),
        defined_values: Vec::with_capacity(globals.values.len()),
        profiled_targets: Vec::new(),
    };
    while let Some(code) = block.next_record(&mut record)? {
        reader.record(code, &record.operands).ok_or_else(|| block.damage("a malformed summary record"))?;
    }
    reader.renumber(symbol_of_value).ok_or(Error::Damaged("the summary does not fit the module"))
}

struct Reader<'a> {
    version: u64,
    globals: &'a Globals<'a>,
    strings: &'a [u8],
    /// Until it is renumbered, its definitions are in file order and its slots are value ids.
    summary: Summary,
    defined_values: Vec<usize>,
    /// Value ids that stand for a GUID alone.
    profiled_targets: Vec<(usize, Guid)>,
}

impl Reader<'_> {
    fn record(&mut self, code: u32, operands: &[u64]) -> Option<()> {
        match code {
            code::PERMODULE | code::PERMODULE_PROFILE | code::PERMODULE_RELBF => {
                self.function(code, operands)?
            }
            code::PERMODULE_GLOBALVAR_INIT_REFS => {
                let (&[id, flags, variable_flags], references) = operands.split_first_chunk()?;
                self.variable(id, flags, variable_flags, references)?;
            }
            code::PERMODULE_VTABLE_GLOBALVAR_INIT_REFS => self.vtable(operands)?,
            code::ALIAS => {
                let &[id, flags, aliasee] = operands else { return None };
                self.define(id, flags, DefinitionKind::Alias)?;
                self.add_edges(&[aliasee], plain_reference)?;
            }
            code::VALUE_GUID => {
                let guid = match (self.version >= code::SPLIT_GUID_VERSION, operands) {
                    (true, &[_, high, low]) => high << 32 | low,
                    (false, &[_, guid]) => guid,
                    _ => return None,
                };
                self.profiled_targets.push((operands[0] as usize, Guid(guid)));
            }
            code::TYPE_TESTS => self.type_use(TypeUseKind::Tests, operands),
            code::TYPE_TEST_ASSUME_VCALLS => self.type_use(TypeUseKind::AssumedCalls, operands),
            code::TYPE_CHECKED_LOAD_VCALLS => self.type_use(TypeUseKind::CheckedCalls, operands),
            code::TYPE_TEST_ASSUME_CONST_VCALL => self.type_use(TypeUseKind::AssumedConstantCall, operands),
            code::TYPE_CHECKED_LOAD_CONST_VCALL => self.type_use(TypeUseKind::CheckedConstantCall, operands),
            code::TYPE_ID_METADATA => {
                let (&[offset, size], pairs) = operands.split_first_chunk()?;
                let vtables =
                    pairs.as_chunks().0.iter().map(|&[point, vtable]| (vtable as u32, point)).collect();
                let type_name = Span::within(self.strings, offset, size)?;
                self.summary.compatible_vtables.push(CompatibleVtables { type_name, vtables });
            }
            code::FLAGS => self.summary.flags = IndexFlags::from_bits_truncate(*operands.first()?),
            code::BLOCK_COUNT => self.summary.block_count = *operands.first()?,
            code::PARAM_ACCESS => self.leave_out("stack safety summaries"),
            code::PERMODULE_CALLSITE_INFO | code::PERMODULE_ALLOC_INFO => self.leave_out("a memory profile"),
            // Only the two records above refer to these.
            code::STACK_IDS | code::ALLOC_CONTEXT_IDS | code::CONTEXT_RADIX_TREE_ARRAY => {}
            unknown => self.leave_out(&format!("the unknown summary record {unknown}")),
        }
        Some(())
    }

    fn function(&mut self, code: u32, operands: &[u64]) -> Option<()> {
        let (&[id, flags, instructions, function_flags, count, read_only, write_only], rest) =
            operands.split_first_chunk()?;
        let (references, calls) = rest.split_at_checked(count as usize)?;
        let (references, stores) = references.split_at(references.len().checked_sub(write_only as usize)?);
        let (references, loads) = references.split_at(references.len().checked_sub(read_only as usize)?);

        let function = self.define(id, flags, DefinitionKind::Function)?;
        function.kind_flags = FunctionFlags::from_bits_truncate(function_flags as u16).bits();
        function.instructions = instructions as u32;
        function.reference_count = count as u32;
        self.add_edges(references, plain_reference)?;
        self.add_edges(loads, |&id| (id, Edge::reference(0, VariableFlags::READ_ONLY)))?;
        self.add_edges(stores, |&id| (id, Edge::reference(0, VariableFlags::WRITE_ONLY)))?;
        match code {
            code::PERMODULE => self.add_edges(calls, |&id| (id, Edge::call(0, 0))),
            code::PERMODULE_PROFILE => {
                self.add_edges(calls.as_chunks().0, |&[id, word]| (id, Edge::call(0, word)))
            }
            _ => self.add_edges(calls.as_chunks().0, |&[id, word]| {
                (id, Edge::call(0, (word >> RELATIVE_FREQUENCY_BITS & 1) * u64::from(Edge::TAIL)))
            }),
        }
    }

    fn variable(&mut self, id: u64, flags: u64, variable_flags: u64, references: &[u64]) -> Option<()> {
        let variable = self.define(id, flags, DefinitionKind::Variable)?;
        variable.kind_flags = VariableFlags::from_bits_truncate(variable_flags as u16).bits();
        variable.reference_count = references.len() as u32;
        self.add_edges(references, plain_reference)
    }

    fn vtable(&mut self, operands: &[u64]) -> Option<()> {
        let (&[id, flags, variable_flags, count], rest) = operands.split_first_chunk()?;
        let (references, functions) = rest.split_at_checked(count as usize)?;
        let vtable = self.summary.definitions.len() as u32;
        let entry = |&[id, offset]: &[u64; 2]| VirtualFunction { vtable, function_slot: id as u32, offset };
        self.summary.virtual_functions.extend(functions.as_chunks().0.iter().map(entry));
        self.variable(id, flags, variable_flags, references)
    }

    /// Type records precede their function.
    fn type_use(&mut self, kind: TypeUseKind, operands: &[u64]) {
        let function = self.summary.definitions.len() as u32;
        self.summary.type_uses.push(TypeUse { function, kind, operands: operands.to_vec() });
    }

    fn leave_out(&mut self, what: &str) {
        self.summary.unmodelled.get_or_insert_with(|| what.to_owned());
    }

    fn define(&mut self, id: u64, flags: u64, kind: DefinitionKind) -> Option<&mut Definition> {
        let start = self.summary.edges.len() as u32;
        self.defined_values.push(id as usize);
        self.summary.definitions.push(Definition {
            kind,
            flags: Flags::from_record(flags)?,
            kind_flags: 0,
            instructions: 0,
            reference_count: 0,
            edges: start..start,
            symbol: Definition::NO_SYMBOL,
        });
        self.summary.definitions.last_mut()
    }

    /// Extends the latest definition. `decode` gives an item's value id, and its edge without a slot.
    fn add_edges<T>(&mut self, items: &[T], decode: impl Fn(&T) -> (u64, Edge)) -> Option<()> {
        for (id, edge) in items.iter().map(decode) {
            self.summary.edges.push((id < Edge::SLOT_LIMIT as u64).then(|| edge.with_slot(id as usize))?);
        }
        self.summary.definitions.last_mut()?.edges.end = self.summary.edges.len() as u32;
        Some(())
    }

    fn renumber(mut self, symbol_of_value: &[Option<u32>]) -> Option<Summary> {
        let mut slots = Slots::new(self.globals, self.strings, &mut self.profiled_targets)?;
        let mut order = Vec::with_capacity(self.defined_values.len());
        for (position, &id) in self.defined_values.iter().enumerate() {
            order.push((slots.guid_of(id)?, position as u32));
        }
        order.sort_unstable();
        if order.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return None;
        }

        let mut summary = self.summary;
        let in_file_order = std::mem::replace(&mut summary.definitions, Vec::with_capacity(order.len()));
        let mut new_position = vec![0; order.len()];
        for &(guid, position) in &order {
            let id = self.defined_values[position as usize];
            let slot = slots.add(id, guid);
            new_position[position as usize] = slot;
            let symbol = symbol_of_value.get(id)?.unwrap_or(Definition::NO_SYMBOL);
            summary.definitions.push(Definition { symbol, ..in_file_order[position as usize].clone() });
            let global = &self.globals.values[id];
            if global.is_local {
                summary.original_ids.push((slot, Guid::of(global.name.of(self.strings))));
            }
        }

        for edge in &mut summary.edges {
            *edge = edge.with_slot(slots.slot_of(edge.slot())? as usize);
        }
        for type_use in &mut summary.type_uses {
            type_use.function = *new_position.get(type_use.function as usize)?;
        }
        for entry in &mut summary.virtual_functions {
            entry.vtable = new_position[entry.vtable as usize];
            entry.function_slot = slots.slot_of(entry.function_slot as usize)?;
        }
        for (vtable, _) in summary.compatible_vtables.iter_mut().flat_map(|group| &mut group.vtables) {
            *vtable = slots.slot_of(*vtable as usize)?;
        }
        summary.type_uses.sort_by_key(|type_use| type_use.function);
        summary.virtual_functions.sort_by_key(|entry| entry.vtable);
        summary.aliases = aliases(&summary)?;
        if slots.has_ifunc {
            summary.unmodelled.get_or_insert_with(|| "a reference to an ifunc".to_owned());
        }
        (summary.guids, summary.names) = (slots.guids, slots.names);
        summary.edges.shrink_to_fit();
        Some(summary)
    }
}

fn plain_reference(&id: &u64) -> (u64, Edge) {
    (id, Edge::reference(0, VariableFlags::empty()))
}

fn aliases(summary: &Summary) -> Option<Vec<(u32, u32)>> {
    let is_alias = |slot: usize| Some(summary.definitions.get(slot)?.kind == DefinitionKind::Alias);
    let mut pairs = Vec::new();
    for alias in (0..summary.definitions.len()).filter(|&slot| is_alias(slot) == Some(true)) {
        let base = summary.base(alias);
        pairs.push((!is_alias(base)?).then_some((base as u32, alias as u32))?);
    }
    pairs.sort_unstable();
    Some(pairs)
}

/// Hands out slots on first use, so that a declaration which no summary names costs no MD5.
struct Slots<'a> {
    globals: &'a Globals<'a>,
    strings: &'a [u8],
    /// Ascending by value id. They continue the numbering of the globals.
    profiled_targets: &'a [(usize, Guid)],
    /// Starts with the prefix that a local's name gets.
    slot_of_value: Vec<Option<u32>>,
    slot_of_guid: GuidMap<u32>,
    guids: Vec<Guid>,
    names: Vec<Span>,
    has_ifunc: bool,
}

impl<'a> Slots<'a> {
    fn new(
        globals: &'a Globals<'a>,
        strings: &'a [u8],
        profiled_targets: &'a mut [(usize, Guid)],
    ) -> Option<Self> {
        profiled_targets.sort_unstable();
        let value_count = globals.values.len() + profiled_targets.len();
        (value_count < Edge::SLOT_LIMIT).then(|| Self {
            globals,
            strings,
            profiled_targets,
            slot_of_value: vec![None; value_count],
            slot_of_guid: GuidMap::with_capacity_and_hasher(value_count, Default::default()),
            guids: Vec::with_capacity(value_count),
            names: Vec::with_capacity(value_count),
            has_ifunc: false,
        })
    }

    fn guid_of(&mut self, id: usize) -> Option<Guid> {
        let global = self.globals.values.get(id)?;
        self.has_ifunc |= global.kind == GlobalKind::Ifunc;
        let local_to = global.is_local.then_some(self.globals.source_name.as_slice());
        Some(Guid::of_global(global.name.of(self.strings), local_to))
    }

    #[inline]
    fn slot_of(&mut self, id: usize) -> Option<u32> {
        match self.slot_of_value.get(id) {
            Some(&Some(slot)) => Some(slot),
            _ => self.first_use(id),
        }
    }

    fn first_use(&mut self, id: usize) -> Option<u32> {
        let guid = match self.globals.values.get(id) {
            Some(_) => self.guid_of(id)?,
            None => {
                let found = self.profiled_targets.binary_search_by_key(&id, |target| target.0).ok()?;
                self.profiled_targets[found].1
            }
        };
        Some(self.add(id, guid))
    }

    /// A profiled target, or a name with and without `\1`, can repeat a GUID that already has a slot.
    fn add(&mut self, id: usize, guid: Guid) -> u32 {
        let name = self.globals.values.get(id).map_or_else(Span::default, |global| global.name);
        let slot = *self.slot_of_guid.entry(guid).or_insert_with(|| {
            self.guids.push(guid);
            self.names.push(name);
            self.guids.len() as u32 - 1
        });
        if self.names[slot as usize].size == 0 {
            self.names[slot as usize] = name;
        }
        if let Some(known) = self.slot_of_value.get_mut(id) {
            *known = Some(slot);
        }
        slot
    }
}
