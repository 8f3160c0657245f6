//! Subprogram groups: the definitions of one source function, and the union of what they retain.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::inputs::{Db, SubprogramBucket, Variant, sorted_set};
use crate::debug_info::summary::{Key, Retained, SubprogramRecord};

/// Modules are in link order.
#[derive(Debug, PartialEq, Eq)]
pub struct Group {
    /// The first copy.
    pub record: Arc<SubprogramRecord>,
    pub modules: Vec<usize>,
    /// Each with the modules that retain it.
    pub retained: Vec<(Retained, Vec<usize>)>,
}

impl Group {
    pub fn key(&self) -> Key {
        self.record.key
    }
}

#[salsa::tracked(returns(ref))]
pub fn groups(db: &dyn salsa::Database, bucket: SubprogramBucket) -> Vec<Group> {
    let runs = bucket.variants(db).chunk_by(|left, right| left.record.key == right.record.key);
    runs.filter_map(|variants| group(db, variants)).collect()
}

fn group(db: &Db, variants: &[Variant<SubprogramRecord>]) -> Option<Group> {
    let mut retained: BTreeMap<&Retained, Vec<usize>> = BTreeMap::new();
    for variant in variants {
        for node in &variant.record.retained {
            retained.entry(node).or_default().extend(variant.ranks(db));
        }
    }
    Some(Group {
        record: variants.iter().min_by_key(|variant| variant.ranks(db).min())?.record.clone(),
        modules: sorted_set(variants.iter().flat_map(|variant| variant.ranks(db))),
        retained: retained
            .into_iter()
            .map(|(node, ranks)| (node.clone(), sorted_set(ranks.into_iter())))
            .collect(),
    })
}
