use std::ops::Range;
use std::sync::Arc;

use super::{
    DEFINE_ABBREV, END_BLOCK, ENTER_SUBBLOCK, Encoding, FIRST_ABBREVIATION, MAGIC, TOP_LEVEL_WIDTH,
    UNABBREV_RECORD,
};
use crate::Error;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
const MAXIMUM_WIDTH: u64 = 32;
/// Literal fields take no room in a record, so without a limit a few bits could stand for any number of them.
const MOST_FIELDS: usize = 64;
/// Each is looked at whenever a block is entered.
const MOST_SHARED_ABBREVIATIONS: usize = 1024;
const SETBID: u32 = 1;
const TOP_LEVEL: u32 = u32::MAX;

type Abbreviation = Arc<[Encoding]>;

/// A position among the entries of one block.
pub struct Block<'a> {
    id: u32,
    bits: Bits<'a>,
    end: usize,
    width: u32,
    abbreviations: Vec<Abbreviation>,
    /// Where the latest entry starts.
    entry_start: usize,
}

pub enum Entry<'a> {
    /// A record with this code. Its operands are in the [`Record`] that was passed in.
    Record(u32),
    Block(SubBlock<'a>),
}

/// A buffer for one record at a time.
#[derive(Default)]
pub struct Record<'a> {
    pub operands: Vec<u64>,
    pub blob: &'a [u8],
}

/// A block that its parent has stepped over. It costs nothing unless it is entered.
#[derive(Clone, Copy)]
pub struct SubBlock<'a> {
    pub id: u32,
    bits: Bits<'a>,
    end: usize,
    width: u32,
}

/// The abbreviations that a module declares once for all blocks of a kind.
#[derive(Default)]
pub struct BlockInfo(Vec<(u32, Abbreviation)>);

impl<'a> SubBlock<'a> {
    pub fn enter(self, info: &BlockInfo) -> Block<'a> {
        let inherited = info.0.iter().filter(|(id, _)| *id == self.id);
        let abbreviations = inherited.map(|(_, abbreviation)| abbreviation.clone()).collect();
        Block {
            id: self.id,
            bits: self.bits,
            end: self.end,
            width: self.width,
            abbreviations,
            entry_start: 0,
        }
    }
}

impl BlockInfo {
    pub fn read(block: SubBlock<'_>) -> Result<Self, Error> {
        let mut block = block.enter(&Self::default());
        let mut record = Record::default();
        let mut info = Self::default();
        let mut subject = None;
        loop {
            let entry = block.next(&mut record)?;
            let defined = std::mem::take(&mut block.abbreviations);
            if let Some(subject) = subject {
                info.0.extend(defined.into_iter().map(|abbreviation| (subject, abbreviation)));
            }
            if info.0.len() > MOST_SHARED_ABBREVIATIONS {
                return Err(Error::Unsupported("the module shares more than 1,024 abbreviations"));
            }
            match entry {
                Some(Entry::Record(SETBID)) => subject = record.operands.first().map(|&id| id as u32),
                Some(_) => {}
                None => return Ok(info),
            }
        }
    }
}

impl<'a> Block<'a> {
    /// The outermost level of a stream, which holds only blocks.
    pub fn top_level(bytes: &'a [u8]) -> Result<Self, Error> {
        if !bytes.starts_with(&MAGIC) {
            return Err(Error::NotBitcode);
        }
        let bits = Bits { bytes, position: MAGIC.len() * 8 };
        Ok(Self {
            id: TOP_LEVEL,
            bits,
            end: bytes.len() * 8,
            width: TOP_LEVEL_WIDTH,
            abbreviations: Vec::new(),
            entry_start: 0,
        })
    }

