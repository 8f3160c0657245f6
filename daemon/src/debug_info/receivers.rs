//! Which backends get a type or a subprogram along with what they import.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use thindb_queries::debug_info::Key;
use thindb_queries::{Decisions, ImportKind};

use super::lookup::Selection;
use super::{Merged, Receiver};
use crate::questions::names::Naming;

/// One receiver for each source and importer, in link order.
#[derive(Default)]
pub(super) struct Receivers {
    pub of_types: HashMap<Key, Vec<Receiver>>,
    pub of_groups: HashMap<Key, Vec<Receiver>>,
}

pub(super) fn receivers(merged: Merged<'_>, decisions: &Decisions, selection: &Selection<'_>) -> Receivers {
    let mut found = Receivers {
        of_types: selection.types.iter().map(|it| (it.key(), Vec::new())).collect(),
        of_groups: selection.groups.iter().map(|it| (it.key(), Vec::new())).collect(),
    };
    let type_holders = selection.types.iter().flat_map(|it| it.definitions.iter().chain(&it.declarations));
    let holders: BTreeSet<usize> =
        type_holders.chain(selection.groups.iter().flat_map(|it| &it.modules)).copied().collect();
    for rank in holders {
        let source = decisions.modules()[rank];
        let mut importers = decisions.importers(source).to_vec();
        importers.sort_by_key(|&importer| decisions.rank(importer));
        let mut carried = HashMap::new();
        for importer in importers {
            let mut seen = HashSet::new();
            let imports = decisions.imports(importer).from(source);
            for import in imports.iter().filter(|import| import.kind == ImportKind::Definition) {
                let name = decisions.name(import.guid).unwrap_or_default();
                for item in carried.entry(import.guid).or_insert_with(|| merged.merge.carried(rank, name)) {
                    let wanted = if item.is_type { &mut found.of_types } else { &mut found.of_groups };
                    let Some(list) =
                        wanted.get_mut(&item.key).filter(|_| seen.insert((item.key, item.is_type)))
                    else {
                        continue;
                    };
                    list.push(Receiver {
                        into: decisions.module_name(importer),
                        from: merged.name(rank),
                        through: decisions.symbol_name(import.guid),
                        kind: if item.is_definition {
                            ImportKind::Definition
                        } else {
                            ImportKind::Declaration
                        },
                    });
                }
            }
        }
    }
    found
}
