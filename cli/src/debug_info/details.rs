use thindb_daemon::debug_info::{Details, Receiver, Subprogram, SubprogramCopy, Type};
use thindb_daemon::protocol::ImportKind;

use super::overview::hazards;
use super::{at, unchecked};
use crate::render::{Text, count, list};

/// More matches are only named.
const MOST_SHOWN: usize = 8;
/// Of the modules that send a copy to a backend.
const MOST_SOURCES: usize = 6;

pub fn details(text: &mut Text, details: &Details, shows_all: bool) {
    let types = || details.types.iter().chain(&details.unmerged_types);
    let matches = types().count() + details.subprograms.len();
    if matches > MOST_SHOWN && !shows_all {
        text.line(format_args!("{matches} types and functions match; name one in full, or use --json:"));
        let functions = details.subprograms.iter().map(|it| (&it.name, &it.position));
        for (name, position) in types().map(|it| (&it.name, &it.position)).chain(functions) {
            text.line(format_args!("  {name}{}", at(position)));
        }
    } else {
        types().for_each(|it| merged_type(text, it));
        details.subprograms.iter().for_each(|it| subprogram(text, it));
        hazards(text, &details.hazards);
    }
    text.notes(&details.notes);
    unchecked(text, &details.modules);
}

fn merged_type(text: &mut Text, it: &Type) {
    let size = if it.bytes == 0 { String::new() } else { format!(", {}", count(it.bytes, "byte")) };
    text.line(format_args!("type {}{}{size}", it.name, at(&it.position)));
    text.line(match (&it.identifier, &it.winner) {
        (None, _) => "  it has no identifier, so every module keeps its own copy".to_owned(),
        (_, None) => "  no winner: only code that the link drops has a copy".to_owned(),
        (_, Some(winner)) if it.is_complete => format!("  winner: {winner}"),
        (_, Some(winner)) => format!("  winner: a declaration from {winner}"),
    });
    modules(text, "defined in", &it.definitions);
    modules(text, "declared in", &it.declarations);
    modules(text, "not merged, since `class` and `struct` differ, in", &it.split_off);
    if it.has_conflict {
        text.line("  its definitions differ; `thindb odr` shows how");
    }
    receivers(text, &it.receivers);
}

fn subprogram(text: &mut Text, it: &Subprogram) {
    text.line(format_args!("function {}{}", it.name, at(&it.position)));
    const FATES: [&str; 4] = [
        "survives with its function in",
        "survives without a function, as inlined code or as a scope, in",
        "dropped with its function in",
        "dropped with the code that inlined it in",
    ];
    let fate = |copy: &SubprogramCopy| match copy.survives {
        true => usize::from(!copy.prevails),
        false => 2 + usize::from(!copy.is_out_of_line),
    };
    for (position, what) in FATES.iter().enumerate() {
        let copies = it.copies.iter().filter(|copy| fate(copy) == position);
        modules(text, what, &copies.map(|copy| &copy.module).collect::<Vec<_>>());
    }
    let holders = it.copies.chunk_by(|left, right| left.module == right.module).count();
    for node in &it.retained_nodes {
        let name = if node.name.is_empty() { "without a name" } else { &node.name };
        let only = (node.modules.len() < holders).then(|| format!(", only in {}", list(&node.modules)));
        text.line(format_args!(
            "  retains {} {name} (line {}){}",
            node.kind,
            node.line,
            only.unwrap_or_default()
        ));
    }
    receivers(text, &it.receivers);
}

fn modules(text: &mut Text, what: &str, modules: &[impl AsRef<str>]) {
    if !modules.is_empty() {
        text.line(format_args!("  {what} {}: {}", count(modules.len(), "module"), list(modules)));
    }
}

fn receivers(text: &mut Text, receivers: &[Receiver]) {
    let sources: Vec<_> = receivers.chunk_by(|left, right| left.from == right.from).collect();
    for sent in sources.iter().take(MOST_SOURCES) {
        let importers: Vec<_> = sent.iter().map(|it| format!("{} (with {})", it.into, it.through)).collect();
        let form = if sent[0].kind == ImportKind::Declaration { " as a declaration" } else { "" };
        text.line(format_args!("  imported{form} from {} into {}", sent[0].from, list(&importers)));
    }
    if sources.len() > MOST_SOURCES {
        text.line(format_args!("  and imported from {}", count(sources.len() - MOST_SOURCES, "more module")));
    }
}
