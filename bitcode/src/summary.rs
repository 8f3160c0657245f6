//! A module's ThinLTO summary, as flat columns.

mod flags;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::flags::{Edge, Flags, FunctionFlags, Hotness, IndexFlags, Linkage, VariableFlags, Visibility};
use crate::codes::summary as code;
use crate::{Guid, Span};

/// Every value that a summary defines or refers to has one *slot*. Definitions take the first slots, ascending
/// by GUID, so a definition's position is also its slot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub flags: IndexFlags,
    pub block_count: u64,
    /// By slot.
    pub guids: Vec<Guid>,
    /// By slot.
    pub names: Vec<Span>,
    pub definitions: Vec<Definition>,
    pub edges: Vec<Edge>,
    /// Each aliasee with an alias of it, ascending.
    pub(crate) aliases: Vec<(u32, u32)>,
    /// For each local definition, ascending, its position and the GUID of its bare name.
    pub(crate) original_ids: Vec<(u32, Guid)>,
    /// Ascending by function.
    pub type_uses: Vec<TypeUse>,
    /// Ascending by vtable.
    pub virtual_functions: Vec<VirtualFunction>,
    pub compatible_vtables: Vec<CompatibleVtables>,
    /// What the summary holds that the rest of this type leaves out.
    pub unmodelled: Option<String>,
}

impl Summary {
    /// Functions without code, which tell a backend about its declarations. `guids` are ascending.
    pub fn of_declarations(guids: Vec<Guid>) -> Self {
        let empty = Definition {
            kind: DefinitionKind::Function,
            flags: Flags::empty(),
            kind_flags: 0,
            instructions: 0,
            reference_count: 0,
            edges: 0..0,
            symbol: Definition::NO_SYMBOL,
        };
        let (names, definitions) = (vec![Span::default(); guids.len()], vec![empty; guids.len()]);
        Self { guids, names, definitions, ..Self::default() }
    }

    pub fn find(&self, guid: Guid) -> Option<usize> {
        self.guids[..self.definitions.len()].binary_search(&guid).ok()
    }

    /// References, then calls. An alias has one edge, to its aliasee.
    #[inline]
    pub fn edges(&self, definition: usize) -> &[Edge] {
        &self.edges[self.definitions[definition].edge_range()]
    }

    #[inline]
    pub fn references(&self, definition: usize) -> &[Edge] {
        &self.edges(definition)[..self.definitions[definition].reference_count as usize]
    }

    #[inline]
    pub fn calls(&self, definition: usize) -> &[Edge] {
        match self.definitions[definition].kind {
            DefinitionKind::Function => {
                &self.edges(definition)[self.definitions[definition].reference_count as usize..]
            }
            DefinitionKind::Variable | DefinitionKind::Alias => &[],
        }
    }

    /// The definition itself, or the one that it is an alias of.
    #[inline]
    pub fn base(&self, definition: usize) -> usize {
        match self.definitions[definition].kind {
            DefinitionKind::Alias => self.edges(definition)[0].slot(),
            DefinitionKind::Function | DefinitionKind::Variable => definition,
        }
    }

    pub fn aliases_of(&self, definition: usize) -> impl ExactSizeIterator<Item = usize> {
        equal_range(&self.aliases, definition, |pair| pair.0).iter().map(|pair| pair.1 as usize)
    }

    /// For a local, the GUID that it would have as a global.
    pub fn original_id(&self, definition: usize) -> Option<Guid> {
        let found = self.original_ids.binary_search_by_key(&definition, |pair| pair.0 as usize);
        found.ok().map(|position| self.original_ids[position].1)
    }

    /// Each local, with its [original id](Self::original_id).
    pub fn locals(&self) -> impl Iterator<Item = (usize, Guid)> {
        self.original_ids.iter().map(|&(definition, guid)| (definition as usize, guid))
    }

    pub fn type_uses_of(&self, function: usize) -> &[TypeUse] {
        equal_range(&self.type_uses, function, |type_use| type_use.function)
    }

    pub fn virtual_functions_of(&self, vtable: usize) -> &[VirtualFunction] {
        equal_range(&self.virtual_functions, vtable, |entry| entry.vtable)
    }

