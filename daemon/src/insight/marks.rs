//! The definitions and calls of one source file, with what the link does to each.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use bstr::ByteSlice;
use hashbrown::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::{DefinitionKind, Guid};
use thindb_queries::debug_info::{CallSite, FileOutline};
use thindb_queries::{Decisions, Miss, ModuleId};

use super::impact::{Edits, Piece};
use super::paths::Locator;
use super::{
    BriefRefusal, CallMark, Compiled, DefinitionMark, LocatedConflict, MarkedVersion, Marks, Measurements,
};
use crate::debug_info::{Conflict, Definition};
use crate::questions::names::{Naming, is_compiled_from, module_name, spelling};
use crate::subject::{Analyses, Subject};

/// One module's view of a file, with the module's position in link order.
type View<'a> = (usize, &'a FileOutline);

/// `file` is absolute. `accepted` names the ODR conflicts to leave out. The caller names the link.
pub fn marks(
    subject: &Subject<'_>,
    analyses: &mut Analyses,
    measurements: &Measurements,
    file: &Path,
    accepted: Vec<String>,
) -> Result<Marks> {
    let edits = Edits::new(subject, &mut analyses.insight, measurements)?;
    let near = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let locator = Locator { near, link_directory: subject.resolver.command().directory() };
    let spellings = locator.spellings(file, edits.outlines.paths());
    let views = spellings.into_iter().flat_map(|path| edits.outlines.of_path(path));
    let by_text = views.into_group_map_by(|(_, file)| &file.md5).into_iter().sorted_by_key(|&(md5, _)| md5);
    let version = |(_, views): (_, Vec<View<'_>>)| MarkedVersion {
        compiled: compiled(subject, &views),
        definitions: definitions(&edits, &views),
        calls: calls(edits.decisions, &views),
    };
    let versions: Vec<MarkedVersion> = by_text.map(version).collect();
    let advice = versions.is_empty().then(|| advice(subject, &edits, file)).flatten();
    let conflicts = analyses.debug_info.odr(subject, accepted)?.conflicts.into_iter();
    let conflicts = conflicts.map(|conflict| locate(subject, &edits, &locator, conflict)).collect();
    Ok(Marks { versions, advice, conflicts, ..Marks::default() })
}

fn compiled(subject: &Subject<'_>, views: &[View<'_>]) -> Compiled {
    let written = |&(rank, _): &View<'_>| {
        let modified = subject.resolver.modules()[rank].path.metadata().ok()?.modified().ok()?;
        modified.duration_since(UNIX_EPOCH).ok()
    };
    match &views[0].1.md5 {
        Some(md5) => Compiled { md5: Some(md5.to_string()), before: None },
        None => {
            Compiled { md5: None, before: views.iter().filter_map(written).min().map(|it| it.as_secs_f64()) }
        }
    }
}

fn definitions(edits: &Edits<'_>, views: &[View<'_>]) -> Vec<DefinitionMark> {
    let mut by_origin: BTreeMap<(u32, &str), Vec<Piece>> = BTreeMap::new();
    for &(rank, file) in views {
        for item in &file.items {
            by_origin.entry(item.origin()).or_default().extend(edits.piece(rank, item));
        }
    }
    let decisions = edits.decisions;
    let mark = |((line, name), pieces): ((u32, &str), Vec<Piece>)| {
        let places = |inlined: bool| pieces.iter().filter(move |it| it.1 == inlined).map(|&(place, _)| place);
        let own = places(false).flat_map(|place| decisions.names_of(place));
        let own =
            own.sorted_by_key(|&place| (Reverse(edits.importers(place).len()), !decisions.is_live(place)));
        let is_function =
            pieces.iter().any(|&(place, _)| decisions.base(place).kind == DefinitionKind::Function);
        let live = pieces.iter().any(|&(place, _)| decisions.is_live(place));
        let holder = |&(place, _): &Piece| {
            (decisions.guid(place), decisions.linked(place.module).module().source_name.clone())
        };
        DefinitionMark {
            line,
            name: name.to_owned(),
            is_function,
            symbols: own.map(|place| decisions.guid(place)).unique().map(|guid| guid.to_string()).collect(),
            inlined_into: places(true).map(|place| decisions.guid(place)).unique().count(),
            live,
            live_in: None,
            dead_holders: pieces.iter().filter(|_| is_function && !live).map(holder).collect(),
            importers: pieces
                .iter()
                .flat_map(|&(place, _)| edits.importers_by_any_name(place))
                .unique()
                .count(),
            cost: edits.cost(&edits.of_pieces(pieces.iter().copied())),
        }
    };
    by_origin.into_iter().filter(|(_, pieces)| !pieces.is_empty()).map(mark).collect()
}

