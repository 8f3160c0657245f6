//! Metadata records, each read only when it is asked for. An import or a source position needs few of them.

use bstr::BString;
use hashbrown::HashMap;

use super::{MetadataId, Node, UNKNOWN_RECORD, codes};
use crate::Error;
use crate::bitstream::{Block, BlockInfo, Record, Records, SubBlock};
use crate::ir::{Body, Ir, text};

/// The metadata of a module, or of one function. The strings have the first ids.
#[derive(Default)]
pub struct NodeBlock<'a> {
    block: Option<Block<'a>>,
    pub(crate) strings: Vec<&'a [u8]>,
    /// The bit at which each node starts.
    starts: Vec<usize>,
    /// Named lists, each after its name, and what is attached to globals.
    pub(crate) others: Records<u64>,
    /// By value id, a position in `others`.
    attachments: HashMap<u64, usize>,
}

/// Ids as one function sees them: the module's, and then its own.
pub struct LazyMetadata<'s, 'a> {
    pub(crate) module: &'s NodeBlock<'a>,
    pub(crate) function: NodeBlock<'a>,
}

impl<'a> NodeBlock<'a> {
    pub(crate) fn read(block: Option<SubBlock<'a>>, info: &BlockInfo) -> Result<Self, Error> {
        let mut nodes = Self::default();
        let Some(mut block) = block.map(|block| block.enter(info)) else { return Ok(nodes) };
        let (mut record, mut index_base) = (Record::default(), 0);
        while let Some(code) = block.next_record(&mut record)? {
            match (code, record.operands.as_slice()) {
                (codes::STRINGS, _) if nodes.len() == 0 => nodes.strings = super::strings(&record, &block)?,
                (codes::INDEX_OFFSET, &[low, high]) => {
                    index_base = block.entry_bits().end;
                    block.seek(index_base.saturating_add((high << 32 | low) as usize));
                }
                (codes::INDEX, distances) => nodes.starts.extend(distances.iter().map(|&distance| {
                    index_base = index_base.saturating_add(distance as usize);
                    index_base
                })),
                (codes::NAME | codes::NAMED_NODE, operands) => nodes.others.push(code, operands),
                (codes::GLOBAL_DECL_ATTACHMENT, operands @ &[global, ..]) => {
                    nodes.attachments.insert(global, nodes.others.len());
                    nodes.others.push(code, operands);
                }
                _ => nodes.starts.push(block.entry_bits().start),
            }
        }
        Ok(Self { block: Some(block), ..nodes })
    }

    /// The module's own block, if it has a compile unit.
    pub fn with_debug_info(ir: &Ir<'a>) -> Result<Option<Self>, Error> {
        let nodes = Self::read(ir.metadata, &ir.block_info)?;
        let has_unit = nodes.compile_units().next().is_some();
        Ok(has_unit.then_some(nodes))
    }

    pub(crate) fn len(&self) -> usize {
        self.strings.len() + self.starts.len()
    }

    pub(crate) fn named_lists(&self) -> impl Iterator<Item = (BString, &[u64])> {
        self.others.iter().zip(self.others.iter().skip(1)).filter_map(|pair| match pair {
            ((codes::NAME, name), (_, members)) => Some((text(name), members)),
            _ => None,
        })
    }

    pub(crate) fn compile_units(&self) -> impl Iterator<Item = u64> {
        self.named_lists().filter(|(name, _)| name == "llvm.dbg.cu").flat_map(|(_, units)| units).copied()
    }

    /// The kind and the node of each attachment of a variable or a declaration.
    pub fn attached_to(&self, global: u32) -> Option<&[[u64; 2]]> {
        let (_, fields) = self.others.get(*self.attachments.get(&u64::from(global))?)?;
        Some(fields[1..].as_chunks().0)
    }

    /// Returns the code. `position` counts the strings too.
    pub(crate) fn record(&self, position: usize, record: &mut Record<'a>) -> Result<u32, Error> {
        let starts = position.checked_sub(self.strings.len()).and_then(|node| self.starts.get(node..));
        let (Some(block), Some([start, later @ ..])) = (&self.block, starts) else {
            return Err(Error::Damaged("missing metadata"));
        };
        let code = block.record_at(*start..later.first().copied().unwrap_or(usize::MAX), record)?;
        if codes::is_node(code) { Ok(code) } else { Err(UNKNOWN_RECORD) }
    }
}

impl<'s, 'a> LazyMetadata<'s, 'a> {
    pub fn outside_functions(module: &'s NodeBlock<'a>) -> Self {
        Self { module, function: NodeBlock::default() }
    }

    pub fn inside(module: &'s NodeBlock<'a>, ir: &Ir<'_>, body: &Body<'a>) -> Result<Self, Error> {
        Ok(Self { module, function: NodeBlock::read(body.metadata, &ir.block_info)? })
    }

    /// Types come without the sizes that are constants of the module.
    pub fn node(&self, id: MetadataId) -> Result<Node<'a>, Error> {
        let mut record = Record::default();
        let code = self.record(id.0.into(), &mut record)?;
        let string = |id: Option<MetadataId>| id.and_then(|id| self.string(id.0.into())).unwrap_or_default();
        Ok(Node::decode(code, &record.operands, string, |_| None))
    }

    pub(crate) fn is_local(&self, id: u64) -> bool {
        id >= self.module.len() as u64
    }

    pub(crate) fn string(&self, id: u64) -> Option<&'a [u8]> {
        let (block, position) = self.locate(id);
        block.strings.get(position).copied()
    }

    /// Returns the code.
    pub(crate) fn record(&self, id: u64, record: &mut Record<'a>) -> Result<u32, Error> {
        let (block, position) = self.locate(id);
        block.record(position, record)
    }

    fn locate(&self, id: u64) -> (&NodeBlock<'a>, usize) {
        match (id as usize).checked_sub(self.module.len()) {
            None => (self.module, id as usize),
            Some(position) => (&self.function, position),
        }
    }
}
