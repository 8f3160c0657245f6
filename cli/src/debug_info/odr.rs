use thindb_daemon::debug_info::{Conflict, Definition, News, OdrAnswer};

use super::{listing, place, unchecked};
use crate::render::{Text, count};

pub fn answer(text: &mut Text, answer: &OdrAnswer) {
    for it in &answer.conflicts {
        conflict(text, it);
        text.line("");
    }
    if answer.modules.checked > 0 {
        let found = match answer.conflicts.len() {
            0 if answer.accepted.is_empty() => "no ODR conflict".to_owned(),
            0 => "no new ODR conflict".to_owned(),
            number => count(number, "ODR conflict"),
        };
        text.line(format_args!("{found} in {} with debug info", count(answer.modules.checked, "module")));
    }
    if !answer.accepted.is_empty() {
        listing(text, "note: accepted:", &answer.accepted);
    }
    if !answer.needlessly_accepted.is_empty() {
        listing(text, "note: accepted, but in no conflict:", &answer.needlessly_accepted);
    }
    unchecked(text, &answer.modules);
}

/// Its lines in the output of `thindb watch`.
pub fn news(text: &mut Text, news: &News) {
    news.new_conflicts.iter().for_each(|it| conflict(text, it));
    for name in &news.resolved_conflicts {
        text.line(format_args!("  the ODR conflict in `{name}` is gone"));
    }
    if let Some(error) = &news.error {
        text.line(format_args!("  cannot check for ODR conflicts: {error}"));
    }
}

fn conflict(text: &mut Text, conflict: &Conflict) {
    let origin =
        |definition: &Definition| place(&definition.position).unwrap_or_else(|| definition.source.clone());
    let variants: Vec<_> =
        conflict.definitions.chunk_by(|left, right| left.variant == right.variant).collect();
    let (name, number) = (&conflict.name, variants.len());
    text.line(format_args!(
        "{}: error: `{name}` has {number} different definitions",
        origin(&variants[0][0])
    ));
    text.line(format_args!("  first difference: {}", conflict.difference));
    for difference in &conflict.further_differences {
        text.line(format_args!("  and: {difference}"));
    }
    for copies in variants {
        let Definition { variant, bytes, is_declaration, .. } = copies[0];
        let modules: Vec<_> = copies.iter().map(|it| format!("{} (from {})", it.module, it.source)).collect();
        let size = count(bytes, "byte");
        let size = if is_declaration { format!("known only by its size of {size}") } else { size };
        listing(text, &format!("{}: note: definition {variant}, {size}, in", origin(&copies[0])), &modules);
    }
}
