//! Collects a module's subprograms, and what its global values keep alive.

use std::sync::Arc;

use bstr::ByteSlice;
use thindb_bitcode::ir::{Attachment, Body, Global, GlobalKind, Ir, Value};
use thindb_bitcode::metadata::{Local, LocalKind, Metadata, MetadataId, Node, Subprogram};
use thindb_bitcode::{Container, Error, Linkage};

use super::graph::Condenser;
use super::names::{QualifiedName, outwards};
use super::uses::GlobalFinder;
use super::{Paths, text};
use crate::debug_info::summary::{
    Key, ModuleCode, Retained, RetainedKind, Strength, SubprogramRecord, Symbol, Symbols, Vertex,
};

impl ModuleCode {
    /// A module without debug info matters too: its copy of a function may displace one that has some.
    #[tracing::instrument(name = "read_subprograms", level = "debug", skip_all)]
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut metadata = Metadata::read(&Container::parse(bytes)?)?;
        let ir = Ir::parse(bytes)?;
        let (mut paths, mut condenser, mut subprograms) =
            (Paths::default(), Condenser::default(), Vec::new());
        let mut add_block = |condenser: &mut Condenser, metadata: &_, ids| {
            condenser.add_block(metadata, ids, |id, function| {
                let record = subprogram(metadata, id, function, &mut paths);
                let key = record.key;
                subprograms.push(Arc::new(record));
                key
            })
        };
        add_block(&mut condenser, &metadata, metadata.module_ids())?;
        let listed = metadata.named().iter().flat_map(|&list| metadata.references(list));
        condenser.graph.roots = condenser.nearest_vertices(&metadata, listed);

        let mut attached = vec![Vec::new(); ir.globals.len()];
        for &(value, node) in metadata.attachments() {
            attached.get_mut(value).ok_or(Error::Damaged("an attachment to a missing value"))?.push(node);
        }
        let mut symbols = Symbols { list: ir.globals.iter().map(symbol).collect(), ..Symbols::default() };
        let mut finder = GlobalFinder::default();
        for (value, mut used) in attached.into_iter().enumerate() {
            let body = ir.body(value)?;
            let mut globals = finder.in_initializer(&ir, value);
            if let Some(body) = &body {
                let ids = metadata.enter_block(body.metadata)?;
                add_block(&mut condenser, &metadata, ids)?;
                globals.extend(finder.in_body(body));
                note_metadata_operands(body, &mut used);
                let own = own_subprogram(body).and_then(|id| condenser.vertex(id));
                if let Some(Vertex::Subprogram { function, .. }) =
                    own.map(|own| &mut condenser.graph.vertices[own as usize])
                {
                    *function = Some(value as u32);
                }
            }
            symbols.references.push(globals);
            let vertices = condenser.nearest_vertices(&metadata, used);
            condenser.graph.uses.push(vertices);
        }
        Ok(Self { subprograms, symbols: Arc::new(symbols), graph: Arc::new(condenser.graph) })
    }
}

pub fn own_subprogram(body: &Body<'_>) -> Option<MetadataId> {
    let is_own = |it: &&Attachment| it.instruction.is_none() && it.kind == Attachment::DBG;
    body.attachments.iter().find(is_own).map(|attachment| MetadataId(attachment.node))
}

fn note_metadata_operands(body: &Body<'_>, used: &mut Vec<MetadataId>) {
    used.extend(body.attachments.iter().map(|attachment| MetadataId(attachment.node)));
    for record in &body.debug_records {
        // Every kind starts with a location, and a variable or a label.
        used.extend(body.debug_fields(record).iter().take(2).map(|&id| MetadataId(id as u32)));
    }
    for instruction in body.instructions() {
        if let Some(location) = instruction.location {
            used.extend([Some(location.scope), location.inlined_at].into_iter().flatten().map(MetadataId));
        }
        // Before LLVM 19, variables are arguments of intrinsics.
        for &argument in instruction.arguments {
            if let Value::Metadata(id) = body.value(argument) {
                used.push(MetadataId(id));
            }
        }
    }
}

fn symbol(global: &Global<'_>) -> Symbol {
    let strength = match global.linkage {
        _ if !global.is_defined => Strength::Declaration,
        Linkage::AvailableExternally => Strength::AvailableExternally,
        Linkage::LinkOnce | Linkage::LinkOnceOdr => Strength::LinkOnce,
        Linkage::Weak | Linkage::WeakOdr => Strength::Weak,
        Linkage::Common => Strength::Common,
        Linkage::Appending => Strength::Appending,
        Linkage::Internal | Linkage::Private => Strength::Local,
        Linkage::External | Linkage::ExternWeak => Strength::Strong,
    };
    Symbol {
        name: Key::of(global.name),
        strength,
        comdat: global.comdat.map(Key::of),
        is_alias: global.kind == GlobalKind::Alias,
    }
}

fn subprogram<'a>(
    metadata: &Metadata<'a>,
    id: MetadataId,
    function: &Subprogram<'a>,
    paths: &mut Paths<'a>,
) -> SubprogramRecord {
    let position = paths.position(metadata.file(function.file), function.line);
    let either = |first: &'a [u8], second| if first.is_empty() { second } else { first };
    // Unrelated static functions share linkage names, and a header's has one in C++ and none in C.
    let key = match function.is_local {
        true => Key::of(format!("{} {position}", either(function.name, function.linkage_name).as_bstr())),
        false => Key::of(either(function.linkage_name, function.name)),
    };
    let retained =
        metadata.tuple(function.retained_nodes).flatten().filter_map(|id| match metadata.node(id) {
            Node::Local(local) => Some(retained(metadata, &local)),
            _ => None,
        });
    SubprogramRecord {
        key,
        name: QualifiedName::of(metadata, id).text.into(),
        linkage_name: text(function.linkage_name),
        position,
        is_local: function.is_local,
        retained: retained.collect(),
    }
}

fn retained(metadata: &Metadata<'_>, local: &Local<'_>) -> Retained {
    let scopes = outwards(metadata, local.scope).take_while(|(_, node)| !matches!(node, Node::Subprogram(_)));
    let mut blocks: Vec<_> = scopes
        .filter_map(|(_, node)| match node {
            Node::LexicalBlock { line, column, .. } => Some((line, column)),
            _ => None,
        })
        .collect();
    blocks.reverse();
    let (kind, name) = match local.kind {
        LocalKind::Variable { argument: 0 } => (RetainedKind::Variable, text(local.name)),
        LocalKind::Variable { argument } => (RetainedKind::Argument(argument), text(local.name)),
        LocalKind::Label => (RetainedKind::Label, text(local.name)),
        LocalKind::Import { entity: Some(entity) } if local.name.is_empty() => {
            (RetainedKind::Import, imported_name(metadata, entity))
        }
        LocalKind::Import { .. } => (RetainedKind::Import, text(local.name)),
    };
    Retained { kind, line: local.line, blocks, name }
}

fn imported_name(metadata: &Metadata<'_>, entity: MetadataId) -> Box<str> {
    match metadata.node(entity) {
        Node::DerivedType(alias) => text(alias.name),
        Node::GlobalVariable { name, .. } => text(name),
        _ => QualifiedName::of(metadata, entity).text.into(),
    }
}
