//! Gathers one function.

use super::Collector;
use super::part::{self, Slot};
use crate::Error;
use crate::bitstream::Records;
use crate::codes::block::CONSTANTS;
use crate::ir::codes::{block, constants, function};
use crate::ir::{Body, Field, Form, Operation};
use crate::metadata::NodeBlock;
use crate::metadata::codes::ATTACHMENT;

const ATOM_GROUP: usize = 5;

/// A function's own values. In the source its constants stand between its arguments and its results.
pub struct Frame<'s> {
    body: Body<'s>,
    constants: Records<u64>,
}

impl Frame<'_> {
    pub fn has(&self, id: u32) -> bool {
        (id as usize) < self.body.value_count()
    }

    /// The rank among arguments and results. `None` for a constant.
    pub fn local(&self, id: u32) -> Option<u32> {
        let own = id as usize - self.body.ir.value_count();
        match own.checked_sub(self.body.signature.parameters.len()) {
            None => Some(own as u32),
            Some(constant) if constant < self.constants.len() => None,
            Some(_) => Some((own - self.constants.len()) as u32),
        }
    }

    pub fn constant(&self, id: u32) -> Option<((u32, &[u64]), Operation<'_>)> {
        let position = id as usize - self.body.ir.value_count() - self.body.signature.parameters.len();
        Some((self.constants.get(position)?, self.body.constant(position)))
    }
}

impl Collector<'_> {
    pub(super) fn body(&mut self, id: usize) -> Result<(), Error> {
        let ir = &self.source.ir;
        let mut body = ir.transcribed_body(id)?;
        let (transcript, attachments) =
            (body.transcript.take().unwrap_or_default(), body.attachments.clone());
        let mut own_constants = Records::default();
        for child in &transcript.blocks {
            match child.id {
                CONSTANTS => own_constants.read(child.enter(&ir.block_info), Some(constants::SETTYPE))?,
                // Backends discard the names of values.
                block::METADATA | block::METADATA_ATTACHMENT | block::VALUE_SYMTAB => {}
                _ => return Err(Error::Unsupported("a function records the order of its uses")),
            }
        }
        if self.wants_metadata {
            self.nodes.enter(NodeBlock::read(body.metadata, &ir.block_info)?);
        }
        self.frame = Some(Frame { body, constants: own_constants }.into());
        self.part.bodies.push(part::Body::default());

        let mut slots = Vec::new();
        for (code, next_value, fields) in transcript.records() {
            slots.clear();
            match code {
                function::BLOCKADDR_USERS => return Err(Error::Unsupported("a block's address is taken")),
                function::DEBUG_LOC
                | function::DEBUG_LOC_AGAIN
                | function::DEBUG_RECORD_VALUE..=function::DEBUG_RECORD_DECLARE_VALUE => {
                    if !self.wants_metadata {
                        continue;
                    }
                    self.debug_record(code, next_value, fields, &mut slots)?;
                }
                _ => fields.iter().try_for_each(|&field| self.slot(field).map(|slot| slots.push(slot)))?,
            }
            self.current_body().records.push(code, &slots);
        }
        let attachments = if self.wants_metadata { &attachments[..] } else { &[] };
        for run in attachments.chunk_by(|one, other| one.instruction == other.instruction) {
            slots.clear();
            slots.extend(run[0].instruction.map(|position| Slot::Literal(position.into())));
            for attachment in run {
                slots.extend(self.attachment(attachment.kind.into(), attachment.node.into())?);
            }
            self.current_body().attachments.push(ATTACHMENT, &slots);
        }
        self.read_nodes()?;
        self.frame = None;
        self.nodes.enter(NodeBlock::default());
        self.constants[1].clear();
        self.metadata[1].clear();
        Ok(())
    }

    pub(super) fn current_body(&mut self) -> &mut part::Body {
        self.part.bodies.last_mut().expect("a function is being gathered")
    }

    /// The same form, relative to the slice's values.
    pub(super) fn local_form(&self, form: Form) -> Form {
        let local = |next_value| self.frame.as_ref().and_then(|frame| frame.local(next_value)).unwrap_or(0);
        match form {
            Form::Behind(next_value) => Form::Behind(local(next_value)),
            Form::Signed(next_value) => Form::Signed(local(next_value)),
            Form::Plain | Form::Optional => form,
        }
    }

    fn slot(&mut self, field: Field) -> Result<Slot, Error> {
        match field {
            Field::Literal(number) => Ok(Slot::Literal(number)),
            Field::Type(id) => self.type_id(id).map(Slot::Literal),
            Field::Attributes(list) => self.attribute_list(list).map(Slot::Literal),
            Field::Value(id, form) => self.value(id, form),
            Field::Metadata(id, form) => self.metadata(id.into(), self.local_form(form)),
        }
    }

    fn debug_record(
        &mut self,
        code: u32,
        next_value: u32,
        fields: &[Field],
        slots: &mut Vec<Slot>,
    ) -> Result<(), Error> {
        let number = |position: usize| match fields.get(position) {
            Some(&Field::Literal(number)) => number,
            _ => 0,
        };
        for position in 0..fields.len() {
            let field = number(position);
            slots.push(match (code, position) {
                (function::DEBUG_LOC, 0) => Slot::Line(self.nodes.place(number(2), field)?),
                (function::DEBUG_LOC, 2 | 3) => self.optional_metadata(field)?,
                (function::DEBUG_LOC, ATOM_GROUP) => self.atom_group(field),
                (function::DEBUG_LOC, _) => Slot::Literal(field),
                (function::DEBUG_RECORD_VALUE_SIMPLE, 3) => {
                    self.value(next_value.wrapping_sub(field as u32), Form::Behind(next_value))?
                }
                _ => self.metadata(field, Form::Plain)?,
            });
        }
        Ok(())
    }
}
