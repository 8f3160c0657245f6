//! Which subprograms the merged module still refers to.
//!
//! Kept code and the compile units are the roots. A reference to a type with an identifier leads to the winning
//! copy, which may keep alive a subprogram of another module.

use fixedbitset::FixedBitSet;
use hashbrown::HashMap;

use super::inputs::{Db, Link, Module};
use super::linking::taken;
use super::types::merged_types;
use crate::debug_info::summary::{Graph, Key, Vertex};

/// A module, and a vertex of its graph.
pub type Place = (usize, u32);

#[derive(PartialEq, Eq)]
pub struct Survivors {
    /// By module.
    pub vertices: Vec<FixedBitSet>,
    /// By identifier, with the tag.
    pub winners: HashMap<Key, (Place, u16)>,
}

#[salsa::tracked(returns(ref))]
pub fn survivors(db: &dyn salsa::Database, link: Link) -> Survivors {
    let graphs = graphs(db, link);
    let winners = winners(db, link, &graphs);
    let mut vertices: Vec<_> =
        graphs.iter().map(|graph| FixedBitSet::with_capacity(graph.vertices.len())).collect();
    let mut pending: Vec<Place> = Vec::new();
    for (module, (graph, taken)) in graphs.iter().zip(taken(db, link)).enumerate() {
        let used = taken.kept.ones().flat_map(|value| graph.uses.get(value as u32));
        pending.extend(graph.roots.iter().chain(used).map(|&vertex| (module, vertex)));
        while let Some(place) = pending.pop() {
            let (module, vertex) = match graphs[place.0].vertices[place.1 as usize] {
                Vertex::Type { key, has_identifier: true, tag, .. } => {
                    winners.get(&key).filter(|winner| winner.1 == tag).map_or(place, |winner| winner.0)
                }
                _ => place,
            };
            if !vertices[module].put(vertex as usize) {
                pending.extend(graphs[module].edges.get(vertex).iter().map(|&target| (module, target)));
            }
        }
    }
    Survivors { vertices, winners }
}

pub fn graphs(db: &Db, link: Link) -> Vec<&Graph> {
    link.modules(db).iter().map(|module| &**module.graph(db)).collect()
}

fn winners(db: &Db, link: Link, graphs: &[&Graph]) -> HashMap<Key, (Place, u16)> {
    let table = link.types(db).iter().flat_map(|&bucket| merged_types(db, bucket));
    let wanted: HashMap<_, _> = table
        .filter_map(|it| Some((it.key(), (it.winner?, it.record.tag, it.record.is_definition))))
        .collect();
    let mut winners = HashMap::with_capacity(wanted.len());
    for (module, graph) in graphs.iter().enumerate() {
        for (position, &vertex) in graph.vertices.iter().enumerate() {
            if let Vertex::Type { key, has_identifier: true, tag, is_definition, .. } = vertex
                && wanted.get(&key) == Some(&(module, tag, is_definition))
            {
                winners.entry(key).or_insert(((module, position as u32), tag));
            }
        }
    }
    winners
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubprogramCopy {
    pub group: Key,
    pub module: usize,
    pub(super) vertex: u32,
    pub survives: bool,
    /// It describes a function of its module, and not just inlined code.
    pub is_out_of_line: bool,
    /// The link keeps that function.
    pub prevails: bool,
}

/// A module's subprograms, sorted by group.
#[salsa::tracked(returns(ref))]
pub fn subprogram_copies(db: &dyn salsa::Database, input: Module) -> Vec<SubprogramCopy> {
    let (link, module) = (Link::get(db), input.rank(db));
    let (alive, kept) = (&survivors(db, link).vertices[module], &taken(db, link)[module].kept);
    let copy = |(position, &vertex)| {
        let Vertex::Subprogram { group, function } = vertex else { return None };
        Some(SubprogramCopy {
            group,
            module,
            vertex: position as u32,
            survives: alive[position],
            is_out_of_line: function.is_some(),
            prevails: function.is_some_and(|function| kept[function as usize]),
        })
    };
    let mut copies: Vec<_> = input.graph(db).vertices.iter().enumerate().filter_map(copy).collect();
    copies.sort_by_key(|copy| copy.group);
    copies
}