    pub fn next(&mut self, record: &mut Record<'a>) -> Result<Option<Entry<'a>>, Error> {
        // As in LLVM, a tail too short for a block is padding.
        if self.id == TOP_LEVEL && self.remaining() <= 64 {
            return Ok(None);
        }
        loop {
            if self.remaining() < self.width as usize {
                return Err(self.damage("a block without an end"));
            }
            self.entry_start = self.bits.position;
            match self.bits.fixed(self.width) {
                END_BLOCK => return Ok(None),
                ENTER_SUBBLOCK => return self.step_over_block().map(|block| Some(Entry::Block(block))),
                DEFINE_ABBREV => self.define_abbreviation()?,
                form => {
                    let code;
                    (code, self.bits) = self.record(form, self.bits, record)?;
                    return Ok(Some(Entry::Record(code)));
                }
            }
        }
    }

    /// The bits at which the latest entry starts and ends.
    pub fn entry_bits(&self) -> Range<usize> {
        self.entry_start..self.bits.position
    }

    /// Goes on from the entry that starts at this bit.
    pub fn seek(&mut self, position: usize) {
        self.bits.position = position.min(self.end);
    }

    /// Reads the record that starts with these bits and ends within them, and returns its code.
    pub fn record_at(&self, room: Range<usize>, record: &mut Record<'a>) -> Result<u32, Error> {
        let mut bits = Bits { position: room.start.min(self.end), ..self.bits };
        let form = bits.fixed(self.width);
        let (code, bits) = self.record(form, bits, record)?;
        if bits.position <= room.end { Ok(code) } else { Err(self.damage("records that overlap")) }
    }

    #[inline(always)]
    fn record(&self, form: u64, bits: Bits<'a>, record: &mut Record<'a>) -> Result<(u32, Bits<'a>), Error> {
        let read = match form {
            UNABBREV_RECORD => self.unabbreviated(bits, record),
            id => self.abbreviated(id.wrapping_sub(FIRST_ABBREVIATION) as usize, bits, record),
        };
        match read {
            Some((code, bits)) if bits.position <= self.end => Ok((code as u32, bits)),
            _ => Err(self.damage("an unreadable record")),
        }
    }

    /// Steps over nested blocks.
    pub fn next_record(&mut self, record: &mut Record<'a>) -> Result<Option<u32>, Error> {
        loop {
            match self.next(record)? {
                Some(Entry::Record(code)) => return Ok(Some(code)),
                Some(Entry::Block(_)) => {}
                None => return Ok(None),
            }
        }
    }

    pub fn damage(&self, problem: &'static str) -> Error {
        match self.id {
            TOP_LEVEL => Error::Damaged(problem),
            block => Error::DamagedAt { problem, block, bit: self.bits.position },
        }
    }

    fn remaining(&self) -> usize {
        self.end.saturating_sub(self.bits.position)
    }

    fn step_over_block(&mut self) -> Result<SubBlock<'a>, Error> {
        let id = self.bits.vbr(8) as u32;
        let width = self.bits.vbr(4);
        self.bits.align();
        let length = self.bits.fixed(32) as usize * 32;
        if length > self.remaining() && self.id == TOP_LEVEL {
            return Err(Error::Truncated);
        }
        if length > self.remaining() || id == TOP_LEVEL || !(2..=MAXIMUM_WIDTH).contains(&width) {
            return Err(self.damage("a bad block header"));
        }
        let block = SubBlock { id, bits: self.bits, end: self.bits.position + length, width: width as u32 };
        self.bits.position = block.end;
        Ok(block)
    }

    fn define_abbreviation(&mut self) -> Result<(), Error> {
        let encodings = self
            .bits
            .length(5, self.end)
            .and_then(|count| (0..count).map(|_| self.bits.encoding()).collect::<Option<Abbreviation>>());
        let abbreviation = encodings.filter(|encodings| is_well_formed(encodings));
        let abbreviation = abbreviation.ok_or_else(|| self.damage("a bad abbreviation"))?;
        if abbreviation.len() > MOST_FIELDS {
            return Err(Error::Unsupported("an abbreviation has more than 64 fields"));
        }
        self.abbreviations.push(abbreviation);
        Ok(())
    }

