//! Types whose definitions differ between modules.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::difference::{Difference, difference};
use super::inputs::{Db, TypeBucket, Variant};
use crate::debug_info::read::plain_name;
use crate::debug_info::summary::TypeRecord;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub name: Box<str>,
    /// At least two, in the order in which the link meets them.
    pub forms: Vec<Form>,
}

/// Copies that agree with each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    /// With their modules, in link order. Declarations appear only in a form without a definition.
    pub copies: Vec<(usize, Arc<TypeRecord>)>,
    /// Between the first form and this one, unless this is the first.
    pub difference: Option<Difference>,
}

type Copies<'a> = &'a Variant<TypeRecord>;

#[salsa::tracked(returns(ref))]
pub fn conflicts(db: &dyn salsa::Database, bucket: TypeBucket) -> Vec<Conflict> {
    let runs = bucket.variants(db).chunk_by(|left, right| left.record.key == right.record.key);
    runs.flat_map(comparable_groups).filter_map(|group| conflict(db, group)).collect()
}

/// Splits the variants that share a key by identifier. Those without one join the only plain identifier.
fn comparable_groups(variants: &[Variant<TypeRecord>]) -> Vec<Vec<Copies<'_>>> {
    let mut groups: BTreeMap<&str, Vec<Copies<'_>>> = BTreeMap::new();
    for variant in variants.iter().filter(|variant| variant.record.obeys_odr) {
        groups.entry(&variant.record.identifier).or_default().push(variant);
    }
    if let Some(unidentified) = groups.remove("") {
        let name = Some(&*unidentified[0].record.name);
        let namesakes = groups.keys().copied().filter(|identifier| plain_name(identifier).as_deref() == name);
        if let Ok(identifier) = namesakes.at_most_one().map_err(drop) {
            groups.entry(identifier.unwrap_or_default()).or_default().extend(unidentified);
        }
    }
    groups.into_values().collect()
}

fn conflict(db: &Db, mut group: Vec<Copies<'_>>) -> Option<Conflict> {
    let differ = |left: Copies<'_>, right: Copies<'_>| difference([&left.record, &right.record]);
    // Link order is read only from here on, so a change to it leaves clean buckets alone.
    group.iter().array_combinations().find_map(|[left, right]| differ(left, right))?;
    group.sort_by_cached_key(|variant| (!variant.record.is_definition, variant.ranks(db).min()));

    // Agreement is not transitive, since a copy may leave something unstated.
    let mut classes: Vec<Vec<Copies<'_>>> = Vec::new();
    for variant in group {
        match classes.iter_mut().find(|class| class.iter().all(|member| differ(member, variant).is_none())) {
            Some(class) => class.push(variant),
            None => classes.push(vec![variant]),
        }
    }
    let form = |class: &Vec<Copies<'_>>| {
        let shown =
            class.iter().filter(|variant| variant.record.is_definition == class[0].record.is_definition);
        let copies = shown.flat_map(|variant| variant.ranks(db).map(|rank| (rank, variant.record.clone())));
        let difference = classes[0].iter().find_map(|first| differ(first, class[0]));
        Form { copies: copies.sorted().dedup().collect(), difference }
    };
    Some(Conflict { name: classes[0][0].record.name.clone(), forms: classes.iter().map(form).collect() })
}
