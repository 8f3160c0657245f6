//! A slice between gathering and writing. Its ids are final only within their own kind.

use std::hash::{Hash, Hasher};

use bstr::BString;
use hashbrown::DefaultHashBuilder;

use crate::bitstream::Records;
use crate::ir::Form;
use crate::ir::codes::function;
use crate::rewrite::Place;

/// Numbers its members in the order of their arrival.
pub type Numbered<T> = indexmap::IndexSet<T, DefaultHashBuilder>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Slot {
    Literal(u64),
    /// The base of a relative [`Form`] is an id in [`Space::Local`].
    Id(Space, u32, Form),
    Line(Place),
    AtomGroup(u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    Constant,
    /// A function's arguments, and then its instructions' results.
    Local,
    Text,
    Node,
    /// Metadata that names a function's values.
    LocalNode,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Text<'a> {
    Plain(&'a [u8]),
    Checksum(&'a [u8]),
}

#[derive(PartialEq, Eq, Hash)]
pub struct Constant {
    pub result_type: u64,
    pub code: u32,
    pub slots: Vec<Slot>,
}

#[derive(Default)]
pub struct Part<'a> {
    pub string_table: Vec<u8>,
    /// With the records of their names.
    pub types: Records<u64>,
    pub type_count: u64,
    pub attribute_groups: Records<u64>,
    pub attribute_lists: Records<u64>,
    /// The source's numbers.
    pub sections: Numbered<u64>,
    pub garbage_collectors: Numbered<u64>,
    pub metadata_kinds: Numbered<u64>,
    pub globals: Numbered<u32>,
    pub global_records: Records<Slot>,
    /// The functions' too.
    pub constants: Numbered<Constant>,
    pub bodies: Vec<Body>,
    pub texts: Numbered<Text<'a>>,
    /// The functions' too.
    pub nodes: Records<Slot>,
    pub named_lists: Vec<(BString, Vec<Slot>)>,
    pub global_attachments: Records<Slot>,
    pub atom_groups: Vec<u64>,
}

#[derive(Default, Hash)]
pub struct Body {
    pub nodes: Records<Slot>,
    pub records: Records<Slot>,
    pub attachments: Records<Slot>,
}

impl Part<'_> {
    /// Fills the first two slots with an offset and a size.
    pub fn name(&mut self, slots: &mut [Slot], name: &[u8]) {
        slots[..2].copy_from_slice(&[self.string_table.len(), name.len()].map(|it| Slot::Literal(it as u64)));
        self.string_table.extend_from_slice(name);
    }

    /// Equal constants become one, whether the source keeps them in a function or outside.
    pub fn constant(&mut self, result_type: u64, code: u32, slots: Vec<Slot>) -> u32 {
        self.constants.insert_full(Constant { result_type, code, slots }).0 as u32
    }

    pub fn hash_code(&self, hasher: &mut impl Hasher) {
        (&self.types, &self.attribute_groups, &self.global_records, self.constants.as_slice(), &self.bodies)
            .hash(hasher);
    }
}

impl Body {
    pub fn empty() -> Self {
        let mut body = Self::default();
        body.records.push(function::DECLAREBLOCKS, &[Slot::Literal(1)]);
        body.records.push(function::UNREACHABLE, &[]);
        body
    }
}
