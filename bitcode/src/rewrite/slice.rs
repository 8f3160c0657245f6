//! A small module with just what LLVM takes from a source when it imports some of its definitions.
//!
//! Everything is numbered in the order in which the imports lead to it, so the rest of the source leaves no trace.

mod body;
mod metadata;
mod part;
mod tables;
mod write;

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use self::body::Frame;
use self::metadata::Unread;
use self::part::{Part, Slot, Space};
use super::globals::{NAME, VALUE_TYPE, layout};
use super::nodes::Nodes;
use super::{Marks, Source};
use crate::ir::codes::constants;
use crate::ir::{Form, GlobalKind};
use crate::{Error, Linkage, Span};

/// The lists hold ids, ascending.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Selection {
    pub imports: Vec<u32>,
    /// Variables that the importer defines or imports too. LLVM reorders them to follow each source that names them.
    pub shared: Vec<u32>,
    /// Structs whose numbered names the importer has too.
    pub namesakes: Vec<u32>,
}

/// Gathers a [`Part`]. The maps go from the source's ids to the part's.
struct Collector<'s> {
    source: &'s Source<'s>,
    part: Part<'s>,
    /// Without it, only the code is gathered, and the part is only good for hashing.
    wants_metadata: bool,
    namesakes: &'s [u32],
    nodes: Nodes<'s, 's>,
    /// The function that is being gathered.
    frame: Option<Rc<Frame<'s>>>,
    types: HashMap<u64, u64>,
    attribute_groups: HashMap<u64, u64>,
    attribute_lists: HashMap<u64, u64>,
    /// For the module's ids, and for the function's.
    constants: [HashMap<u32, u32>; 2],
    metadata: [HashMap<u64, (Space, u32)>; 2],
    unread: Unread,
    /// The `!srcloc` nodes that have been made.
    cookies: u64,
    depth: u32,
}

impl Source<'_> {
    /// Fails for the few things that need more of the source, such as an ifunc. [`Self::whole`] serves then.
    pub fn slice(&self, selection: &Selection, marks: &mut Marks) -> Result<Vec<u8>, Error> {
        let mut collector = Collector { namesakes: &selection.namesakes, ..Collector::new(self, true) };
        // LLVM imports in the source's order.
        let mut ordered = [&selection.imports[..], &selection.shared].concat();
        ordered.sort_unstable();
        collector.part.globals.extend(ordered);
        let mut defined = selection.imports.clone();
        for &import in &selection.imports {
            let global = self.ir.globals.get(import as usize).ok_or(Error::Damaged("a missing import"))?;
            // An alias arrives as a copy of its function.
            let aliasee = global.operands.first().filter(|_| global.kind == GlobalKind::Alias);
            match aliasee.map(|id| (id.index() as u32, self.ir.globals.get(id.index()))) {
                Some((id, Some(aliasee))) if aliasee.is_function() => defined.push(id),
                Some(_) => return Err(Error::Unsupported("an imported alias is not simply a function's")),
                None => {}
            }
        }
        defined.sort_unstable();
        collector.named_lists()?;
        while let Some(&id) = collector.part.globals.get_index(collector.part.global_records.len()) {
            collector.global(id, defined.binary_search(&id).is_ok())?;
        }
        collector.part.write(self, marks)
    }

    /// A hash of a global's own code or contents, without metadata. Zero if it cannot be read.
    pub(super) fn gist(&self, id: usize) -> u32 {
        let mut collector = Collector::new(self, false);
        collector.part.globals.insert(id as u32);
        let mut hasher = Xxh3Default::new();
        let Ok(()) = collector.global(id as u32, true) else { return 0 };
        collector.part.hash_code(&mut hasher);
        collector.part.globals.iter().for_each(|&named| self.names[named as usize].hash(&mut hasher));
        hasher.finish() as u32
    }
}

impl<'s> Collector<'s> {
    fn new(source: &'s Source<'s>, wants_metadata: bool) -> Self {
        Self {
            source,
            part: Part::default(),
            wants_metadata,
            namesakes: &[],
            nodes: Nodes::new(&source.metadata),
            frame: None,
            types: HashMap::new(),
            attribute_groups: HashMap::new(),
            attribute_lists: HashMap::new(),
            constants: Default::default(),
            metadata: Default::default(),
            unread: Unread::default(),
            cookies: 0,
            depth: 0,
        }
    }

    /// A definition that is not imported stays one, though empty, because LLVM treats declarations differently.
    fn global(&mut self, id: u32, is_imported: bool) -> Result<(), Error> {
        let source = self.source;
        let (code, fields) = source.globals.get(id as usize).ok_or(Error::Damaged("a missing global"))?;
        let global = &source.ir.globals[id as usize];
        if global.kind == GlobalKind::Ifunc || global.linkage == Linkage::Appending {
            return Err(Error::Unsupported("an import refers to an ifunc or to a list of LLVM's"));
        }
        let layout = layout(code);
        let present = |position: Option<usize>| Some((position?, *fields.get(position?)?));
        let nonzero = |position| present(position).filter(|&(_, field)| field != 0);

        let mut slots: Vec<Slot> = fields.iter().copied().map(Slot::Literal).collect();
        self.part.name(&mut slots[NAME..], &source.names[id as usize]);
        if let Some(&[offset, size, ..]) = fields.get(layout.partition..) {
            let span =
                Span::within(source.string_table, offset, size).ok_or(Error::Damaged("a bad partition"))?;
            self.part.name(&mut slots[layout.partition..], span.of(source.string_table));
        }
        let value_type = self.type_id(fields[VALUE_TYPE])?;
        slots[VALUE_TYPE] = Slot::Literal(value_type);
        if let Some((position, list)) = present(layout.attributes) {
            slots[position] = Slot::Literal(self.attribute_list(list)?);
        }
        if let Some((position, section)) = nonzero(layout.section) {
            slots[position] = Slot::Literal(self.part.sections.insert_full(section).0 as u64 + 1);
        }
        if let Some((position, name)) = nonzero(layout.garbage_collector) {
            slots[position] = Slot::Literal(self.part.garbage_collectors.insert_full(name).0 as u64 + 1);
        }
        // Imports lose their comdats.
        if let Some((position, _)) = present(layout.comdat) {
            slots[position] = Slot::Literal(0);
        }
        if let Some((position, target)) = present(layout.target) {
            slots[position] = self.value(target as u32, Form::Plain)?;
        }
        for (position, operand) in layout.operands.iter().filter_map(|&position| nonzero(Some(position))) {
            slots[position] = if is_imported {
                self.value(operand as u32 - 1, Form::Optional)?
            } else if global.is_function() {
                Slot::Literal(0)
            } else {
                Slot::Id(
                    Space::Constant,
                    self.part.constant(value_type, constants::NULL, Vec::new()),
                    Form::Optional,
                )
            };
        }
        self.part.global_records.push(code, &slots);

        match global.is_function() && global.is_defined {
            true if is_imported => self.body(id as usize),
            true => {
                self.part.bodies.push(part::Body::empty());
                Ok(())
            }
            false => self.attachments_of_global(id),
        }
    }
}
