//! The debug info that comes along when a backend imports a function or a variable.

use fixedbitset::FixedBitSet;

use crate::debug_info::summary::{Graph, Key, Symbols, Vertex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Carried {
    /// The key of a type or of a subprogram group.
    pub key: Key,
    pub is_type: bool,
    pub is_definition: bool,
}

pub fn carried(symbols: &Symbols, graph: &Graph, name: Key) -> Vec<Carried> {
    let Some(value) = symbols.list.iter().position(|symbol| symbol.name == name) else { return Vec::new() };
    // An alias arrives as a copy of what it names.
    let values =
        if symbols.list[value].is_alias { symbols.references.get(value as u32) } else { &[value as u32] };
    let mut pending: Vec<u32> = values.iter().flat_map(|&value| graph.uses.get(value)).copied().collect();
    let mut seen = FixedBitSet::with_capacity(graph.vertices.len());
    let mut found = Vec::new();
    while let Some(vertex) = pending.pop() {
        if seen.put(vertex as usize) {
            continue;
        }
        let (key, is_type, is_definition) = match graph.vertices[vertex as usize] {
            Vertex::Type { key, is_imported_as_declaration: true, scope, .. } => {
                found.push(Carried { key, is_type: true, is_definition: false });
                pending.extend(scope);
                continue;
            }
            Vertex::Type { key, is_definition, .. } => (key, true, is_definition),
            Vertex::Subprogram { group, .. } => (group, false, true),
        };
        found.push(Carried { key, is_type, is_definition });
        pending.extend(graph.edges.get(vertex));
    }
    found
}
