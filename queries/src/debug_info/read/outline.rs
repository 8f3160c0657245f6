//! A module by source file: what each file defines and calls, and which text the compiler saw.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use thindb_bitcode::ir::{Body, GlobalKind, Ir};
use thindb_bitcode::metadata::{File, Metadata, MetadataId, Node, Subprogram, flags};
use thindb_bitcode::{Container, Error, Guid, Module, without_escape};

use super::code::own_subprogram;
use super::names::outwards;
use super::types::coverage;
use super::{LONGEST_CHAIN, Paths, text};
use crate::debug_info::summary::Coverage;

/// Empty without debug info.
#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    pub files: Vec<FileOutline>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct FileOutline {
    pub path: Arc<str>,
    /// In hexadecimal. clang records it from DWARF 5 on.
    pub md5: Option<Box<str>>,
    /// Ascending.
    pub items: Vec<Item>,
    /// Ascending. A call that the compiler has inlined elsewhere counts where it is written.
    pub calls: Vec<CallSite>,
}

/// One piece of a symbol that comes from a function or variable in the source.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Item {
    pub line: u32,
    /// Without scopes and template arguments, so that all instances of a template share it.
    pub name: Box<str>,
    /// If so, `symbol` is another function, into which the compiler has inlined this one.
    pub is_inlined: bool,
    pub symbol: Guid,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallSite {
    pub line: u32,
    /// In bytes, from one. Zero if the compiler recorded none.
    pub column: u32,
    pub callee: Guid,
}

impl FileOutline {
    /// All that comes from the same function or variable as `item`, which may be another module's.
    pub fn pieces_of(&self, item: &Item) -> &[Item] {
        let rest = &self.items[self.items.partition_point(|it| it.origin() < item.origin())..];
        &rest[..rest.partition_point(|it| it.origin() == item.origin())]
    }
}

impl Item {
    pub fn origin(&self) -> (u32, &str) {
        (self.line, &self.name)
    }
}

impl Outline {
    #[tracing::instrument(name = "read_outline", level = "debug", skip_all)]
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut metadata = Metadata::read(&Container::parse(bytes)?)?;
        if coverage(&metadata) == Coverage::None {
            return Ok(Self::default());
        }
        let (ir, module) = (Ir::parse(bytes)?, Module::parse(bytes)?);
        let slots = module.summary.guids.iter().enumerate();
        let by_name: HashMap<_, _> =
            slots.filter_map(|(slot, &guid)| Some((module.name(slot)?, guid))).collect();
        let guid = |name: &[u8]| by_name.get(without_escape(name)).copied();
        let mut reader =
            Reader { guids: ir.globals.iter().map(|it| guid(it.name)).collect(), ..Reader::default() };

        reader.add_files(&metadata, metadata.module_ids());
        for &(value, node) in metadata.attachments() {
            if ir
                .globals
                .get(value)
                .is_some_and(|it| it.is_defined && matches!(it.kind, GlobalKind::Variable { .. }))
            {
                reader.add_variable(&metadata, value, node);
            }
        }
        for value in 0..ir.globals.len() {
            let (Some(body), Some(symbol)) = (ir.body(value)?, reader.guids[value]) else { continue };
            let ids = metadata.enter_block(body.metadata)?;
            reader.add_files(&metadata, ids);
            reader.add_body(&metadata, &body, symbol);
        }
        let mut files: Vec<FileOutline> = reader.files.into_values().collect();
        files.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        for file in &mut files {
            file.items.sort_unstable();
            file.items.dedup();
            file.calls.sort_unstable();
            file.calls.dedup();
        }
        Ok(Self { files })
    }
}

#[derive(Default)]
struct Reader<'a> {
    /// By value id. Intrinsics have none.
    guids: Vec<Option<Guid>>,
    paths: Paths<'a>,
    files: HashMap<Arc<str>, FileOutline>,
}

impl<'a> Reader<'a> {
    fn file(&mut self, file: Option<File<'a>>) -> &mut FileOutline {
        let path = self.paths.position(file, 0).file;
        self.files.entry(path.clone()).or_insert_with(|| FileOutline { path, ..FileOutline::default() })
    }

    fn add_files(&mut self, metadata: &Metadata<'a>, ids: impl Iterator<Item = u32>) {
        for file in ids.filter_map(|id| metadata.file(Some(MetadataId(id)))) {
            let outline = self.file(Some(file));
            outline.md5 = outline.md5.take().or_else(|| file.md5.map(text));
        }
    }

    fn add_variable(&mut self, metadata: &Metadata<'a>, value: usize, node: MetadataId) {
        if let Node::GlobalVariableExpression { variable: Some(variable) } = metadata.node(node)
            && let Node::GlobalVariable { name: name @ [_, ..], file, line: line @ 1.. } =
                metadata.node(variable)
            && let Some(symbol) = self.guids[value]
        {
            let item = Item { line, name: plain(name), is_inlined: false, symbol };
            self.file(metadata.file(file)).items.push(item);
        }
    }

    fn add_body(&mut self, metadata: &Metadata<'a>, body: &Body<'_>, symbol: Guid) {
        self.add_function(metadata, own_subprogram(body), symbol, false);
        let (mut inlined_scopes, mut inlining_sites) = (HashSet::new(), HashSet::new());
        for instruction in body.instructions() {
            let Some(location) = instruction.location else { continue };
            let (mut scope, mut inlined_at) =
                (MetadataId(location.scope), location.inlined_at.map(MetadataId));
            if let Some(callee) = body.direct_callee(&instruction).and_then(|callee| self.guids[callee])
                && location.line != 0
            {
                let call = CallSite { line: location.line, column: location.column, callee };
                self.file(metadata.file_of(scope)).calls.push(call);
            }
            for _ in 0..LONGEST_CHAIN {
                let Some(site) = inlined_at else { break };
                if inlined_scopes.insert(scope.0) {
                    self.add_function(metadata, Some(scope), symbol, true);
                }
                let Node::Location { scope: outer, inlined_at: next, .. } = metadata.node(site) else {
                    break;
                };
                (scope, inlined_at) = (outer, next.filter(|_| inlining_sites.insert(site.0)));
            }
        }
    }

    /// The function around `scope`, unless the compiler made it up.
    fn add_function(
        &mut self,
        metadata: &Metadata<'a>,
        scope: Option<MetadataId>,
        symbol: Guid,
        is_inlined: bool,
    ) {
        let function = outwards(metadata, scope).find(|(_, node)| matches!(node, Node::Subprogram(_)));
        if let Some((_, Node::Subprogram(Subprogram { name, file, line: line @ 1.., flags, .. }))) = function
            && flags & flags::ARTIFICIAL == 0
        {
            self.file(metadata.file(file)).items.push(Item { line, name: plain(name), is_inlined, symbol });
        }
    }
}

fn plain(name: &[u8]) -> Box<str> {
    let arguments = name.iter().position(|&byte| byte == b'<').filter(|_| !name.starts_with(b"operator"));
    text(&name[..arguments.unwrap_or(name.len())])
}
