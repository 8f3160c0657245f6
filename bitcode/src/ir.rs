//! Types, attributes, constants and function bodies.
//!
//! [`Ir::parse`] reads what a module's functions share and steps over their bodies; [`Ir::body`] reads one.

mod assembly;
mod attributes;
mod body;
pub(crate) mod codes;
mod constants;
mod fields;
mod global;
mod instructions;
mod operation;
mod transcript;
mod types;

use bstr::BString;

pub use self::assembly::assembly;
pub(crate) use self::attributes::type_positions;
pub use self::attributes::{Attribute, AttributeKind, AttributeList, AttributeSet, AttributeValue};
pub use self::body::{Attachment, Body, DebugLocation, DebugRecord, Instruction, Value};
pub(crate) use self::fields::text;
pub use self::global::{Global, GlobalKind};
use self::operation::Operations;
pub use self::operation::{Opcode, Operation, ValueId};
pub(crate) use self::transcript::{Field, Form, Transcript};
pub use self::types::{Signature, Type, TypeId, Types};
use crate::bitstream::{BlockInfo, Entry, Record, SubBlock};
use crate::codes::{block, module};
use crate::{Container, Error, Span};

/// One module, without its bodies.
pub struct Ir<'a> {
    pub source_name: BString,
    pub data_layout: BString,
    pub assembly: BString,
    pub types: Types,
    /// By value id.
    pub globals: Vec<Global<'a>>,
    /// By the number that records use. Number 0 is the empty list.
    pub attribute_lists: Vec<AttributeList>,
    /// Their value ids follow those of the globals.
    constants: Operations,
    pub(crate) metadata: Option<SubBlock<'a>>,
    pub(crate) block_info: BlockInfo,
}

impl<'a> Ir<'a> {
    /// Reads the first module of a file, which is the only one unless the LTO unit is split.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let container = Container::parse(bytes)?;
        Self::read(container.modules[0], container.string_table)
    }

    pub fn read(module: SubBlock<'a>, strings: &'a [u8]) -> Result<Self, Error> {
        let mut ir = Self {
            source_name: BString::default(),
            data_layout: BString::default(),
            assembly: BString::default(),
            types: Types::default(),
            globals: Vec::new(),
            attribute_lists: vec![AttributeList::default()],
            constants: Operations::default(),
            metadata: None,
            block_info: BlockInfo::default(),
        };
        let mut blocks = Vec::new();
        let mut comdats = Vec::new();
        let mut module = module.enter(&BlockInfo::default());
        let mut record = Record::default();
        while let Some(entry) = module.next(&mut record)? {
            match entry {
                Entry::Block(child) => blocks.push(child),
                Entry::Record(module::SOURCE_FILENAME) => ir.source_name = fields::text(&record.operands),
                Entry::Record(codes::module::DATALAYOUT) => ir.data_layout = fields::text(&record.operands),
                Entry::Record(codes::module::ASM) => ir.assembly = fields::text(&record.operands),
                Entry::Record(codes::module::COMDAT) => {
                    let name =
                        record.operands.first_chunk().and_then(|&[at, size]| Span::within(strings, at, size));
                    comdats.push(name.ok_or_else(|| module.damage("a malformed comdat"))?);
                }
                Entry::Record(code) if Global::is_record(code) => {
                    let global = Global::read(code, &record.operands, strings, &comdats);
                    ir.globals.push(global.ok_or_else(|| module.damage("a malformed global"))?);
                }
                Entry::Record(_) => {}
            }
        }
        ir.read_blocks(&blocks)?;
        ir.check_globals()?;
        Ok(ir)
    }

    fn read_blocks(&mut self, blocks: &[SubBlock<'a>]) -> Result<(), Error> {
        let of_kind = |id| blocks.iter().copied().filter(move |child| child.id == id);
        if let Some(info) = of_kind(block::BLOCKINFO).next() {
            self.block_info = BlockInfo::read(info)?;
        }
        self.metadata = of_kind(block::METADATA).next();
        let enter = |id| of_kind(id).next().map(|child| child.enter(&self.block_info));
        if let Some(types) = enter(codes::block::TYPE_NEW) {
            self.types = Types::read(types)?;
        }
        if let Some((groups, lists)) =
            enter(codes::block::PARAMATTR_GROUP).zip(enter(codes::block::PARAMATTR))
        {
            self.attribute_lists.extend(attributes::read(groups, lists)?);
        }
        for child in of_kind(block::CONSTANTS) {
            constants::read(child.enter(&self.block_info), &self.types, &mut self.constants)?;
        }
        // Bodies come in the order of their functions. A `-fthin-link-bitcode` file has none.
        let defined = self.globals.iter_mut().filter(|global| global.is_function() && global.is_defined);
        defined.zip(of_kind(codes::block::FUNCTION)).for_each(|(global, body)| global.body = Some(body));
        Ok(())
    }

    /// Makes every number that a global or a constant holds safe to look up.
    fn check_globals(&self) -> Result<(), Error> {
        if self.types.iter().len() == 0 && !self.globals.is_empty() {
            return Err(Error::Unsupported("the file holds a summary, but no code"));
        }
        let count = self.value_count();
        let fits = |global: &Global<'_>| {
            self.types.id(global.value_type.0.into()).is_some()
                && (!global.is_function() || self.types.signature(global.value_type).is_some())
                && (global.attributes as usize) < self.attribute_lists.len()
                && global.operands.iter().all(|operand| operand.index() < count)
        };
        if self.globals.iter().all(fits) && self.constants.refer_below(count) {
            Ok(())
        } else {
            Err(Error::Damaged("a global refers to something that the module lacks"))
        }
    }

    /// The body of the function with this value id, if the module holds one.
    ///
    /// An instruction of an unknown kind gives [`Error::Unsupported`], since it hides how later values are
    /// numbered.
    pub fn body(&self, function: usize) -> Result<Option<Body<'_>>, Error> {
        let global = &self.globals[function];
        global.body.map(|block| Body::read(self, global, block, None)).transpose()
    }

    /// The same, with a [`Body::transcript`].
    pub(crate) fn transcribed_body(&self, function: usize) -> Result<Body<'_>, Error> {
        let global = &self.globals[function];
        let block = global.body.ok_or(Error::Damaged("a function without a body"))?;
        Body::read(self, global, block, Some(Transcript::default()))
    }

    /// The constants outside functions, initialisers included.
    pub fn constants(&self) -> impl Iterator<Item = Operation<'_>> {
        (0..self.constants.len()).map(|position| self.constant(position))
    }

    pub(crate) fn constant(&self, position: usize) -> Operation<'_> {
        self.constants.get(position)
    }

    /// A global, or a constant outside functions.
    pub fn value(&self, id: ValueId) -> Value<'_> {
        match id.index().checked_sub(self.globals.len()) {
            None => Value::Global(id.index()),
            Some(position) => Value::Constant(self.constants.get(position)),
        }
    }

    pub(crate) fn value_count(&self) -> usize {
        self.globals.len() + self.constants.len()
    }
}
