use thindb_daemon::protocol::{ExportsAnswer, ImportKind, ImportsAnswer};

use super::{Text, count, list};

pub fn imports(text: &mut Text, answer: &ImportsAnswer) {
    let by_source: Vec<_> = answer.imports.chunk_by(|left, right| left.from == right.from).collect();
    match (answer.imports.len(), by_source.len()) {
        (0, _) => text.line(format_args!("{} imports nothing", answer.module)),
        (symbols, sources) => {
            text.line(format_args!(
                "{} imports {} from {}",
                answer.module,
                count(symbols, "symbol"),
                count(sources, "module")
            ));
        }
    }
    for imports in by_source {
        text.line(format_args!("  from {}:", imports[0].from));
        for import in imports {
            let size = import.instructions.map_or("variable".into(), |size| count(size, "instruction"));
            text.line(format_args!("    {} ({size}){}", import.symbol.name, mark(import.kind)));
        }
    }
    text.notes(&answer.notes);
}

pub fn exports(text: &mut Text, answer: &ExportsAnswer) {
    let what =
        if answer.exports.is_empty() { "nothing".into() } else { count(answer.exports.len(), "symbol") };
    text.line(format_args!("{} exports {what}", answer.module));
    for export in &answer.exports {
        let why = match export.importers.as_slice() {
            [] => "code in other modules refers to it".into(),
            importers => format!("imported by {}", list(importers)),
        };
        let promoted = if export.promoted { " [promoted local]" } else { "" };
        text.line(format_args!("  {}: {why}{}{promoted}", export.symbol.name, mark(export.kind)));
    }
    text.notes(&answer.notes);
}

pub(super) fn mark(kind: ImportKind) -> &'static str {
    match kind {
        ImportKind::Definition => "",
        ImportKind::Declaration => " [declaration]",
    }
}