    /// The slot of `guid`, which is added, without a name, if the summary lacks it.
    pub fn slot_for(&mut self, guid: Guid) -> usize {
        self.guids.iter().position(|&known| known == guid).unwrap_or_else(|| {
            self.guids.push(guid);
            self.names.push(Span::default());
            self.guids.len() - 1
        })
    }

    pub fn append_calls(&mut self, function: usize, calls: &[Edge]) {
        let old = self.definitions[function].edge_range();
        let start = self.edges.len();
        self.edges.extend_from_within(old);
        self.edges.extend_from_slice(calls);
        self.definitions[function].edges = start as u32..self.edges.len() as u32;
    }
}

fn equal_range<T>(sorted: &[T], wanted: usize, key: impl Fn(&T) -> u32) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| (key(item) as usize) < wanted)..];
    &rest[..rest.partition_point(|item| key(item) as usize == wanted)]
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub kind: DefinitionKind,
    pub flags: Flags,
    /// [`FunctionFlags`] or [`VariableFlags`].
    pub kind_flags: u16,
    pub instructions: u32,
    pub(crate) reference_count: u32,
    pub(crate) edges: Range<u32>,
    pub(crate) symbol: u32,
}

impl Definition {
    pub(crate) const NO_SYMBOL: u32 = u32::MAX;

    /// Its position in the module's symbol table, which leaves out locals.
    pub fn symbol(&self) -> Option<usize> {
        (self.symbol != Self::NO_SYMBOL).then_some(self.symbol as usize)
    }

    pub fn function_flags(&self) -> FunctionFlags {
        FunctionFlags::from_bits_retain(self.kind_flags)
    }

    pub fn variable_flags(&self) -> VariableFlags {
        VariableFlags::from_bits_retain(self.kind_flags)
    }

    /// Positions in [`Summary::edges`].
    #[inline]
    pub fn edge_range(&self) -> Range<usize> {
        self.edges.start as usize..self.edges.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u8", from = "u8")]
pub enum DefinitionKind {
    Function,
    Variable,
    Alias,
}

impl From<DefinitionKind> for u8 {
    fn from(kind: DefinitionKind) -> Self {
        kind as Self
    }
}

impl From<u8> for DefinitionKind {
    fn from(kind: u8) -> Self {
        match kind {
            0 => Self::Function,
            1 => Self::Variable,
            _ => Self::Alias,
        }
    }
}

/// One of a function's type test or virtual call records, which index files repeat as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypeUse {
    pub function: u32,
    pub kind: TypeUseKind,
    pub operands: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u32)]
pub enum TypeUseKind {
    Tests = code::TYPE_TESTS,
    AssumedCalls = code::TYPE_TEST_ASSUME_VCALLS,
    CheckedCalls = code::TYPE_CHECKED_LOAD_VCALLS,
    AssumedConstantCall = code::TYPE_TEST_ASSUME_CONST_VCALL,
    CheckedConstantCall = code::TYPE_CHECKED_LOAD_CONST_VCALL,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VirtualCall {
    pub type_id: Guid,
    pub offset: u64,
}

impl TypeUse {
    pub fn calls(&self) -> impl Iterator<Item = VirtualCall> {
        let count = match self.kind {
            TypeUseKind::Tests => 0,
            TypeUseKind::AssumedCalls | TypeUseKind::CheckedCalls => usize::MAX,
            TypeUseKind::AssumedConstantCall | TypeUseKind::CheckedConstantCall => 1,
        };
        let pairs = self.operands.as_chunks().0.iter().take(count);
        pairs.map(|&[type_id, offset]| VirtualCall { type_id: Guid(type_id), offset })
    }

    pub fn type_ids(&self) -> impl Iterator<Item = Guid> {
        let tested = if self.kind == TypeUseKind::Tests { self.operands.as_slice() } else { &[] };
        tested.iter().copied().map(Guid).chain(self.calls().map(|call| call.type_id))
    }
}

/// One entry of a vtable's initialiser.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct VirtualFunction {
    pub vtable: u32,
    pub function_slot: u32,
    pub offset: u64,
}

/// The vtables of this module that can serve an object of one type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompatibleVtables {
    pub type_name: Span,
    /// Each vtable's slot, and its address point for this type.
    pub vtables: Vec<(u32, u64)>,
}
