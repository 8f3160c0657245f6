//! Salsa's inputs. Records are spread over buckets by key, so that a query covers a few identifiers.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashSet;

use crate::debug_info::summary::{Graph, Key, SubprogramRecord, Symbols, TypeRecord};

pub const BUCKETS: u16 = 4096;

pub type Db = dyn salsa::Database;

#[salsa::input(singleton)]
pub struct Link {
    /// In link order.
    #[default]
    #[returns(ref)]
    pub modules: Vec<Module>,
    #[returns(ref)]
    pub types: Vec<TypeBucket>,
    #[returns(ref)]
    pub subprograms: Vec<SubprogramBucket>,
}

#[salsa::input]
#[derive(PartialOrd, Ord)]
pub struct Module {
    /// Its position in the link, by which results name it.
    #[returns(copy)]
    pub rank: usize,
    #[default]
    #[returns(ref)]
    pub symbols: Arc<Symbols>,
    #[default]
    #[returns(ref)]
    pub graph: Arc<Graph>,
}

#[salsa::input]
pub struct TypeBucket {
    #[returns(ref)]
    pub variants: Vec<Variant<TypeRecord>>,
}

#[salsa::input]
pub struct SubprogramBucket {
    #[returns(ref)]
    pub variants: Vec<Variant<SubprogramRecord>>,
}

/// A record, stored once for all modules that have it. A bucket's variants are sorted, and so by key.
#[derive(PartialEq, Eq)]
pub struct Variant<R: Eq> {
    pub record: Arc<R>,
    /// Sorted.
    pub holders: Vec<Holder>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub module: Module,
    /// The function in whose block the copy is stored.
    pub function: Option<Key>,
}

impl<R: Eq> Variant<R> {
    /// The positions in the link of the modules that hold it.
    pub fn ranks(&self, db: &Db) -> impl Iterator<Item = usize> {
        self.holders.iter().map(move |holder| holder.module.rank(db))
    }
}

pub fn bucket_of(key: Key) -> u16 {
    key.0 as u16 % BUCKETS
}

/// A bucket in which `arriving` has taken the place of what some modules held, unless that changes nothing.
pub fn revised<R: Ord>(
    current: &[Variant<R>],
    replaced: &HashSet<Module>,
    arriving: Vec<(Arc<R>, Holder)>,
) -> Option<Vec<Variant<R>>> {
    let staying = |variant: &Variant<R>| {
        let holders = variant.holders.iter().filter(|holder| !replaced.contains(&holder.module));
        (variant.record.clone(), holders.copied().collect())
    };
    let mut table: BTreeMap<Arc<R>, Vec<Holder>> = current.iter().map(staying).collect();
    for (record, holder) in arriving {
        table.entry(record).or_default().push(holder);
    }
    table.values_mut().for_each(|holders| holders.sort_unstable());
    let held = table.into_iter().filter(|(_, holders)| !holders.is_empty());
    let variants: Vec<_> = held.map(|(record, holders)| Variant { record, holders }).collect();
    (variants != current).then_some(variants)
}

pub fn sorted_set(ranks: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut ranks: Vec<_> = ranks.collect();
    ranks.sort_unstable();
    ranks.dedup();
    ranks
}
