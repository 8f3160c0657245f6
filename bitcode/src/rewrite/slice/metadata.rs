//! Gathers the metadata that imports lead to, without what LLVM drops on the way.

use std::collections::VecDeque;

use bstr::ByteSlice;

use super::Collector;
use super::part::{Slot, Space, Text};
use crate::Error;
use crate::bitstream::Record;
use crate::ir::codes::constants;
use crate::ir::{Form, text};
use crate::metadata::{codes, tag};
use crate::rewrite::nodes::checksum_position;

/// The source emits these lists itself.
const NOT_IMPORTED: [&str; 2] = ["llvm.pseudo_probe_desc", "llvm.stats"];
/// A compile unit's enums, retained types, variables, imported entities and macros.
const UNIT_LISTS: [usize; 5] = [9, 10, 12, 13, 15];
/// What makes a composite type more than a declaration, besides its template parameters.
const DEFINITION_FIELDS: [usize; 12] = [6, 9, 11, 13, 16, 17, 18, 19, 20, 21, 23, 25];
const TEMPLATE_PARAMETERS: usize = 14;
const LOCATION_ATOM_GROUP: usize = 6;

/// The nodes that have a number, but no record in the part yet.
pub type Unread = VecDeque<u64>;

impl Collector<'_> {
    pub(super) fn named_lists(&mut self) -> Result<(), Error> {
        for (name, members) in self.source.metadata.named_lists() {
            let members = if NOT_IMPORTED.iter().any(|it| name == *it) { &[] } else { members };
            let members =
                members.iter().map(|&id| self.metadata(id, Form::Plain)).collect::<Result<_, _>>()?;
            self.part.named_lists.push((name, members));
        }
        self.read_nodes()
    }

    pub(super) fn attachments_of_global(&mut self, id: u32) -> Result<(), Error> {
        let Some(pairs) = self.source.metadata.attached_to(id).filter(|_| self.wants_metadata) else {
            return Ok(());
        };
        let mut slots = vec![self.value(id, Form::Plain)?];
        for &[kind, node] in pairs {
            slots.extend(self.attachment(kind, node)?);
        }
        self.part.global_attachments.push(codes::GLOBAL_DECL_ATTACHMENT, &slots);
        self.read_nodes()
    }

    pub(super) fn attachment(&mut self, kind: u64, node: u64) -> Result<[Slot; 2], Error> {
        let node = if self.source.metadata_kind(kind).is_some_and(|(_, name)| text(name) == "srcloc") {
            self.cookie(node)?
        } else {
            self.metadata(node, Form::Plain)?
        };
        Ok([Slot::Literal(self.part.metadata_kinds.insert_full(kind).0 as u64), node])
    }

    /// Stands in for the offset of inline assembly in its source file, which only the front end could look up.
    fn cookie(&mut self, tuple: u64) -> Result<Slot, Error> {
        let level = usize::from(self.nodes.is_local(tuple));
        if let Some(&(space, number)) = self.metadata[level].get(&tuple) {
            return Ok(Slot::Id(space, number, Form::Plain));
        }
        let mut record = Record::default();
        let code = self.nodes.record(tuple, &mut record)?;
        let first = record.operands.first().and_then(|id| id.checked_sub(1)).filter(|_| code == codes::NODE);
        let Some(codes::VALUE) = first.and_then(|id| self.nodes.record(id, &mut record).ok()) else {
            return self.metadata(tuple, Form::Plain);
        };
        let value_type =
            self.type_id(*record.operands.first().ok_or(Error::Damaged("a value without a type"))?)?;
        self.read_nodes()?;
        // Zero would silence a call's warning. The lowest bit is the sign.
        self.cookies += 1;
        let constant =
            self.part.constant(value_type, constants::INTEGER, vec![Slot::Literal(self.cookies << 1)]);
        let (value, nodes) = (self.part.nodes.len() as u32, &mut self.part.nodes);
        nodes.push(
            codes::VALUE,
            &[Slot::Literal(value_type), Slot::Id(Space::Constant, constant, Form::Plain)],
        );
        nodes.push(codes::NODE, &[Slot::Id(Space::Node, value, Form::Optional)]);
        self.metadata[level].insert(tuple, (Space::Node, value + 1));
        Ok(Slot::Id(Space::Node, value + 1, Form::Plain))
    }

    pub(super) fn atom_group(&mut self, group: u64) -> Slot {
        self.part.atom_groups.push(group);
        Slot::AtomGroup(group)
    }

    pub(super) fn optional_metadata(&mut self, operand: u64) -> Result<Slot, Error> {
        operand.checked_sub(1).map_or(Ok(Slot::Literal(0)), |id| self.metadata(id, Form::Optional))
    }

    /// Numbers a node at once, and leaves its contents to [`Self::read_nodes`].
    pub(super) fn metadata(&mut self, id: u64, form: Form) -> Result<Slot, Error> {
        if !self.wants_metadata {
            return Ok(Slot::Literal(0));
        }
        let level = usize::from(self.nodes.is_local(id));
        if let Some(&(space, number)) = self.metadata[level].get(&id) {
            return Ok(Slot::Id(space, number, form));
        }
        let (space, number) = if let Some(string) = self.nodes.string(id) {
            (Space::Text, self.part.texts.insert_full(Text::Plain(string)).0)
        } else if let Some(number) = self.local_node(id)? {
            (Space::LocalNode, number)
        } else {
            self.unread.push_back(id);
            (Space::Node, self.part.nodes.len() + self.unread.len() - 1)
        };
        self.metadata[level].insert(id, (space, number as u32));
        Ok(Slot::Id(space, number as u32, form))
    }

    /// Gathers a node if it has to stay in its function: an argument, a result, or a list of values.
    fn local_node(&mut self, id: u64) -> Result<Option<usize>, Error> {
        if !self.nodes.is_local(id) {
            return Ok(None);
        }
        let mut record = Record::default();
        let code = self.nodes.record(id, &mut record)?;
        let is_local = match (code, &record.operands[..]) {
            (codes::VALUE, &[_, value]) => {
                matches!(self.value(value as u32, Form::Plain)?, Slot::Id(Space::Local, ..))
            }
            _ => code == codes::ARG_LIST,
        };
        if !is_local {
            return Ok(None);
        }
        let mut slots = Vec::new();
        self.nested(|this| this.node_slots(code, &mut record.operands, &mut slots))?;
        let nodes = &mut self.current_body().nodes;
        nodes.push(code, &slots);
        Ok(Some(nodes.len() - 1))
    }

    pub(super) fn read_nodes(&mut self) -> Result<(), Error> {
        let (mut record, mut slots) = (Record::default(), Vec::new());
        while let Some(&id) = self.unread.front() {
            let code = self.nodes.record(id, &mut record)?;
            self.node_slots(code, &mut record.operands, &mut slots)?;
            self.part.nodes.push(code, &slots);
            self.unread.pop_front();
        }
        Ok(())
    }

    fn node_slots(&mut self, code: u32, operands: &mut [u64], slots: &mut Vec<Slot>) -> Result<(), Error> {
        self.clear_dropped_fields(code, operands);
        slots.clear();
        slots.extend(operands.iter().copied().map(Slot::Literal));
        let checksum = checksum_position(code, operands);
        for position in codes::optional_references(code, operands) {
            let md5 =
                checksum.filter(|&it| it == position).and_then(|_| self.nodes.string(operands[position] - 1));
            slots[position] = match md5.map(|md5| self.part.texts.insert_full(Text::Checksum(md5)).0) {
                Some(number) => Slot::Id(Space::Text, number as u32, Form::Optional),
                None => self.optional_metadata(operands[position])?,
            };
        }
        for position in codes::plain_references(code, operands) {
            slots[position] = self.metadata(operands[position], Form::Plain)?;
        }
        self.nodes.lines(code, operands, |position, place| slots[position] = Slot::Line(place))?;
        match (code, &*operands) {
            (codes::VALUE, &[value_type, value]) => {
                *slots =
                    vec![Slot::Literal(self.type_id(value_type)?), self.value(value as u32, Form::Plain)?]
            }
            (codes::LOCATION, _) if operands.len() > LOCATION_ATOM_GROUP => {
                slots[LOCATION_ATOM_GROUP] = self.atom_group(operands[LOCATION_ATOM_GROUP])
            }
            _ => {}
        }
        Ok(())
    }

    fn clear_dropped_fields(&self, code: u32, operands: &mut [u64]) {
        let (dropped, drops_parameters): (&[usize], _) = match (code, &*operands) {
            (codes::COMPILE_UNIT, _) => (&UNIT_LISTS, false),
            // A type with a name and an ODR identifier arrives as a declaration.
            (codes::COMPOSITE_TYPE, &[_, kind, name @ (1..), ..])
                if operands.get(15).is_some_and(|&identifier| identifier != 0)
                    && [tag::CLASS_TYPE, tag::STRUCTURE_TYPE, tag::UNION_TYPE, tag::ENUMERATION_TYPE]
                        .iter()
                        .any(|&it| u64::from(it) == kind) =>
            {
                let name = self.nodes.string(name - 1).unwrap_or_default();
                (&DEFINITION_FIELDS, name.contains_str("<") && !name.starts_with(b"_STN|"))
            }
            _ => return,
        };
        for &position in dropped.iter().chain(drops_parameters.then_some(&TEMPLATE_PARAMETERS)) {
            operands.get_mut(position).into_iter().for_each(|operand| *operand = 0);
        }
    }
}
