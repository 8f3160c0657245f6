//! A module, opened for rewriting. Function bodies and metadata stay unread until they are needed.

use std::borrow::Cow;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};

use super::BLOCK_WIDTH;
use super::globals::layout;
use crate::bitstream::{BlockInfo, Entry, Record, Records, SubBlock, Writer};
use crate::codes::{self as outer, summary};
use crate::ir::codes::{block, constants, types};
use crate::ir::{Global, GlobalKind, Ir, text};
use crate::metadata::NodeBlock;
use crate::{Container, Error, Linkage};

pub struct Source<'a> {
    pub(super) ir: Ir<'a>,
    pub(super) module: SubBlock<'a>,
    pub(super) string_table: &'a [u8],
    /// By value id, the name that backends know it by.
    pub(super) names: Vec<Cow<'a, [u8]>>,
    pub(super) globals: Records<u64>,
    /// The module's other records.
    pub(super) header: Records<u64>,
    pub(super) blocks: Vec<SubBlock<'a>>,
    summary: SubBlock<'a>,
    pub(super) types: Records<u64>,
    /// By type id.
    pub(super) type_names: HashMap<usize, BString>,
    /// Each starts with its number, and they count from one.
    pub(super) attribute_groups: Records<u64>,
    pub(super) attribute_lists: Records<u64>,
    pub(super) constants: Records<u64>,
    metadata_kinds: Records<u64>,
    pub(super) metadata: NodeBlock<'a>,
}

impl<'a> Source<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        let container = Container::parse(bytes)?;
        let [module] = container.modules[..] else { return Err(Error::Unsupported("the LTO unit is split")) };
        let ir = Ir::read(module, container.string_table)?;
        let (mut globals, mut header, mut blocks) = (Records::default(), Records::default(), Vec::new());
        let (mut entries, mut record) = (module.enter(&BlockInfo::default()), Record::default());
        while let Some(entry) = entries.next(&mut record)? {
            match entry {
                Entry::Block(child) if child.id == block::FUNCTION => {}
                Entry::Block(child) => blocks.push(child),
                Entry::Record(code) if Global::is_record(code) => globals.push(code, &record.operands),
                Entry::Record(code) => header.push(code, &record.operands),
            }
        }
        let summary = blocks.iter().copied().find(|child| child.id == outer::block::GLOBALVAL_SUMMARY);
        let summary = summary.ok_or(Error::Unsupported("the module is not for ThinLTO"))?;
        let table = |id, skipped| {
            let mut records = Records::default();
            let mut found = blocks.iter().filter(|child| child.id == id);
            found.try_for_each(|child| records.read(child.enter(&ir.block_info), skipped)).map(|()| records)
        };
        let (mut type_table, mut type_names) = (Records::default(), HashMap::new());
        for (code, fields) in table(block::TYPE_NEW, Some(types::NUMENTRY))?.iter() {
            match code {
                types::STRUCT_NAME => drop(type_names.insert(type_table.len(), text(fields))),
                _ => type_table.push(code, fields),
            }
        }

        let mut source = Self {
            module,
            string_table: container.string_table,
            names: ir.globals.iter().map(|global| global.name.into()).collect(),
            globals,
            header,
            types: type_table,
            type_names,
            attribute_groups: table(block::PARAMATTR_GROUP, None)?,
            attribute_lists: table(block::PARAMATTR, None)?,
            constants: table(outer::block::CONSTANTS, Some(constants::SETTYPE))?,
            metadata_kinds: table(block::METADATA_KIND, None)?,
            metadata: NodeBlock::read(ir.metadata, &ir.block_info)?,
            blocks,
            summary,
            ir,
        };
        source.name_by_content()?;
        Ok(source)
    }

    /// The compiler numbers private constants, such as `.str.12`, so one more string renames all that follow.
    /// They are named after their contents instead.
    fn name_by_content(&mut self) -> Result<(), Error> {
        let numbered: Vec<(usize, &[u8])> =
            (0..self.names.len()).filter_map(|id| Some((id, self.stem_if_numbered(id)?))).collect();
        numbered.iter().for_each(|&(id, stem)| self.names[id] = stem.into());
        let gists: Vec<u32> = numbered.iter().map(|&(id, _)| self.gist(id)).collect();
        let mut taken: HashSet<Cow<'a, [u8]>> = self.names.iter().cloned().collect();
        let mut repeats = HashMap::new();
        for ((id, stem), gist) in numbered.into_iter().zip(gists) {
            let counts = repeats.entry((stem, gist)).or_insert(0u32..);
            let mut candidates =
                counts.map(|count| [stem, format!(".{:08x}", gist.wrapping_add(count)).as_bytes()].concat());
            let free = candidates.find(|name| taken.insert(name.clone().into()));
            self.names[id] = free.ok_or(Error::Unsupported("the module has too many constants"))?.into();
        }
        Ok(())
    }

    fn stem_if_numbered(&self, id: usize) -> Option<&'a [u8]> {
        let global = &self.ir.globals[id];
        let (code, fields) = self.globals.get(id)?;
        // A section or a comdat suggests that something else knows the name.
        let is_free = global.linkage == Linkage::Private
            && global.kind == GlobalKind::Variable { is_constant: true }
            && global.comdat.is_none()
            && layout(code).section.and_then(|position| fields.get(position)) == Some(&0);
        let stem = match global.name {
            // The middle is a hash of all the module's public names.
            name if name.starts_with(b"anon.") => b"anon",
            name @ (b".str" | b"str") => name,
            name => numbered_stem(name)?,
        };
        (is_free && !self.ir.assembly.contains_str(global.name)).then_some(stem)
    }

    /// The record's code, and the name.
    pub(super) fn metadata_kind(&self, kind: u64) -> Option<(u32, &[u64])> {
        // They are numbered in order.
        let (code, fields) = self.metadata_kinds.get(kind as usize)?;
        Some((code, fields.strip_prefix(&[kind])?))
    }

    /// Copies a block that holds nothing to rewrite.
    pub(super) fn copy_block(&self, child: SubBlock<'a>, writer: &mut Writer) -> Result<(), Error> {
        let (mut entries, mut record) = (child.enter(&self.ir.block_info), Record::default());
        writer.block(child.id, BLOCK_WIDTH, |writer| {
            while let Some(entry) = entries.next(&mut record)? {
                match entry {
                    Entry::Record(code) if record.blob.is_empty() => writer.record(code, &record.operands),
                    _ => return Err(Error::Unsupported("a block holds more than plain records")),
                }
            }
            Ok(())
        })
    }

    /// A backend takes all summaries from its index, but knows a ThinLTO module by this block.
    pub(super) fn write_empty_summary(&self, writer: &mut Writer) -> Result<(), Error> {
        let (mut entries, mut record) = (self.summary.enter(&self.ir.block_info), Record::default());
        writer.block(self.summary.id, BLOCK_WIDTH, |writer| {
            while let Some(code @ (summary::VERSION | summary::FLAGS)) = entries.next_record(&mut record)? {
                writer.record(code, &record.operands);
            }
            Ok(())
        })
    }
}

/// What comes before the number that LLVM appends to tell equal names apart.
pub(super) fn numbered_stem(name: &[u8]) -> Option<&[u8]> {
    let (stem, suffix) = name.rsplit_once_str(".")?;
    (!stem.is_empty() && suffix.first()?.is_ascii_digit()).then_some(stem)
}
