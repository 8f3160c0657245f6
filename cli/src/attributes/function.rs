use thindb_daemon::attributes::{
    BlockerStep, FactSource, FunctionAnswer, FunctionFacts, Listing, MissingFact,
};

use crate::render::{Text, at, count, list};

pub fn answer(text: &mut Text, answer: &FunctionAnswer) {
    let FunctionFacts { name, copies, .. } = &answer.facts;
    match &copies[..] {
        [] => text.line(name),
        [only] => text.line(format_args!("{name}, in {only}")),
        [first, rest @ ..] => text.line(format_args!("{name}, in {first}; facts hold in {} too", list(rest))),
    }
    let mut parts: Vec<&str> =
        answer.sources.iter().map(|it| &*it.of).chain(answer.missing.iter().map(|it| &*it.of)).collect();
    parts.sort_by_key(|part| order(part));
    parts.dedup();
    for part in parts {
        text.line(format_args!("  {part}"));
        for source in [FactSource::Stated, FactSource::Solved, FactSource::Callers] {
            let found = answer.sources.iter().filter(|it| it.of == part && it.source == source);
            let facts: Vec<&str> = found.map(|it| &*it.fact).collect();
            if !facts.is_empty() {
                text.line(format_args!("    {}: {}", facts.join(" "), origin(answer, source)));
            }
        }
        missing(text, &answer.missing.iter().filter(|it| it.of == part).collect::<Vec<_>>());
    }
    text.notes(&answer.notes);
}

pub fn listing(text: &mut Text, listing: &Listing) {
    for facts in &listing.functions {
        let parameters = facts.parameters.iter().zip(&facts.arguments).map(|(own, passed)| {
            let all = [&own[..], passed].concat();
            if all.is_empty() { "_".to_owned() } else { all.join(" ") }
        });
        let call = format!("{}({})", facts.linker_name, parameters.collect::<Vec<_>>().join(", "));
        text.line([&facts.result[..], &[call], &facts.function].concat().join(" "));
    }
}

/// Each argument follows its parameter.
fn order(part: &str) -> (Option<usize>, bool) {
    let (kind, position) = part.split_once(' ').unwrap_or((part, ""));
    (position.parse().ok(), matches!(kind, "return" | "argument"))
}

fn origin(answer: &FunctionAnswer, source: FactSource) -> String {
    match source {
        FactSource::Stated => "stated by the compiler".into(),
        FactSource::Solved if answer.callees.is_empty() => "solved from its body".into(),
        FactSource::Solved => format!("solved from its body and the facts of {}", list(&answer.callees)),
        FactSource::Callers => format!("from its {}", count(answer.calls.unwrap_or(0), "call")),
    }
}

/// Facts with the same blocker share a line.
fn missing(text: &mut Text, missing: &[&MissingFact]) {
    for (position, first) in missing.iter().enumerate() {
        let is_alike = |other: &&&MissingFact| other.blocker == first.blocker;
        if missing[..position].iter().any(|other| is_alike(&other)) {
            continue;
        }
        let facts: Vec<&str> = missing.iter().filter(is_alike).map(|it| &*it.fact).collect();
        let negation = if first.fact == "range" { "no" } else { "not" };
        let caller = first.blocker.first().filter(|_| first.of.starts_with("argument"));
        let subject = caller.map(|step| format!("{} ", step.function)).unwrap_or_default();
        text.line(format_args!("    {negation} {}: {subject}{}", facts.join(", "), sentence(&first.blocker)));
    }
}

/// Only the cause has its position, to keep the line readable.
fn sentence(blocker: &[BlockerStep]) -> String {
    let Some((cause, calls)) = blocker.split_last() else {
        return "LLVM's rules for cycles do not grant it".into();
    };
    let place =
        if cause.position.is_some() { at(cause.position.as_ref()) } else { format!(" in {}", cause.module) };
    let clauses = calls.iter().map(|step| step.action.clone()).chain([format!("{}{place}", cause.action)]);
    clauses.chain(cause.because.clone()).collect::<Vec<_>>().join(", which ")
}
