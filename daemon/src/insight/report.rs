//! The facts behind `thindb report`.

use std::cmp::Reverse;

use anyhow::Result;
use bstr::ByteSlice;
use hashbrown::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::{Guid, Linkage};
use thindb_queries::{Decisions, Miss, ModuleId, Place, Refusal};

use super::impact::Edits;
use super::what_if::{sources, totals};
use super::{LinkReport, Measurements, NearMiss, PastLink, ReportedModule, SymbolColumns};
use crate::questions::names::Naming;
use crate::server::progress;
use crate::subject::{Analyses, Subject};

const MOST_HOT_SPOTS: usize = 100;
const MOST_NEAR_MISSES: usize = 2000;

pub fn report(
    subject: &Subject<'_>,
    analyses: &mut Analyses,
    measurements: &Measurements,
    link: String,
    history: Vec<PastLink>,
) -> Result<LinkReport> {
    let edits = Edits::new(subject, &mut analyses.insight, measurements)?;
    let decisions = edits.decisions;
    let describe = |&module: &ModuleId| {
        let (sources, counts) = sources(decisions, module).unzip();
        ReportedModule {
            name: decisions.module_name(module),
            source: decisions.linked(module).module().source_name.to_str_lossy().into_owned(),
            own: edits.costs.of(edits.costs.backend_of(decisions, module)),
            edit: edits.cost(&edits.of_module(module)),
            sources,
            counts,
        }
    };
    progress(|| format!("describing {} modules", decisions.modules().len()));
    let (near_misses, excesses) = near_misses(decisions);
    Ok(LinkReport {
        link,
        totals: totals(decisions),
        hot_spots: edits.hot_spots(MOST_HOT_SPOTS),
        modules: decisions.modules().par_iter().map(describe).collect(),
        near_misses,
        excesses,
        history,
        odr: analyses.debug_info.odr(subject, Vec::new())?,
        symbols: symbols(&edits),
    })
}

fn near_misses(decisions: &Decisions) -> (Vec<NearMiss>, Vec<u32>) {
    let too_large = |&module: &ModuleId| {
        decisions.misses(module).into_iter().filter(|(_, miss)| miss.refusal == Refusal::TooLarge)
    };
    let all: Vec<(Guid, Miss)> = decisions.modules().par_iter().flat_map_iter(too_large).collect();
    let excess = |miss: &Miss| decisions.base(miss.copy).instructions.saturating_sub(miss.limit);
    let mut by_symbol: HashMap<Guid, (Miss, usize)> = HashMap::new();
    for (guid, miss) in all {
        let (nearest, refusals) = by_symbol.entry(guid).or_insert((miss, 0));
        *nearest = std::cmp::min_by_key(*nearest, miss, excess);
        *refusals += 1;
    }
    let describe = |(guid, (miss, refusals)): (Guid, (Miss, usize))| NearMiss {
        name: decisions.symbol_name(guid),
        module: decisions.rank(miss.copy.module),
        instructions: decisions.base(miss.copy).instructions,
        threshold: miss.limit,
        refusals,
    };
    let order = |(guid, (miss, refusals)): &(Guid, (Miss, usize))| (excess(miss), Reverse(*refusals), *guid);
    let sorted = by_symbol.into_iter().sorted_by_cached_key(order).collect_vec();
    let excesses = sorted.iter().map(|(_, (miss, _))| excess(miss)).collect();
    (sorted.into_iter().take(MOST_NEAR_MISSES).map(describe).collect(), excesses)
}

/// Each symbol once, under its first copy. Private ones are string literals and the like, which nobody looks for.
fn symbols(edits: &Edits<'_>) -> SymbolColumns {
    let decisions = edits.decisions;
    let is_listed = |&place: &Place| {
        decisions.copies(decisions.guid(place)).first() == Some(&place)
            && decisions.definition(place).flags.linkage() != Linkage::Private
    };
    let describe = |place: Place| {
        let importers =
            decisions.copies(decisions.guid(place)).iter().flat_map(|&copy| edits.importers(copy));
        let importers = importers.map(|&module| decisions.rank(module)).sorted_unstable().dedup().collect();
        (place, decisions.symbol(decisions.guid(place)), importers)
    };
    let listed = |&module: &ModuleId| decisions.definitions(module).filter(is_listed).map(describe);
    let mut columns = SymbolColumns::default();
    for (place, symbol, importers) in decisions.modules().par_iter().flat_map_iter(listed).collect::<Vec<_>>()
    {
        columns.dead.extend((!decisions.is_live(place)).then_some(columns.names.len()));
        columns.linker_names.push(if symbol.linker_name == symbol.name {
            String::new()
        } else {
            symbol.linker_name
        });
        columns.names.push(symbol.name);
        columns.modules.push(decisions.rank(place.module));
        columns.instructions.push(decisions.base(place).instructions);
        columns.importers.push(importers);
    }
    columns
}
