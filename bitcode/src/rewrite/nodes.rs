//! The parts of metadata that an edit moves: lines and checksums.

use std::ops::Deref;

use hashbrown::HashMap;

use super::Place;
use crate::Error;
use crate::bitstream::Encoding::{Blob, Literal, Vbr};
use crate::bitstream::{Record, Writer, pack_lengths};
use crate::metadata::{LazyMetadata, NodeBlock, codes};

const MD5: u64 = 1;

/// Metadata that knows in which file each of its lines is.
pub struct Nodes<'s, 'a> {
    metadata: LazyMetadata<'s, 'a>,
    /// The hash of each scope's or file's path, for the module's ids and for the function's.
    paths: [HashMap<u64, u32>; 2],
}

impl<'s, 'a> Deref for Nodes<'s, 'a> {
    type Target = LazyMetadata<'s, 'a>;

    fn deref(&self) -> &Self::Target {
        &self.metadata
    }
}

impl<'s, 'a> Nodes<'s, 'a> {
    pub fn new(module: &'s NodeBlock<'a>) -> Self {
        Self { metadata: LazyMetadata::outside_functions(module), paths: Default::default() }
    }

    pub fn enter(&mut self, function: NodeBlock<'a>) {
        self.metadata.function = function;
        self.paths[1].clear();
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
        if let Some((position, _)) = codes::source_positions(self.record(id, &mut record)?) {
            let Some(file) = field(&record, position) else { return Ok(0) };
            self.record(file, &mut record)?;
        }
        let string = |position| field(&record, position).and_then(|id| self.string(id)).unwrap_or_default();
        Ok(Place::hash_path(string(2), string(1)))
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
