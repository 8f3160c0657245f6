//! Why a function lacks a fact: the chain of calls to the instruction, or the unknown callee, that is to blame.

use bstr::BString;
use hashbrown::HashSet;
use thindb_link::ModuleKey;

use super::bottom_up::SHARED;
use super::database::{Function, Mention};
use super::facts::{Access, Captures, Effects, Known, Memory, Promises};
use super::local::{Act, Callee, Deed};
use super::parameters::{self, Cause};
use super::program::Attributes;
use super::scope::{CallView, Scope, Target, known_at};
use super::standing::Opacity;

/// A fact, put as what must not happen.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Goal {
    Keeps(Promises),
    Avoids(Memory),
    NeverAccesses(usize, Access),
    NeverCaptures(usize),
    KnowsResult,
}

impl Goal {
    pub const OF_FUNCTIONS: [(&str, Self); 8] = [
        ("readnone", Self::Avoids(Memory::ANY)),
        ("readonly", Self::Avoids(Memory::WRITES)),
        ("argmemonly", Self::Avoids(Memory::ANY.without(Memory::ARGUMENTS))),
        ("nofree", Self::Keeps(Promises::NOFREE)),
        ("norecurse", Self::Keeps(Promises::NORECURSE)),
        ("nosync", Self::Keeps(Promises::NOSYNC)),
        ("nounwind", Self::Keeps(Promises::NOUNWIND)),
        ("willreturn", Self::Keeps(Promises::WILLRETURN)),
    ];

    pub fn is_broken_by(self, effects: Effects) -> bool {
        match self {
            Self::Keeps(promise) => !effects.promises.contains(promise),
            Self::Avoids(memory) => effects.memory.intersects(memory),
            _ => false,
        }
    }
}

/// Something that one function does.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub site: Site,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub module: ModuleKey,
    pub function: BString,
    /// The function's position among the module's globals.
    pub global: u32,
    pub instruction: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Does(Act),
    /// The next step, if there is one, is the callee's.
    Calls(BString),
    /// The next step is the other function's.
    SharesCycleWith(BString),
    Recurses(BString),
    CallsOpaque(BString, Opacity),
    CallsMistyped(BString),
    CallsPointer,
    CallsIrregularly,
    RunsAssembly,
    UsesPointerTooOften,
    ReturnsUnknown,
    PassesUnknown,
}

/// A step, before it is given names.
pub struct Link<'a> {
    pub copy: &'a Mention,
    instruction: Option<u32>,
    kind: Kind,
    pub next: Option<(Function, Goal)>,
}

enum Kind {
    Plain(Action),
    Call(Callee, Target),
}

impl Mention {
    pub fn site(&self, instruction: Option<u32>) -> Site {
        let symbol = self.symbol();
        Site {
            module: self.module.key.clone(),
            function: symbol.name.clone(),
            global: symbol.global,
            instruction,
        }
    }
}

impl Link<'_> {
    /// The slot of the callee, if the chain ends at one that has no body to look into.
    pub fn opaque_callee(&self) -> Option<u32> {
        match self.kind {
            Kind::Call(Callee::Slot(slot), Target::Opaque) => Some(slot),
            _ => None,
        }
    }
}

