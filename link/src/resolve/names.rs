//! Gives each symbol name a dense id.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashSet, HashTable};

use crate::target::Libcall;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NameId(u32);

impl NameId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Runtime library calls have the first ids.
    pub fn libcall(self) -> Option<&'static Libcall> {
        Libcall::all().get(self.index())
    }
}

pub(super) struct Names {
    text: Vec<u8>,
    /// Where each name starts in `text`, and where the last one ends.
    bounds: Vec<usize>,
    table: HashTable<Slot>,
    hasher: DefaultHashBuilder,
    /// Names whose fate bears on other names, so that they cannot be resolved again on their own.
    entangled: HashSet<NameId>,
    /// `__start_SECTION` and `__stop_SECTION`.
    section_bounds: Vec<NameId>,
}

/// Holds the hash so that the table can grow without reading the names.
struct Slot {
    hash: u32,
    name: NameId,
}

/// The table takes its bucket from the low bits and its tag from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self {
            text: Vec::new(),
            bounds: vec![0],
            table: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            entangled: HashSet::new(),
            section_bounds: Vec::new(),
        };
        for libcall in Libcall::all() {
            names.intern(libcall.name.as_bytes());
        }
        names
    }
}

impl Names {
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = NameId> + use<> {
        (0..self.len() as u32).map(NameId)
    }

    pub fn text(&self, name: NameId) -> &[u8] {
        &self.text[self.bounds[name.index()]..self.bounds[name.index() + 1]]
    }

    pub fn find(&self, text: &[u8]) -> Option<NameId> {
        let hash = self.hasher.hash_one(text) as u32;
        self.table.find(widen(hash), |slot| self.text(slot.name) == text).map(|slot| slot.name)
    }

    pub fn intern(&mut self, text: &[u8]) -> NameId {
        let hash = self.hasher.hash_one(text) as u32;
        let name = NameId(self.len() as u32);
        let is_equal = |slot: &Slot| {
            let index = slot.name.index();
            slot.hash == hash && self.text[self.bounds[index]..self.bounds[index + 1]] == *text
        };
        match self.table.entry(widen(hash), is_equal, |slot| widen(slot.hash)) {
            Entry::Occupied(known) => return known.get().name,
            Entry::Vacant(vacant) => vacant.insert(Slot { hash, name }),
        };
        self.text.extend_from_slice(text);
        self.bounds.push(self.text.len());
        if bounded_section(text).is_some() {
            self.section_bounds.push(name);
            self.entangle(name);
        }
        name
    }

    pub fn entangle(&mut self, name: NameId) {
        self.entangled.insert(name);
    }

    pub fn is_entangled(&self, name: NameId) -> bool {
        self.entangled.contains(&name)
    }

    /// Each name that marks the start or end of a section, with that section.
    pub fn section_bounds(&self) -> impl Iterator<Item = (NameId, &[u8])> {
        self.section_bounds.iter().filter_map(|&name| Some((name, bounded_section(self.text(name))?)))
    }
}

fn bounded_section(name: &[u8]) -> Option<&[u8]> {
    name.strip_prefix(b"__start_").or_else(|| name.strip_prefix(b"__stop_"))
}
