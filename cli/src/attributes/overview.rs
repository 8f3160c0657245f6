use thindb_daemon::attributes::{Blocker, DeclarationPolicy, FactCount, Overview, PolicyCost};

use crate::render::{Text, count};

pub fn overview(text: &mut Text, overview: &Overview) {
    text.line(format_args!(
        "{} solved, {} of them with all callers known",
        count(overview.functions, "function"),
        overview.with_known_callers
    ));
    text.line(format_args!(
        "{} of {} from other modules could know more",
        overview.gaining_declarations,
        count(overview.declarations, "declaration")
    ));
    text.line(format_args!("\n{:<26} {:>8} {:>8}", "fact", "stated", "solved"));
    for FactCount { fact, stated, solved } in &overview.facts {
        text.line(format_args!("{fact:<26} {stated:>8} {solved:>8}"));
    }
    if !overview.declaration_imports.is_empty() {
        text.line(format_args!(
            "\n{:<34} {:>9} {:>14}",
            "declaration import adds", "summaries", "source modules"
        ));
    }
    for PolicyCost { policy, summaries, source_modules } in &overview.declaration_imports {
        let option = match policy {
            DeclarationPolicy::Narrow => "THINDB_IMPORT_DECLARATIONS=narrow",
            DeclarationPolicy::Wide => "THINDB_IMPORT_DECLARATIONS=wide",
            DeclarationPolicy::All => "-mllvm -import-declaration",
        };
        text.line(format_args!("{option:<34} {summaries:>9} {source_modules:>14}"));
    }
    if !overview.blockers.is_empty() {
        text.line("\nfunctions that block the most facts");
    }
    for Blocker { name, blocks, reason } in &overview.blockers {
        text.line(format_args!("{blocks:>8}  {name}, which {reason}"));
    }
}
