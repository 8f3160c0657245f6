//! What one copy of a function does with a pointer parameter, given the facts of its callees.

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::database::Mention;
use super::facts::{Access, ByteRanges, Captures, Handling, Memory, Pointer};
use super::local::{Deed, Parameter, Pass, Touch};
use super::scope::{CallView, Scope, Target};
use crate::components::components;

/// LLVM's capture tracking gives up past this many uses.
const USE_LIMIT: u32 = 100;

/// One reason for a parameter's handling.
pub enum Cause<'a> {
    Deed(&'a Deed<Handling>),
    Pass(&'a CallView<'a>, u32),
    TooManyUses,
}

pub fn pointer(scope: Scope<'_>, copy: &Mention, position: usize) -> Pointer {
    let (parameter, stated) = (&copy.body().parameters[position], copy.stated().facts.parameter(position));
    let Some(region) = parameter.region else { return stated.clone() };
    let mut handling = Handling::NONE;
    let mut enters_cycle = false;
    captures(scope, copy, region, |cause, captures| {
        enters_cycle |= matches!(cause, Cause::Pass(call, _) if matches!(call.target, Target::Member(_)));
        handling.captures |= captures;
    });
    if enters_cycle {
        handling.captures = handling.captures.merged();
    }
    // LLVM does not look further once a parameter is read-only.
    if stated.handling.access.contains(Access::WRITE) {
        accesses(scope, copy, region, |_, access| handling.access |= access);
    } else {
        handling.access = stated.handling.access;
    }
    Pointer {
        handling: handling.and(stated.handling),
        initializes: initializes(scope, copy, parameter).union(&stated.initializes),
    }
}

/// The parameters, by member and position, on which LLVM gives up although they are only passed around a cycle
/// of calls. It follows one only if it comes back to itself, and through itself alone only by a single call.
/// The estimates are the stated facts.
pub fn abandoned(scope: Scope<'_>, members: &[&[Mention]]) -> HashSet<(usize, usize)> {
    let width = members.iter().map(|copies| copies[0].body().parameters.len()).max().unwrap_or(0);
    let mut edges = vec![Vec::new(); members.len() * width];
    let mut is_passed_twice = vec![false; edges.len()];
    for (member, copy) in
        members.iter().enumerate().flat_map(|(it, copies)| copies.iter().map(move |copy| (it, copy)))
    {
        for (node, parameter) in (member * width..).zip(&copy.body().parameters) {
            let (Some(region), before) = (parameter.region, edges[node].len()) else { continue };
            captures(scope, copy, region, |cause, captures| {
                if let Cause::Pass(CallView { target: Target::Member(callee), .. }, argument) = cause
                    && let Some(membership) = callee.membership(scope.db)
                    && !captures.is_empty()
                    && (argument as usize) < width
                {
                    edges[node].push(membership.position * width + argument as usize);
                }
            });
            is_passed_twice[node] |= edges[node].len() > before + 1;
        }
    }
    let mut abandoned = HashSet::new();
    components(
        edges.len(),
        0..edges.len(),
        |node| edges[node].iter().copied(),
        |component| {
            if let [node] = component[..]
                && (is_passed_twice[node] || edges[node].iter().any(|&next| next != node))
            {
                abandoned.insert((node / width, node % width));
            }
        },
    );
    abandoned
}

pub fn captures(scope: Scope<'_>, copy: &Mention, region: u32, mut note: impl FnMut(Cause<'_>, Captures)) {
    let mut use_count = 0;
    walk(region, |region, follow| {
        let region = &copy.body().regions[region as usize];
        use_count += region.use_count;
        region.deeds.iter().for_each(|deed| note(Cause::Deed(deed), deed.effect.captures));
        for &Pass { call, argument, result } in &region.passes {
            let call = scope.call(copy, call);
            let captures = if call.is_mute() { Captures::empty() } else { call.handling(argument).captures };
            if matches!(call.target, Target::Member(_)) {
                note(Cause::Pass(&call, argument), captures.merged());
                continue;
            }
            note(Cause::Pass(&call, argument), captures.kept());
            follow.extend(result.filter(|_| !captures.kept().contains(captures.returned())));
        }
    });
    if use_count > USE_LIMIT {
        note(Cause::TooManyUses, Captures::all());
    }
}

pub fn accesses(scope: Scope<'_>, copy: &Mention, region: u32, mut note: impl FnMut(Cause<'_>, Access)) {
    walk(region, |region, follow| {
        let region = &copy.body().regions[region as usize];
        region.deeds.iter().for_each(|deed| note(Cause::Deed(deed), deed.effect.access));
        for &Pass { call, argument, result } in &region.passes {
            let call = scope.call(copy, call);
            let Handling { access, captures } = call.handling(argument);
            // A copy of the pointer that the callee puts away may be used for anything.
            let leaks = captures.intersects(Captures::PROVENANCE);
            let is_lost = leaks && !call.effects.memory.only_reads();
            let access =
                if is_lost { Access::all() } else { access & call.effects.memory.access(Memory::ARGUMENTS) };
            note(Cause::Pass(&call, argument), access);
            follow.extend(result.filter(|_| leaks && !is_lost));
        }
    });
}

type Regions = SmallVec<u32, 8>;

/// Visits `first`, and once each the regions that visits ask for.
fn walk(first: u32, mut visit: impl FnMut(u32, &mut Regions)) {
    let (mut regions, mut asked) = (Regions::from([first]), Regions::new());
    let mut done = 0;
    while let Some(&region) = regions.get(done) {
        done += 1;
        visit(region, &mut asked);
        for next in asked.drain(..) {
            if !regions.contains(&next) {
                regions.push(next);
            }
        }
    }
}

fn initializes(scope: Scope<'_>, copy: &Mention, parameter: &Parameter) -> ByteRanges {
    parameter.opening.iter().rfold(parameter.later.clone(), |later, &touch| match touch {
        Touch::Pass { call, argument, offset } => {
            let call = scope.call(copy, call);
            // After an exception the callee has promised nothing, and the caller may still return.
            let counts = !call.is_by_value(argument)
                && !call.call.is_invoke
                && !matches!(call.target, Target::Member(_));
            if counts {
                call.callee.parameter(argument as usize).initializes.shifted(offset)
            } else {
                ByteRanges::EMPTY
            }
        }
        _ => touch.before(&later),
    })
}
