//! Decides a link again under other options, beside the real one.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use hashbrown::HashMap;
use itertools::{EitherOrBoth, Itertools};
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

    let (mut gained, mut lost): (Shifts, Shifts) = Default::default();
    let mut changed_modules = 0;
    // The two links number their modules differently.
    for (&old, &new) in before.modules().iter().zip(after.modules()) {
        changed_modules += usize::from(by_rank(before, old) != by_rank(after, new));
        for pair in definitions(before, old).merge_join_by(definitions(after, new), Guid::cmp) {
            match pair {
                EitherOrBoth::Left(guid) => lost.entry(guid).or_default().push(old),
                EitherOrBoth::Right(guid) => gained.entry(guid).or_default().push(old),
                EitherOrBoth::Both(..) => {}
            }
        }
    }
    let fan_outs = before.modules().iter().zip(fan_outs(before)).zip(fan_outs(after));
    let shifted = fan_outs
        .filter(|((_, old), new)| old != new)
        .sorted_by_key(|((_, old), new)| Reverse(old.abs_diff(*new)));
    let shift =
        |((&module, old), new)| FanOutShift { module: before.module_name(module), before: old, after: new };
    Ok(WhatIf {
        before: totals(before),
        after: totals(after),
        changed_modules,
        gained: describe(before, gained),
        lost: describe(before, lost),
        fan_out: shifted.map(shift).collect(),
    })
}

/// The modules that would gain, or lose, each symbol.
type Shifts = HashMap<Guid, Vec<ModuleId>>;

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

fn describe(decisions: &Decisions, shifts: Shifts) -> Vec<ImportShift> {
    let shift = |(guid, importers): (Guid, Vec<ModuleId>)| ImportShift {
        name: decisions.symbol_name(guid),
        instructions: decisions.copies(guid).first().and_then(|&copy| instructions(decisions, copy)),
        into: importers.into_iter().map(|module| decisions.module_name(module)).collect(),
    };
    let shifts = shifts.into_iter().sorted_by_key(|&(guid, _)| guid).map(shift);
    shifts.sorted_by_key(|it| (it.instructions.is_none(), Reverse(it.into.len()))).collect()
}
