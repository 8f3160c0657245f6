//! Debug metadata, as LLVM 16 to 22 write it.
//!
//! Metadata that one function alone uses is stored in that function's block, and numbered after the module's.
//! [`Metadata`] therefore holds the module's entries and those of one function at a time.

pub(crate) mod codes;
mod lazy;
mod node;

use std::ops::Range;

pub use lazy::{LazyMetadata, NodeBlock};
pub use node::{
    CompositeType, DerivedType, Enumerator, File, Local, LocalKind, Node, Subprogram, flags, tag,
};

use crate::bitstream::{Block, BlockInfo, Entry, Record, SubBlock, packed_lengths};
use crate::codes::{block, constants};
use crate::globals::Globals;
use crate::{Container, Error};

pub(crate) const UNKNOWN_RECORD: Error =
    Error::Unsupported("the metadata has a record that LLVM 22 does not write");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MetadataId(pub u32);

impl MetadataId {
    /// Most operands hold zero for nothing, and otherwise one more than the id.
    pub fn from_operand(operand: u64) -> Option<Self> {
        Some(Self(u32::try_from(operand.checked_sub(1)?).ok()?))
    }
}

pub struct Metadata<'a> {
    /// By id.
    items: Vec<Item<'a>>,
    operands: Vec<u64>,
    module_items: usize,
    module_operands: usize,
    /// By value id. Array bounds are constants, and so are sizes and offsets from LLVM 21 on.
    integers: Vec<Option<i64>>,
    named: Vec<MetadataId>,
    attachments: Vec<(usize, MetadataId)>,
    functions: Vec<Function<'a>>,
    block_info: BlockInfo,
}

enum Item<'a> {
    String(&'a [u8]),
    Record { code: u32, operands: Range<usize> },
}

/// A function that has a body.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub name: &'a [u8],
    body: SubBlock<'a>,
}

impl<'a> Metadata<'a> {
    /// Reads the module-level metadata of a file's first module. A split file's second has no debug info.
    pub fn read(container: &Container<'a>) -> Result<Self, Error> {
        let globals = Globals::read(container.modules[0], container.string_table)?;
        let defined = globals.values.iter().filter(|global| global.has_body());
        let names = defined.map(|global| global.name.of(container.string_table));
        let mut metadata = Self {
            items: Vec::new(),
            operands: Vec::new(),
            module_items: 0,
            module_operands: 0,
            integers: vec![None; globals.values.len()],
            named: Vec::new(),
            attachments: Vec::new(),
            functions: names.zip(&globals.bodies).map(|(name, &body)| Function { name, body }).collect(),
            block_info: globals.block_info.map(BlockInfo::read).transpose()?.unwrap_or_default(),
        };
        if let Some(block) = globals.constants {
            metadata.read_integers(block)?;
        }
        if let Some(block) = globals.metadata {
            metadata.read_block(block)?;
        }
        (metadata.module_items, metadata.module_operands) = (metadata.items.len(), metadata.operands.len());
        Ok(metadata)
    }

    /// In the order of their bodies.
    pub fn functions(&self) -> &[Function<'a>] {
        &self.functions
    }

    /// [`Self::enter_block`] for one of [`Self::functions`], without reading its instructions.
    pub fn enter_function(&mut self, function: usize) -> Result<Range<u32>, Error> {
        let function = self.functions.get(function).ok_or(Error::Damaged("a function without a body"))?;
        let mut body = function.body.enter(&self.block_info);
        let mut record = Record::default();
        // Nested blocks come between the count of basic blocks and the first instruction.
        body.next(&mut record)?;
        while let Some(Entry::Block(child)) = body.next(&mut record)? {
            if child.id == block::METADATA {
                return self.enter_block(Some(child));
            }
        }
        self.enter_block(None)
    }

    /// Replaces the previous function's entries with those in a function's block, and returns their ids.
    pub fn enter_block(&mut self, block: Option<SubBlock<'a>>) -> Result<Range<u32>, Error> {
        self.items.truncate(self.module_items);
        self.operands.truncate(self.module_operands);
        if let Some(block) = block {
            self.read_block(block)?;
        }
        Ok(self.module_items as u32..self.items.len() as u32)
    }

    pub fn module_ids(&self) -> Range<u32> {
        0..self.module_items as u32
    }

    /// The members of all named lists, such as `llvm.dbg.cu`.
    pub fn named(&self) -> &[MetadataId] {
        &self.named
    }

    /// What is attached to variables and to function declarations, with their value ids.
    pub fn attachments(&self) -> &[(usize, MetadataId)] {
        &self.attachments
    }

