//! Bitcode as a flat list that is easy to edit.

use thindb_bitcode::bitstream::{Block, BlockInfo, Encoding, Entry, Record, Writer};

/// LLVM's `BlockIDs`.
pub mod block {
    pub const BLOCKINFO: u32 = 0;
    pub const MODULE: u32 = 8;
    pub const PARAMATTR: u32 = 9;
    pub const PARAMATTR_GROUP: u32 = 10;
    pub const CONSTANTS: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const METADATA: u32 = 15;
    pub const METADATA_ATTACHMENT: u32 = 16;
    pub const TYPE: u32 = 17;
    pub const MODULE_STRTAB: u32 = 19;
    pub const SUMMARY: u32 = 20;
    pub const STRTAB: u32 = 23;
    pub const SYMTAB: u32 = 25;
}

/// `INDEX_OFFSET` and `INDEX`. They hold bit positions, which writing moves, and readers do without them.
const METADATA_INDEX: [u32; 2] = [38, 39];
const DEEPEST: usize = 8;

#[derive(Clone)]
pub enum Item {
    Enter(u32),
    Record(Fields),
    End,
}

#[derive(Clone)]
pub struct Fields {
    pub block: u32,
    pub code: u32,
    pub operands: Vec<u64>,
    pub blob: Vec<u8>,
}

/// `None` unless every block is readable.
pub fn read(bytes: &[u8]) -> Option<Vec<Item>> {
    let (mut items, mut info, mut record) = (Vec::new(), BlockInfo::default(), Record::default());
    let mut open = vec![(u32::MAX, Block::top_level(bytes).ok()?)];
    while let Some((id, entries)) = open.last_mut() {
        match entries.next(&mut record).ok()? {
            Some(Entry::Block(child)) if child.id == block::BLOCKINFO => {
                info = BlockInfo::read(child).ok()?
            }
            Some(Entry::Block(child)) => {
                items.push(Item::Enter(child.id));
                open.push((open.len() < DEEPEST).then(|| (child.id, child.enter(&info)))?);
            }
            Some(Entry::Record(code)) if *id == block::METADATA && METADATA_INDEX.contains(&code) => {}
            Some(Entry::Record(code)) => {
                let (operands, blob) = (record.operands.clone(), record.blob.to_vec());
                items.push(Item::Record(Fields { block: *id, code, operands, blob }));
            }
            None => {
                open.pop();
                items.extend(open.last().map(|_| Item::End));
            }
        }
    }
    Some(items)
}

/// The first record of this kind.
pub fn find(items: &mut [Item], block: u32, code: u32) -> &mut Fields {
    let found = items.iter_mut().find_map(|item| match item {
        Item::Record(fields) if (fields.block, fields.code) == (block, code) => Some(fields),
        _ => None,
    });
    found.unwrap_or_else(|| panic!("block {block} has no record {code}"))
}

/// Records outside any block are left out.
pub fn write(items: &[Item]) -> Vec<u8> {
    // Each blob needs an abbreviation.
    let blobs = items.iter().filter(|item| matches!(item, Item::Record(it) if !it.blob.is_empty()));
    let width = (blobs.count() + 4).ilog2() + 1;
    let (mut writer, mut items) = (Writer::with_capacity(0), items.iter());
    while let Some(item) = items.next() {
        if let Item::Enter(id) = *item {
            write_block(id, width, &mut items, &mut writer);
        }
    }
    writer.finish()
}

fn write_block(id: u32, width: u32, items: &mut std::slice::Iter<'_, Item>, writer: &mut Writer) {
    writer.block(id, width, |writer| {
        loop {
            match items.next() {
                Some(&Item::Enter(child)) => write_block(child, width, items, writer),
                Some(Item::Record(fields)) => fields.write(writer),
                Some(Item::End) | None => return,
            }
        }
    });
}

impl Fields {
    fn write(&self, writer: &mut Writer) {
        if self.blob.is_empty() {
            return writer.record(self.code, &self.operands);
        }
        let literals = [self.code.into()].into_iter().chain(self.operands.iter().copied());
        let encodings: Vec<_> = literals.map(Encoding::Literal).chain([Encoding::Blob]).collect();
        let abbreviation = writer.define_abbreviation(&encodings);
        writer.begin(abbreviation);
        writer.blob(&self.blob);
    }
}
