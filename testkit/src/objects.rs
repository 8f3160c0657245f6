//! Compares the objects in thindb's cache with those in lld's.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, elf};

use crate::tools;

/// Tells the new entries of thindb's cache whose code no earlier one had.
#[derive(Default)]
pub struct Novelty {
    entries: HashSet<PathBuf>,
    codes: HashSet<u64>,
}

/// How many of the objects in lld's `--thinlto-cache-dir` thindb has too, and how many there are.
pub fn count_equal(lld_cache: &Path, database: &Path) -> Result<(usize, usize)> {
    let read =
        |folder| objects_in(folder)?.iter().map(|path| Ok(fs::read(path)?)).collect::<Result<Vec<_>>>();
    let (mut expected, entries) = (read(lld_cache)?, read(&database.join("objects"))?);
    expected.iter_mut().try_for_each(|object| clear_group_flags(object))?;
    // An entry starts with its object.
    let equal = expected.iter().filter(|object| entries.iter().any(|entry| entry.starts_with(object)));
    Ok((equal.count(), expected.len()))
}

/// The objects in lld's `--thinlto-cache-dir` whose machine code and data none of thindb's has.
pub fn with_other_code(lld_cache: &Path, database: &Path) -> Result<Vec<PathBuf>> {
    let ours = objects_in(&database.join("objects"))?;
    let ours: HashSet<u64> = ours.iter().map(|path| code(&fs::read(path)?)).collect::<Result<_>>()?;
    let mut different = Vec::new();
    for path in objects_in(lld_cache)? {
        different.extend((!ours.contains(&code(&fs::read(&path)?)?)).then_some(path));
    }
    Ok(different)
}

impl Novelty {
    /// The CPU times of their backends.
    pub fn take(&mut self, database: &Path) -> Result<Vec<Duration>> {
        let mut costs = Vec::new();
        for path in
            objects_in(&database.join("objects"))?.into_iter().filter(|it| self.entries.insert(it.clone()))
        {
            let entry = fs::read(path)?;
            // An entry ends with the microseconds and a checksum.
            let cost = entry.last_chunk::<16>().and_then(|end| end.first_chunk()).context("a short entry")?;
            costs.extend(
                self.codes.insert(code(&entry)?).then(|| Duration::from_micros(u64::from_le_bytes(*cost))),
            );
        }
        Ok(costs)
    }
}

/// What `llvm-dwarfdump` says about the entries and the rows of a program or a `.dwo` file, without the offsets at
/// which they are stored. Rows count once for each change of place: LLVM repeats or drops some by the line alone.
pub fn debug_meaning(file: &Path) -> Result<Vec<String>> {
    let dump = |section| tools::run(Command::new("llvm-dwarfdump-22").arg(section).arg(file));
    let mut meaning = Vec::new();
    for line in dump("--debug-info")?.lines().chain(dump("--debug-types")?.lines()) {
        let line =
            line.split_once(": ").filter(|_| line.starts_with("0x")).map_or(line, |(_, rest)| rest).trim();
        // Addresses have 16 digits. So do references between units, but those come first, and are no `_pc`.
        let is_offset = |word: &&str| {
            let number = word.trim_matches(['(', ')', ':']);
            number.starts_with("0x")
                && (number.len() == 10 || word.starts_with('(') && !line.contains("_pc\t"))
        };
        if line.starts_with("DW_") || line.starts_with("[0x") {
            meaning
                .push(line.split_whitespace().filter(|word| !is_offset(word)).collect::<Vec<_>>().join(" "));
        }
    }
    let mut previous = String::new();
    for line in dump("--debug-line")?.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [address, line, column, file, ..] if address.len() == 18 && address.starts_with("0x") => {
                let place = format!("{file}:{line}:{column}");
                if std::mem::replace(&mut previous, place.clone()) != place {
                    meaning.push(format!("{address} {place}"));
                }
            }
            ["name:" | "md5_checksum:", ..] => meaning.push(line.trim().into()),
            _ => {}
        }
    }
    Ok(meaning)
}

pub fn debug_info_size(program: &Path) -> Result<f64> {
    let bytes = fs::read(program)?;
    let file = ElfFile64::<LittleEndian>::parse(&*bytes)?;
    Ok(file.section_by_name(".debug_info").context("the program has no debug info")?.size() as f64)
}

/// A hash of the loaded sections and their relocations. What follows a dot in a symbol's name does not count.
fn code(object: &[u8]) -> Result<u64> {
    let file = ElfFile64::<LittleEndian>::parse(object)?;
    let loaded = || {
        file.sections().filter(|it| it.elf_section_header().sh_flags(LittleEndian).contains(elf::SHF_ALLOC))
    };
    let ranks: HashMap<_, _> = loaded().map(|section| section.index()).zip(0..).collect();
    let mut hasher = DefaultHasher::new();
    for section in loaded() {
        (section.size(), section.align(), section.data()?).hash(&mut hasher);
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(target) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(target)?;
            let place = symbol.section_index().map(|index| (ranks.get(&index), symbol.address()));
            let name = symbol.name()?.split('.').next().filter(|_| place.is_none());
            (offset, relocation.flags(), relocation.addend(), place, name).hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}

/// At least one.
pub fn objects_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_none_or(|extension| extension == "o"));
    ensure!(!paths.is_empty(), "there is no object in {}", folder.display());
    Ok(paths)
}

/// lld ignores the COMDAT flag in its own objects, and thindb clears it to the same end.
fn clear_group_flags(object: &mut [u8]) -> Result<()> {
    let sections = *ElfFile64::<LittleEndian>::parse(&*object)?.elf_section_table();
    let groups = sections.iter().filter(|section| section.sh_type(LittleEndian) == elf::SHT_GROUP);
    let flags: Vec<u64> = groups.map(|group| group.sh_offset(LittleEndian)).collect();
    flags.into_iter().for_each(|flag| object[flag as usize] = 0);
    Ok(())
}
