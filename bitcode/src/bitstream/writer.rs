use super::{
    DEFINE_ABBREV, END_BLOCK, ENTER_SUBBLOCK, Encoding, FIRST_ABBREVIATION, MAGIC, TOP_LEVEL_WIDTH,
    UNABBREV_RECORD,
};
use crate::codes::{block, strtab};

pub struct Writer {
    bytes: Vec<u8>,
    /// Fewer than 32 bits that are not in `bytes` yet.
    pending: u64,
    pending_bits: u32,
    width: u32,
    next_abbreviation: u64,
}

#[derive(Clone, Copy)]
pub struct AbbreviationId(u64);

/// The counterpart of [`packed_lengths`](super::packed_lengths).
pub fn pack_lengths(lengths: impl Iterator<Item = usize>) -> Vec<u8> {
    let mut writer = Writer::with_capacity(0);
    lengths.for_each(|length| writer.vbr(length as u64, 6));
    writer.align();
    writer.bytes.split_off(MAGIC.len())
}

impl Writer {
    pub fn with_capacity(capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity);
        bytes.extend(MAGIC);
        Self {
            bytes,
            pending: 0,
            pending_bits: 0,
            width: TOP_LEVEL_WIDTH,
            next_abbreviation: FIRST_ABBREVIATION,
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    /// Writes a block whose abbreviation ids take `width` bits.
    pub fn block<T>(&mut self, id: u32, width: u32, contents: impl FnOnce(&mut Self) -> T) -> T {
        self.fixed(ENTER_SUBBLOCK, self.width);
        self.vbr(id.into(), 8);
        self.vbr(width.into(), 4);
        self.align();
        self.fixed(0, 32);
        let start = self.bytes.len();
        let outer = (self.width, self.next_abbreviation);
        (self.width, self.next_abbreviation) = (width, FIRST_ABBREVIATION);
        let result = contents(self);
        self.fixed(END_BLOCK, self.width);
        self.align();
        (self.width, self.next_abbreviation) = outer;
        let words = ((self.bytes.len() - start) / 4) as u32;
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
        result
    }

    /// Writes a file's last block, which holds the names that records refer to.
    pub fn string_table(&mut self, strings: &[u8]) {
        self.block(block::STRTAB, 3, |writer| {
            let blob = writer.define_abbreviation(&[Encoding::Literal(strtab::BLOB.into()), Encoding::Blob]);
            writer.begin(blob);
            writer.blob(strings);
        });
    }

    pub fn record(&mut self, code: u32, operands: &[u64]) {
        self.fixed(UNABBREV_RECORD, self.width);
        self.vbr(code.into(), 6);
        self.vbr(operands.len() as u64, 6);
        for &operand in operands {
            self.vbr(operand, 6);
        }
    }

    pub fn define_abbreviation(&mut self, encodings: &[Encoding]) -> AbbreviationId {
        self.fixed(DEFINE_ABBREV, self.width);
        self.vbr(encodings.len() as u64, 5);
        for &encoding in encodings {
            let (kind, width) = match encoding {
                Encoding::Literal(value) => {
                    self.fixed(1, 1);
                    self.vbr(value, 8);
                    continue;
                }
                Encoding::Fixed(width) => (1, Some(width)),
                Encoding::Vbr(width) => (2, Some(width)),
                Encoding::Array => (3, None),
                Encoding::Char6 => (4, None),
                Encoding::Blob => (5, None),
            };
            self.fixed(kind << 1, 4);
            if let Some(width) = width {
                self.vbr(width.into(), 5);
            }
        }
        self.next_abbreviation += 1;
        AbbreviationId(self.next_abbreviation - 1)
    }

    /// Starts an abbreviated record. The caller writes its fields as the abbreviation says.
    #[inline]
    pub fn begin(&mut self, abbreviation: AbbreviationId) {
        self.fixed(abbreviation.0, self.width);
    }

    #[inline]
    pub fn fixed(&mut self, value: u64, width: u32) {
        debug_assert!(width <= 32 && value >> width == 0);
        self.pending |= value << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    #[inline]
    pub fn vbr(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    /// An array of `width`-bit elements.
    #[inline]
    pub fn array(&mut self, elements: impl ExactSizeIterator<Item = u64>, width: u32) {
        self.vbr(elements.len() as u64, 6);
        for element in elements {
            self.fixed(element, width);
        }
    }

    pub fn blob(&mut self, blob: &[u8]) {
        self.vbr(blob.len() as u64, 6);
        self.align();
        self.bytes.extend_from_slice(blob);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    fn align(&mut self) {
        self.fixed(0, (32 - self.pending_bits) % 32);
    }
}
