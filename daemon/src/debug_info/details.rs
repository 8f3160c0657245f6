//! The copies of chosen types and subprograms, and what becomes of them.

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use thindb_link::demangle;
use thindb_queries::debug_info::{self, Group, MergedType, Retained, RetainedKind};

use super::lookup::Selection;
use super::receivers::{Receivers, receivers};
use super::{Details, Hazard, Merged, RetainedNode, Subprogram, SubprogramCopy, Type, position};
use crate::subject::Subject;

pub(super) fn details(subject: &Subject<'_>, merged: Merged<'_>, selection: Selection<'_>) -> Details {
    let (receivers, notes) = match subject.decisions() {
        Ok(decisions) => (receivers(merged, decisions, &selection), Vec::new()),
        Err(error) => (Receivers::default(), vec![format!("imports are not shown: {error}")]),
    };
    let conflicts = merged.merge.conflicts();
    let copies = conflicts.iter().flat_map(|conflict| &conflict.forms).flat_map(|form| &form.copies);
    let in_conflict: HashSet<_> = copies.map(|(_, record)| record.identity()).collect();
    let describe = |it: &&MergedType| describe_type(merged, it, in_conflict.contains(&it.key()), &receivers);
    let (types, unmerged_types) =
        selection.types.iter().map(describe).partition(|it| it.identifier.is_some());
    let keys: HashSet<_> =
        selection.types.iter().map(|it| it.key()).chain(selection.groups.iter().map(|it| it.key())).collect();
    Details {
        types,
        unmerged_types,
        subprograms: selection.groups.iter().map(|group| describe_group(merged, group, &receivers)).collect(),
        hazards: hazards(merged, |hazard| keys.contains(&hazard.local_type) || keys.contains(&hazard.group)),
        notes,
        modules: merged.checked(),
    }
}

/// Sorted by name.
pub(super) fn hazards(merged: Merged<'_>, is_wanted: impl Fn(&debug_info::Hazard) -> bool) -> Vec<Hazard> {
    let wanted: Vec<_> = merged.merge.hazards().iter().filter(|hazard| is_wanted(hazard)).collect();
    if wanted.is_empty() {
        return Vec::new();
    }
    let types: HashMap<_, _> = merged.merge.types().map(|it| (it.key(), it)).collect();
    let groups: HashMap<_, _> = merged.merge.groups().map(|it| (it.key(), it)).collect();
    let describe = |hazard: &debug_info::Hazard| Hazard {
        name: types[&hazard.local_type].record.name.to_string(),
        function: group_name(groups[&hazard.group]),
        scope: merged.name(hazard.scope),
        users: merged.names(&hazard.users),
        displaced: hazard.displaced_by.is_some(),
        displaced_by: hazard.displaced_by.map(|module| merged.name(module)),
    };
    wanted.into_iter().map(describe).sorted_by(|left, right| left.name.cmp(&right.name)).collect()
}

fn describe_type(merged: Merged<'_>, it: &MergedType, has_conflict: bool, receivers: &Receivers) -> Type {
    let (definitions, declarations) = (merged.names(&it.definitions), merged.names(&it.declarations));
    // Types without an identifier share a key with their namesakes.
    let received = receivers.of_types.get(&it.key()).into_iter().flatten();
    let received =
        received.filter(|receiver| !it.record.identifier.is_empty() || definitions.contains(&receiver.from));
    Type {
        name: it.record.name.to_string(),
        identifier: unless_empty(&it.record.identifier),
        position: position(&it.record.position),
        bytes: it.record.bits / 8,
        winner: it.winner.map(|module| merged.name(module)),
        is_complete: it.record.is_definition,
        receivers: received.cloned().collect(),
        definitions,
        declarations,
        split_off: merged.names(&it.split_off),
        has_conflict,
    }
}

fn describe_group(merged: Merged<'_>, group: &Group, receivers: &Receivers) -> Subprogram {
    let copies = merged.merge.copies(group).map(|copy| SubprogramCopy {
        module: merged.name(copy.module),
        survives: copy.survives,
        is_out_of_line: copy.is_out_of_line,
        prevails: copy.prevails,
    });
    let node = |(Retained { kind, line, blocks, name }, modules): &(Retained, Vec<usize>)| {
        let (kind, argument) = match *kind {
            RetainedKind::Argument(number) => ("argument", Some(number)),
            RetainedKind::Variable => ("variable", None),
            RetainedKind::Label => ("label", None),
            RetainedKind::Import => ("import", None),
        };
        let (name, modules) = (name.to_string(), merged.names(modules));
        RetainedNode { name, kind: kind.to_owned(), argument, line: *line, blocks: blocks.clone(), modules }
    };
    Subprogram {
        name: group_name(group),
        linker_name: unless_empty(&group.record.linkage_name),
        position: position(&group.record.position),
        is_local: group.record.is_local,
        copies: copies.collect(),
        retained: group.retained.iter().map(|(node, _)| node.name.to_string()).collect(),
        retained_nodes: group.retained.iter().map(node).collect(),
        receivers: receivers.of_groups.get(&group.key()).cloned().unwrap_or_default(),
    }
}

fn group_name(group: &Group) -> String {
    demangle(group.record.linkage_name.as_bytes()).unwrap_or_else(|| group.record.name.to_string())
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
