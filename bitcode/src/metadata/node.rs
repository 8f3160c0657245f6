//! The fields of debug nodes, decoded on demand.

use std::path::{Component, PathBuf};

use bstr::ByteSlice;

use super::{MetadataId, codes, signed};

/// DWARF's `DW_TAG_*`.
pub mod tag {
    pub const ARRAY_TYPE: u16 = 0x01;
    pub const CLASS_TYPE: u16 = 0x02;
    pub const ENUMERATION_TYPE: u16 = 0x04;
    pub const MEMBER: u16 = 0x0d;
    pub const POINTER_TYPE: u16 = 0x0f;
    pub const REFERENCE_TYPE: u16 = 0x10;
    pub const STRUCTURE_TYPE: u16 = 0x13;
    pub const UNION_TYPE: u16 = 0x17;
    pub const INHERITANCE: u16 = 0x1c;
    pub const PTR_TO_MEMBER_TYPE: u16 = 0x1f;
    pub const CONST_TYPE: u16 = 0x26;
    pub const VOLATILE_TYPE: u16 = 0x35;
    pub const RESTRICT_TYPE: u16 = 0x37;
    pub const RVALUE_REFERENCE_TYPE: u16 = 0x42;
    pub const ATOMIC_TYPE: u16 = 0x47;
}

/// LLVM's `DIFlags`.
pub mod flags {
    pub const FORWARD_DECLARATION: u32 = 1 << 2;
    pub const VIRTUAL: u32 = 1 << 5;
    pub const ARTIFICIAL: u32 = 1 << 6;
    pub const VECTOR: u32 = 1 << 11;
    pub const STATIC_MEMBER: u32 = 1 << 12;
    pub const BIT_FIELD: u32 = 1 << 19;
    pub const PASS_BY_VALUE: u32 = 1 << 22;
    pub const PASS_BY_REFERENCE: u32 = 1 << 23;
}

type Reference = Option<MetadataId>;

pub enum Node<'a> {
    /// Without `has_types` the unit was built with line tables only.
    CompileUnit {
        has_types: bool,
    },
    File(File<'a>),
    Namespace {
        scope: Reference,
        name: &'a [u8],
    },
    Module {
        scope: Reference,
    },
    BasicType {
        name: &'a [u8],
    },
    DerivedType(DerivedType<'a>),
    CompositeType(CompositeType<'a>),
    /// The result and then the parameters. Null is `void` or `...`.
    SubroutineType {
        types: Reference,
    },
    Subrange {
        count: Reference,
    },
    Enumerator(Enumerator<'a>),
    Subprogram(Subprogram<'a>),
    LexicalBlock {
        scope: Reference,
        file: Reference,
        line: u32,
        column: u32,
    },
    LexicalBlockFile {
        scope: Reference,
        file: Reference,
    },
    Location {
        line: u32,
        scope: MetadataId,
        inlined_at: Reference,
    },
    GlobalVariable {
        name: &'a [u8],
        file: Reference,
        line: u32,
    },
    GlobalVariableExpression {
        variable: Reference,
    },
    Local(Local<'a>),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct File<'a> {
    pub name: &'a [u8],
    pub directory: &'a [u8],
    /// Of the file's contents, in hexadecimal.
    pub md5: Option<&'a [u8]>,
}

pub struct DerivedType<'a> {
    pub tag: u16,
    pub name: &'a [u8],
    pub base: Reference,
    pub bits: u64,
    pub alignment: u32,
    pub offset: u64,
    pub flags: u32,
    /// For a pointer to a member, the class.
    pub extra: Reference,
}

pub struct CompositeType<'a> {
    pub tag: u16,
    pub name: &'a [u8],
    pub file: Reference,
    pub line: u32,
    pub scope: Reference,
    pub base: Reference,
    pub bits: u64,
    pub alignment: u32,
    pub flags: u32,
    pub elements: Reference,
    pub vtable_holder: Reference,
    pub template_parameters: Reference,
    pub identifier: &'a [u8],
}

impl CompositeType<'_> {
    pub fn is_definition(&self) -> bool {
        self.flags & flags::FORWARD_DECLARATION == 0
    }
}

pub struct Enumerator<'a> {
    pub name: &'a [u8],
    pub value: i128,
}

pub struct Subprogram<'a> {
    pub scope: Reference,
    pub name: &'a [u8],
    pub linkage_name: &'a [u8],
    pub file: Reference,
    pub line: u32,
    pub signature: Reference,
    pub is_virtual: bool,
    pub is_local: bool,
    pub is_definition: bool,
    pub virtual_slot: u32,
    pub flags: u32,
    pub retained_nodes: Reference,
}

/// What a subprogram can retain.
pub struct Local<'a> {
    pub kind: LocalKind,
    pub scope: Reference,
    pub name: &'a [u8],
    pub line: u32,
}

pub enum LocalKind {
    /// Arguments count from one.
    Variable {
        argument: u32,
    },
    Label,
    Import {
        entity: Reference,
    },
}

