//! Gives each symbol name a dense id.

use hashbrown::{HashMap, HashSet, HashTable};
use xxhash_rust::xxh3::xxh3_128;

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
    /// Of the few names that no symbol table may spell. A copy of all would take a tenth of a link's memory.
    texts: HashMap<NameId, Box<[u8]>>,
    table: HashTable<(Fingerprint, NameId)>,
    /// Names whose fate bears on other names, so that they cannot be resolved again on their own.
    entangled: HashSet<NameId>,
    /// `__start_SECTION` and `__stop_SECTION`.
    section_bounds: Vec<NameId>,
}

/// Stands for a name, which spares each look-up two cache misses. With 96 bits, a collision is far less
/// likely than one between LLVM's own 64-bit GUIDs.
#[derive(Clone, Copy, PartialEq)]
struct Fingerprint([u32; 3]);

impl Fingerprint {
    fn of(text: &[u8]) -> Self {
        let hash = xxh3_128(text);
        Self([hash as u32, (hash >> 32) as u32, (hash >> 64) as u32])
    }

    fn hash(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1]) << 32
    }
}

/// A name with its fingerprint, which any thread can work out.
pub(super) struct Hashed<'a>(&'a [u8], Fingerprint);

impl<'a> Hashed<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self(text, Fingerprint::of(text))
    }
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self {
            texts: HashMap::new(),
            table: HashTable::new(),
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

    /// `None` if only symbol tables mention the name.
    pub fn own_text(&self, name: NameId) -> Option<&[u8]> {
        self.texts.get(&name).map(|text| &**text)
    }

    pub fn find(&self, text: &[u8]) -> Option<NameId> {
        self.look_up(Fingerprint::of(text))
    }

    pub fn intern(&mut self, text: &[u8]) -> NameId {
        let name = self.insert(text, Fingerprint::of(text));
        self.texts.entry(name).or_insert_with(|| text.into());
        name
    }

    /// Looks the names of a symbol table up in one tight loop, where the cache misses overlap.
    pub fn intern_symbols(&mut self, names: &[Hashed<'_>]) -> Vec<NameId> {
        let known: Vec<_> = names.iter().map(|&Hashed(_, fingerprint)| self.look_up(fingerprint)).collect();
        let all = known.into_iter().zip(names);
        all.map(|(known, &Hashed(text, fingerprint))| known.unwrap_or_else(|| self.insert(text, fingerprint)))
            .collect()
    }

    #[inline]
    fn look_up(&self, fingerprint: Fingerprint) -> Option<NameId> {
        self.table.find(fingerprint.hash(), |(other, _)| *other == fingerprint).map(|&(_, name)| name)
    }

    fn insert(&mut self, text: &[u8], fingerprint: Fingerprint) -> NameId {
        if let Some(known) = self.look_up(fingerprint) {
            return known;
        }
        let name = NameId(self.len() as u32);
        self.table.insert_unique(fingerprint.hash(), (fingerprint, name), |(other, _)| other.hash());
        if bounded_section(text).is_some() {
            self.texts.insert(name, text.into());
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
        self.section_bounds.iter().filter_map(|&name| Some((name, bounded_section(self.own_text(name)?)?)))
    }
}

fn bounded_section(name: &[u8]) -> Option<&[u8]> {
    name.strip_prefix(b"__start_").or_else(|| name.strip_prefix(b"__stop_"))
}
