//! Condenses a module's metadata to a [`Graph`], one block at a time.

use std::ops::Range;

use thindb_bitcode::Error;
use thindb_bitcode::metadata::{Metadata, MetadataId, Node, Subprogram, tag};

use super::names::{QualifiedName, check_nesting, outwards};
use crate::debug_info::summary::{Graph, Key, Vertex};

#[derive(Default)]
pub struct Condenser {
    pub graph: Graph,
    /// By metadata id.
    roles: Vec<Role>,
    /// By metadata id, the last search that came by.
    visits: Vec<u32>,
    search: u32,
    pending: Vec<MetadataId>,
}

#[derive(Clone, Copy)]
enum Role {
    Vertex(u32),
    Passage,
    /// Every subprogram points at its unit, whose lists are roots anyway.
    Unit,
}

impl Condenser {
    /// The block takes the place of any earlier one with the same ids.
    pub fn add_block<'a>(
        &mut self,
        metadata: &Metadata<'a>,
        ids: Range<u32>,
        mut group_of: impl FnMut(MetadataId, &Subprogram<'a>) -> Key,
    ) -> Result<(), Error> {
        self.roles.truncate(ids.start as usize);
        self.visits.resize(ids.end as usize, 0);
        for id in ids.clone().map(MetadataId) {
            let node = metadata.node(id);
            if let Node::CompositeType(_) | Node::Subprogram(Subprogram { is_definition: true, .. }) = node {
                check_nesting(metadata, id)?;
            }
            let vertex = match node {
                Node::CompileUnit { .. } => Err(Role::Unit),
                Node::Subprogram(function) if function.is_definition => {
                    Ok(Vertex::Subprogram { group: group_of(id, &function), function: None })
                }
                Node::CompositeType(class) if class.tag != tag::ARRAY_TYPE => Ok(Vertex::Type {
                    key: match class.identifier {
                        b"" => Key::of(QualifiedName::of(metadata, id).text),
                        identifier => Key::of(identifier),
                    },
                    has_identifier: !class.identifier.is_empty(),
                    tag: class.tag,
                    is_definition: class.is_definition(),
                    is_imported_as_declaration: !class.identifier.is_empty() && !class.name.is_empty(),
                    scope: None,
                }),
                _ => Err(Role::Passage),
            };
            self.roles.push(vertex.err().unwrap_or(Role::Vertex(self.graph.vertices.len() as u32)));
            self.graph.vertices.extend(vertex);
        }
        for id in ids.map(MetadataId) {
            let Some(vertex) = self.vertex(id) else { continue };
            let targets = self.nearest_vertices(metadata, metadata.references(id));
            self.graph.edges.push(targets.into_iter().filter(|&target| target != vertex));
            let enclosing = outwards(metadata, Some(id)).skip(1).find_map(|(scope, _)| self.vertex(scope));
            if let Vertex::Type { scope, .. } = &mut self.graph.vertices[vertex as usize] {
                *scope = enclosing;
            }
        }
        Ok(())
    }

    pub fn vertex(&self, id: MetadataId) -> Option<u32> {
        let Role::Vertex(vertex) = *self.roles.get(id.0 as usize)? else { return None };
        Some(vertex)
    }

    /// The vertices among `starts`, and those that they reach without passing another.
    pub fn nearest_vertices(
        &mut self,
        metadata: &Metadata<'_>,
        starts: impl IntoIterator<Item = MetadataId>,
    ) -> Vec<u32> {
        self.search += 1;
        let mut found = Vec::new();
        starts.into_iter().for_each(|start| self.visit(start, &mut found));
        while let Some(id) = self.pending.pop() {
            metadata.references(id).for_each(|target| self.visit(target, &mut found));
        }
        found
    }

    fn visit(&mut self, id: MetadataId, found: &mut Vec<u32>) {
        let Some(visit) = self.visits.get_mut(id.0 as usize).filter(|visit| **visit != self.search) else {
            return;
        };
        *visit = self.search;
        match self.roles[id.0 as usize] {
            Role::Vertex(vertex) => found.push(vertex),
            Role::Passage => self.pending.push(id),
            Role::Unit => {}
        }
    }
}
