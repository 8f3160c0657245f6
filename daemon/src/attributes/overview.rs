//! Totals for the whole link.

use anyhow::Result;
use thindb_queries::attributes::{DeclarationPolicy, Tally};
use thindb_queries::{ImportKind, Imports};

use super::answers::{Blocker, FactCount, Overview, PolicyCost};
use super::{State, phrases};
use crate::subject::Subject;

const POLICIES: [DeclarationPolicy; 3] =
    [DeclarationPolicy::Narrow, DeclarationPolicy::Wide, DeclarationPolicy::All];

pub fn overview(subject: &Subject<'_>, state: &mut State) -> Result<Overview> {
    let totals = state.up_to_date(subject)?.totals();
    let imports = subject.decisions.is_ok().then(|| state.imports_under(POLICIES, subject)).transpose()?;
    let count = |Tally { fact, stated, solved }| FactCount { fact: fact.into(), stated, solved };
    let blockers = totals.blockers.iter().map(|(name, blocks, step)| Blocker {
        name: phrases::name(name),
        blocks: *blocks,
        reason: phrases::because(&step.action).map_or_else(|| phrases::action(&step.action), str::to_owned),
    });
    Ok(Overview {
        functions: totals.functions,
        with_known_callers: totals.with_known_callers,
        declarations: totals.declarations,
        gaining_declarations: totals.gaining_declarations,
        declaration_imports: POLICIES.into_iter().zip(imports.iter().flatten()).map(cost).collect(),
        blockers: blockers.collect(),
        facts: totals.tallies.into_iter().map(count).collect(),
    })
}

fn cost((policy, imports): (DeclarationPolicy, &Vec<Imports>)) -> PolicyCost {
    let mut cost = PolicyCost { policy, summaries: 0, source_modules: 0 };
    for from_one_source in imports.iter().flat_map(Imports::by_source) {
        let declarations = from_one_source.iter().filter(|it| it.kind == ImportKind::Declaration).count();
        cost.summaries += declarations;
        cost.source_modules += usize::from(declarations == from_one_source.len());
    }
    cost
}
