//! A function's records as they are stored, with each number that belongs to a table marked as such.

use super::fields::Fields;
use crate::bitstream::{Entry, SubBlock};

#[derive(Clone, Copy)]
pub enum Field {
    Literal(u64),
    Type(u64),
    Attributes(u64),
    Value(u32, Form),
    Metadata(u32, Form),
}

/// How a record stores an id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Plain,
    /// One more than the id, because zero means none.
    Optional,
    /// How far it is below this value id. It wraps around at 32 bits.
    Behind(u32),
    /// The same, with the sign in the lowest bit.
    Signed(u32),
}

#[derive(Default)]
pub struct Transcript<'a> {
    pub blocks: Vec<SubBlock<'a>>,
    /// The code, the id of the next value, and the count of fields.
    records: Vec<(u32, u32, usize)>,
    fields: Vec<Field>,
}

impl<'a> Transcript<'a> {
    /// The code, the id of the next value, and the fields.
    pub fn records(&self) -> impl Iterator<Item = (u32, u32, &[Field])> {
        let mut rest = self.fields.as_slice();
        self.records.iter().map(move |&(code, next_value, count)| {
            (code, next_value, rest.split_off(..count).expect("they are counted"))
        })
    }

    /// A record's fields are literals until they are marked.
    pub(super) fn note(&mut self, entry: &Entry<'a>, fields: &[u64], next_value: u32) {
        match *entry {
            Entry::Block(block) => self.blocks.push(block),
            Entry::Record(code) => {
                self.records.push((code, next_value, fields.len()));
                self.fields.extend(fields.iter().map(|&field| Field::Literal(field)));
            }
        }
    }
}

/// Says what the field is that comes before the `unread` ones of the latest record.
#[inline]
pub(super) fn mark(transcript: &mut Option<Transcript<'_>>, unread: &Fields<'_>, field: Field) {
    if let Some(Transcript { fields, .. }) = transcript {
        let position = fields.len() - unread.0.len() - 1;
        fields[position] = field;
    }
}
