//! Where a module's values are defined in the source, and where its functions use other values.
//!
//! An answer shows a few positions of each of a few modules, so only those functions and nodes are read.

use std::iter::successors;

use thindb_bitcode::ir::{Body, DebugLocation, GlobalKind, Ir};
use thindb_bitcode::metadata::{File, LazyMetadata, MetadataId, Node, NodeBlock};
use thindb_bitcode::{Error, without_escape};

use super::LONGEST_CHAIN;
use super::code::own_subprogram;
use super::uses::GlobalFinder;

/// Names are those of the IR. What is damaged has no position.
pub struct Sources<'a> {
    ir: Ir<'a>,
    nodes: NodeBlock<'a>,
}

pub struct SourceLine<'a> {
    pub file: File<'a>,
    pub line: u32,
}

impl<'a> Sources<'a> {
    /// `None` without debug info.
    pub fn open(bytes: &'a [u8]) -> Result<Option<Self>, Error> {
        let ir = Ir::parse(bytes)?;
        Ok(NodeBlock::with_debug_info(&ir)?.map(|nodes| Self { ir, nodes }))
    }

    pub fn definition(&self, name: &[u8]) -> Option<SourceLine<'_>> {
        let mut value = self.find(name)?;
        // A constructor's second name, for one, is defined where its first is.
        if self.ir.globals[value].kind == GlobalKind::Alias {
            value = *GlobalFinder::default().in_initializer(&self.ir, value).first()? as usize;
        }
        if let Some((body, metadata)) = self.enter(value) {
            return defined_at(&metadata, own_subprogram(&body)?);
        }
        let attached = self.nodes.attached_to(value as u32).filter(|_| self.ir.globals[value].is_defined)?;
        let metadata = LazyMetadata::outside_functions(&self.nodes);
        attached.iter().find_map(|&[_, node]| defined_at(&metadata, MetadataId(node as u32)))
    }

    /// Where a function first calls a value, or else mentions it. If the compiler has inlined that code, this is
    /// the function's own line that led to it.
    pub fn first_use(&self, user: &[u8], used: &[u8]) -> Option<SourceLine<'_>> {
        let (used, (body, metadata)) = (self.find(used)?, self.enter(self.find(user)?)?);
        let located = || body.instructions().filter_map(|it| Some((it, it.location.filter(has_line)?)));
        let mut finder = GlobalFinder::default();
        let (_, location) = located().find(|(it, _)| body.direct_callee(it) == Some(used)).or_else(|| {
            located().find(|(it, _)| {
                finder.behind(it.operands.iter().copied(), |id| body.value(id)).contains(&(used as u32))
            })
        })?;
        let decoded = |id: Option<MetadataId>| match metadata.node(id?).ok()? {
            Node::Location { line, scope, inlined_at } => Some((line, scope, inlined_at)),
            _ => None,
        };
        let callers = successors(decoded(location.inlined_at.map(MetadataId)), |&(.., next)| decoded(next));
        match callers.take(LONGEST_CHAIN).last() {
            Some((line @ 1.., scope, _)) => in_scope(&metadata, scope, line),
            _ => in_scope(&metadata, MetadataId(location.scope), location.line),
        }
    }

    /// Of the function with this value id. Inlined code has the position where it is written.
    pub fn instruction(&self, function: usize, instruction: usize) -> Option<SourceLine<'_>> {
        let (body, metadata) = self.enter(function)?;
        let location = body.instruction(instruction).location.filter(has_line)?;
        in_scope(&metadata, MetadataId(location.scope), location.line)
    }

    fn find(&self, name: &[u8]) -> Option<usize> {
        self.ir.globals.iter().position(|global| without_escape(global.name) == without_escape(name))
    }

    fn enter(&self, function: usize) -> Option<(Body<'_>, LazyMetadata<'_, '_>)> {
        let body = self.ir.body(function).ok()??;
        let metadata = LazyMetadata::inside(&self.nodes, &self.ir, &body).ok()?;
        Some((body, metadata))
    }
}

fn has_line(location: &DebugLocation) -> bool {
    location.line != 0
}

fn defined_at<'a>(metadata: &LazyMetadata<'_, 'a>, id: MetadataId) -> Option<SourceLine<'a>> {
    let node = match metadata.node(id).ok()? {
        Node::GlobalVariableExpression { variable } => metadata.node(variable?).ok()?,
        node => node,
    };
    match node {
        Node::Subprogram(function) => in_file(metadata, function.file?, function.line),
        Node::GlobalVariable { file, line, .. } => in_file(metadata, file?, line),
        _ => None,
    }
}

fn in_scope<'a>(metadata: &LazyMetadata<'_, 'a>, scope: MetadataId, line: u32) -> Option<SourceLine<'a>> {
    in_file(metadata, metadata.node(scope).ok()?.file_of_scope()?, line)
}

fn in_file<'a>(metadata: &LazyMetadata<'_, 'a>, file: MetadataId, line: u32) -> Option<SourceLine<'a>> {
    let Node::File(file) = metadata.node(file).ok()? else { return None };
    (line != 0).then_some(SourceLine { file, line })
}
