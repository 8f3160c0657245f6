//! All the assembly text in a module, without decoding any instruction.

use bstr::BString;

use super::{codes, fields};
use crate::bitstream::{Block, BlockInfo, Entry, Record};
use crate::codes::block;
use crate::{Container, Error};

/// The module's own assembly, and each inline assembly string of its functions.
pub fn assembly(bytes: &[u8]) -> Result<Vec<BString>, Error> {
    let mut info = BlockInfo::default();
    let mut module = Container::parse(bytes)?.modules[0].enter(&info);
    let (mut record, mut texts) = (Record::default(), Vec::new());
    while let Some(entry) = module.next(&mut record)? {
        match entry {
            Entry::Record(codes::module::ASM) => texts.push(fields::text(&record.operands)),
            Entry::Block(child) => match child.id {
                block::BLOCKINFO => info = BlockInfo::read(child)?,
                block::CONSTANTS => read_constants(child.enter(&info), &mut texts)?,
                block::FUNCTION => read_function(child.enter(&info), &info, &mut texts)?,
                _ => {}
            },
            Entry::Record(_) => {}
        }
    }
    Ok(texts)
}

/// A function's constants come before its first instruction.
fn read_function(mut body: Block<'_>, info: &BlockInfo, texts: &mut Vec<BString>) -> Result<(), Error> {
    loop {
        match body.next(&mut Record::default())? {
            Some(Entry::Block(child)) if child.id == block::CONSTANTS => {
                read_constants(child.enter(info), texts)?
            }
            Some(Entry::Block(_) | Entry::Record(codes::function::DECLAREBLOCKS)) => {}
            Some(Entry::Record(_)) | None => return Ok(()),
        }
    }
}

fn read_constants(mut constants: Block<'_>, texts: &mut Vec<BString>) -> Result<(), Error> {
    let mut record = Record::default();
    while let Some(code) = constants.next_record(&mut record)? {
        if let (codes::constants::INLINEASM, [_signature, _flags, size, rest @ ..]) =
            (code, &record.operands[..])
        {
            let text =
                rest.get(..*size as usize).ok_or_else(|| constants.damage("malformed inline assembly"))?;
            texts.push(fields::text(text));
        }
    }
    Ok(())
}
