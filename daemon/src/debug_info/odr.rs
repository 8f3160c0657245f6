//! Words ODR conflicts, and sorts out the accepted ones.

use bstr::ByteSlice;
use hashbrown::HashSet;
use thindb_queries::debug_info::{self, Difference, Form, amount};

use super::{Conflict, Definition, Merged, News, OdrAnswer, position};
use crate::questions::names::spelling::without_spaces;

pub(super) fn check(merged: Merged<'_>, mut accepted: Vec<String>) -> OdrAnswer {
    // Releases of clang space template arguments differently.
    let silenced: HashSet<String> = accepted.iter().map(|name| without_spaces(name)).collect();
    let (known, conflicts): (Vec<_>, Vec<_>) = conflicts(merged)
        .into_iter()
        .partition(|conflict| silenced.contains(&without_spaces(&conflict.name)));
    let used: HashSet<String> = known.iter().map(|conflict| without_spaces(&conflict.name)).collect();
    accepted.retain(|name| !used.contains(&without_spaces(name)));
    OdrAnswer {
        conflicts,
        accepted: known.into_iter().map(|conflict| conflict.name).collect(),
        needlessly_accepted: accepted,
        modules: merged.checked(),
    }
}

pub(super) fn conflicts(merged: Merged<'_>) -> Vec<Conflict> {
    merged.merge.conflicts().into_iter().map(|conflict| describe(merged, conflict)).collect()
}

pub(super) fn news(before: &[Conflict], now: &[Conflict]) -> News {
    let names = |conflicts: &[Conflict]| conflicts.iter().map(|it| it.name.clone()).collect::<HashSet<_>>();
    let (old, current) = (names(before), names(now));
    News {
        new_conflicts: now.iter().filter(|conflict| !old.contains(&conflict.name)).cloned().collect(),
        resolved_conflicts: before
            .iter()
            .map(|it| it.name.clone())
            .filter(|it| !current.contains(it))
            .collect(),
        error: None,
    }
}

fn describe(merged: Merged<'_>, conflict: &debug_info::Conflict) -> Conflict {
    let (first_module, first) = &conflict.forms[0].copies[0];
    let difference = |form: &Form| {
        let Difference { subject, values: [left, right] } = form.difference.as_ref()?;
        let (module, record) = &form.copies[0];
        let mut text = format!(
            "{subject} is {left} in {} but {right} in {}",
            merged.name(*first_module),
            merged.name(*module)
        );
        let sizes = [first.bits, record.bits].map(amount);
        if first.bits != record.bits && *left != sizes[0] {
            text += &format!(" ({} against {})", sizes[0], sizes[1]);
        }
        Some(text)
    };
    let definitions = conflict.forms.iter().zip(1..).flat_map(|(form, variant)| {
        form.copies.iter().map(move |(module, record)| Definition {
            module: merged.name(*module),
            source: merged.modules[*module].module().source_name.to_str_lossy().into_owned(),
            position: position(&record.position),
            variant,
            bytes: record.bits / 8,
            is_declaration: !record.is_definition,
        })
    });
    let mut differences = conflict.forms.iter().filter_map(difference);
    Conflict {
        name: conflict.name.to_string(),
        difference: differences.next().unwrap_or_default(),
        further_differences: differences.collect(),
        definitions: definitions.collect(),
    }
}
