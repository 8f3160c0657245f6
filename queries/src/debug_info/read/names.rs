//! The names of types and functions, with their scopes.

use std::iter::successors;

use bstr::ByteSlice;
use thindb_bitcode::Error;
use thindb_bitcode::metadata::{CompositeType, Metadata, MetadataId, Node};

use super::{LONGEST_CHAIN, LONGEST_TEXT};

/// A C++ identifier is the name of the type's `typeinfo` string.
const CPP_PREFIX: &str = "_ZTS";

pub struct QualifiedName {
    pub text: String,
    /// Only named namespaces and classes enclose it, and none of them is a template.
    pub is_plain: bool,
    /// The text leaves out something that an identifier would tell.
    is_vague: bool,
}

impl QualifiedName {
    pub fn of(metadata: &Metadata<'_>, id: MetadataId) -> Self {
        let mut name = Self { text: String::new(), is_plain: true, is_vague: false };
        let (mut parts, mut length): (Vec<&[u8]>, _) = (Vec::new(), 0);
        for (_, node) in outwards(metadata, Some(id)) {
            let (part, is_plain, is_vague): (&[u8], _, _) = match node {
                Node::Namespace { name: b"", .. } => (b"(anonymous namespace)", false, false),
                Node::Namespace { name, .. } => (name, true, false),
                Node::CompositeType(CompositeType { name: b"", .. }) => (b"(unnamed)", false, true),
                Node::CompositeType(class) => {
                    let spells_arguments = class.name.contains(&b'<');
                    let is_template = metadata.tuple(class.template_parameters).next().is_some();
                    (class.name, !spells_arguments && !is_template, is_template && !spells_arguments)
                }
                Node::Subprogram(function) => (function.name, false, true),
                _ => continue,
            };
            parts.push(part);
            name.is_plain &= is_plain;
            name.is_vague |= is_vague;
            length += part.len();
            if length >= LONGEST_TEXT {
                break;
            }
        }
        parts.reverse();
        name.text = bstr::join("::", parts).to_str_lossy().into_owned();
        name
    }

    /// Debug info has no name for `typedef struct {…} Name`, and sometimes no scope for a local type.
    pub fn refined_by(self, identifier: &str) -> String {
        let is_local = || identifier[CPP_PREFIX.len()..].trim_start_matches('N').starts_with('Z');
        let demangled = (identifier.starts_with(CPP_PREFIX) && (self.is_vague || is_local()))
            .then(|| thindb_link::demangle(identifier.as_bytes()))
            .flatten();
        demangled
            .and_then(|name| Some(name.strip_prefix("typeinfo name for ")?.to_owned()))
            .unwrap_or(self.text)
    }
}

/// Refuses a node whose name would be cut. The names of all that encloses it would take quadratic time and room.
pub fn check_nesting(metadata: &Metadata<'_>, id: MetadataId) -> Result<(), Error> {
    match outwards(metadata, Some(id)).count() {
        LONGEST_CHAIN => Err(Error::Unsupported("the debug info nests 1,024 scopes or more")),
        _ => Ok(()),
    }
}

/// A node, and then each scope around it.
pub fn outwards<'a>(
    metadata: &Metadata<'a>,
    start: Option<MetadataId>,
) -> impl Iterator<Item = (MetadataId, Node<'a>)> {
    let decoded = |id: Option<MetadataId>| id.map(|id| (id, metadata.node(id)));
    let enclosing = move |(_, node): &(MetadataId, Node<'a>)| match node {
        Node::CompositeType(class) => decoded(class.scope),
        Node::Subprogram(function) => decoded(function.scope),
        Node::Namespace { scope, .. }
        | Node::Module { scope }
        | Node::LexicalBlock { scope, .. }
        | Node::LexicalBlockFile { scope, .. } => decoded(*scope),
        _ => None,
    };
    // Brent's test: a cycle comes back to the node at the latest power of two.
    let (mut steps, mut landmark) = (0_usize, None);
    let is_new = move |&(id, _): &(MetadataId, Node<'a>)| {
        let is_new = landmark != Some(id);
        steps += 1;
        if steps.is_power_of_two() {
            landmark = Some(id);
        }
        is_new
    };
    successors(decoded(start), enclosing).take_while(is_new).take(LONGEST_CHAIN)
}

/// Whether an identifier means one C++ type in all modules. Rust's are hashes, and clang numbers some unnamed
/// types `$_0`, `$_1` and so on within each unit.
pub fn is_program_wide(identifier: &[u8]) -> bool {
    identifier.starts_with(CPP_PREFIX.as_bytes()) && !identifier.contains_str("$_")
}

/// The qualified name in an identifier that holds nothing but names and ABI tags.
pub fn plain_name(identifier: &str) -> Option<String> {
    let mangled = identifier.strip_prefix(CPP_PREFIX)?;
    let mut rest = mangled.strip_prefix('N').map_or(Some(mangled), |nested| nested.strip_suffix('E'))?;
    let mut parts = Vec::new();
    if let Some(after) = rest.strip_prefix("St") {
        parts.push("std");
        rest = after;
    }
    while !rest.is_empty() {
        let tag = rest.strip_prefix('B');
        let counted = tag.unwrap_or(rest);
        let (length, after) = counted.split_at(counted.find(|it: char| !it.is_ascii_digit())?);
        let (part, after) = after.split_at_checked(length.parse().ok()?)?;
        parts.extend(tag.is_none().then_some(part));
        rest = after;
    }
    Some(parts.join("::"))
}
