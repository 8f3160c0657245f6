//! Writes true lines and checksums into what a backend has made from marks.

mod attributes;
mod line_table;
mod messages;
mod names;

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use object::LittleEndian as Le;
use object::read::elf::SectionHeader;
use serde::{Deserialize, Serialize};
use thindb_bitcode::rewrite::{CHECKSUM_PREFIX, Marks, Place};

pub use self::messages::with_true_lines;
use crate::elf;

/// LLVM gives a line as many bytes as its mark needs, and the true one has to fit. These need two, and four.
const FIRST_MARKS: [u32; 2] = [1 << 8, 1 << 16];

/// What one backend's marks stand for.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Truth {
    /// `None` if the backend gets true lines. There are no places then.
    pub first_line: Option<u32>,
    places: Vec<Place>,
    checksums: Vec<[u8; 16]>,
    /// By rank. `None` if the backend gets true names.
    lines_in_names: Option<Vec<u32>>,
}

/// The sections of one object that have a name, or that name with `.dwo` after it.
struct Sections(Vec<(Vec<u8>, Range<usize>)>);

impl Truth {
    /// The least first mark that leaves room for each of the lines.
    pub fn first_mark(mut places: impl Iterator<Item = Place>) -> u32 {
        FIRST_MARKS[usize::from(places.any(|place| place.line >= FIRST_MARKS[1]))]
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
            && self.checksums.is_empty()
            && self.lines_in_names.as_ref().is_none_or(Vec::is_empty)
    }

    /// As they were before they were given out.
    pub fn blank_marks(&self) -> Marks {
        Marks::new(self.first_line, self.lines_in_names.is_some())
    }

    /// For an object or a `.dwo` file.
    pub fn apply(&self, object: &mut Vec<u8>) -> Result<()> {
        if object.is_empty() {
            return Ok(());
        }
        let sections = Sections::of(object)?;
        for range in sections.named(".debug_line") {
            self.write_checksums(&mut object[range])?;
        }
        if let Some(lines @ [_, ..]) = self.lines_in_names.as_deref() {
            sections.named(".debug_str").try_for_each(|range| names::rebase(&mut object[range], lines))?;
        }
        if self.places.is_empty() {
            return Ok(());
        }
        attributes::rebase(object, &sections, self)?;
        line_table::rebase(object, self)
    }

    fn place(&self, mark: u64) -> Option<Place> {
        self.places.get(usize::try_from(mark.checked_sub(self.first_line?.into())?).ok()?).copied()
    }

    fn line(&self, mark: u64) -> Result<u32> {
        let line = if mark == 0 { Some(0) } else { self.place(mark).map(|place| place.line) };
        line.with_context(|| format!("line {mark} is in none of the backend's inputs"))
    }

    fn write_checksums(&self, line_tables: &mut [u8]) -> Result<()> {
        let starts: Vec<usize> = line_tables.find_iter(&CHECKSUM_PREFIX).collect();
        for start in starts {
            let mark: &mut [u8; 16] =
                line_tables[start..].first_chunk_mut().context("a checksum is cut short")?;
            let rank = u128::from_be_bytes(*mark) as u32;
            *mark = *self
                .checksums
                .get(rank as usize)
                .context("a checksum is in none of the backend's inputs")?;
        }
        Ok(())
    }
}

impl From<Marks> for Truth {
    fn from(Marks { first_line, places, checksums, named, .. }: Marks) -> Self {
        let places = first_line.map_or(Vec::new(), |_| places.into_iter().collect());
        let lines_in_names = named.map(|named| named.iter().map(|place| place.line).collect());
        Self { first_line, places, checksums: checksums.into_iter().collect(), lines_in_names }
    }
}

impl Sections {
    fn of(object: &[u8]) -> Result<Self> {
        let table = elf::sections(object)?;
        let mut sections = Vec::new();
        for section in table.iter().filter(|it| it.sh_type(Le) == object::elf::SHT_PROGBITS) {
            let name = table.section_name(Le, section)?;
            if name.starts_with(b".debug_") {
                let (start, size) = (section.sh_offset(Le) as usize, section.data(Le, object)?.len());
                ensure!(start <= object.len(), "a section starts past the end");
                let name = name.strip_suffix(b".dwo").unwrap_or(name);
                sections.push((name.to_vec(), start..start + size));
            }
        }
        Ok(Self(sections))
    }

    fn named(&self, wanted: &str) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().filter(move |(name, _)| name == wanted.as_bytes()).map(|(_, range)| range.clone())
    }
}
