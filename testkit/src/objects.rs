//! Compares the objects in thindb's cache with those in lld's.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, elf};

/// How many of the objects in lld's `--thinlto-cache-dir` thindb has too, and how many there are.
pub fn count_equal(lld_cache: &Path, database: &Path) -> Result<(usize, usize)> {
    let (mut expected, entries) = (objects_in(lld_cache)?, objects_in(&database.join("objects"))?);
    ensure!(!expected.is_empty(), "lld has cached no object in {}", lld_cache.display());
    expected.iter_mut().try_for_each(|object| clear_group_flags(object))?;
    // An entry starts with its object.
    let equal = expected.iter().filter(|object| entries.iter().any(|entry| entry.starts_with(object)));
    Ok((equal.count(), expected.len()))
}

fn objects_in(folder: &Path) -> Result<Vec<Vec<u8>>> {
    let files = folder.read_dir()?.map(|file| fs::read(file?.path())).collect::<Result<Vec<_>, _>>()?;
    Ok(files.into_iter().filter(|file| file.starts_with(b"\x7fELF")).collect())
}

/// lld ignores the COMDAT flag in its own objects, and thindb clears it to the same end.
fn clear_group_flags(object: &mut [u8]) -> Result<()> {
    let sections = *ElfFile64::<LittleEndian>::parse(&*object)?.elf_section_table();
    let groups = sections.iter().filter(|section| section.sh_type(LittleEndian) == elf::SHT_GROUP);
    let flags: Vec<u64> = groups.map(|group| group.sh_offset(LittleEndian)).collect();
    flags.into_iter().for_each(|flag| object[flag as usize] = 0);
    Ok(())
}