impl Attributes {
    /// A depth-first search, which turns back only where calls lead in a circle. It ends early at a state for
    /// which `is_explained` holds.
    pub(super) fn chain(
        &self,
        start: (Function, Goal),
        is_explained: impl Fn(&(Function, Goal)) -> bool,
    ) -> Vec<Link<'_>> {
        let mut seen = HashSet::from([start]);
        let mut chain: Vec<Link<'_>> = Vec::new();
        loop {
            let Some((function, goal)) = chain.last().map_or(Some(start), |link| link.next) else {
                return chain;
            };
            if !chain.is_empty() && is_explained(&(function, goal)) {
                return chain;
            }
            match self.best_link(function, goal, &seen) {
                Some(link) => {
                    seen.extend(link.next);
                    chain.push(link);
                }
                None if chain.pop().is_none() => return chain,
                None => {}
            }
        }
    }

    pub(super) fn step(&self, link: &Link<'_>) -> Step {
        let module = &link.copy.module;
        let action = match link.kind {
            Kind::Plain(ref action) => action.clone(),
            Kind::Call(Callee::Pointer, _) => Action::CallsPointer,
            Kind::Call(Callee::Assembly, _) => Action::RunsAssembly,
            Kind::Call(Callee::Irregular, _) => Action::CallsIrregularly,
            Kind::Call(Callee::Slot(slot), target) => {
                let name = module.facts.symbols[slot as usize].name.clone();
                match (target, self.standings[module.functions[slot as usize].1 as usize].opacity()) {
                    (Target::Opaque, Some(opacity)) => Action::CallsOpaque(name, opacity),
                    (Target::Opaque, None) => Action::CallsMistyped(name),
                    (Target::Member(_), _) if link.next.is_none() => Action::Recurses(name),
                    _ => Action::Calls(name),
                }
            }
        };
        Step { site: link.copy.site(link.instruction), action }
    }

    /// The function's own deed if it has one, else the first call that is to blame.
    fn best_link(
        &self,
        function: Function,
        goal: Goal,
        seen: &HashSet<(Function, Goal)>,
    ) -> Option<Link<'_>> {
        let scope = Scope::of(&self.db, function);
        let is_new = |link: &Link<'_>| link.next.is_none_or(|next| !seen.contains(&next));
        let copies = function.copies(&self.db);
        if let Goal::Keeps(_) | Goal::Avoids(_) = goal {
            return effect_link(scope, copies, goal, is_new)
                .or_else(|| cycle_link(scope, copies, goal, is_new));
        }
        let links = copies.iter().flat_map(|copy| signature_links(scope, copy, goal));
        links.filter(is_new).min_by_key(|link| link.next.is_some())
    }
}

fn effect_link<'a>(
    scope: Scope<'a>,
    copies: &'a [Mention],
    goal: Goal,
    is_new: impl Fn(&Link<'_>) -> bool,
) -> Option<Link<'a>> {
    let guilty = || copies.iter().filter(|copy| goal.is_broken_by(scope.stated(copy.stated().facts.effects)));
    let mut deeds = guilty().flat_map(|copy| {
        copy.body()
            .deeds
            .iter()
            .filter(|deed| goal.is_broken_by(deed.effect))
            .map(move |deed| deed_link(copy, deed))
    });
    let calls =
        guilty().flat_map(|copy| scope.calls(copy).filter_map(move |call| call_link(copy, &call, goal)));
    deeds.next().or_else(|| calls.into_iter().find(is_new))
}

fn call_link<'a>(copy: &'a Mention, call: &CallView<'_>, goal: Goal) -> Option<Link<'a>> {
    let is_member = matches!(call.target, Target::Member(_));
    let callee_goal = match goal {
        Goal::Keeps(Promises::NORECURSE) if is_member => None,
        _ if !goal.is_broken_by(call.contribution()) => return None,
        Goal::Keeps(Promises::WILLRETURN) if is_member => None,
        Goal::Avoids(memory) => {
            let harmful = call.effects.memory.parts().filter(|&part| call.landing(part).intersects(memory));
            Some(Goal::Avoids(harmful.fold(Memory::NONE, |all, part| all | part)))
        }
        _ => Some(goal),
    };
    Some(link_through(copy, call, callee_goal))
}

/// A member of a cycle can lack a fact only because another does.
fn cycle_link<'a>(
    scope: Scope<'a>,
    copies: &'a [Mention],
    goal: Goal,
    is_new: impl Fn(&Link<'_>) -> bool,
) -> Option<Link<'a>> {
    if matches!(goal, Goal::Keeps(promise) if !SHARED.contains(promise)) {
        return None;
    }
    let link = |&member: &Function| {
        let name = member.copies(scope.db)[0].symbol().name.clone();
        let kind = Kind::Plain(Action::SharesCycleWith(name));
        Link { copy: &copies[0], instruction: None, kind, next: Some((member, goal)) }
    };
    scope.leader?.members(scope.db).iter().map(link).find(is_new)
}

