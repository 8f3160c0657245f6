//! Where a module's values are defined in the source, and where its functions use other values.

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use thindb_bitcode::ir::{DebugLocation, GlobalKind, Ir};
use thindb_bitcode::metadata::{Metadata, MetadataId, Node};
use thindb_bitcode::{Container, Error};

use super::code::own_subprogram;
use super::types::coverage;
use super::uses::GlobalFinder;
use super::{LONGEST_CHAIN, Paths};
use crate::debug_info::summary::{Coverage, Key, Position};

/// Both lists are sorted by the keys of IR names.
#[derive(Default, Serialize, Deserialize)]
pub struct Sources {
    definitions: Vec<(Key, Position)>,
    /// By user and used value.
    sites: Vec<((Key, Key), Site)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub position: Position,
    /// If the compiler has already inlined the code at `position`, the line of the user's own that led to it.
    pub inlined_at: Option<Position>,
}

impl Sources {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut metadata = Metadata::read(&Container::parse(bytes)?)?;
        let mut sources = Self::default();
        if coverage(&metadata) == Coverage::None {
            return Ok(sources);
        }
        let ir = Ir::parse(bytes)?;
        let names: Vec<Key> = ir.globals.iter().map(|global| key_of(global.name)).collect();
        let (mut paths, mut finder) = (Paths::default(), GlobalFinder::default());
        for &(value, node) in metadata.attachments() {
            if ir.globals.get(value).is_some_and(|global| global.is_defined) {
                sources
                    .definitions
                    .extend(definition(&metadata, node, &mut paths).map(|it| (names[value], it)));
            }
        }
        for (value, &name) in names.iter().enumerate() {
            let Some(body) = ir.body(value)? else { continue };
            metadata.enter_block(body.metadata)?;
            let position = own_subprogram(&body).and_then(|own| definition(&metadata, own, &mut paths));
            sources.definitions.extend(position.map(|position| (name, position)));

            // A value's first call says more than its first mention.
            let located =
                || body.instructions().filter_map(|it| Some((it, it.location.filter(|at| at.line != 0)?)));
            let calls = located().filter_map(|(call, location)| Some((body.direct_callee(&call)?, location)));
            let mentions = located().flat_map(|(instruction, location)| {
                let globals = finder.behind(instruction.operands.iter().copied(), |id| body.value(id));
                globals.into_iter().map(move |global| (global as usize, location))
            });
            let mut seen = HashSet::new();
            for (used, location) in calls.chain(mentions).filter(|&(used, _)| seen.insert(used)) {
                sources.sites.push(((name, names[used]), site(&metadata, location, &mut paths)));
            }
        }
        sources.definitions.sort_by_key(|&(name, _)| name);
        // A constructor's second name, for one, is defined where its first is.
        let aliases = ir.globals.iter().enumerate().filter(|(_, global)| global.kind == GlobalKind::Alias);
        let aliased = aliases.filter_map(|(alias, _)| {
            let aliasee = *finder.in_initializer(&ir, alias).first()? as usize;
            Some((names[alias], find(&sources.definitions, names[aliasee])?.clone()))
        });
        let aliased: Vec<_> = aliased.collect();
        sources.definitions.extend(aliased);
        sources.definitions.sort_by_key(|&(name, _)| name);
        sources.sites.sort_by_key(|&(names, _)| names);
        Ok(sources)
    }

    pub fn definition(&self, name: &[u8]) -> Option<&Position> {
        find(&self.definitions, key_of(name))
    }

    /// The first place where a function calls a value, or else mentions it.
    pub fn site(&self, user: &[u8], used: &[u8]) -> Option<&Site> {
        find(&self.sites, (key_of(user), key_of(used)))
    }
}

/// Summaries name values without the `\1` that turns off a platform's prefix.
fn key_of(name: &[u8]) -> Key {
    Key::of(name.strip_prefix(b"\x01").unwrap_or(name))
}

fn find<K: Ord + Copy, V>(sorted: &[(K, V)], key: K) -> Option<&V> {
    let (found, value) = sorted.get(sorted.partition_point(|(it, _)| *it < key))?;
    (*found == key).then_some(value)
}

fn definition<'a>(metadata: &Metadata<'a>, id: MetadataId, paths: &mut Paths<'a>) -> Option<Position> {
    let node = match metadata.node(id) {
        Node::GlobalVariableExpression { variable } => metadata.node(variable?),
        node => node,
    };
    let (file, line) = match node {
        Node::Subprogram(function) => (function.file, function.line),
        Node::GlobalVariable { file, line, .. } => (file, line),
        _ => return None,
    };
    (line != 0).then(|| paths.position(metadata.file(file), line))
}

fn site<'a>(metadata: &Metadata<'a>, location: DebugLocation, paths: &mut Paths<'a>) -> Site {
    let decoded = |id: Option<MetadataId>| match metadata.node(id?) {
        Node::Location { line, scope, inlined_at } => Some((line, scope, inlined_at)),
        _ => None,
    };
    let callers =
        std::iter::successors(decoded(location.inlined_at.map(MetadataId)), |&(_, _, next)| decoded(next));
    let outermost = callers.take(LONGEST_CHAIN).last().filter(|&(line, ..)| line != 0);
    Site {
        position: paths.position(metadata.file_of(MetadataId(location.scope)), location.line),
        inlined_at: outermost.map(|(line, scope, _)| paths.position(metadata.file_of(scope), line)),
    }
}
