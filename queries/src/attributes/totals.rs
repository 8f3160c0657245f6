//! The whole link at a glance.

use std::cmp::Reverse;

use bstr::BString;
use hashbrown::HashMap;

use super::blockers::{Goal, Step};
use super::bottom_up::stated_by_all;
use super::database::Function;
use super::facts::{Access, Captures, Facts, Known, Pointer};
use super::program::Attributes;
use super::scope::Scope;
use super::top_down;

const MOST_BLOCKERS: usize = 10;

#[derive(Debug, Default, PartialEq)]
pub struct Totals {
    pub functions: usize,
    pub with_known_callers: usize,
    pub tallies: Vec<Tally>,
    /// Of functions that another module defines.
    pub declarations: usize,
    pub gaining_declarations: usize,
    /// The functions at which the most chains of blame end, with their number and the first one's last step.
    pub blockers: Vec<(BString, usize, Step)>,
}

/// How many functions, or parameters, have one fact.
#[derive(Debug, PartialEq)]
pub struct Tally {
    pub fact: &'static str,
    pub stated: usize,
    pub solved: usize,
}

impl Attributes {
    pub fn totals(&mut self) -> Totals {
        self.solve_arguments();
        let db = &self.db;
        let mut totals = Totals::default();
        let mut passed = [("nonnull argument", 0), ("range argument", 0)];
        for (function, facts) in self.solved() {
            totals.functions += 1;
            let stated = counts(&stated_by_all(Scope::of(db, function), function.copies(db)));
            for (position, ((fact, solved), (_, stated))) in counts(facts).into_iter().zip(stated).enumerate()
            {
                if position == totals.tallies.len() {
                    totals.tallies.push(Tally { fact, stated: 0, solved: 0 });
                }
                totals.tallies[position].stated += stated;
                totals.tallies[position].solved += solved;
            }
            if let Some(membership) = function.membership(db).filter(|_| function.callers(db).is_some()) {
                totals.with_known_callers += 1;
                let arguments = top_down::solve(db, membership.leader)[membership.position].iter().flatten();
                for known in arguments.take(facts.parameters.len()) {
                    passed[0].1 += usize::from(*known == Known::NonNull);
                    passed[1].1 += usize::from(matches!(known, Known::Within(_)));
                }
            }
        }
        totals.tallies.extend(passed.map(|(fact, solved)| Tally { fact, stated: 0, solved }));
        for gain in (0..self.modules.len()).flat_map(|rank| self.gains(rank)).filter(|it| it.is_declaration) {
            totals.declarations += 1;
            totals.gaining_declarations += usize::from(gain.is_any);
        }
        totals.blockers = self.worst_blockers();
        totals
    }

    fn solved(&self) -> impl Iterator<Item = (Function, &Facts)> {
        let functions = self.defined.iter().map(|&number| self.functions[number as usize]);
        functions.filter_map(|function| Some((function, self.facts(function)?)))
    }

    fn worst_blockers(&self) -> Vec<(BString, usize, Step)> {
        let mut blockers = Vec::<(BString, usize, Step)>::new();
        let mut by_function = HashMap::<Function, usize>::new();
        // Chains that meet end alike.
        let mut ends = HashMap::<(Function, Goal), usize>::new();
        for (function, facts) in self.solved() {
            for (_, goal) in
                Goal::OF_FUNCTIONS.into_iter().filter(|(_, goal)| goal.is_broken_by(facts.effects))
            {
                let chain = self.chain((function, goal), |state| ends.contains_key(state));
                let Some(last) = chain.last() else { continue };
                let end = last.next.map(|state| ends[&state]).unwrap_or_else(|| {
                    let (module, slot) =
                        (&last.copy.module, last.opaque_callee().unwrap_or(last.copy.slot) as usize);
                    *by_function.entry(module.functions[slot].0).or_insert_with(|| {
                        blockers.push((module.facts.symbols[slot].name.clone(), 0, self.step(last)));
                        blockers.len() - 1
                    })
                });
                blockers[end].1 += 1;
                ends.extend(
                    chain.iter().filter_map(|link| link.next).chain([(function, goal)]).map(|it| (it, end)),
                );
            }
        }
        blockers.sort_by_key(|&(_, count, _)| Reverse(count));
        blockers.truncate(MOST_BLOCKERS);
        blockers
    }
}

fn counts(facts: &Facts) -> Vec<(&'static str, usize)> {
    let of_function =
        Goal::OF_FUNCTIONS.map(|(fact, goal)| (fact, usize::from(!goal.is_broken_by(facts.effects))));
    let parameters = |has: fn(&Pointer) -> bool| facts.parameters.iter().filter(|it| has(it)).count();
    let rest = [
        ("nonnull return", usize::from(facts.result == Known::NonNull)),
        ("range return", usize::from(matches!(facts.result, Known::Within(_)))),
        ("captures(none) parameter", parameters(|it| it.handling.captures == Captures::empty())),
        ("readnone parameter", parameters(|it| it.handling.access.is_empty())),
        ("readonly parameter", parameters(|it| it.handling.access == Access::READ)),
        ("writeonly parameter", parameters(|it| it.handling.access == Access::WRITE)),
        ("initializes parameter", parameters(|it| !it.initializes.is_empty())),
    ];
    of_function.into_iter().chain(rest).collect()
}