fn signature_links<'a>(scope: Scope<'a>, copy: &'a Mention, goal: Goal) -> Vec<Link<'a>> {
    let body = copy.body();
    if !body.is_analysed {
        return body.deeds.iter().map(|deed| deed_link(copy, deed)).collect();
    }
    let mut links = Vec::new();
    let mut blame = |cause: Cause<'_>, wanted: Option<Access>| {
        links.push(match cause {
            Cause::Deed(deed) => deed_link(copy, deed),
            Cause::TooManyUses => plain(copy, None, Action::UsesPointerTooOften),
            Cause::Pass(call, argument) if call.is_by_value(argument) => {
                plain(copy, Some(call.call.instruction), Action::Does(Act::Loads))
            }
            Cause::Pass(call, argument) => {
                let (position, access) = (argument as usize, call.handling(argument).access);
                let goal =
                    wanted.filter(|&it| access.intersects(it)).map(|it| Goal::NeverAccesses(position, it));
                link_through(copy, call, goal.or(Some(Goal::NeverCaptures(position))))
            }
        });
    };
    let region = |position: usize| body.parameters.get(position).and_then(|parameter| parameter.region);
    match goal {
        Goal::NeverAccesses(position, wanted) => region(position).into_iter().for_each(|region| {
            parameters::accesses(scope, copy, region, |cause, access| {
                access.intersects(wanted).then(|| blame(cause, Some(wanted)));
            });
        }),
        Goal::NeverCaptures(position) => region(position).into_iter().for_each(|region| {
            parameters::captures(scope, copy, region, |cause, captures| {
                (captures != Captures::empty()).then(|| blame(cause, None));
            });
        }),
        _ => return result_links(scope, copy),
    }
    links
}

fn result_links<'a>(scope: Scope<'a>, copy: &'a Mention) -> Vec<Link<'a>> {
    let mut links = Vec::new();
    for &(instruction, value) in &copy.body().returns {
        let sources = &copy.body().values[value as usize];
        let is_unknown =
            |&position: &u32| known_at(&copy.stated().arguments, position as usize) == Known::Anything;
        if sources.known == Known::Anything || sources.parameters.iter().any(is_unknown) {
            links.push(plain(copy, Some(instruction), Action::ReturnsUnknown));
        }
        let calls = sources.calls.iter().map(|&call| scope.call(copy, call));
        let unknown = calls.filter(|call| call.result() == Known::Anything);
        links.extend(unknown.map(|call| link_through(copy, &call, Some(Goal::KnowsResult))));
    }
    // Each value may be known, and all together cover the type.
    if links.is_empty() && copy.stated().facts.result == Known::Anything {
        links.extend(copy.body().returns.last().map(|it| plain(copy, Some(it.0), Action::ReturnsUnknown)));
    }
    links
}

fn plain(copy: &Mention, instruction: Option<u32>, action: Action) -> Link<'_> {
    Link { copy, instruction, kind: Kind::Plain(action), next: None }
}

fn deed_link<'a, T>(copy: &'a Mention, deed: &Deed<T>) -> Link<'a> {
    plain(copy, deed.instruction, Action::Does(deed.act))
}

fn link_through<'a>(copy: &'a Mention, call: &CallView<'_>, goal: Option<Goal>) -> Link<'a> {
    let callee = match call.target {
        Target::Solved(callee) | Target::Member(callee) => Some(callee),
        Target::Opaque => None,
    };
    let kind = Kind::Call(call.call.callee, call.target);
    Link { copy, instruction: Some(call.call.instruction), kind, next: callee.zip(goal) }
}
