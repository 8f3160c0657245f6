//! Compares index files by meaning. `llvm-dis` cannot: it hides vcall visibility and unimported aliasees.

use std::collections::HashMap;
use std::fmt::Write;

use bstr::{BStr, BString};

use crate::bitstream::{BlockInfo, Entry, Record, SubBlock};
use crate::codes::{block, module_strtab, summary as code};
use crate::{Container, Error, Guid, Span};

/// Describes how two index files differ, if they do so in more than record order and numbering.
pub fn difference(ours: &[u8], theirs: &[u8]) -> Result<Option<String>, Error> {
    if ours == theirs {
        return Ok(None);
    }
    if ours.is_empty() || theirs.is_empty() {
        return Ok(Some(format!("ours has {} bytes, theirs {}", ours.len(), theirs.len())));
    }
    let ours = Decoder::read(ours, None)?;
    // LLVM 22 sign-extends the bytes of a path, so one that is not ASCII garbles its table of modules.
    let table = ours.module_table.filter(|_| ours.paths.values().any(|path| !path.is_ascii()));
    let (ours, theirs) = (ours.lines, Decoder::read(theirs, table)?.lines);
    if ours == theirs {
        return Ok(None);
    }
    let first_extra = |records: &[String], others: &[String]| {
        let extra = records.iter().find(|record| others.binary_search(record).is_err());
        extra.cloned().unwrap_or_else(|| format!("no other record among {}", records.len()))
    };
    Ok(Some(format!("ours has {}; theirs has {}", first_extra(&ours, &theirs), first_extra(&theirs, &ours))))
}

#[derive(Default)]
struct Decoder<'a> {
    strings: &'a [u8],
    /// One for each record, sorted, with GUIDs and paths in place of ids.
    lines: Vec<String>,
    module_table: Option<SubBlock<'a>>,
    paths: HashMap<u64, BString>,
    guids: HashMap<u64, Guid>,
    /// The records that belong to the next function.
    prefix: String,
}

impl<'a> Decoder<'a> {
    /// `module_table` stands in for the file's own.
    fn read(bytes: &'a [u8], module_table: Option<SubBlock<'a>>) -> Result<Self, Error> {
        let container = Container::parse(bytes)?;
        let mut decoder = Self { strings: container.string_table, module_table, ..Self::default() };
        let mut module = container.modules[0].enter(&BlockInfo::default());
        let mut record = Record::default();
        while let Some(entry) = module.next(&mut record)? {
            match entry {
                Entry::Block(child) if child.id == block::MODULE_STRTAB => {
                    let table = *decoder.module_table.get_or_insert(child);
                    decoder.block(table)?;
                }
                Entry::Block(child) => decoder.block(child)?,
                Entry::Record(code) => {
                    decoder.lines.push(format!("module record {code} {:?}", record.operands))
                }
            }
        }
        decoder.lines.sort_unstable();
        Ok(decoder)
    }

    fn block(&mut self, child: SubBlock<'_>) -> Result<(), Error> {
        let mut block = child.enter(&BlockInfo::default());
        let mut record = Record::default();
        while let Some(code) = block.next_record(&mut record)? {
            self.record(child.id, code, &record.operands)
                .ok_or_else(|| block.damage("a malformed index record"))?;
        }
        Ok(())
    }

    fn record(&mut self, block: u32, code: u32, operands: &[u64]) -> Option<()> {
        let line = match (block, code, operands) {
            (block::MODULE_STRTAB, module_strtab::ENTRY, [id, path @ ..]) => {
                let path: BString = path.iter().map(|&byte| byte as u8).collect();
                format!("module {:?}", self.paths.entry(*id).or_insert(path))
            }
            (block::MODULE_STRTAB, module_strtab::HASH, hash) => {
                format!("{} hash {hash:?}", self.lines.pop()?)
            }
            (block::GLOBALVAL_SUMMARY, code::VALUE_GUID, &[id, high, low]) => {
                format!("value {}", self.guids.entry(id).or_insert(Guid(high << 32 | low)))
            }
            (block::GLOBALVAL_SUMMARY, code::TYPE_TESTS..=code::TYPE_CHECKED_LOAD_CONST_VCALL, _) => {
                return write!(self.prefix, " type record {code} {operands:?}").ok();
            }
            (block::GLOBALVAL_SUMMARY, code::COMBINED_PROFILE, _) => self.function(operands)?,
            (
                block::GLOBALVAL_SUMMARY,
                code::COMBINED_GLOBALVAR_INIT_REFS,
                [_, _, _, flags, references @ ..],
            ) => {
                format!(
                    "{} variable {flags:#x} refs {:?}",
                    self.head(operands)?,
                    self.values(references.iter())?
                )
            }
            (block::GLOBALVAL_SUMMARY, code::COMBINED_ALIAS, [_, _, _, aliasee]) => {
                format!("{} alias of {}", self.head(operands)?, self.guids.get(aliasee)?)
            }
            (block::GLOBALVAL_SUMMARY, code::TYPE_ID, _) => self.type_id(operands)?,
            _ => format!("block {block} record {code} {operands:?}"),
        };
        self.lines.push(line);
        Some(())
    }

    fn head(&self, operands: &[u64]) -> Option<String> {
        let [id, module, flags] = operands.first_chunk()?;
        Some(format!("summary {} in {:?} flags {flags:#x}", self.guids.get(id)?, self.paths.get(module)?))
    }

    fn values<'b>(&self, ids: impl Iterator<Item = &'b u64>) -> Option<Vec<u64>> {
        ids.map(|id| Some(self.guids.get(id)?.0)).collect()
    }

    fn function(&mut self, operands: &[u64]) -> Option<String> {
        let (&[_, _, _, instructions, flags, entries, count, read_only, write_only], rest) =
            operands.split_first_chunk()?;
        let (references, calls) = rest.split_at_checked(count as usize)?;
        let (head, references) = (self.head(operands)?, self.values(references.iter())?);
        let callees = self.values(calls.iter().step_by(2))?;
        let calls: Vec<_> = callees.iter().zip(calls.iter().skip(1).step_by(2)).collect();
        let prefix = std::mem::take(&mut self.prefix);
        Some(format!(
            "{head} function {flags:#x} instructions {instructions} entries {entries} refs {references:?} \
             read-only {read_only} write-only {write_only} calls {calls:?}{prefix}"
        ))
    }

    fn type_id(&self, operands: &[u64]) -> Option<String> {
        let text = |offset, size| Some(BStr::new(Span::within(self.strings, offset, size)?.of(self.strings)));
        let (&[offset, size, ref test @ ..], mut rest) = operands.split_first_chunk::<8>()?;
        let mut line = format!("type id {:?} test {test:?}", text(offset, size)?);
        while let Some((&[at, kind, offset, size, by_argument], later)) = rest.split_first_chunk() {
            write!(line, " at {at} kind {kind} {:?}", text(offset, size)?).ok()?;
            if by_argument != 0 {
                return Some(format!("{line} by argument {by_argument} {later:?}"));
            }
            rest = later;
        }
        Some(line)
    }
}
