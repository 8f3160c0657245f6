//! One pass over a module block, which notes its global values and steps over everything nested.

use bstr::BString;

use crate::bitstream::{BlockInfo, Entry, Record, SubBlock};
use crate::codes::{block, constants, module};
use crate::{Error, LtoKind, ModuleHash, Span};

pub(crate) struct Globals<'a> {
    /// By value id.
    pub values: Vec<Global>,
    pub source_name: BString,
    pub hash: ModuleHash,
    pub summary: Option<(LtoKind, SubBlock<'a>)>,
    pub constants: Option<SubBlock<'a>>,
    pub block_info: Option<SubBlock<'a>>,
    pub metadata: Option<SubBlock<'a>>,
    /// In the order of the functions that have one.
    pub bodies: Vec<SubBlock<'a>>,
}

pub(crate) struct Global {
    pub kind: GlobalKind,
    pub name: Span,
    pub is_local: bool,
    /// For a variable, one more than the value id of its initialiser, or zero. For a function, zero if it has
    /// a body.
    initializer: u64,
}

impl Global {
    pub fn has_body(&self) -> bool {
        self.kind == GlobalKind::Function && self.initializer == 0
    }
}

/// In the order of the symbol table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GlobalKind {
    Function,
    Variable,
    Alias,
    Ifunc,
}

impl<'a> Globals<'a> {
    pub fn read(module: SubBlock<'a>, strings: &[u8]) -> Result<Self, Error> {
        let mut globals = Self {
            values: Vec::new(),
            source_name: BString::default(),
            hash: ModuleHash::default(),
            summary: None,
            constants: None,
            block_info: None,
            metadata: None,
            bodies: Vec::new(),
        };
        let mut module = module.enter(&BlockInfo::default());
        let mut record = Record::default();
        while let Some(entry) = module.next(&mut record)? {
            match entry {
                Entry::Block(child) => globals.note_block(child),
                Entry::Record(module::VERSION) if record.operands != [module::CURRENT_VERSION] => {
                    return Err(Error::Unsupported(
                        "the module's format version is not the one of LLVM 5 to 22",
                    ));
                }
                Entry::Record(code) => globals
                    .note_record(code, &record.operands, strings)
                    .ok_or_else(|| module.damage("a malformed record"))?,
            }
        }
        Ok(globals)
    }

    fn note_block(&mut self, child: SubBlock<'a>) {
        match child.id {
            block::BLOCKINFO => self.block_info = Some(child),
            block::METADATA => self.metadata = Some(child),
            block::FUNCTION => self.bodies.push(child),
            block::CONSTANTS => self.constants = Some(child),
            block::GLOBALVAL_SUMMARY => self.summary = Some((LtoKind::Thin, child)),
            block::FULL_LTO_GLOBALVAL_SUMMARY => self.summary = Some((LtoKind::Full, child)),
            _ => {}
        }
    }

    fn note_record(&mut self, code: u32, operands: &[u64], strings: &[u8]) -> Option<()> {
        let kind = match code {
            module::FUNCTION => GlobalKind::Function,
            module::GLOBALVAR => GlobalKind::Variable,
            module::ALIAS => GlobalKind::Alias,
            module::IFUNC => GlobalKind::Ifunc,
            module::SOURCE_FILENAME => {
                self.source_name = operands.iter().map(|&byte| byte as u8).collect();
                return Some(());
            }
            module::HASH => {
                self.hash = ModuleHash(<[u64; 5]>::try_from(operands).ok()?.map(|word| word as u32));
                return Some(());
            }
            _ => return Some(()),
        };
        let &[offset, size, _, _, initializer, linkage, ..] = operands else { return None };
        // Internal, private, and two retired spellings of private.
        let is_local = matches!(linkage, 3 | 9 | 13 | 14);
        self.values.push(Global { kind, name: Span::within(strings, offset, size)?, is_local, initializer });
        Some(())
    }

    /// By value id, each global's position in the unfiltered symbol table.
    pub fn symbol_positions(&self) -> Vec<usize> {
        let mut next = [0; 4];
        for global in &self.values {
            next[global.kind as usize + 1..].iter_mut().for_each(|start| *start += 1);
        }
        let take = |global: &Global| {
            next[global.kind as usize] += 1;
            next[global.kind as usize] - 1
        };
        self.values.iter().map(take).collect()
    }

    /// The value ids in `llvm.used` and `llvm.compiler.used`. `None` if there is such a list but not its
    /// contents, as in a `-fthin-link-bitcode` file.
    pub fn used(&self, strings: &[u8]) -> Result<Option<Vec<usize>>, Error> {
        let is_list = |global: &&Global| {
            global.kind == GlobalKind::Variable
                && matches!(global.name.of(strings), b"llvm.used" | b"llvm.compiler.used")
        };
        let lists: Vec<u64> = self.values.iter().filter(is_list).map(|list| list.initializer).collect();
        if lists.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let (Some(block), Some(info)) = (self.constants, self.block_info) else { return Ok(None) };

        let mut block = block.enter(&BlockInfo::read(info)?);
        let mut record = Record::default();
        let mut members = Vec::new();
        // By value id, what is left once address space casts are stripped.
        let mut uncast: Vec<u64> = (0..self.values.len() as u64).collect();
        while let Some(code) = block.next_record(&mut record)? {
            let id = uncast.len() as u64;
            match (code, record.operands.as_slice()) {
                (constants::SETTYPE, _) => {}
                (constants::CE_CAST, &[_, _, operand]) => uncast.push(operand),
                (code, elements) => {
                    if code == constants::AGGREGATE && lists.contains(&(id + 1)) {
                        members.extend_from_slice(elements);
                    }
                    uncast.push(id);
                }
            }
        }
        let globals = members.iter().filter_map(|&member| uncast.get(member as usize)).map(|&id| id as usize);
        Ok(Some(globals.filter(|&id| id < self.values.len()).collect()))
    }
}