    pub fn node(&self, id: MetadataId) -> Node<'a> {
        let Some((code, operands)) = self.record(id) else { return Node::Other };
        Node::decode(code, operands, |id| self.string(id), |id| self.integer(id))
    }

    /// Empty if there is no such string.
    pub fn string(&self, id: Option<MetadataId>) -> &'a [u8] {
        match id.and_then(|id| self.items.get(id.0 as usize)) {
            Some(Item::String(string)) => string,
            _ => &[],
        }
    }

    /// The members of a tuple, nulls included. Empty for anything else.
    pub fn tuple(&self, id: Option<MetadataId>) -> impl DoubleEndedIterator<Item = Option<MetadataId>> {
        let members = match id.and_then(|id| self.record(id)) {
            Some((codes::NODE | codes::DISTINCT_NODE, members)) => members,
            _ => &[],
        };
        members.iter().map(|&member| MetadataId::from_operand(member))
    }

    /// The value of an integer constant of the module.
    pub fn integer(&self, id: Option<MetadataId>) -> Option<i64> {
        let (codes::VALUE, &[_type, value]) = self.record(id?)? else { return None };
        *self.integers.get(usize::try_from(value).ok()?)?
    }

    /// Everything that a node refers to directly.
    pub fn references(&self, id: MetadataId) -> impl Iterator<Item = MetadataId> {
        let (code, operands) = self.record(id).unwrap_or((codes::NODE, &[]));
        codes::references(code, operands).filter_map(MetadataId::from_operand)
    }

    pub fn file_of(&self, scope: MetadataId) -> Option<File<'a>> {
        self.file(self.node(scope).file_of_scope())
    }

    pub fn file(&self, id: Option<MetadataId>) -> Option<File<'a>> {
        let Node::File(file) = self.node(id?) else { return None };
        Some(file)
    }

    /// Quicker than [`Self::node`] on anything else.
    pub fn composite_type(&self, id: MetadataId) -> Option<CompositeType<'a>> {
        self.record(id).filter(|&(code, _)| code == codes::COMPOSITE_TYPE)?;
        let Node::CompositeType(class) = self.node(id) else { return None };
        Some(class)
    }

    fn record(&self, id: MetadataId) -> Option<(u32, &[u64])> {
        let Item::Record { code, operands } = self.items.get(id.0 as usize)? else { return None };
        Some((*code, &self.operands[operands.clone()]))
    }

    fn read_integers(&mut self, block: SubBlock<'a>) -> Result<(), Error> {
        let mut block = block.enter(&self.block_info);
        let mut record = Record::default();
        while let Some(code) = block.next_record(&mut record)? {
            match (code, record.operands.as_slice()) {
                (constants::SETTYPE, _) => {}
                (constants::NULL, _) => self.integers.push(Some(0)),
                (constants::INTEGER, &[value]) => self.integers.push(Some(signed(value))),
                _ => self.integers.push(None),
            }
        }
        Ok(())
    }

    fn read_block(&mut self, block: SubBlock<'a>) -> Result<(), Error> {
        let mut block = block.enter(&self.block_info);
        let mut record = Record::default();
        let mut highest_reference = 0;
        while let Some(code) = block.next_record(&mut record)? {
            let operands = record.operands.as_slice();
            match code {
                codes::STRINGS => self.items.extend(strings(&record, &block)?.into_iter().map(Item::String)),
                codes::NAMED_NODE => self.named.extend(operands.iter().map(|&id| MetadataId(id as u32))),
                codes::GLOBAL_DECL_ATTACHMENT => {
                    let (&value, pairs) =
                        operands.split_first().ok_or(block.damage("an empty attachment"))?;
                    let attached = pairs.as_chunks().0.iter().map(|&[_kind, id]| MetadataId(id as u32));
                    self.attachments.extend(attached.map(|id| (value as usize, id)));
                }
                codes::NAME | codes::KIND | codes::INDEX_OFFSET | codes::INDEX => {}
                _ if codes::is_node(code) => {
                    highest_reference = codes::references(code, operands).fold(highest_reference, u64::max);
                    let start = self.operands.len();
                    self.operands.extend_from_slice(operands);
                    self.items.push(Item::Record { code, operands: start..self.operands.len() });
                }
                _ => return Err(UNKNOWN_RECORD),
            }
        }
        if highest_reference > self.items.len() as u64 {
            return Err(block.damage("a reference to missing metadata"));
        }
        Ok(())
    }
}

/// The strings in a `STRINGS` record of the block.
pub(crate) fn strings<'a>(record: &Record<'a>, block: &Block<'a>) -> Result<Vec<&'a [u8]>, Error> {
    let damage = || block.damage("a bad list of metadata strings");
    let &[count, offset] = record.operands.as_slice() else { return Err(damage()) };
    let (lengths, mut text) = record.blob.split_at_checked(offset as usize).ok_or_else(damage)?;
    if count > lengths.len() as u64 * 8 / 6 {
        return Err(damage());
    }
    let lengths = packed_lengths(lengths).take(count as usize);
    lengths.map(|length| text.split_off(..length as usize).ok_or_else(damage)).collect()
}

/// The sign is in the lowest bit, and minus zero stands for the least value.
fn signed(operand: u64) -> i64 {
    match (operand & 1, (operand >> 1) as i64) {
        (0, magnitude) => magnitude,
        (_, 0) => i64::MIN,
        (_, magnitude) => -magnitude,
    }
}
