//! The per-module index files that a distributed ThinLTO backend reads.

mod compare;
mod relocate;
mod writer;

pub use self::compare::difference;
pub use self::relocate::with_path_prefix;
use crate::{Flags, IndexFlags, ModuleHash, Summary};

/// Everything in one index file.
#[derive(Default)]
pub struct Index<'a> {
    pub flags: IndexFlags,
    pub block_count: u64,
    /// Ascending by path.
    pub modules: Vec<IndexModule<'a>>,
    /// Ascending by module.
    pub entries: Vec<IndexEntry<'a>>,
    pub type_ids: Vec<TypeId<'a>>,
}

pub struct IndexModule<'a> {
    pub path: &'a [u8],
    pub hash: ModuleHash,
}

/// A definition, with the flags that the thin link left it with.
pub struct IndexEntry<'a> {
    /// A position in [`Index::modules`].
    pub module: usize,
    pub summary: &'a Summary,
    pub definition: usize,
    pub flags: Flags,
    pub kind_flags: u16,
}

pub struct TypeId<'a> {
    pub name: &'a [u8],
    /// Each vtable offset that is called, ascending, with the name of its single implementation if it has one.
    pub calls: Vec<(u64, Option<Vec<u8>>)>,
}

impl Index<'_> {
    /// The index of an archive member that the link did not need. It makes the backend emit an empty object.
    pub fn skipped() -> Self {
        Self { flags: IndexFlags::SKIP_MODULE, ..Self::default() }
    }
}
