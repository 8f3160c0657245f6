//! LLVM's bitstream container: nested blocks of records, compressed by abbreviations.

mod reader;
mod records;
mod writer;

pub use reader::{Block, BlockInfo, Entry, Record, SubBlock, packed_lengths};
pub(crate) use records::Records;
pub use writer::{AbbreviationId, Writer, pack_lengths};

pub const MAGIC: [u8; 4] = *b"BC\xC0\xDE";

const TOP_LEVEL_WIDTH: u32 = 2;

const END_BLOCK: u64 = 0;
const ENTER_SUBBLOCK: u64 = 1;
const DEFINE_ABBREV: u64 = 2;
const UNABBREV_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// How an abbreviation stores one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Literal(u64),
    Fixed(u32),
    Vbr(u32),
    Char6,
    /// A length, then that many values in the encoding that follows.
    Array,
    Blob,
}