    fn unabbreviated(&self, mut bits: Bits<'a>, record: &mut Record<'a>) -> Option<(u64, Bits<'a>)> {
        let code = bits.vbr(6);
        let count = bits.length(6, self.end)?;
        record.blob = &[];
        record.operands.clear();
        record.operands.extend((0..count).map(|_| bits.vbr(6)));
        Some((code, bits))
    }

    fn abbreviated(
        &self,
        index: usize,
        mut bits: Bits<'a>,
        record: &mut Record<'a>,
    ) -> Option<(u64, Bits<'a>)> {
        let mut encodings = self.abbreviations.get(index)?.iter().copied();
        let code = bits.scalar(encodings.next()?);
        record.blob = &[];
        record.operands.clear();
        while let Some(encoding) = encodings.next() {
            match encoding {
                Encoding::Array => {
                    let element = encodings.next()?;
                    let count = bits.length(6, self.end)?;
                    record.operands.extend((0..count).map(|_| bits.scalar(element)));
                }
                Encoding::Blob => {
                    let size = bits.length(6, self.end)?;
                    bits.align();
                    record.blob = bits.bytes.get(bits.position / 8..)?.get(..size)?;
                    bits.position += size * 8;
                    bits.align();
                }
                scalar => record.operands.push(bits.scalar(scalar)),
            }
        }
        Some((code, bits))
    }
}

/// Numbers packed end to end in chunks of six bits, as a metadata block stores the lengths of its strings.
/// They are zero past the end.
pub fn packed_lengths(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let mut bits = Bits { bytes, position: 0 };
    std::iter::repeat_with(move || bits.vbr(6))
}

/// A code and other scalars, then at most one array or blob. Elements take at least one bit, so the size of the
/// input bounds an array's length.
fn is_well_formed(encodings: &[Encoding]) -> bool {
    use Encoding::{Array, Blob, Char6, Fixed, Vbr};
    let scalars = match encodings {
        [scalars @ .., Array, Fixed(_) | Vbr(_) | Char6] | [scalars @ .., Blob] | scalars => scalars,
    };
    !scalars.is_empty() && !scalars.iter().any(|encoding| matches!(encoding, Array | Blob))
}

/// Reads zeros past the end, so that callers check their position once per record and not once per field.
#[derive(Clone, Copy)]
struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Bits<'_> {
    /// At least 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    #[inline(always)]
    fn vbr(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let mut value = chunk & (more - 1);
        let mut shift = width - 1;
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            shift += width - 1;
        }
        value
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding) -> u64 {
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Vbr(width) => self.vbr(width),
            Encoding::Char6 => u64::from(CHAR6[self.fixed(6) as usize]),
            Encoding::Array | Encoding::Blob => {
                unreachable!("abbreviations are checked where they are defined")
            }
        }
    }

    /// A count of items, if there is a bit left for each.
    #[inline(always)]
    fn length(&mut self, width: u32, end: usize) -> Option<usize> {
        let count = self.vbr(width);
        (count <= end.saturating_sub(self.position) as u64).then_some(count as usize)
    }

    fn encoding(&mut self) -> Option<Encoding> {
        if self.fixed(1) == 1 {
            return Some(Encoding::Literal(self.vbr(8)));
        }
        match self.fixed(3) {
            kind @ (1 | 2) => match (kind, self.vbr(5)) {
                (_, 0) => Some(Encoding::Literal(0)),
                (1, width @ 1..=MAXIMUM_WIDTH) => Some(Encoding::Fixed(width as u32)),
                (2, width @ 2..=MAXIMUM_WIDTH) => Some(Encoding::Vbr(width as u32)),
                _ => None,
            },
            3 => Some(Encoding::Array),
            4 => Some(Encoding::Char6),
            5 => Some(Encoding::Blob),
            _ => None,
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}
