//! The type table: which copy of each identifier `llvm-link` keeps.

use std::sync::Arc;

use itertools::Itertools;

use super::inputs::{Db, Holder, TypeBucket, Variant, sorted_set};
use super::linking::passed_over;
use crate::debug_info::summary::{Key, TypeRecord};

/// The copies that share an identifier or, lacking one, a name and a position. Modules are in link order.
#[derive(Debug, PartialEq, Eq)]
pub struct MergedType {
    /// The winning copy, or else the first.
    pub record: Arc<TypeRecord>,
    /// `None` without an identifier, or if only code that the link drops has a copy.
    pub winner: Option<usize>,
    pub definitions: Vec<usize>,
    pub declarations: Vec<usize>,
    /// Those whose copy stays apart, since its tag is not the winner's: `class` after `struct`, for instance.
    pub split_off: Vec<usize>,
}

impl MergedType {
    /// As in a [`Carried`](super::Carried).
    pub fn key(&self) -> Key {
        self.record.identity()
    }
}

#[salsa::tracked(returns(ref))]
pub fn merged_types(db: &dyn salsa::Database, bucket: TypeBucket) -> Vec<MergedType> {
    fn identity(variant: &&Variant<TypeRecord>) -> impl Ord + use<> {
        let TypeRecord { identifier, name, position, .. } = &*variant.record;
        (identifier.clone(), identifier.is_empty().then(|| (name.clone(), position.clone())))
    }
    let is_listed = |variant: &&Variant<TypeRecord>| {
        variant.record.is_definition || !variant.record.identifier.is_empty()
    };
    let variants = bucket.variants(db).iter().filter(is_listed).sorted_by_cached_key(identity);
    variants.chunk_by(identity).into_iter().map(|(_, variants)| merge(db, variants)).collect()
}

/// One copy, ordered as it is loaded: a module's own block comes before those of its functions.
struct Load<'a> {
    rank: usize,
    holder: Holder,
    record: &'a Arc<TypeRecord>,
}

fn merge<'a>(db: &Db, variants: impl Iterator<Item = &'a Variant<TypeRecord>>) -> MergedType {
    let loads = variants.flat_map(|Variant { record, holders }| {
        holders.iter().map(move |&holder| Load { rank: holder.module.rank(db), holder, record })
    });
    let loads: Vec<_> = loads.sorted_by_key(|load| (load.rank, load.holder.function)).collect();
    let is_loaded = |load: &&Load<'_>| {
        load.holder.function.is_none_or(|function| !passed_over(db, load.holder.module).contains(&function))
    };
    // The first copy claims the identifier. Only a definition with the same tag completes a declaration.
    let first = loads.iter().take_while(|load| !load.record.identifier.is_empty()).find(is_loaded);
    let has_other_tag = |load: &Load<'_>| first.is_some_and(|first| first.record.tag != load.record.tag);
    let winner = first.map(|first| {
        let mut definitions = loads.iter().filter(|load| load.record.is_definition && !has_other_tag(load));
        definitions.find(is_loaded).unwrap_or(first)
    });
    let modules =
        |test: &dyn Fn(&Load<'_>) -> bool| sorted_set(loads.iter().filter(|it| test(it)).map(|it| it.rank));
    MergedType {
        record: winner.unwrap_or(&loads[0]).record.clone(),
        winner: winner.map(|load| load.rank),
        definitions: modules(&|load| load.record.is_definition),
        declarations: modules(&|load| !load.record.is_definition),
        split_off: modules(&has_other_tag),
    }
}
