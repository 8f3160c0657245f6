//! A list of records, end to end.

use super::{Block, Record, Writer};
use crate::Error;

#[derive(Hash)]
pub struct Records<T> {
    /// Each one's code, and where its fields end.
    heads: Vec<(u32, usize)>,
    fields: Vec<T>,
}

impl<T> Default for Records<T> {
    fn default() -> Self {
        Self { heads: Vec::new(), fields: Vec::new() }
    }
}

impl<T: Copy> Records<T> {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn push(&mut self, code: u32, fields: &[T]) {
        self.fields.extend_from_slice(fields);
        self.heads.push((code, self.fields.len()));
    }

    pub fn get(&self, position: usize) -> Option<(u32, &[T])> {
        let &(code, end) = self.heads.get(position)?;
        let start = position.checked_sub(1).map_or(0, |previous| self.heads[previous].1);
        Some((code, &self.fields[start..end]))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &[T])> {
        (0..self.len()).filter_map(|position| self.get(position))
    }
}

impl Records<u64> {
    /// Adds the block's records, except those with the code `skipped`.
    pub fn read(&mut self, mut block: Block<'_>, skipped: Option<u32>) -> Result<(), Error> {
        let mut record = Record::default();
        while let Some(code) = block.next_record(&mut record)? {
            if Some(code) != skipped {
                self.push(code, &record.operands);
            }
        }
        Ok(())
    }

    pub fn write(&self, writer: &mut Writer) {
        self.iter().for_each(|(code, fields)| writer.record(code, fields));
    }
}
