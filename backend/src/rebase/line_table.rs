//! Encodes the line programs again, with true lines. They change in size, so relocations move.

use std::mem::offset_of;

use anyhow::{Context, Result, ensure};
use gimli::leb128::write::Leb128;
use gimli::{DebugLine, DebugLineOffset, DwLns, EndianSlice, LineProgramHeader, LittleEndian, Reader};
use object::elf::{Rela64, SHT_SYMTAB, SectionHeader64};
use object::read::elf::{Rela, SectionHeader, Sym};
use object::{LittleEndian as Le, SymbolIndex};

use super::Truth;
use crate::elf;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

const ADDRESS_SIZE: u8 = 8;
const EXTENDED: DwLns = DwLns(0);

/// The new section.
#[derive(Default)]
struct Rewritten {
    bytes: Vec<u8>,
    /// Ascending. Where each piece that has been copied as it is was, and where it is.
    moves: Vec<(u64, u64)>,
}

pub fn rebase(object: &mut Vec<u8>, truth: &Truth) -> Result<()> {
    let (bytes, sections) = (&object[..], elf::sections(object)?);
    let Some((index, section)) = sections.section_by_name(Le, b".debug_line") else { return Ok(()) };
    let old = section.data(Le, bytes)?;
    let (mut new, mut start) = (Rewritten::default(), 0);
    while start < old.len() {
        start = new.add_table(old, start, truth)?;
    }

    let symbols = sections.symbols(Le, bytes, SHT_SYMTAB)?;
    let own_symbols =
        symbols.enumerate().filter(|&(at, it)| symbols.symbol_section(Le, it, at) == Ok(Some(index)));
    let own_symbols: Vec<_> = own_symbols.collect();
    ensure!(own_symbols.iter().all(|(_, it)| it.st_value(Le) == 0), "a symbol points into a line table");
    let mut edits = Vec::new();
    for header in sections.iter() {
        let Some((relocations, _)) = header.rela(Le, bytes)? else { continue };
        for relocation in relocations {
            let field = |offset| elf::offset(bytes, relocation) + offset;
            if header.info_link(Le) == index {
                edits.push((field(offset_of!(Rela64<Le>, r_offset)), new.moved(relocation.r_offset(Le))));
            }
            let target = SymbolIndex(relocation.r_sym(Le, false) as usize);
            if own_symbols.iter().any(|&(own, _)| own == target) {
                edits.push((
                    field(offset_of!(Rela64<Le>, r_addend)),
                    new.moved(relocation.r_addend(Le) as u64),
                ));
            }
        }
    }
    // ELF allows a section anywhere, so the new one goes at the end.
    let field = |offset| elf::offset(bytes, section) + offset;
    edits.push((field(offset_of!(SectionHeader64<Le>, sh_offset)), bytes.len() as u64));
    edits.push((field(offset_of!(SectionHeader64<Le>, sh_size)), new.bytes.len() as u64));
    edits.into_iter().for_each(|(start, value)| object[start..][..8].copy_from_slice(&value.to_le_bytes()));
    object.append(&mut new.bytes);
    Ok(())
}

impl Rewritten {
    fn moved(&self, old: u64) -> u64 {
        let before = self.moves.partition_point(|&(from, _)| from <= old);
        self.moves[..before].last().map_or(old, |&(from, to)| to.wrapping_add(old - from))
    }

    fn copy(&mut self, section: &[u8], piece: std::ops::Range<usize>) {
        self.moves.push((piece.start as u64, self.bytes.len() as u64));
        self.bytes.extend_from_slice(&section[piece]);
    }

    /// Returns where the old table ends.
    fn add_table(&mut self, section: &[u8], start: usize, truth: &Truth) -> Result<usize> {
        let tables = DebugLine::new(section, LittleEndian);
        let table = tables.program(DebugLineOffset(start), ADDRESS_SIZE, None, None)?;
        let header = table.header();
        let length_end = usize::from(header.format().initial_length_size());
        let (end, mut program) = (start + length_end + header.unit_length(), header.raw_program_buf());
        let new_start = self.bytes.len();
        self.copy(section, start..end - program.len());

        let steps = Steps::of(header)?;
        let (mut mark, mut line, mut advance) = (1_i64, 1, 0_u64);
        while !program.is_empty() {
            let start = end - program.len();
            match read_instruction(header, &steps, &mut program)? {
                Instruction::Move { lines, addresses, adds_row } => {
                    (mark, advance) = (mark.wrapping_add(lines), advance.wrapping_add(addresses));
                    if adds_row {
                        let previous = std::mem::replace(&mut line, truth.line(mark as u64)?.into());
                        steps.row(line - previous, std::mem::take(&mut advance), &mut self.bytes);
                    }
                }
                Instruction::Other { may_be_relocated, ends_sequence } => {
                    steps.advance(std::mem::take(&mut advance), &mut self.bytes);
                    match start..end - program.len() {
                        piece if may_be_relocated => self.copy(section, piece),
                        piece => self.bytes.extend_from_slice(&section[piece]),
                    }
                    if ends_sequence {
                        (mark, line) = (1, 1);
                    }
                }
            }
        }
        let length = (self.bytes.len() - new_start - length_end) as u64;
        let size = usize::from(header.format().word_size());
        self.bytes[new_start + length_end - size..][..size].copy_from_slice(&length.to_le_bytes()[..size]);
        Ok(end)
    }
}

