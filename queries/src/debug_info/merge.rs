//! The merge of one link's summaries, kept current.

mod carried;
mod conflicts;
mod difference;
mod groups;
mod hazards;
mod inputs;
mod linking;
mod survival;
mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use salsa::Setter;
use thindb_link::{Digest, ModuleKey};

pub use self::carried::Carried;
pub use self::conflicts::{Conflict, Form};
pub use self::difference::{Difference, amount};
pub use self::groups::Group;
pub use self::hazards::Hazard;
use self::inputs::{BUCKETS, Holder, Link, Module, SubprogramBucket, TypeBucket, bucket_of, revised};
pub use self::survival::SubprogramCopy;
pub use self::types::MergedType;
use super::summary::{Coverage, Key, ModuleCode, ModuleTypes, SubprogramRecord, TypeRecord};
use crate::database::Database;

/// Results name a module by its position in the last [`Self::arrange`].
///
/// [`Self::conflicts`] and [`Self::coverage`] need every module's types. The rest need its code as well.
pub struct DebugMerge {
    db: Database,
    link: Link,
    slots: Vec<Slot>,
    /// Salsa cannot delete an input.
    spare: Vec<Module>,
}

struct Slot {
    key: ModuleKey,
    digest: Digest,
    input: Module,
    coverage: Coverage,
    types: Part,
    code: Part,
}

#[derive(Default)]
struct Part {
    /// Of the bitcode that it was read from.
    digest: Option<Digest>,
    buckets: Vec<u16>,
}

impl Default for DebugMerge {
    fn default() -> Self {
        Self::with_database(Database::default())
    }
}

impl DebugMerge {
    pub fn with_event_log(log: Box<dyn Fn(salsa::Event) + Send + Sync>) -> Self {
        Self::with_database(Database::with_event_log(log))
    }

    fn with_database(db: Database) -> Self {
        let types = (0..BUCKETS).map(|_| TypeBucket::new(&db, Vec::new())).collect();
        let subprograms = (0..BUCKETS).map(|_| SubprogramBucket::new(&db, Vec::new())).collect();
        Self { link: Link::new(&db, types, subprograms), db, slots: Vec::new(), spare: Vec::new() }
    }

