use thindb_daemon::debug_info::{Hazard, Overview, Totals};

use super::{at, listing, short_path, unchecked};
use crate::render::{Text, count};

pub fn overview(text: &mut Text, overview: &Overview) {
    text.line(format_args!("{} with debug info", count(overview.modules.checked, "module")));
    totals(text, &overview.totals);
    if !overview.most_duplicated.is_empty() {
        text.line("\nmost duplicated types, by definitions:");
    }
    for it in &overview.most_duplicated {
        let mark = if it.merges { "" } else { " [never merged]" };
        text.line(format_args!("{:>8}  {}{}{mark}", it.definitions, it.name, at(&it.position)));
    }
    if !overview.headers.is_empty() {
        text.line("\nheaders, by duplicate definitions:");
    }
    for header in &overview.headers {
        let types = count(header.types, "type");
        text.line(format_args!("{:>8}  {} ({types})", header.duplicates, short_path(&header.file)));
    }
    hazards(text, &overview.hazards);
    unchecked(text, &overview.modules);
}

fn totals(text: &mut Text, totals: &Totals) {
    text.line(format_args!(
        "  types: {} of {}; {} more only declared",
        count(totals.type_definitions, "definition"),
        count(totals.types, "type"),
        totals.undefined_types
    ));
    text.line(format_args!(
        "  types without an identifier, which never merge: {} of {}",
        count(totals.unmerged_definitions, "definition"),
        count(totals.unmerged_types, "type")
    ));
    text.line(format_args!(
        "  subprograms: {} in {}, {} of them in several modules; {} surviving",
        count(totals.subprograms, "definition"),
        count(totals.subprogram_groups, "group"),
        totals.groups_spanning_modules,
        totals.surviving_subprograms
    ));
    let hint = if totals.conflicts > 0 { "; `thindb odr` shows them" } else { "" };
    text.line(format_args!("  ODR conflicts: {}{hint}", totals.conflicts));
}

pub fn hazards(text: &mut Text, hazards: &[Hazard]) {
    if !hazards.is_empty() {
        text.line("\nlocal types that another copy of their function uses:");
    }
    for Hazard { name, scope, users, displaced_by, .. } in hazards {
        text.line(format_args!("  {name}\n    lies in the copy from {scope}"));
        listing(text, "    and is used by the copy in", users);
        if let Some(module) = displaced_by {
            text.line(format_args!(
                "    its scope is displaced: the function that prevails is from {module}"
            ));
        }
    }
}