enum Instruction {
    Move {
        lines: i64,
        addresses: u64,
        adds_row: bool,
    },
    /// It has nothing to do with lines, and is copied.
    Other {
        may_be_relocated: bool,
        ends_sequence: bool,
    },
}

/// gimli's reader does not tell where an instruction lies, which relocations need.
fn read_instruction(
    header: &LineProgramHeader<Bytes<'_>>,
    steps: &Steps,
    program: &mut Bytes<'_>,
) -> Result<Instruction> {
    let opcode = program.read_u8()?;
    if let Some(special) = opcode.checked_sub(header.opcode_base()).map(i64::from) {
        let (lines, addresses) = (steps.line_base + special % steps.line_range, special / steps.line_range);
        return Ok(Instruction::Move { lines, addresses: addresses as u64, adds_row: true });
    }
    let moves = |lines, addresses| Instruction::Move { lines, addresses, adds_row: false };
    Ok(match DwLns(opcode) {
        gimli::DW_LNS_copy => Instruction::Move { lines: 0, addresses: 0, adds_row: true },
        gimli::DW_LNS_advance_line => moves(program.read_sleb128()?, 0),
        gimli::DW_LNS_advance_pc => moves(0, program.read_uleb128()?),
        gimli::DW_LNS_const_add_pc => moves(0, steps.constant_advance()),
        gimli::DW_LNS_fixed_advance_pc => {
            program.skip(size_of::<u16>())?;
            Instruction::Other { may_be_relocated: true, ends_sequence: false }
        }
        EXTENDED => {
            let length = program.read_uleb128()?;
            let ends_sequence =
                program.split(length as usize)?.first() == Some(&gimli::DW_LNE_end_sequence.0);
            Instruction::Other { may_be_relocated: true, ends_sequence }
        }
        _ => {
            let operands = header.standard_opcode_lengths().get(usize::from(opcode) - 1);
            (0..*operands.context("a bad opcode")?).try_for_each(|_| program.skip_leb128())?;
            Instruction::Other { may_be_relocated: false, ends_sequence: false }
        }
    })
}

/// What one special opcode can do.
struct Steps {
    line_base: i64,
    line_range: i64,
    opcode_base: u64,
}

impl Steps {
    fn of(header: &LineProgramHeader<Bytes<'_>>) -> Result<Self> {
        let (line_base, line_range) = (header.line_base().into(), header.line_range().into());
        let steps = Self { line_base, line_range, opcode_base: header.opcode_base().into() };
        ensure!(steps.special(0, 0).is_some(), "no special opcode keeps the line");
        Ok(steps)
    }

    fn constant_advance(&self) -> u64 {
        (u64::from(u8::MAX) - self.opcode_base) / self.line_range as u64
    }

    fn special(&self, lines: i64, advance: u64) -> Option<u8> {
        let slot = Some(lines - self.line_base).filter(|slot| (0..self.line_range).contains(slot))?;
        let opcode =
            advance.checked_mul(self.line_range as u64)?.checked_add(self.opcode_base + slot as u64)?;
        opcode.try_into().ok()
    }

    fn advance(&self, advance: u64, program: &mut Vec<u8>) {
        if advance == self.constant_advance() {
            program.push(gimli::DW_LNS_const_add_pc.0);
        } else if advance > 0 {
            program.push(gimli::DW_LNS_advance_pc.0);
            program.extend_from_slice(Leb128::unsigned(advance).bytes());
        }
    }

    /// Chooses the opcodes that LLVM's assembler would.
    fn row(&self, mut lines: i64, advance: u64, program: &mut Vec<u8>) {
        let is_far = self.special(lines, 0).is_none();
        if is_far {
            program.push(gimli::DW_LNS_advance_line.0);
            program.extend_from_slice(Leb128::signed(std::mem::take(&mut lines)).bytes());
        }
        let after_constant = || self.special(lines, advance.checked_sub(self.constant_advance())?);
        if (lines, advance) == (0, 0) {
            program.push(gimli::DW_LNS_copy.0);
        } else if let Some(opcode) = self.special(lines, advance) {
            program.push(opcode);
        } else if let Some(opcode) = after_constant() {
            program.extend([gimli::DW_LNS_const_add_pc.0, opcode]);
        } else {
            self.advance(advance, program);
            program.push(self.special(lines, 0).filter(|_| !is_far).unwrap_or(gimli::DW_LNS_copy.0));
        }
    }
}