    /// Takes each module with the digest of its bitcode, in link order.
    pub fn arrange<'a>(&mut self, modules: impl Iterator<Item = (&'a ModuleKey, Digest)>) {
        let mut known: HashMap<_, _> = self.slots.drain(..).map(|slot| (slot.key.clone(), slot)).collect();
        for (rank, (key, digest)) in modules.enumerate() {
            let slot = known.remove(key).unwrap_or_else(|| Slot {
                key: key.clone(),
                digest,
                input: self.spare.pop().unwrap_or_else(|| Module::new(&self.db, rank)),
                coverage: Coverage::None,
                types: Part::default(),
                code: Part::default(),
            });
            if slot.input.rank(&self.db) != rank {
                slot.input.set_rank(&mut self.db).to(rank);
            }
            self.slots.push(Slot { digest, ..slot });
        }
        let (mut types, mut subprograms) = (Change::default(), Change::default());
        for mut gone in known.into_values() {
            types.replace(gone.input, &mut gone.types, []);
            subprograms.replace(gone.input, &mut gone.code, []);
            self.spare.push(gone.input);
        }
        self.apply(types, subprograms);
        let inputs: Vec<_> = self.slots.iter().map(|slot| slot.input).collect();
        if *self.link.modules(&self.db) != inputs {
            self.link.set_modules(&mut self.db).to(inputs);
        }
    }

    pub fn lacking_types(&self) -> Vec<usize> {
        self.slots.iter().positions(|slot| slot.types.digest != Some(slot.digest)).collect()
    }

    pub fn lacking_code(&self) -> Vec<usize> {
        self.slots.iter().positions(|slot| slot.code.digest != Some(slot.digest)).collect()
    }

    pub fn set_types(&mut self, summaries: impl IntoIterator<Item = (usize, Arc<ModuleTypes>)>) {
        let mut change = Change::default();
        for (module, summary) in summaries {
            let slot = &mut self.slots[module];
            let records =
                summary.types.iter().map(|(record, function)| (record.key, record.clone(), *function));
            change.replace(slot.input, &mut slot.types, records);
            (slot.types.digest, slot.coverage) = (Some(slot.digest), summary.coverage);
        }
        self.apply(change, Change::default());
    }

    pub fn set_code(&mut self, summaries: impl IntoIterator<Item = (usize, Arc<ModuleCode>)>) {
        let mut change = Change::default();
        for (module, summary) in summaries {
            let ModuleCode { subprograms, symbols, graph } = &*summary;
            let slot = &mut self.slots[module];
            change.replace(
                slot.input,
                &mut slot.code,
                subprograms.iter().map(|it| (it.key, it.clone(), None)),
            );
            slot.code.digest = Some(slot.digest);
            if slot.input.symbols(&self.db) != symbols {
                slot.input.set_symbols(&mut self.db).to(symbols.clone());
            }
            if slot.input.graph(&self.db) != graph {
                slot.input.set_graph(&mut self.db).to(graph.clone());
            }
        }
        self.apply(Change::default(), change);
    }

    fn apply(&mut self, types: Change<TypeRecord>, subprograms: Change<SubprogramRecord>) {
        for (bucket, arriving) in types.buckets {
            let bucket = self.link.types(&self.db)[usize::from(bucket)];
            if let Some(variants) = revised(bucket.variants(&self.db), &types.modules, arriving) {
                bucket.set_variants(&mut self.db).to(variants);
            }
        }
        for (bucket, arriving) in subprograms.buckets {
            let bucket = self.link.subprograms(&self.db)[usize::from(bucket)];
            if let Some(variants) = revised(bucket.variants(&self.db), &subprograms.modules, arriving) {
                bucket.set_variants(&mut self.db).to(variants);
            }
        }
    }

    pub fn coverage(&self, module: usize) -> Coverage {
        self.slots[module].coverage
    }

    /// Sorted by name.
    pub fn conflicts(&self) -> Vec<&Conflict> {
        let all = self.link.types(&self.db).iter().flat_map(|&bucket| conflicts::conflicts(&self.db, bucket));
        all.sorted_by_key(|conflict| &conflict.name).collect()
    }

    pub fn types(&self) -> impl Iterator<Item = &MergedType> {
        self.link.types(&self.db).iter().flat_map(|&bucket| types::merged_types(&self.db, bucket))
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.link.subprograms(&self.db).iter().flat_map(|&bucket| groups::groups(&self.db, bucket))
    }

    /// In link order. A module has several when it instantiates a static template more than once, for instance.
    pub fn copies(&self, group: &Group) -> impl Iterator<Item = &SubprogramCopy> {
        group.modules.iter().flat_map(|&module| {
            let all = survival::subprogram_copies(&self.db, self.slots[module].input);
            let rest = &all[all.partition_point(|copy| copy.group < group.key())..];
            rest.iter().take_while(|copy| copy.group == group.key())
        })
    }

    pub fn hazards(&self) -> &[Hazard] {
        hazards::hazards(&self.db, self.link)
    }

    /// What a backend receives with the value of this IR name from a module.
    pub fn carried(&self, module: usize, name: &[u8]) -> Vec<Carried> {
        let input = self.slots[module].input;
        carried::carried(input.symbols(&self.db), input.graph(&self.db), Key::of(name))
    }
}

/// New records for some modules, and every bucket that had or will have one of theirs.
struct Change<R> {
    modules: HashSet<Module>,
    buckets: BTreeMap<u16, Vec<(Arc<R>, Holder)>>,
}

impl<R> Default for Change<R> {
    fn default() -> Self {
        Self { modules: HashSet::new(), buckets: BTreeMap::new() }
    }
}

impl<R> Change<R> {
    fn replace(
        &mut self,
        module: Module,
        part: &mut Part,
        records: impl IntoIterator<Item = (Key, Arc<R>, Option<Key>)>,
    ) {
        self.modules.insert(module);
        for bucket in part.buckets.drain(..) {
            self.buckets.entry(bucket).or_default();
        }
        for (key, record, function) in records {
            part.buckets.push(bucket_of(key));
            self.buckets.entry(bucket_of(key)).or_default().push((record, Holder { module, function }));
        }
    }
}
