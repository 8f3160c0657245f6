//! What is kept of one module's debug info. It has two parts, so that an ODR check reads no instructions.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

/// The hash of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub(super) u64);

impl Key {
    pub fn of(name: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64(name.as_ref()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub file: Arc<str>,
    pub line: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

/// The part that comes from metadata alone.
#[derive(Default, Serialize, Deserialize)]
pub struct ModuleTypes {
    pub(super) coverage: Coverage,
    /// Each with the function in whose block it is stored, if any.
    pub(super) types: Vec<(Arc<TypeRecord>, Option<Key>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Coverage {
    #[default]
    None,
    LineTables,
    Types,
}

/// One copy of a class, union or enumeration.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TypeRecord {
    /// Equal for all copies that may merge or be compared.
    pub(super) key: Key,
    /// Empty if there is none.
    pub identifier: Box<str>,
    pub name: Box<str>,
    pub tag: u16,
    pub position: Position,
    pub is_definition: bool,
    /// Zero in a declaration that records no size.
    pub bits: u64,
    /// Whether C++ requires the copies in other modules to be the same.
    pub(super) obeys_odr: bool,
    /// For a definition that obeys the rule.
    pub(super) layout: Option<Box<Layout>>,
}

impl TypeRecord {
    /// Of the identifier, or else of the name.
    pub fn identity(&self) -> Key {
        Key::of(if self.identifier.is_empty() { &*self.name } else { &self.identifier })
    }
}

/// What must be equal in all definitions of a type.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Layout {
    pub alignment: Option<u32>,
    pub is_passed_by_value: Option<bool>,
    pub underlying: Option<Spelling>,
    pub bases: Vec<Field>,
    pub members: Vec<Field>,
    /// By slot. `None` if the module leaves methods out, as under `-gomit-unreferenced-methods`.
    pub virtual_methods: Option<Vec<VirtualMethod>>,
    pub enumerators: Vec<(Box<str>, i128)>,
}

/// A base or a data member.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Field {
    pub name: Box<str>,
    pub spelling: Spelling,
    pub offset: u64,
    pub bits: u64,
    pub alignment: Option<u32>,
    pub is_bit_field: bool,
    pub is_virtual: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VirtualMethod {
    pub slot: u32,
    pub name: Box<str>,
    pub signature: Spelling,
}

/// A type as a member has it: without typedefs, and down to classes and enumerations but not into them.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spelling {
    pub text: Box<str>,
    /// Of the text with its classes left blank.
    pub shape: Key,
    pub classes: SmallVec<ClassName, 1>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClassName {
    pub identifier: Option<Key>,
    /// Up to the first template argument, which compilers print in different ways.
    pub name: Key,
}

/// The part that needs function bodies.
#[derive(Default, Serialize, Deserialize)]
pub struct ModuleCode {
    pub(super) subprograms: Vec<Arc<SubprogramRecord>>,
    pub(super) symbols: Arc<Symbols>,
    pub(super) graph: Arc<Graph>,
}

/// One definition subprogram.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SubprogramRecord {
    /// Names its group.
    pub(super) key: Key,
    /// With its scopes.
    pub name: Box<str>,
    /// Empty if there is none.
    pub linkage_name: Box<str>,
    pub position: Position,
    pub is_local: bool,
    pub(super) retained: Vec<Retained>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Retained {
    pub kind: RetainedKind,
    pub line: u32,
    /// The line and column of each enclosing lexical block, outermost first.
    pub blocks: Vec<(u32, u32)>,
    pub name: Box<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RetainedKind {
    /// Counted from one.
    Argument(u32),
    Variable,
    Label,
    Import,
}

/// A module's global values, by value id.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Symbols {
    pub list: Vec<Symbol>,
    pub references: Lists,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: Key,
    pub strength: Strength,
    pub comdat: Option<Key>,
    pub is_alias: bool,
}

/// Linkage as `llvm-link` ranks it: of two values with one name, the later wins only if it is stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Strength {
    Declaration,
    AvailableExternally,
    LinkOnce,
    Weak,
    Common,
    Strong,
    /// These two never compete.
    Appending,
    Local,
}

/// What keeps what alive in a module's metadata. Only classes and definition subprograms are vertices; an edge
/// stands for a path through anything else.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub vertices: Vec<Vertex>,
    pub edges: Lists,
    /// By value id, what the value's code and attachments refer to.
    pub uses: Lists,
    /// What the compile units list.
    pub roots: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Vertex {
    Type {
        /// Of the identifier, or else of the name.
        key: Key,
        has_identifier: bool,
        tag: u16,
        is_definition: bool,
        /// An import cuts such a type down to a declaration.
        is_imported_as_declaration: bool,
        /// The nearest enclosing vertex.
        scope: Option<u32>,
    },
    Subprogram {
        group: Key,
        /// The value id of the function that it describes, unless it is only inlined.
        function: Option<u32>,
    },
}

/// Many short lists in two allocations.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Lists {
    ends: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    pub fn push(&mut self, list: impl IntoIterator<Item = u32>) {
        self.items.extend(list);
        self.ends.push(self.items.len() as u32);
    }

    /// Empty past the last list.
    pub fn get(&self, index: u32) -> &[u32] {
        let Some(&end) = self.ends.get(index as usize) else { return &[] };
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        &self.items[start as usize..end as usize]
    }
}