impl<'a> Node<'a> {
    /// For what can be the scope of a debug location: a subprogram or a lexical block.
    pub fn file_of_scope(&self) -> Reference {
        match *self {
            Node::Subprogram(Subprogram { file, .. })
            | Node::LexicalBlock { file, .. }
            | Node::LexicalBlockFile { file, .. } => file,
            _ => None,
        }
    }

    pub(super) fn decode(
        code: u32,
        operands: &[u64],
        string: impl Fn(Reference) -> &'a [u8],
        integer: impl Fn(Reference) -> Option<i64>,
    ) -> Self {
        // An older release lacks the last fields.
        let wide = |position: usize| operands.get(position).copied().unwrap_or(0);
        let number = |position| wide(position) as u32;
        let node = |position| MetadataId::from_operand(wide(position));
        let text = |position| string(node(position));
        let bits = |position| match codes::has_sizes_by_reference(code, operands) {
            true => integer(node(position)).unwrap_or(0) as u64,
            false => wide(position),
        };
        let local = |kind, scope, name, line| {
            Node::Local(Local { kind, scope: node(scope), name: text(name), line: number(line) })
        };
        match code {
            codes::COMPILE_UNIT => Node::CompileUnit { has_types: wide(8) == 1 },
            codes::FILE => {
                Node::File(File { name: text(1), directory: text(2), md5: (wide(3) == 1).then(|| text(4)) })
            }
            codes::NAMESPACE => Node::Namespace { scope: node(1), name: text(2) },
            codes::MODULE => Node::Module { scope: node(2) },
            codes::BASIC_TYPE => Node::BasicType { name: text(2) },
            codes::DERIVED_TYPE => Node::DerivedType(DerivedType {
                tag: wide(1) as u16,
                name: text(2),
                base: node(6),
                bits: bits(7),
                alignment: number(8),
                offset: bits(9),
                flags: number(10),
                extra: node(11),
            }),
            codes::COMPOSITE_TYPE => Node::CompositeType(CompositeType {
                tag: wide(1) as u16,
                name: text(2),
                file: node(3),
                line: number(4),
                scope: node(5),
                base: node(6),
                bits: bits(7),
                alignment: number(8),
                flags: number(10),
                elements: node(11),
                vtable_holder: node(13),
                template_parameters: node(14),
                identifier: text(15),
            }),
            codes::SUBROUTINE_TYPE => Node::SubroutineType { types: node(2) },
            codes::SUBRANGE => Node::Subrange { count: node(1) },
            codes::ENUMERATOR => Node::Enumerator(Enumerator {
                name: text(2),
                value: wide_integer([wide(3), wide(4)], wide(1), wide(0) & 2 != 0),
            }),
            codes::SUBPROGRAM => Node::Subprogram(Subprogram {
                scope: node(1),
                name: text(2),
                linkage_name: text(3),
                file: node(4),
                line: number(5),
                signature: node(6),
                is_virtual: wide(9) & 3 != 0,
                is_local: wide(9) & 4 != 0,
                is_definition: wide(9) & 8 != 0,
                virtual_slot: number(10),
                flags: number(11),
                retained_nodes: node(15),
            }),
            codes::LEXICAL_BLOCK => {
                Node::LexicalBlock { scope: node(1), file: node(2), line: number(3), column: number(4) }
            }
            codes::LEXICAL_BLOCK_FILE => Node::LexicalBlockFile { scope: node(1), file: node(2) },
            codes::LOCATION => {
                Node::Location { line: number(1), scope: MetadataId(number(3)), inlined_at: node(4) }
            }
            codes::GLOBAL_VAR => Node::GlobalVariable { name: text(2), file: node(4), line: number(5) },
            codes::GLOBAL_VAR_EXPR => Node::GlobalVariableExpression { variable: node(1) },
            codes::LOCAL_VAR => local(LocalKind::Variable { argument: number(6) }, 1, 2, 4),
            codes::LABEL => local(LocalKind::Label, 1, 2, 4),
            codes::IMPORTED_ENTITY => local(LocalKind::Import { entity: node(3) }, 2, 5, 4),
            _ => Node::Other,
        }
    }
}

/// The words hold the value's `width` bits, low word first.
fn wide_integer(words: [u64; 2], width: u64, is_unsigned: bool) -> i128 {
    let [low, high] = words.map(|word| u128::from(signed(word) as u64));
    let unused = 128 - width.clamp(1, 128);
    let top_aligned = (high << 64 | low) << unused;
    if is_unsigned { (top_aligned >> unused) as i128 } else { top_aligned as i128 >> unused }
}

impl File<'_> {
    /// The directory and the name joined, without `.` and `..`, so that two spellings of a path are equal.
    pub fn path(self) -> PathBuf {
        let joined = self.directory.to_path_lossy().join(self.name.to_path_lossy());
        let mut path = PathBuf::new();
        for component in joined.components().filter(|&component| component != Component::CurDir) {
            if component == Component::ParentDir && path.file_name().is_some() {
                path.pop();
            } else {
                path.push(component);
            }
        }
        path
    }
}
