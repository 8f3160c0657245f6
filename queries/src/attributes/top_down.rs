//! What the callers of one component pass to its members.

use std::mem::replace;

use super::bottom_up::WIDENING_ROUNDS;
use super::database::{Function, Mention};
use super::facts::Known;
use super::local::{Call, Callee};
use super::rounds::settle;
use super::scope::{Scope, known_at};

/// `None` if no call can happen. Nothing is known about parameters past the end.
pub type Arguments = Option<Vec<Known>>;

/// By member. A cycle is always solved from scratch, so the result does not depend on earlier edits.
#[salsa::tracked(returns(ref))]
pub fn solve(db: &dyn salsa::Database, leader: Function) -> Vec<Arguments> {
    let members = leader.members(db);
    let mut all: Vec<Arguments> = members.iter().map(|it| it.callers(db).is_none().then(Vec::new)).collect();
    let inner_calls = members.iter().enumerate().flat_map(|(callee, member)| {
        let callers = member.callers(db).iter().flatten().filter_map(|caller| caller.membership(db));
        callers.filter(|caller| caller.leader == leader).map(move |caller| (caller.position, callee))
    });
    settle(members.len(), inner_calls.collect(), |round, position| {
        let mut passed = all[position].clone();
        calls_of(db, members[position], (leader, &all), |_, _, values| {
            let known = passed.get_or_insert_with(|| values.to_vec());
            known.iter_mut().zip(values).for_each(|(known, &value)| *known = known.or(value));
        });
        if let (Some(new), Some(old), WIDENING_ROUNDS..) = (&mut passed, &all[position], round) {
            let grown =
                new.iter_mut().zip(old).filter(|(new, old)| new != old && matches!(old, Known::Within(_)));
            grown.for_each(|(new, _)| *new = Known::Anything);
        }
        replace(&mut all[position], passed) != all[position]
    });
    all
}

/// Visits the calls of `callee` that can happen, with the values that they pass.
pub fn calls_of(
    db: &dyn salsa::Database,
    callee: Function,
    (leader, estimates): (Function, &[Arguments]),
    mut visit: impl FnMut(&Mention, &Call, &[Known]),
) {
    let scope = Scope::new(db, None, &[]);
    let mut values = Vec::new();
    for caller in callee.callers(db).iter().flatten() {
        let received = match caller.membership(db) {
            Some(it) if it.leader == leader => estimates[it.position].as_deref(),
            Some(it) => solve(db, it.leader)[it.position].as_deref(),
            None => Some(&[][..]),
        };
        let Some(received) = received else { continue };
        for copy in caller.copies(db) {
            let body = copy.body();
            let is_callee = |slot: u32| copy.module.functions[slot as usize].0 == callee;
            for call in
                body.calls.iter().filter(|call| matches!(call.callee, Callee::Slot(slot) if is_callee(slot)))
            {
                let on_site = &copy.module.facts.statements[call.stated as usize];
                values.clear();
                values.extend(body.arguments_of(call).iter().enumerate().map(|(position, argument)| {
                    match known_at(&on_site.arguments, position) {
                        // The callee gets another pointer, to a copy.
                        _ if on_site.by_value.contains(&(position as u32)) => Known::Anything,
                        Known::NonNull => Known::NonNull,
                        _ => scope.value(copy, argument.value, received),
                    }
                }));
                visit(copy, call, &values);
            }
        }
    }
}
