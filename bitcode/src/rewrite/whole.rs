//! Copies a module record for record, with marks and lasting names, and without what depends on its bytes.

use std::borrow::Cow;

use super::globals::NAME;
use super::nodes::{Nodes, checksum_position, write_strings};
use super::{BLOCK_WIDTH, Marks, Source, names};
use crate::Error;
use crate::bitstream::{BlockInfo, Entry, Record, Records, SubBlock, Writer};
use crate::codes as outer;
use crate::ir::Global;
use crate::ir::codes::{block, function, module};
use crate::metadata::{NodeBlock, codes};

struct Copier<'s, 'a> {
    source: &'s Source<'a>,
    nodes: Nodes<'s, 'a>,
    marks: &'s mut Marks,
    string_table: Vec<u8>,
}

impl Source<'_> {
    pub fn whole(&self, marks: &mut Marks) -> Result<Vec<u8>, Error> {
        let string_table = self.string_table.to_vec();
        let mut copier = Copier { source: self, nodes: Nodes::new(&self.metadata), marks, string_table };
        let mut writer = Writer::with_capacity(1 << 16);
        writer.block(outer::block::MODULE, BLOCK_WIDTH, |writer| copier.module(writer))?;
        writer.string_table(&copier.string_table);
        Ok(writer.finish())
    }
}

impl<'a> Copier<'_, 'a> {
    fn module(&mut self, writer: &mut Writer) -> Result<(), Error> {
        let source = self.source;
        let (mut entries, mut record) = (source.module.enter(&BlockInfo::default()), Record::default());
        let mut names = source.names.iter();
        while let Some(entry) = entries.next(&mut record)? {
            match entry {
                Entry::Record(module::VSTOFFSET | outer::module::HASH) => {}
                Entry::Record(code) => {
                    if Global::is_record(code)
                        && let Some(Cow::Owned(name)) = names.next()
                    {
                        let span = [self.string_table.len(), name.len()].map(|number| number as u64);
                        record.operands[NAME..][..span.len()].copy_from_slice(&span);
                        self.string_table.extend_from_slice(name);
                    }
                    writer.record(code, &record.operands);
                }
                Entry::Block(child) => match child.id {
                    // The first defines abbreviations, and the second says where each body starts.
                    outer::block::BLOCKINFO | block::VALUE_SYMTAB => {}
                    outer::block::GLOBALVAL_SUMMARY => source.write_empty_summary(writer)?,
                    block::METADATA => self.metadata(false, writer)?,
                    block::FUNCTION => writer.block(child.id, BLOCK_WIDTH, |it| self.function(child, it))?,
                    _ => source.copy_block(child, writer)?,
                },
            }
        }
        Ok(())
    }

    fn function(&mut self, body: SubBlock<'a>, writer: &mut Writer) -> Result<(), Error> {
        let info = &self.source.ir.block_info;
        let (mut entries, mut record) = (body.enter(info), Record::default());
        self.nodes.enter(NodeBlock::default());
        while let Some(entry) = entries.next(&mut record)? {
            match entry {
                Entry::Record(code) => {
                    if let (function::DEBUG_LOC, [line, _column, scope, ..]) =
                        (code, &mut record.operands[..])
                    {
                        *line = self.marks.line(self.nodes.place(*scope, *line)?).into();
                    }
                    writer.record(code, &record.operands);
                }
                Entry::Block(child) if child.id == block::METADATA => {
                    self.nodes.enter(NodeBlock::read(Some(child), info)?);
                    self.metadata(true, writer)?;
                }
                Entry::Block(child) => self.source.copy_block(child, writer)?,
            }
        }
        Ok(())
    }

    /// Writes the module's block, or that of the function that has been entered.
    fn metadata(&mut self, is_local: bool, writer: &mut Writer) -> Result<(), Error> {
        let (first, block) =
            if is_local { (self.nodes.module.len(), &self.nodes.function) } else { (0, self.nodes.module) };
        let mut strings: Vec<Cow<'_, [u8]>> =
            block.strings.iter().map(|string| self.marks.name_text(string)).collect();
        let ids = first + strings.len()..first + block.len();
        let (mut record, mut marked, mut nodes) = (Record::default(), Vec::new(), Records::default());
        for id in ids {
            let code = self.nodes.record(id as u64, &mut record)?;
            self.marks.names_reach_further |= self.takes_names_further(code, &record.operands);
            marked.clone_from(&record.operands);
            let mark = |position, place| marked[position] = self.marks.line(place).into();
            self.nodes.lines(code, &record.operands, mark)?;
            if let Some(position) = checksum_position(code, &marked) {
                let own =
                    (marked[position] as usize - 1).checked_sub(first).and_then(|id| strings.get_mut(id));
                // Borrowed means that no other file has had the same checksum replaced.
                if let Some(string @ Cow::Borrowed(_)) = own {
                    *string = self.marks.checksum_text(string).into();
                }
            }
            nodes.push(code, &marked);
        }
        writer.block(block::METADATA, BLOCK_WIDTH, |writer| {
            write_strings(writer, &strings);
            nodes.write(writer);
            if !is_local {
                self.nodes.module.others.write(writer);
            }
        });
        Ok(())
    }

    fn takes_names_further(&self, code: u32, operands: &[u64]) -> bool {
        let has_mark = |position: usize| {
            let string = operands[position].checked_sub(1).and_then(|id| self.nodes.string(id));
            string.is_some_and(|string| names::lines(string).next().is_some())
        };
        let mut others =
            codes::optional_references(code, operands).filter(|&it| !names::is_only_copied(code, it));
        names::asks_for_name_table(code, operands)
            || self.marks.named.as_ref().is_some_and(|named| !named.is_empty()) && others.any(has_mark)
    }
}
