use thindb_daemon::protocol::{Change, ImportChange, LinkStatus};

use super::lists::mark;
use super::{Text, count, list, status};
use crate::debug_info;

/// Of each kind, so that a rebuild of everything does not flood the terminal.
const MOST_LINES: usize = 20;

pub fn start(text: &mut Text, link: &LinkStatus) {
    status::link(text, link);
    text.line("watching for changes; Ctrl-C ends it");
}

pub fn change(text: &mut Text, change: &Change) {
    let files =
        [(&change.edited, "changed"), (&change.added, "joined the link"), (&change.removed, "left the link")];
    let files = files.into_iter().filter(|(modules, _)| !modules.is_empty());
    let files: Vec<String> = files.map(|(modules, what)| format!("{} {what}", list(modules))).collect();
    match (&change.error, files.is_empty()) {
        (Some(error), _) => {
            text.line(format_args!("error: {error}"));
            return debug_info::render_news(text, &change.debug_info);
        }
        (None, true) if change.has_recovered => text.line("the inputs are readable again"),
        (None, true) => text.line("the link's resolutions changed"),
        (None, false) => text.line(files.join("; ")),
    }
    imports(text, &change.imports_gained, "+", "now");
    imports(text, &change.imports_lost, "-", "no longer");
    for (symbols, state) in [(&change.now_live, "live"), (&change.now_dead, "dead")] {
        if !symbols.is_empty() {
            text.line(format_args!("  now {state}: {}", list(symbols)));
        }
    }
    if change.imports_gained.is_empty() && change.imports_lost.is_empty() {
        text.line("  no import changed");
    }
    text.line(format_args!("  {} affected", count(change.stale_indexes, "index file")));
    debug_info::render_news(text, &change.debug_info);
}

fn imports(text: &mut Text, changes: &[ImportChange], sign: &str, when: &str) {
    let same = |left: &ImportChange, right: &ImportChange| {
        (&left.symbol, &left.from, left.kind) == (&right.symbol, &right.from, right.kind)
    };
    let groups: Vec<&[ImportChange]> = changes.chunk_by(same).collect();
    for group in groups.iter().take(MOST_LINES) {
        let ImportChange { symbol, from, kind, .. } = &group[0];
        let importers = list(&group.iter().map(|change| &change.into).collect::<Vec<_>>());
        text.line(format_args!(
            "  {sign} {symbol} from {from} is {when} imported into {importers}{}",
            mark(*kind)
        ));
    }
    if groups.len() > MOST_LINES {
        text.line(format_args!("  {sign} and {}", count(groups.len() - MOST_LINES, "more symbol")));
    }
}
