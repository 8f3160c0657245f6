//! Metadata records, each read only when it is asked for. An import needs few of them.

use bstr::BString;
use hashbrown::HashMap;

use super::Place;
use super::records::Records;
use crate::Error;
use crate::bitstream::Encoding::{Blob, Literal, Vbr};
use crate::bitstream::{Block, BlockInfo, Record, SubBlock, Writer, pack_lengths};
use crate::ir::text;
use crate::metadata::{self, codes};

const MD5: u64 = 1;

/// The metadata of a module, or of one function. The strings have the first ids.
#[derive(Default)]
pub struct NodeBlock<'a> {
    block: Option<Block<'a>>,
    pub strings: Vec<&'a [u8]>,
    /// The bit at which each node starts.
    starts: Vec<usize>,
    /// Named lists, each after its name, and what is attached to globals.
    pub others: Records<u64>,
    /// By value id, a position in `others`.
    attachments: HashMap<u64, usize>,
}

/// Ids as one function sees them: the module's, and then its own.
pub struct Nodes<'s, 'a> {
    pub module: &'s NodeBlock<'a>,
    pub function: NodeBlock<'a>,
    /// The hash of each scope's or file's path, for the module's ids and for the function's.
    paths: [HashMap<u64, u32>; 2],
}

impl<'a> NodeBlock<'a> {
    pub fn read(block: Option<SubBlock<'a>>, info: &BlockInfo) -> Result<Self, Error> {
        let mut nodes = Self::default();
        let Some(mut block) = block.map(|block| block.enter(info)) else { return Ok(nodes) };
        let (mut record, mut index_base) = (Record::default(), 0);
        while let Some(code) = block.next_record(&mut record)? {
            match (code, record.operands.as_slice()) {
                (codes::STRINGS, _) if nodes.len() == 0 => {
                    nodes.strings = metadata::strings(&record, &block)?
                }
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

    pub fn len(&self) -> usize {
        self.strings.len() + self.starts.len()
    }

    pub fn named_lists(&self) -> impl Iterator<Item = (BString, &[u64])> {
        self.others.iter().zip(self.others.iter().skip(1)).filter_map(|pair| match pair {
            ((codes::NAME, name), (_, members)) => Some((text(name), members)),
            _ => None,
        })
    }

    /// The kind and the node of each attachment of a variable or a declaration.
    pub fn attached_to(&self, global: u32) -> Option<&[[u64; 2]]> {
        let (_, fields) = self.others.get(*self.attachments.get(&u64::from(global))?)?;
        Some(fields[1..].as_chunks().0)
    }

    /// Returns the code. `position` counts the strings too.
    pub fn node(&self, position: usize, record: &mut Record<'a>) -> Result<u32, Error> {
        let starts = position.checked_sub(self.strings.len()).and_then(|node| self.starts.get(node..));
        let (Some(block), Some([start, later @ ..])) = (&self.block, starts) else {
            return Err(Error::Damaged("missing metadata"));
        };
        let code = block.record_at(*start..later.first().copied().unwrap_or(usize::MAX), record)?;
        if codes::is_node(code) { Ok(code) } else { Err(metadata::UNKNOWN_RECORD) }
    }
}

impl<'s, 'a> Nodes<'s, 'a> {
    pub fn new(module: &'s NodeBlock<'a>) -> Self {
        Self { module, function: NodeBlock::default(), paths: Default::default() }
    }

    pub fn enter(&mut self, function: NodeBlock<'a>) {
        self.function = function;
        self.paths[1].clear();
    }

    pub fn is_local(&self, id: u64) -> bool {
        id >= self.module.len() as u64
    }

    pub fn string(&self, id: u64) -> Option<&'a [u8]> {
        let (block, position) = self.locate(id);
        block.strings.get(position).copied()
    }

    pub fn node(&self, id: u64, record: &mut Record<'a>) -> Result<u32, Error> {
        let (block, position) = self.locate(id);
        block.node(position, record)
    }

    /// Calls `each` with the position of each of a node's lines, and what it means.
    pub fn lines(
        &mut self,
        code: u32,
        operands: &[u64],
        mut each: impl FnMut(usize, Place),
    ) -> Result<(), Error> {
        let Some((holder, positions)) = codes::source_positions(code) else { return Ok(()) };
        let holder = operands.get(holder).map_or(0, |id| id.wrapping_add(u64::from(code == codes::LOCATION)));
        for &position in positions.iter().filter(|&&position| position < operands.len()) {
            each(position, self.place(holder, operands[position])?);
        }
        Ok(())
    }

    /// `holder` is one more than the id of a file or a scope, or zero.
    pub fn place(&mut self, holder: u64, line: u64) -> Result<Place, Error> {
        let Some(id) = holder.checked_sub(1).filter(|_| line != 0) else {
            return Ok(Place::new(0, line));
        };
        let level = usize::from(self.is_local(id));
        let file = match self.paths[level].get(&id) {
            Some(&file) => file,
            None => {
                let file = self.path_hash(id)?;
                *self.paths[level].entry(id).or_insert(file)
            }
        };
        Ok(Place::new(file, line))
    }

    fn path_hash(&self, id: u64) -> Result<u32, Error> {
        let mut record = Record::default();
        let field = |record: &Record<'_>, position: usize| record.operands.get(position)?.checked_sub(1);
        if let Some((position, _)) = codes::source_positions(self.node(id, &mut record)?) {
            let Some(file) = field(&record, position) else { return Ok(0) };
            self.node(file, &mut record)?;
        }
        let string = |position| field(&record, position).and_then(|id| self.string(id)).unwrap_or_default();
        Ok(Place::hash_path(string(2), string(1)))
    }

    fn locate(&self, id: u64) -> (&NodeBlock<'a>, usize) {
        match (id as usize).checked_sub(self.module.len()) {
            None => (self.module, id as usize),
            Some(position) => (&self.function, position),
        }
    }
}

/// The position of the operand that refers to a file's MD5. DWARF has no room for other checksums.
pub fn checksum_position(code: u32, operands: &[u64]) -> Option<usize> {
    matches!((code, operands), (codes::FILE, [_, _, _, MD5, (1..), ..])).then_some(4)
}

pub fn write_strings(writer: &mut Writer, strings: &[impl AsRef<[u8]>]) {
    if strings.is_empty() {
        return;
    }
    let mut blob = pack_lengths(strings.iter().map(|string| string.as_ref().len()));
    let abbreviation = writer.define_abbreviation(&[Literal(codes::STRINGS.into()), Vbr(6), Vbr(6), Blob]);
    writer.begin(abbreviation);
    writer.vbr(strings.len() as u64, 6);
    writer.vbr(blob.len() as u64, 6);
    strings.iter().for_each(|string| blob.extend_from_slice(string.as_ref()));
    writer.blob(&blob);
}
