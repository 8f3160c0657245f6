//! The facts of one component of the call graph, from its bodies and the facts of its callees.

use std::mem::replace;

use super::database::{Function, Mention};
use super::facts::{Effects, Facts, Handling, Known, Memory, Pointer, Promises};
use super::local::{Traits, ValueKind};
use super::parameters;
use super::rounds::settle;
use super::scope::{Scope, Target};

/// A range that still grows after this many rounds of a cycle is given up.
pub const WIDENING_ROUNDS: usize = 8;

/// As in LLVM, the members of a cycle have these only together.
pub const SHARED: Promises = Promises::NOFREE.union(Promises::NOSYNC).union(Promises::NOUNWIND);

/// By member.
#[salsa::tracked(returns(ref))]
pub fn solve(db: &dyn salsa::Database, leader: Function) -> Vec<Facts> {
    let members: Vec<&[Mention]> = leader.members(db).iter().map(|member| &member.copies(db)[..]).collect();
    let bare = Scope::new(db, Some(leader), &[]);
    let stated: Vec<Facts> = members.iter().map(|copies| stated_by_all(bare, copies)).collect();
    let as_stated = Scope::new(db, Some(leader), &stated);
    let (effects, inner_calls) = effects(as_stated, &members);

    let hope = |(copies, effects): (&&[Mention], Effects)| {
        let best = Pointer { handling: Handling::NONE, ..Pointer::ANY };
        Facts { effects, result: Known::Never, parameters: vec![best; copies[0].body().parameters.len()] }
    };
    let mut facts: Vec<Facts> = members.iter().zip(effects).map(hope).collect();
    if !inner_calls.is_empty() {
        for (member, position) in parameters::abandoned(as_stated, &members) {
            facts[member].parameters[position].handling = stated[member].parameter(position).handling;
        }
    }
    settle(members.len(), inner_calls, |round, position| {
        let (scope, old) = (Scope::new(db, Some(leader), &facts), &facts[position]);
        let each = members[position].iter().map(|copy| signature_facts(scope, copy, old.effects));
        let mut new = each.reduce(|all, copy| all.or(&copy)).expect("a member has a copy");
        new.result = new.result.or(old.result);
        if round >= WIDENING_ROUNDS && new.result != old.result && matches!(old.result, Known::Within(_)) {
            new.result = Known::Anything;
        }
        new.parameters
            .iter_mut()
            .zip(&old.parameters)
            .for_each(|(new, old)| new.handling = new.handling.or(old.handling));
        replace(&mut facts[position], new) != facts[position]
    });
    for (facts, stated) in facts.iter_mut().zip(&stated) {
        facts.result =
            if facts.result == Known::Never { stated.result } else { facts.result.and(stated.result) };
    }
    facts
}

/// What the attributes on every copy say.
pub fn stated_by_all(scope: Scope<'_>, copies: &[Mention]) -> Facts {
    let each = copies.iter().map(|copy| copy.stated().facts.clone());
    let facts = each.reduce(|all, copy| all.or(&copy)).expect("a member has a copy");
    Facts { effects: scope.stated(facts.effects), ..facts }
}

/// By member; and the calls among them, as the positions of callee and caller. The estimates are the stated facts.
fn effects(scope: Scope<'_>, members: &[&[Mention]]) -> (Vec<Effects>, Vec<(usize, usize)>) {
    let mut inner_calls = Vec::new();
    // Where the members' accesses through their arguments land, if they make any.
    let mut passed_around = Memory::NONE;
    let mut own_effects = |caller: usize, copy: &Mention| {
        let mut own = copy.body().deeds.iter().fold(Effects::NONE, |all, deed| all.or(deed.effect));
        for call in scope.calls(copy) {
            own = own.or(match call.target {
                Target::Member(callee) => {
                    inner_calls.extend(callee.membership(scope.db).map(|it| (it.position, caller)));
                    passed_around |= call.reach();
                    Effects {
                        memory: Memory::NONE,
                        promises: SHARED | (call.effects.promises & Promises::WILLRETURN),
                    }
                }
                _ => call.contribution(),
            });
        }
        own.and(scope.stated(copy.stated().facts.effects))
    };
    let own: Vec<Vec<Effects>> =
        (0..members.len()).map(|it| members[it].iter().map(|copy| own_effects(it, copy)).collect()).collect();
    let mut shared = own.iter().flatten().fold(Effects::NONE, |all, &copy| all.or(copy));
    shared.memory |= passed_around.limited_to(shared.memory.access(Memory::ARGUMENTS));

    let of_copy = |(copy, own): (&Mention, &Effects)| {
        let solved =
            Effects { memory: shared.memory, promises: (shared.promises & SHARED) | (own.promises - SHARED) };
        let known = solved.and(scope.stated(copy.stated().facts.effects));
        if copy.body().is_analysed { with_implied(known, copy.stated().traits) } else { known }
    };
    let of_member = |(copies, own): (&&[Mention], &Vec<Effects>)| {
        copies.iter().zip(own).map(of_copy).fold(Effects::NONE, Effects::or)
    };
    (members.iter().zip(&own).map(of_member).collect(), inner_calls)
}

fn with_implied(mut effects: Effects, traits: Traits) -> Effects {
    if effects.memory.only_reads() {
        effects.promises |= Promises::NOFREE;
        // A function that must progress, and has no effect to progress by, has to return.
        if traits.contains(Traits::MUST_PROGRESS) {
            effects.promises |= Promises::WILLRETURN;
        }
    }
    if effects.memory == Memory::NONE && !traits.contains(Traits::CONVERGENT) {
        effects.promises |= Promises::NOSYNC;
    }
    effects
}

/// One copy's facts about its result and its parameters.
fn signature_facts(scope: Scope<'_>, copy: &Mention, effects: Effects) -> Facts {
    let body = copy.body();
    let returned = match body.result_kind {
        ValueKind::Pointer | ValueKind::Integer if body.is_analysed => {
            body.returns.iter().map(|&(_, value)| scope.value(copy, value, &[])).fold(Known::Never, Known::or)
        }
        _ => Known::Anything,
    };
    let parameters = (0..body.parameters.len()).map(|position| parameters::pointer(scope, copy, position));
    Facts { effects, result: returned.and(copy.stated().facts.result), parameters: parameters.collect() }
}
