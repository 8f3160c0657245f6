//! Overwrites the declaration and call lines of debug entries. Their sizes stay, so nothing else moves.

use anyhow::{Result, bail, ensure};
use gimli::{
    AttributeSpecification, DebugAbbrev, DebugInfo, DebugTypes, EndianSlice, LittleEndian, UnitHeader,
};

use super::{Sections, Truth};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// An offset into a section, and a size.
type Site = (usize, usize);

pub fn rebase(object: &mut [u8], sections: &Sections, truth: &Truth) -> Result<()> {
    let Some(abbreviations) = sections.named(".debug_abbrev").next() else { return Ok(()) };
    // LLVM writes one table for all units.
    let table =
        DebugAbbrev::new(&object[abbreviations], LittleEndian).abbreviations(gimli::DebugAbbrevOffset(0))?;
    let ranges = |name| sections.named(name).map(move |range| (name, range));
    for (name, range) in ranges(".debug_info").chain(ranges(".debug_types")) {
        let section = &mut object[range];
        let units: Vec<UnitHeader<Bytes<'_>>> = match name {
            ".debug_info" => DebugInfo::new(section, LittleEndian).units().collect::<Result<_, _>>()?,
            _ => DebugTypes::new(section, LittleEndian).units().collect::<Result<_, _>>()?,
        };
        let mut sites = Vec::new();
        units.iter().try_for_each(|unit| find_sites(unit, &table, &mut sites))?;
        for (offset, size) in sites {
            let (stored, mut mark) = (&mut section[offset..][..size], [0; 8]);
            mark[..size].copy_from_slice(stored);
            let line = u64::from(truth.line(u64::from_le_bytes(mark))?);
            ensure!(line >> (8 * size) == 0, "line {line} does not fit where its mark is");
            stored.copy_from_slice(&line.to_le_bytes()[..size]);
        }
    }
    Ok(())
}

fn find_sites(
    unit: &UnitHeader<Bytes<'_>>,
    table: &gimli::Abbreviations,
    sites: &mut Vec<Site>,
) -> Result<()> {
    ensure!(unit.debug_abbrev_offset().0 == 0, "a unit has abbreviations of its own");
    let is_line =
        |it: &AttributeSpecification| matches!(it.name(), gimli::DW_AT_decl_line | gimli::DW_AT_call_line);
    let mut entries = unit.entries_raw(table, None)?;
    while !entries.is_empty() {
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        for run in abbreviation.attributes().split_inclusive(is_line) {
            entries.skip_attributes(run)?;
            let size = match run.last().filter(|last| is_line(last)).map(|line| line.form()) {
                None => continue,
                Some(gimli::DW_FORM_data1) => 1,
                Some(gimli::DW_FORM_data2) => 2,
                Some(gimli::DW_FORM_data4) => 4,
                Some(form) => bail!("a line is stored as {form}"),
            };
            sites.push((unit.offset().0 + entries.next_offset().0 - size, size));
        }
    }
    Ok(())
}
