//! Spells a member's type so that equal types read the same, whatever typedefs lead to them.
//!
//! Declarators follow what they apply to, as in `char const*[4]` and `int(long)*`.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use smallvec::SmallVec;
use thindb_bitcode::metadata::{CompositeType, DerivedType, Metadata, MetadataId, Node, flags, tag};

use super::names::{QualifiedName, is_program_wide};
use super::{LONGEST_CHAIN, LONGEST_TEXT};
use crate::debug_info::summary::{ClassName, Key, Spelling};

const QUALIFIERS: [(u16, &str); 4] = [
    (tag::CONST_TYPE, " const"),
    (tag::VOLATILE_TYPE, " volatile"),
    (tag::RESTRICT_TYPE, " restrict"),
    (tag::ATOMIC_TYPE, " _Atomic"),
];

/// The typedefs, qualifiers and bounds in one spelling.
const MOST_LAYERS: usize = 4 * LONGEST_CHAIN;

enum Piece<'a> {
    Text(Cow<'a, str>),
    Type(Option<MetadataId>),
    /// Its outermost qualifiers are no part of the function's type.
    Parameter(MetadataId),
}

pub fn spell(metadata: &Metadata<'_>, id: Option<MetadataId>) -> Spelling {
    let (mut text, mut shape, mut classes) = (String::new(), String::new(), SmallVec::new());
    // What comes next is on top.
    let mut pending = vec![Piece::Type(id)];
    let mut layers = 0..MOST_LAYERS;
    for _ in 0..LONGEST_CHAIN {
        let core = match pending.pop().filter(|_| text.len() < LONGEST_TEXT && pending.len() < MOST_LAYERS) {
            None => break,
            Some(Piece::Text(piece)) => {
                text.push_str(&piece);
                shape.push_str(&piece);
                continue;
            }
            Some(Piece::Parameter(id)) => peel(metadata, Some(id), &mut layers).0,
            Some(Piece::Type(id)) => {
                let (core, suffix) = peel(metadata, id, &mut layers);
                pending.push(Piece::Text(suffix.into()));
                core
            }
        };
        match core.map(|id| (id, metadata.node(id))) {
            Some((id, Node::CompositeType(class))) => {
                let name = QualifiedName::of(metadata, id).text;
                classes.push(ClassName {
                    identifier: is_program_wide(class.identifier).then(|| Key::of(class.identifier)),
                    name: Key::of(name.split('<').next().unwrap_or_default()),
                });
                text.push_str(&name);
                shape.push('#');
            }
            other => expand(metadata, other.map(|(_, node)| node), &mut pending),
        }
    }
    Spelling { text: text.into(), shape: Key::of(shape), classes }
}

fn expand<'a>(metadata: &Metadata<'a>, node: Option<Node<'a>>, pending: &mut Vec<Piece<'a>>) {
    let literal = |text: &'a str| Piece::Text(text.into());
    match node {
        Some(Node::DerivedType(DerivedType { tag, base, extra, .. })) => {
            match tag {
                tag::PTR_TO_MEMBER_TYPE => pending.extend([literal("::*"), Piece::Type(extra), literal(" ")]),
                tag::REFERENCE_TYPE => pending.push(literal("&")),
                tag::RVALUE_REFERENCE_TYPE => pending.push(literal("&&")),
                _ => pending.push(literal("*")),
            }
            pending.push(Piece::Type(base));
        }
        Some(Node::SubroutineType { types }) => {
            let mut types = metadata.tuple(types);
            let result = types.next().flatten();
            pending.push(literal(")"));
            for (position, parameter) in types.rev().enumerate() {
                pending.extend((position > 0).then(|| literal(", ")));
                pending.push(parameter.map_or(literal("..."), Piece::Parameter));
            }
            pending.extend([literal("("), Piece::Type(result)]);
        }
        Some(Node::BasicType { name }) => {
            // Only newer releases put the width in the name.
            let end = name.find("_BitInt(").map_or(name.len(), |start| start + "_BitInt".len());
            pending.push(Piece::Text(name[..end].to_str_lossy()));
        }
        _ => pending.push(literal("void")),
    }
}

/// Strips typedefs, qualifiers and array bounds, which may come in any order, and spells them in one.
fn peel(
    metadata: &Metadata<'_>,
    mut id: Option<MetadataId>,
    layers: &mut Range<usize>,
) -> (Option<MetadataId>, String) {
    let mut tags = SmallVec::<u16, 8>::new();
    let mut bounds = String::new();
    while layers.next().is_some() {
        match id.map(|id| metadata.node(id)) {
            Some(Node::DerivedType(derived)) if !is_pointer(derived.tag) => {
                tags.push(derived.tag);
                id = derived.base;
            }
            Some(Node::CompositeType(array @ CompositeType { tag: tag::ARRAY_TYPE, .. })) => {
                bounds.extend((array.flags & flags::VECTOR != 0).then_some(" vector"));
                let ranges = metadata.tuple(array.elements).zip(&mut *layers);
                bounds.extend(ranges.filter_map(|(range, _)| Some(bound(metadata, range?))));
                id = array.base;
            }
            _ => break,
        }
    }
    let qualifiers = QUALIFIERS.iter().filter(|(tag, _)| tags.contains(tag)).map(|&(_, word)| word);
    (id, qualifiers.chain([bounds.as_str()]).collect())
}

fn is_pointer(tag: u16) -> bool {
    [tag::POINTER_TYPE, tag::REFERENCE_TYPE, tag::RVALUE_REFERENCE_TYPE, tag::PTR_TO_MEMBER_TYPE]
        .contains(&tag)
}

fn bound(metadata: &Metadata<'_>, range: MetadataId) -> String {
    let count = match metadata.node(range) {
        Node::Subrange { count } => metadata.integer(count),
        _ => None,
    };
    count.filter(|&count| count >= 0).map_or("[]".to_owned(), |count| format!("[{count}]"))
}
