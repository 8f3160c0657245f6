//! Totals, and where the duplicates come from.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::details::hazards;
use super::{DuplicatedType, Header, Merged, Overview, Totals, position};

const MOST_LISTED: usize = 10;

pub(super) fn overview(merged: Merged<'_>) -> Overview {
    let duplicated: Vec<_> = merged.merge.types().filter(|it| it.definitions.len() > 1).collect();
    let mut headers: BTreeMap<&str, Header> = BTreeMap::new();
    // Rust's types have no file.
    for it in duplicated.iter().filter(|it| it.record.position.line != 0) {
        let file = &*it.record.position.file;
        let header =
            headers.entry(file).or_insert_with(|| Header { file: file.to_owned(), types: 0, duplicates: 0 });
        header.types += 1;
        header.duplicates += it.definitions.len() - 1;
    }
    let most = duplicated
        .into_iter()
        .k_smallest_by_key(MOST_LISTED, |it| (Reverse(it.definitions.len()), &it.record.name));
    let most_duplicated = most.map(|it| DuplicatedType {
        name: it.record.name.to_string(),
        position: position(&it.record.position),
        definitions: it.definitions.len(),
        merges: !it.record.identifier.is_empty(),
    });
    Overview {
        totals: totals(merged),
        most_duplicated: most_duplicated.collect(),
        headers: headers.into_values().sorted_by_key(|it| Reverse(it.duplicates)).take(MOST_LISTED).collect(),
        hazards: hazards(merged, |_| true),
        modules: merged.checked(),
    }
}

fn totals(Merged { merge, .. }: Merged<'_>) -> Totals {
    let mut totals = Totals { conflicts: merge.conflicts().len(), ..Totals::default() };
    for it in merge.types() {
        if it.record.identifier.is_empty() {
            totals.unmerged_types += 1;
            totals.unmerged_definitions += it.definitions.len();
        } else if it.definitions.is_empty() {
            totals.undefined_types += 1;
        } else {
            totals.types += 1;
            totals.type_definitions += it.definitions.len();
        }
    }
    for group in merge.groups() {
        totals.subprogram_groups += 1;
        totals.groups_spanning_modules += usize::from(group.modules.len() > 1);
        for copy in merge.copies(group) {
            totals.subprograms += 1;
            totals.surviving_subprograms += usize::from(copy.survives);
        }
    }
    totals
}
