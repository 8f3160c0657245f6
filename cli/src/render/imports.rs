use thindb_daemon::protocol::{ChainEdge, Hotness, ImportAnswer, ImportKind, Refusal, RefusalReason};

use super::{Text, at, count, verb};

pub fn explanation(text: &mut Text, answer: &ImportAnswer) {
    let name = &answer.symbol.name;
    for import in &answer.imports {
        let how = if import.kind == ImportKind::Declaration { " as a declaration" } else { "" };
        text.line(format_args!("{name} is imported into {} from {}{how}", import.into, import.from));
        import.chain.iter().for_each(|edge| chain_edge(text, edge));
    }
    for refusal in &answer.refusals {
        text.line(format_args!("{name} is not imported into {}: {}", refusal.into, reason(refusal)));
        if refusal.chain.len() > 1 || refusal.chain.iter().any(|edge| edge.site.is_some()) {
            refusal.chain.iter().for_each(|edge| chain_edge(text, edge));
        }
    }
    if answer.imports.is_empty() && answer.refusals.is_empty() {
        text.line(format_args!("{name} is not imported"));
    }
    if answer.defined_at.is_some() {
        text.line(format_args!("  note: {name} is defined{}", at(answer.defined_at.as_ref())));
    }
    text.notes(&answer.notes);
}

/// The callee's size and the call's limit, as far as the edge has them.
pub fn numbers(edge: &ChainEdge) -> Vec<String> {
    let size = edge.instructions.map(|size| count(size, "instruction"));
    let limit = edge.threshold.map(|limit| limit_with_origin(limit, &[arithmetic(edge), hotness(edge)]));
    size.into_iter().chain(limit).collect()
}

fn chain_edge(text: &mut Text, edge: &ChainEdge) {
    let numbers = numbers(edge);
    let numbers = if numbers.is_empty() { String::new() } else { format!(": {}", numbers.join(", ")) };
    let ChainEdge { caller, callee, .. } = edge;
    text.line(format_args!("  {caller} {} {callee}{}{numbers}", verb(edge.edge), at(edge.site.as_ref())));
}

pub fn reason(refusal: &RefusalReason) -> String {
    let RefusalReason { from, linkage, .. } = refusal;
    match refusal.reason {
        Refusal::TooLarge => too_large(refusal),
        Refusal::NoInline => "it is noinline, so a copy would be of no use".into(),
        Refusal::NotLive => format!("the copy in {from} is dead, because a native definition prevails"),
        Refusal::InterposableLinkage => format!(
            "its linkage is {linkage}, so another definition may replace it; a strong or inline one could be imported"
        ),
        Refusal::GlobalVar => format!("it is called as a function, but {from} defines it as a variable"),
        Refusal::LocalLinkageNotInModule => {
            "several modules have a local of this name and the same source path; \
            compiling them under different paths would tell them apart"
                .into()
        }
        Refusal::NotEligible => format!(
            "{from} marks it as not importable, as happens with inline assembly, with uses of `used` or \
             sectioned locals, and under full LTO"
        ),
        Refusal::HasReferences => {
            "its initialiser refers to other symbols, and it is both read and written; \
            a const or read-only variable would be imported"
                .into()
        }
    }
}

fn too_large(refusal: &RefusalReason) -> String {
    let (Some(last), Some(size), Some(limit)) =
        (refusal.chain.last(), refusal.instructions, refusal.threshold)
    else {
        return "it is too large".into();
    };
    let through = (refusal.chain.len() > 1).then(|| format!("reached through {}", last.caller));
    let remedy = match (refusal.sufficient_limit, last.hotness) {
        (Some(limit), _) => format!("; -import-instr-limit={limit} would import it"),
        (None, Some(Hotness::Cold)) if limit == 0 => {
            "; a cold call imports only with -import-cold-multiplier".into()
        }
        (None, _) => "; a higher -import-instr-limit alone would not import it".into(),
    };
    format!(
        "{}, {}{remedy}",
        count(size, "instruction"),
        limit_with_origin(limit, &[arithmetic(last), hotness(last), through])
    )
}

fn limit_with_origin(limit: u32, origin: &[Option<String>]) -> String {
    match origin.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(", ") {
        origin if origin.is_empty() => format!("limit {limit}"),
        origin => format!("limit {limit} ({origin})"),
    }
}

fn arithmetic(edge: &ChainEdge) -> Option<String> {
    (edge.factors.len() > 1).then(|| edge.factors.iter().map(f64::to_string).collect::<Vec<_>>().join(" x "))
}

fn hotness(edge: &ChainEdge) -> Option<String> {
    let word = match edge.hotness? {
        Hotness::Cold => "cold",
        Hotness::Hot => "hot",
        Hotness::Critical => "critical",
        Hotness::Unknown | Hotness::None => return None,
    };
    Some(format!("a {word} call"))
}
