//! One function's arguments, constants, blocks and instructions.

use std::ops::{Deref, Range};

use super::codes::{block, function as code};
use super::instructions::{self, Bundles};
use super::operation::Operations;
use super::{Global, Ir, Operation, Signature, Transcript, TypeId, ValueId, constants};
use crate::Error;
use crate::bitstream::{Block, Entry, Record, SubBlock};

/// Every value, block, type and attribute list that a body refers to exists.
pub struct Body<'a> {
    pub ir: &'a Ir<'a>,
    pub signature: &'a Signature,
    /// Metadata that only this function uses. Its ids follow the module's.
    pub metadata: Option<SubBlock<'a>>,
    pub attachments: Vec<Attachment>,
    pub(crate) transcript: Option<Transcript<'a>>,
    pub debug_records: Vec<DebugRecord>,
    debug_fields: Vec<u64>,
    constants: Operations,
    pub(super) operations: Operations,
    details: Vec<Details>,
    /// The position of each instruction that yields a value.
    results: Vec<u32>,
    block_ends: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A position in [`Ir::globals`].
    Global(usize),
    Constant(Operation<'a>),
    Argument(usize),
    /// A position for [`Body::instruction`].
    Instruction(usize),
    Metadata(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub operation: Operation<'a>,
    pub location: Option<DebugLocation>,
    /// For a call, a position in [`Ir::attribute_lists`].
    pub attributes: u32,
    /// For a call, the operands after the callee and before those of its bundles.
    pub arguments: &'a [ValueId],
}

impl<'a> Deref for Instruction<'a> {
    type Target = Operation<'a>;

    fn deref(&self) -> &Operation<'a> {
        &self.operation
    }
}

/// Metadata ids count from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugLocation {
    pub line: u32,
    pub column: u32,
    pub scope: u32,
    pub inlined_at: Option<u32>,
    pub is_implicit: bool,
    pub atom_group: u64,
    pub atom_rank: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// `None` for the function itself.
    pub instruction: Option<u32>,
    pub kind: u32,
    pub node: u32,
}

impl Attachment {
    // LLVM fixes the numbers of its own kinds.
    pub const DBG: u32 = 0;
    pub const NONNULL: u32 = 11;
    pub const DEREFERENCEABLE: u32 = 12;
}

/// A `#dbg_value` or one of its kin, which takes effect before its instruction.
pub struct DebugRecord {
    pub instruction: u32,
    pub code: u32,
    fields: Range<u32>,
}

#[derive(Default)]
pub(super) struct Details {
    pub attributes: u32,
    pub argument_count: u32,
    pub location: Option<DebugLocation>,
}

impl<'a> Body<'a> {
    pub fn instruction_count(&self) -> usize {
        self.details.len()
    }

