//! What a planner has to know about a module in order to ask for slices, and to explain them.

use serde::{Deserialize, Serialize};

use super::Source;
use crate::bitstream::Record;
use crate::ir::GlobalKind;
use crate::metadata::codes;
use crate::{Error, Guid, Linkage};

#[derive(Debug, Serialize, Deserialize)]
pub struct Survey {
    /// The definitions, and the variables that are only declared. Ascending by GUID.
    pub items: Vec<Item>,
    /// Whether lines reach more than line tables and attributes, through macros or pseudo probes.
    pub needs_true_lines: bool,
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
        Ok(Survey { items, needs_true_lines: self.has_macros_or_probes()? })
    }

    fn has_macros_or_probes(&self) -> Result<bool, Error> {
        const MACROS: usize = 15;
        let mut record = Record::default();
        for (name, members) in self.metadata.named_lists() {
            if name == "llvm.pseudo_probe_desc" {
                return Ok(true);
            }
            for &unit in members.iter().filter(|_| name == "llvm.dbg.cu") {
                let code = self.metadata.node(unit as usize, &mut record)?;
                if code == codes::COMPILE_UNIT && record.operands.get(MACROS).is_some_and(|&list| list != 0) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
