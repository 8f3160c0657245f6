//! Decides a link again under other options, beside the real one.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use itertools::{Either, EitherOrBoth, Itertools};
use rayon::prelude::*;
use thindb_bitcode::Guid;
use thindb_queries::{Decisions, ImportKind, ModuleId, ThinLink};

use super::costs::imported_instructions;
use super::{FanOutShift, ImportShift, ImportTotals, WhatIf};
use crate::questions::imports::instructions;
use crate::questions::names::Naming;
use crate::server::progress;
use crate::subject::Subject;

pub fn what_if(subject: &Subject<'_>, options: &[String]) -> Result<WhatIf> {
    let before = subject.decisions()?;
    let mut thin_link = ThinLink::new(before.settings().with_options(options)?);
    progress(|| format!("deciding the imports of {} modules again", before.modules().len()));
    thin_link.update(subject.resolver.modules());
    let after = thin_link.decisions();
    if let Some(cause) = after.unmodelled() {
        bail!("thindb cannot tell: {cause}");
    }

    // The two links number their modules differently.
    let modules = before.modules().par_iter().copied().zip(after.modules().par_iter().copied());
    let changed: Vec<_> = modules.filter(|&(old, new)| by_rank(before, old) != by_rank(after, new)).collect();
    let shifts_of = |&(old, new): &(ModuleId, ModuleId)| {
        let pairs = definitions(before, old).merge_join_by(definitions(after, new), Guid::cmp);
        pairs.filter_map(move |pair| match pair {
            EitherOrBoth::Left(lost) => Some(Either::Left((lost, old))),
            EitherOrBoth::Right(gained) => Some(Either::Right((gained, old))),
            EitherOrBoth::Both(..) => None,
        })
    };
    let (lost, gained): (Vec<_>, Vec<_>) = changed.par_iter().flat_map_iter(shifts_of).collect();
    let fan_outs = before.modules().iter().zip(fan_outs(before)).zip(fan_outs(after));
    let shifted = fan_outs
        .filter(|((_, old), new)| old != new)
        .sorted_by_key(|((_, old), new)| Reverse(old.abs_diff(*new)));
    let shift =
        |((&module, old), new)| FanOutShift { module: before.module_name(module), before: old, after: new };
    let (totals_before, totals_after) = rayon::join(|| totals(before), || totals(after));
    Ok(WhatIf {
        before: totals_before,
        after: totals_after,
        changed_modules: changed.len(),
        gained: describe(before, gained),
        lost: describe(before, lost),
        fan_out: shifted.map(shift).collect(),
    })
}

pub(super) fn totals(decisions: &Decisions) -> ImportTotals {
    let mut totals = ImportTotals::default();
    let (fan_outs, mut sum) = (fan_outs(decisions), 0);
    for module in decisions.thin_modules() {
        let (imports, fan_out) = (decisions.imports(module).all(), fan_outs[decisions.rank(module)]);
        let definitions = imports.iter().filter(|import| import.kind == ImportKind::Definition).count();
        totals.modules += 1;
        totals.imports += definitions;
        totals.declarations += imports.len() - definitions;
        totals.imported_instructions += imported_instructions(decisions, module);
        totals.largest_fan_out = totals.largest_fan_out.max(fan_out);
        sum += fan_out;
    }
    ImportTotals { mean_fan_out: sum as f64 / totals.modules.max(1) as f64, ..totals }
}

/// How many definitions `module` imports from each source, by the source's position in link order.
pub(super) fn sources(decisions: &Decisions, module: ModuleId) -> impl Iterator<Item = (usize, usize)> {
    let runs = decisions.backend_imports(module).chunk_by(|left, right| left.source == right.source);
    let counts = runs.map(|run| {
        (decisions.rank(run[0].source), run.iter().filter(|it| it.kind == ImportKind::Definition).count())
    });
    counts.filter(|&(_, count)| count > 0).sorted_unstable()
}

/// In link order.
fn fan_outs(decisions: &Decisions) -> Vec<usize> {
    let mut fan_outs = vec![1; decisions.modules().len()];
    for &module in decisions.modules() {
        sources(decisions, module).for_each(|(source, _)| fan_outs[source] += 1);
    }
    fan_outs
}

fn by_rank(decisions: &Decisions, module: ModuleId) -> Vec<(usize, Guid, ImportKind)> {
    let imports = decisions.backend_imports(module).iter();
    imports
        .map(|import| (decisions.rank(import.source), import.guid, import.kind))
        .sorted_unstable()
        .collect()
}

fn definitions(decisions: &Decisions, module: ModuleId) -> impl Iterator<Item = Guid> {
    let imports = decisions.backend_imports(module).iter().filter(|it| it.kind == ImportKind::Definition);
    imports.map(|import| import.guid).sorted_unstable().dedup()
}

/// Each shift is a symbol, and a module that would gain or lose it.
fn describe(decisions: &Decisions, mut shifts: Vec<(Guid, ModuleId)>) -> Vec<ImportShift> {
    shifts.par_sort_by_key(|&(guid, _)| guid);
    let describe = |run: &[(Guid, ModuleId)]| ImportShift {
        name: decisions.symbol_name(run[0].0),
        instructions: decisions.copies(run[0].0).first().and_then(|&copy| instructions(decisions, copy)),
        into: run.iter().map(|&(_, module)| decisions.module_name(module)).collect(),
    };
    let mut described: Vec<_> = shifts.par_chunk_by(|left, right| left.0 == right.0).map(describe).collect();
    described.sort_by_key(|it| (it.instructions.is_none(), Reverse(it.into.len())));
    described
}
