//! From the NAME of `thindb debug-info` to types and subprogram groups.

use anyhow::{Result, anyhow};
use thindb_link::demangle;
use thindb_queries::debug_info::{Group, MergedType};

use super::Merged;
use crate::questions::names::spelling::{self, Match};
use crate::questions::names::{similarity, unknown};

/// Each sorted by name.
pub(super) struct Selection<'a> {
    pub types: Vec<&'a MergedType>,
    pub groups: Vec<&'a Group>,
}

/// Everything that matches best, or everything if there is no name.
pub(super) fn find<'a>(merged: Merged<'a>, query: Option<&str>) -> Result<Selection<'a>> {
    let mut all =
        Selection { types: merged.merge.types().collect(), groups: merged.merge.groups().collect() };
    if let Some(query) = query.map(str::trim) {
        all = best_matches(&all, query).ok_or_else(|| not_found(merged, &all, query))?;
    }
    all.types.sort_by_key(|it| (&it.record.name, &it.record.position));
    all.groups.sort_by_key(|it| (&it.record.name, &it.record.position));
    Ok(all)
}

fn best_matches<'a>(all: &Selection<'a>, query: &str) -> Option<Selection<'a>> {
    let key_word = spelling::key_word(query);
    let closeness = |name: &str, mangled: &str| {
        if mangled == query && !query.is_empty() {
            return Some(Match::Whole);
        }
        // Only the mangled name has a function's parameters.
        let in_mangled =
            || spelling::compare(&demangle(mangled.as_bytes()).filter(|_| query.contains('('))?, query);
        name.contains(&key_word).then(|| spelling::compare(name, query).or_else(in_mangled))?
    };
    let types: Vec<_> = all
        .types
        .iter()
        .filter_map(|&it| Some((closeness(&it.record.name, &it.record.identifier)?, it)))
        .collect();
    let groups: Vec<_> = all
        .groups
        .iter()
        .filter_map(|&it| Some((closeness(&it.record.name, &it.record.linkage_name)?, it)))
        .collect();
    let best = types.iter().map(|it| it.0).chain(groups.iter().map(|it| it.0)).min()?;
    Some(Selection { types: as_close_as(best, types), groups: as_close_as(best, groups) })
}

fn as_close_as<T>(best: Match, matches: Vec<(Match, T)>) -> Vec<T> {
    matches.into_iter().filter_map(|(closeness, it)| (closeness == best).then_some(it)).collect()
}

fn not_found(merged: Merged<'_>, all: &Selection<'_>, query: &str) -> anyhow::Error {
    let wanted = spelling::key_word(query);
    let names = all.types.iter().map(|it| &it.record.name).chain(all.groups.iter().map(|it| &it.record.name));
    let scored = names.map(|name| (similarity(&spelling::key_word(name), &wanted), name.to_string()));
    let error = unknown("type or subprogram", query, scored.collect());
    match merged.checked().unchecked.len() {
        0 => error,
        unchecked => {
            anyhow!("{error}\n  modules that were not built with -g: {unchecked} of {}", merged.modules.len())
        }
    }
}
