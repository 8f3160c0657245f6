//! Moves the modules that an index names into a folder.

use crate::bitstream::{BlockInfo, Entry, Record, SubBlock, Writer};
use crate::codes::{block, module_strtab};
use crate::{Container, Error};

/// The same index, with `prefix` before each module's path.
pub fn with_path_prefix(index: &[u8], prefix: &[u8]) -> Result<Vec<u8>, Error> {
    let container = Container::parse(index)?;
    let mut writer = Writer::with_capacity(2 * index.len());
    copy(container.modules[0], prefix, &mut writer)?;
    writer.string_table(container.string_table);
    Ok(writer.finish())
}

fn copy(original: SubBlock<'_>, prefix: &[u8], writer: &mut Writer) -> Result<(), Error> {
    let (mut block, mut record) = (original.enter(&BlockInfo::default()), Record::default());
    writer.block(original.id, 3, |writer| {
        while let Some(entry) = block.next(&mut record)? {
            match entry {
                Entry::Block(child) if original.id == block::MODULE && child.id != block::MODULE => {
                    copy(child, prefix, writer)?
                }
                Entry::Block(_) => return Err(block.damage("a block that no index has")),
                Entry::Record(code) => {
                    if (original.id, code) == (block::MODULE_STRTAB, module_strtab::ENTRY) {
                        // The module's number comes first.
                        let start = record.operands.len().min(1);
                        record.operands.splice(start..start, prefix.iter().map(|&byte| byte.into()));
                    }
                    writer.record(code, &record.operands);
                }
            }
        }
        Ok(())
    })
}
