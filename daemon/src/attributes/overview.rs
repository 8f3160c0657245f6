//! Totals for the whole link.

use hashbrown::HashSet;
use thindb_queries::attributes::{Attributes, DeclarationPolicy, Tally};
use thindb_queries::{Decisions, ImportKind};

use super::answers::{Blocker, FactCount, Overview, PolicyCost};
use super::phrases;
use crate::subject::Subject;

pub fn overview(subject: &Subject<'_>, attributes: &mut Attributes) -> Overview {
    let totals = attributes.totals();
    let count = |Tally { fact, stated, solved }| FactCount { fact: fact.into(), stated, solved };
    let blockers = totals.blockers.iter().map(|(name, blocks, step)| Blocker {
        name: phrases::name(name),
        blocks: *blocks,
        reason: phrases::because(&step.action).map_or_else(|| phrases::action(&step.action), str::to_owned),
    });
    Overview {
        functions: totals.functions,
        with_known_callers: totals.with_known_callers,
        declarations: totals.declarations,
        gaining_declarations: totals.gaining_declarations,
        declaration_imports: subject.decisions.as_ref().map(|it| costs(it, attributes)).unwrap_or_default(),
        blockers: blockers.collect(),
        facts: totals.tallies.into_iter().map(count).collect(),
    }
}

fn costs(decisions: &Decisions, attributes: &Attributes) -> Vec<PolicyCost> {
    let declarations = attributes.declaration_imports(decisions);
    let cost = |policy: DeclarationPolicy| {
        let mut cost = PolicyCost { policy, summaries: 0, source_modules: 0 };
        for (&module, declarations) in decisions.modules().iter().zip(&declarations) {
            let definitions =
                decisions.imports(module).all().iter().filter(|it| it.kind == ImportKind::Definition);
            let mut sources: HashSet<_> = definitions.map(|import| import.source).chain([module]).collect();
            for (import, _) in declarations.iter().filter(|&&(_, strictest)| policy.admits(strictest)) {
                cost.summaries += 1;
                cost.source_modules += usize::from(sources.insert(import.source));
            }
        }
        cost
    };
    [DeclarationPolicy::Narrow, DeclarationPolicy::Wide, DeclarationPolicy::All].map(cost).into()
}
