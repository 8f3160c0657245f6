use std::collections::HashSet;

use thindb_daemon::debug_info::{Details, Receiver, Subprogram, SubprogramCopy, Type};
use thindb_daemon::protocol::ImportKind;

use super::overview::hazards;
use super::{at, listing, unchecked};
use crate::render::{Text, count, list};

/// More names than this are only listed.
const MOST_SHOWN: usize = 8;

pub fn details(text: &mut Text, details: &Details, shows_all: bool) {
    let types = || details.types.iter().chain(&details.unmerged_types);
    let matches = types().count() + details.subprograms.len();
    // Static functions of one name cannot be told apart by naming them in full.
    let names: HashSet<_> =
        types().map(|it| &it.name).chain(details.subprograms.iter().map(|it| &it.name)).collect();
    if names.len() > MOST_SHOWN && !shows_all {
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
    modules(text, "not merged, for its keyword is not the winner's, in", &it.split_off);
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
        let line = if node.line == 0 { String::new() } else { format!(" (line {})", node.line) };
        let name = if node.name.is_empty() { "without a name" } else { &node.name };
        let only = (node.modules.len() < holders).then(|| format!(", only in {}", list(&node.modules)));
        text.line(format_args!("  retains {} {name}{line}{}", node.kind, only.unwrap_or_default()));
    }
    receivers(text, &it.receivers);
}

fn modules(text: &mut Text, what: &str, modules: &[impl AsRef<str>]) {
    if !modules.is_empty() {
        listing(text, &format!("  {what} {}:", count(modules.len(), "module")), modules);
    }
}

fn receivers(text: &mut Text, receivers: &[Receiver]) {
    for (kind, form) in [(ImportKind::Definition, ""), (ImportKind::Declaration, " as a declaration")] {
        let describe = |it: &Receiver| format!("{} from {}, with {}", it.into, it.from, it.through);
        let imports: Vec<_> = receivers.iter().filter(|it| it.kind == kind).map(describe).collect();
        if !imports.is_empty() {
            listing(text, &format!("  imported{form} into"), &imports);
        }
    }
}
