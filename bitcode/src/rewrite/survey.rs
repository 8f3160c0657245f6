//! What a planner has to know about a module in order to ask for slices, and to explain them.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Source;
use super::source::numbered_stem;
use crate::bitstream::Record;
use crate::ir::GlobalKind;
use crate::metadata::codes;
use crate::{Error, Guid, Linkage};

const IMPORTED_ENTITIES: usize = 13;
const MACROS: usize = 15;
const ENTITY_SCOPE: usize = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Survey {
    /// The definitions, and the variables that are only declared. Ascending by GUID.
    pub items: Vec<Item>,
    /// Whether lines reach more than line tables and attributes, through macros or pseudo probes.
    pub needs_true_lines: bool,
    pub can_be_sliced: bool,
    /// Ascending. The hash of each name such as `struct.pair.3`, with its type's id.
    numbered_types: Vec<(u64, u32)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Item {
    pub guid: Guid,
    /// That of the name which backends know it by.
    pub lasting_guid: Guid,
    pub value_id: u32,
    /// A hash of its code or contents. It only serves to explain.
    pub gist: u32,
    /// A variable that other modules can name too.
    pub is_shared_variable: bool,
}

impl Survey {
    /// For [`Selection::namesakes`](super::Selection::namesakes).
    pub fn namesakes(&self, importer: &Survey) -> Vec<u32> {
        let is_shared = |name| importer.numbered_types.binary_search_by_key(name, |&(name, _)| name).is_ok();
        let shared = self.numbered_types.iter().filter(|(name, _)| is_shared(name));
        let mut ids: Vec<u32> = shared.map(|&(_, id)| id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn find(&self, guid: Guid) -> Option<&Item> {
        self.items.binary_search_by_key(&guid, |item| item.guid).ok().map(|position| &self.items[position])
    }
}

impl Source<'_> {
    pub fn survey(&self) -> Result<Survey, Error> {
        let mut items = Vec::new();
        for (id, global) in self.ir.globals.iter().enumerate() {
            let is_variable = matches!(global.kind, GlobalKind::Variable { .. });
            if !global.is_defined && !is_variable {
                continue;
            }
            let local_to = global.linkage.is_local().then_some(self.ir.source_name.as_slice());
            let guid = Guid::of_global(global.name, local_to);
            let is_renamed = *self.names[id] != *global.name;
            items.push(Item {
                guid,
                lasting_guid: if is_renamed { Guid::of_global(&self.names[id], local_to) } else { guid },
                value_id: id as u32,
                gist: self.gist(id),
                is_shared_variable: is_variable && local_to.is_none() && global.linkage != Linkage::Appending,
            });
        }
        items.sort_unstable_by_key(|item| item.guid);
        let named = self.type_names.iter().filter(|(_, name)| numbered_stem(name).is_some());
        let mut numbered_types: Vec<_> = named.map(|(&id, name)| (xxh3_64(name), id as u32)).collect();
        numbered_types.sort_unstable();
        let has_probes = self.metadata.named_lists().any(|(name, _)| name == "llvm.pseudo_probe_desc");
        Ok(Survey {
            items,
            numbered_types,
            needs_true_lines: has_probes || !self.listed_by_units(MACROS)?.is_empty(),
            can_be_sliced: !self.lists_local_imports()?,
        })
    }

    /// clang 16 lists a function's `using` declarations with its unit, and LLVM moves them before it imports.
    fn lists_local_imports(&self) -> Result<bool, Error> {
        let mut record = Record::default();
        for entity in self.listed_by_units(IMPORTED_ENTITIES)? {
            self.metadata.record(entity, &mut record)?;
            if let Some(scope) = record.operands.get(ENTITY_SCOPE).and_then(|id| id.checked_sub(1))
                && let codes::SUBPROGRAM | codes::LEXICAL_BLOCK | codes::LEXICAL_BLOCK_FILE =
                    self.metadata.record(scope as usize, &mut record)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The members of the list that each compile unit has in this field.
    fn listed_by_units(&self, field: usize) -> Result<Vec<usize>, Error> {
        let (mut record, mut members) = (Record::default(), Vec::new());
        for unit in self.metadata.compile_units() {
            self.metadata.record(unit as usize, &mut record)?;
            if let Some(list) = record.operands.get(field).and_then(|id| id.checked_sub(1)) {
                self.metadata.record(list as usize, &mut record)?;
                members.extend(record.operands.iter().filter_map(|&id| (id as usize).checked_sub(1)));
            }
        }
        Ok(members)
    }
}