    #[inline]
    pub fn instruction(&self, position: usize) -> Instruction<'_> {
        let Details { attributes, argument_count, location } = self.details[position];
        let operation = self.operations.get(position);
        let arguments = operation.operands.get(1..=argument_count as usize).unwrap_or_default();
        Instruction { operation, location, attributes, arguments }
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        (0..self.instruction_count()).map(|position| self.instruction(position))
    }

    pub fn block_count(&self) -> usize {
        self.block_ends.len()
    }

    /// The positions of a block's instructions. There is always a terminator.
    pub fn block(&self, block: usize) -> Range<usize> {
        let start = block.checked_sub(1).map_or(0, |previous| self.block_ends[previous]);
        start as usize..self.block_ends[block] as usize
    }

    /// The constants that only this function uses.
    pub fn constants(&self) -> impl Iterator<Item = Operation<'_>> {
        (0..self.constants.len()).map(|position| self.constant(position))
    }

    pub(crate) fn constant(&self, position: usize) -> Operation<'_> {
        self.constants.get(position)
    }

    #[inline]
    pub fn value(&self, id: ValueId) -> Value<'_> {
        if let Some(node) = id.metadata() {
            return Value::Metadata(node);
        }
        let Some(argument) = id.index().checked_sub(self.ir.value_count()) else { return self.ir.value(id) };
        let Some(constant) = argument.checked_sub(self.signature.parameters.len()) else {
            return Value::Argument(argument);
        };
        match constant.checked_sub(self.constants.len()) {
            None => Value::Constant(self.constants.get(constant)),
            Some(result) => Value::Instruction(self.results[result] as usize),
        }
    }

    /// `None` for metadata. A global counts as a pointer into the default address space.
    pub fn type_of(&self, id: ValueId) -> Option<TypeId> {
        match self.value(id) {
            Value::Global(_) => self.ir.types.pointer,
            Value::Constant(constant) => constant.result_type,
            Value::Argument(position) => Some(self.signature.parameters[position]),
            Value::Instruction(position) => self.operations.get(position).result_type,
            Value::Metadata(_) => None,
        }
    }

    /// The position in [`Ir::globals`] of what a call names.
    pub fn direct_callee(&self, call: &Instruction<'_>) -> Option<usize> {
        let callee = call.operands.first().filter(|_| call.opcode.is_call())?.index();
        (callee < self.ir.globals.len()).then_some(callee)
    }

    pub fn debug_fields(&self, record: &DebugRecord) -> &[u64] {
        &self.debug_fields[record.fields.start as usize..record.fields.end as usize]
    }

    pub(crate) fn value_count(&self) -> usize {
        self.ir.value_count() + self.signature.parameters.len() + self.constants.len() + self.results.len()
    }

    pub(super) fn read(
        ir: &'a Ir<'a>,
        function: &Global<'_>,
        block: SubBlock<'a>,
        transcript: Option<Transcript<'a>>,
    ) -> Result<Self, Error> {
        let mut body = Self {
            ir,
            signature: ir.types.signature(function.value_type).expect("globals are checked"),
            metadata: None,
            attachments: Vec::new(),
            transcript,
            debug_records: Vec::new(),
            debug_fields: Vec::new(),
            constants: Operations::default(),
            operations: Operations::default(),
            details: Vec::new(),
            results: Vec::new(),
            block_ends: Vec::new(),
        };
        let mut block = block.enter(&ir.block_info);
        let mut record = Record::default();
        let mut bundles = Bundles::default();
        let mut location = None;
        while let Some(entry) = block.next(&mut record)? {
            let fields = record.operands.as_slice();
            let next_value = body.value_count() as u32;
            if let Some(transcript) = &mut body.transcript {
                transcript.note(&entry, fields, next_value);
            }
            let understood = match entry {
                Entry::Block(child) => body.read_block(child).map(Some)?,
                Entry::Record(code::DECLAREBLOCKS | code::BLOCKADDR_USERS) => Some(()),
                Entry::Record(code @ (code::DEBUG_LOC | code::DEBUG_LOC_AGAIN)) => {
                    if code == code::DEBUG_LOC {
                        location = debug_location(fields);
                    }
                    body.details.last_mut().map(|details| details.location = location)
                }
                Entry::Record(code @ code::DEBUG_RECORD_VALUE..=code::DEBUG_RECORD_DECLARE_VALUE) => {
                    body.note_debug_record(code, fields)
                }
                Entry::Record(code::OPERAND_BUNDLE) => bundles.read(fields, next_value, &mut body.transcript),
                Entry::Record(code) => instructions::read(&mut body, code, fields, &mut bundles)?
                    .map(|details| body.note(details)),
            };
            understood.ok_or_else(|| block.damage("a malformed instruction"))?;
        }
        if body.is_whole() { Ok(body) } else { Err(block.damage("an incomplete function")) }
    }

    fn note(&mut self, details: Details) {
        let position = self.details.len();
        let operation = self.operations.get(position);
        if operation.result_type.is_some() {
            self.results.push(position as u32);
        }
        if operation.opcode.is_terminator() {
            self.block_ends.push(position as u32 + 1);
        }
        self.details.push(details);
    }

    fn note_debug_record(&mut self, code: u32, fields: &[u64]) -> Option<()> {
        let instruction = self.details.len().checked_sub(1)? as u32;
        let start = self.debug_fields.len() as u32;
        self.debug_fields.extend_from_slice(fields);
        self.debug_records.push(DebugRecord {
            instruction,
            code,
            fields: start..self.debug_fields.len() as u32,
        });
        Some(())
    }

    fn read_block(&mut self, child: SubBlock<'a>) -> Result<(), Error> {
        let enter = || child.enter(&self.ir.block_info);
        match child.id {
            crate::codes::block::CONSTANTS if !self.details.is_empty() => {
                return Err(Error::Unsupported("a function has constants after its first instruction"));
            }
            crate::codes::block::CONSTANTS => {
                constants::read(enter(), &self.ir.types, &mut self.constants)?;
            }
            block::METADATA => self.metadata = Some(child),
            block::METADATA_ATTACHMENT => self.read_attachments(enter())?,
            _ => {}
        }
        Ok(())
    }

    fn read_attachments(&mut self, mut block: Block<'_>) -> Result<(), Error> {
        let mut record = Record::default();
        while block.next_record(&mut record)?.is_some() {
            let (instruction, pairs) = record.operands.as_rchunks();
            let instruction = instruction.first().map(|&position| position as u32);
            if instruction.is_some_and(|position| position as usize >= self.details.len()) {
                return Err(block.damage("an attachment without an instruction"));
            }
            let attach =
                |&[kind, node]: &[u64; 2]| Attachment { instruction, kind: kind as u32, node: node as u32 };
            self.attachments.extend(pairs.iter().map(attach));
        }
        Ok(())
    }

    fn is_whole(&self) -> bool {
        self.block_ends.last().is_some_and(|&end| end as usize == self.details.len())
            && self.operations.blocks.iter().all(|&block| (block as usize) < self.block_count())
            && self.operations.refer_below(self.value_count())
            && self.constants.refer_below(self.value_count() - self.results.len())
    }
}

fn debug_location(fields: &[u64]) -> Option<DebugLocation> {
    let field = |position: usize| fields.get(position).copied().unwrap_or(0);
    Some(DebugLocation {
        line: field(0) as u32,
        column: field(1) as u32,
        scope: (field(2) as u32).checked_sub(1)?,
        inlined_at: (field(3) as u32).checked_sub(1),
        is_implicit: field(4) != 0,
        atom_group: field(5),
        atom_rank: field(6) as u8,
    })
}
