//! The outermost structure of a bitcode file.

use crate::Error;
use crate::bitstream::{Block, BlockInfo, Entry, MAGIC, Record, SubBlock};
use crate::codes::block;

const WRAPPER_MAGIC: [u8; 4] = 0x0B17_C0DE_u32.to_le_bytes();

/// Four bytes are enough to tell.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) || bytes.starts_with(&WRAPPER_MAGIC)
}

pub struct Container<'a> {
    /// At least one.
    pub modules: Vec<SubBlock<'a>>,
    pub string_table: &'a [u8],
    pub(crate) symbol_table: Option<&'a [u8]>,
}

impl<'a> Container<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut stream = Block::top_level(unwrapped(bytes).ok_or(Error::Truncated)?)?;
        let (mut modules, mut string_table, mut symbol_table) = (Vec::new(), None, None);
        while let Some(entry) = stream.next(&mut Record::default())? {
            let Entry::Block(child) = entry else { continue };
            match child.id {
                block::MODULE => modules.push(child),
                block::STRTAB if string_table.is_none() => string_table = Some(blob_of(child)?),
                block::SYMTAB if symbol_table.is_none() => symbol_table = Some(blob_of(child)?),
                _ => {}
            }
        }
        // The string table comes last, so a file cut at a block boundary lacks it.
        let string_table = string_table.filter(|_| !modules.is_empty()).ok_or(Error::Truncated)?;
        Ok(Self { modules, string_table, symbol_table })
    }
}

fn unwrapped(bytes: &[u8]) -> Option<&[u8]> {
    if !bytes.starts_with(&WRAPPER_MAGIC) {
        return Some(bytes);
    }
    let [_magic, _version, offset, size, ..] = bytes.as_chunks().0 else { return None };
    bytes.get(u32::from_le_bytes(*offset) as usize..)?.get(..u32::from_le_bytes(*size) as usize)
}

fn blob_of(block: SubBlock<'_>) -> Result<&[u8], Error> {
    let mut record = Record::default();
    block.enter(&BlockInfo::default()).next_record(&mut record)?;
    Ok(record.blob)
}
