//! `why-live`.

use anyhow::Result;
use itertools::Itertools;
use thindb_bitcode::{DefinitionKind, Guid};
use thindb_queries::{Decisions, Life, Place};

use super::names::Naming;
use crate::protocol::{EdgeKind, LivenessAnswer, LivenessStep};
use crate::subject::Subject;

const MOST_USERS: usize = 5;

pub fn explain(subject: &Subject<'_>, guid: Guid) -> Result<LivenessAnswer> {
    let decisions = subject.decisions()?;
    let symbol = decisions.symbol(guid);
    let native = subject.resolver.defined_in(symbol.linker_name.as_bytes());
    let native = native.filter(|_| Guid::of(symbol.linker_name.as_bytes()) == guid);
    let notes = native
        .iter()
        .map(|file| format!("the definition in {file}, which is native code, prevails"))
        .collect();
    let mut answer = LivenessAnswer { symbol, live: true, chain: Vec::new(), root: None, notes };

    // A symbol without a summary has no liveness of its own, but is needed if a live one uses it.
    let is_undefined = decisions.copies(guid).is_empty();
    let live_user = is_undefined
        .then(|| decisions.users(guid).into_iter().find(|&user| decisions.is_live(user)))
        .flatten();
    match decisions.life(live_user.map_or(guid, |user| decisions.guid(user))) {
        Life::Unexamined => {
            answer
                .notes
                .push("the linker preserves no bitcode symbol, so LLVM takes every one for live".into());
        }
        Life::Dead => {
            answer.live = false;
            answer.notes.extend(native.is_none().then(|| why_dead(decisions, guid)));
        }
        Life::Live { chain, is_root_preserved } => {
            answer.root = Some(why_root(subject, decisions, chain[0], is_root_preserved));
            let users = [None].into_iter().chain(chain.iter().copied().map(Some));
            let targets =
                chain.iter().map(|&place| (decisions.guid(place), decisions.module_name(place.module)));
            let targets = targets.chain(live_user.map(|_| (guid, native.unwrap_or_default())));
            let step = |(user, (target, module)): (Option<Place>, _)| LivenessStep {
                name: decisions.symbol_name(target),
                module,
                edge: user.map(|user| edge_kind(decisions, user, target)),
            };
            answer.chain = users.zip(targets).map(step).collect();
        }
    }
    Ok(answer)
}

fn edge_kind(decisions: &Decisions, user: Place, target: Guid) -> EdgeKind {
    match decisions.definition(user).kind {
        DefinitionKind::Alias => EdgeKind::Alias,
        _ if decisions.calls(user, target) => EdgeKind::Call,
        _ => EdgeKind::Reference,
    }
}

pub fn why_root(subject: &Subject<'_>, decisions: &Decisions, root: Place, is_preserved: bool) -> String {
    match decisions.definition(root).symbol().filter(|_| is_preserved) {
        Some(symbol) => subject.resolver.why_preserved(decisions.rank(root.module), symbol),
        None => "the compiler marks it live, as it does constructor lists and whatever is `used`".into(),
    }
}

fn why_dead(decisions: &Decisions, guid: Guid) -> String {
    let users: Vec<Guid> =
        decisions.users(guid).into_iter().map(|user| decisions.guid(user)).unique().collect();
    let rest = (users.len() > MOST_USERS).then(|| format!("and {} more", users.len() - MOST_USERS));
    match users.iter().take(MOST_USERS).map(|&user| decisions.symbol_name(user)).chain(rest).join(", ") {
        names if names.is_empty() => "nothing refers to it, and nothing outside the bitcode needs it".into(),
        names => format!("only dead code refers to it: {names}"),
    }
}