fn calls(decisions: &Decisions, views: &[View<'_>]) -> Vec<CallMark> {
    let mut callers: BTreeMap<CallSite, Vec<ModuleId>> = BTreeMap::new();
    for &(rank, file) in views {
        file.calls.iter().for_each(|&call| callers.entry(call).or_default().push(decisions.modules()[rank]));
    }
    let modules: Vec<ModuleId> = callers.values().flatten().copied().unique().collect();
    let misses: HashMap<ModuleId, HashMap<Guid, Miss>> = modules
        .into_par_iter()
        .map(|module| (module, decisions.misses(module)))
        .collect_vec_list()
        .into_iter()
        .flatten()
        .collect();
    let mut names: HashMap<Guid, String> = HashMap::new();
    let mark = |(CallSite { line, column, callee }, modules): (CallSite, Vec<ModuleId>)| {
        let has_bitcode = !decisions.copies(callee).is_empty();
        let crossing =
            modules.iter().copied().filter(|&it| has_bitcode && decisions.place(it, callee).is_none());
        let refused = crossing.clone().find_map(|module| Some((module, misses[&module].get(&callee)?)));
        let module = refused.map(|(module, _)| module).or(crossing.clone().next()).unwrap_or(modules[0]);
        CallMark {
            line,
            column,
            name: names
                .entry(callee)
                .or_insert_with(|| spelling::unscoped(&decisions.symbol_name(callee)))
                .clone(),
            symbol: callee.to_string(),
            crossing: crossing.clone().count(),
            imported: crossing.filter(|&module| decisions.imports_definition(module, callee)).count(),
            module: decisions.module_name(module),
            refusal: refused.map(|(_, miss)| BriefRefusal {
                reason: miss.refusal,
                instructions: decisions.base(miss.copy).instructions,
                threshold: miss.limit,
            }),
        }
    };
    callers.into_iter().map(mark).collect()
}

fn advice(subject: &Subject<'_>, edits: &Edits<'_>, file: &Path) -> Option<String> {
    let modules = subject.resolver.modules().iter().enumerate();
    let mut bare = modules.filter(|&(rank, _)| edits.outlines.of_module(rank).is_empty());
    let own = bare.find(|(_, it)| is_compiled_from(it, file));
    let what = match own {
        Some((_, module)) => format!("{} has no debug info", module_name(module)),
        None if edits.outlines.paths().next().is_none() => "no module of the link has debug info".into(),
        None => return None,
    };
    Some(format!("{what}; compile with -g or -gline-tables-only (Cargo: debug = 1), and link again"))
}

fn locate(
    subject: &Subject<'_>,
    edits: &Edits<'_>,
    locator: &Locator<'_>,
    conflict: Conflict,
) -> LocatedConflict {
    let modules = subject.resolver.modules();
    let mut paths = HashMap::new();
    let file = |Definition { module, position, .. }: &Definition| {
        let path =
            paths.entry(position.file.clone()).or_insert_with(|| locator.locate(&position.file)).clone()?;
        let is_it = |&(rank, _): &View<'_>| modules[rank].identifier.to_str_lossy() == *module;
        Some((path, compiled(subject, &[edits.outlines.of_path(&position.file).find(is_it)?])))
    };
    LocatedConflict { files: conflict.definitions.iter().map(file).collect(), conflict }
}
