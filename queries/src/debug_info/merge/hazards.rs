//! Local types that end up inside one copy of their function while another surviving copy uses them.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::inputs::Link;
use super::linking::taken;
use super::survival::{Place, graphs, subprogram_copies, survivors};
use crate::debug_info::summary::{Key, Vertex};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    /// As [`MergedType::key`](super::MergedType::key) has it.
    pub local_type: Key,
    pub group: Key,
    /// The module whose subprogram is the type's scope.
    pub scope: usize,
    /// The modules of the other subprograms that use it.
    pub users: Vec<usize>,
    /// The module whose out-of-line function prevails, if that is not described by the scope.
    pub displaced_by: Option<usize>,
}

#[salsa::tracked(returns(ref))]
pub fn hazards(db: &dyn salsa::Database, link: Link) -> Vec<Hazard> {
    let (graphs, survivors) = (graphs(db, link), survivors(db, link));
    let vertex_at = |(module, vertex): Place| graphs[module].vertices[vertex as usize];
    let group_at = |place| match vertex_at(place) {
        Vertex::Subprogram { group, .. } => Some(group),
        Vertex::Type { .. } => None,
    };
    // By identifier, the subprogram around the winning copy.
    let scopes: HashMap<Key, (Place, Key)> = (survivors.winners.iter())
        .filter_map(|(&key, &(winner, _))| {
            let Vertex::Type { scope: Some(scope), .. } = vertex_at(winner) else { return None };
            Some((key, ((winner.0, scope), group_at((winner.0, scope))?)))
        })
        .collect();

    let mut users: BTreeMap<Key, BTreeSet<usize>> = BTreeMap::new();
    let mut prevailing: HashMap<Key, Place> = HashMap::new();
    for (module, &input) in link.modules(db).iter().enumerate() {
        let mut note = |subprograms: &[u32], used: &[u32]| {
            for &vertex in used {
                if let Vertex::Type { key, .. } = vertex_at((module, vertex))
                    && let Some(&(scope, group)) = scopes.get(&key)
                    && subprograms
                        .iter()
                        .any(|&it| (module, it) != scope && group_at((module, it)) == Some(group))
                {
                    users.entry(key).or_default().insert(module);
                }
            }
        };
        for copy in subprogram_copies(db, input).iter().filter(|copy| copy.survives) {
            note(&[copy.vertex], graphs[module].edges.get(copy.vertex));
            prevailing.extend(copy.prevails.then_some((copy.group, (module, copy.vertex))));
        }
        // An unoptimised subprogram retains no variables: only its code refers to them.
        for value in taken(db, link)[module].kept.ones() {
            let used = graphs[module].uses.get(value as u32);
            note(used, used);
        }
    }
    let hazard = |(local_type, users): (Key, BTreeSet<usize>)| {
        let (scope, group) = scopes[&local_type];
        let displaced_by = prevailing.get(&group).filter(|&&place| place != scope).map(|place| place.0);
        Hazard { local_type, group, scope: scope.0, users: users.into_iter().collect(), displaced_by }
    };
    users.into_iter().map(hazard).collect()
}
