//! Dense ids, and sets of them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};

pub trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! dense_id {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl Id for $name {
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl<T> Index<$name> for Vec<T> {
            type Output = T;

            #[inline]
            fn index(&self, id: $name) -> &T {
                &self[id.0 as usize]
            }
        }

        impl<T> IndexMut<$name> for Vec<T> {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.0 as usize]
            }
        }
    };
}

dense_id! {
    /// A module keeps its id through edits and changes of link order.
    ModuleId
}

dense_id! {
    /// Stands for a GUID. Ids depend on the history of edits, so no result may depend on their order.
    SymbolId
}

#[derive(Clone)]
pub struct IdSet<I>(FixedBitSet, PhantomData<I>);

impl<I> Default for IdSet<I> {
    fn default() -> Self {
        Self(FixedBitSet::new(), PhantomData)
    }
}

impl<I: Id> IdSet<I> {
    /// Returns whether `id` is new.
    #[inline]
    pub fn insert(&mut self, id: I) -> bool {
        if id.index() >= self.0.len() {
            self.0.grow((id.index() + 1).next_power_of_two());
        }
        !self.0.put(id.index())
    }

    pub fn set(&mut self, id: I, is_member: bool) {
        if is_member {
            self.insert(id);
        } else if self.contains(id) {
            self.0.remove(id.index());
        }
    }

    #[inline]
    pub fn contains(&self, id: I) -> bool {
        self.0.contains(id.index())
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn iter(&self) -> impl Iterator<Item = I> {
        self.0.ones().map(I::new)
    }

    pub fn to_vec(&self) -> Vec<I> {
        self.iter().collect()
    }

    pub fn union_with(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    /// Keeps the ids that are in exactly one of the two sets.
    pub fn toggle(&mut self, other: &Self) {
        self.0.symmetric_difference_with(&other.0);
    }
}

impl<I: Id> Extend<I> for IdSet<I> {
    fn extend<T: IntoIterator<Item = I>>(&mut self, ids: T) {
        for id in ids {
            self.insert(id);
        }
    }
}

impl<I: Id> FromIterator<I> for IdSet<I> {
    fn from_iter<T: IntoIterator<Item = I>>(ids: T) -> Self {
        let mut set = Self::default();
        set.extend(ids);
        set
    }
}

/// Grows a table to `length` with room to spare, so that the first edit to add a symbol does not copy it.
pub fn lengthen<T: Clone + Default>(table: &mut Vec<T>, length: usize) {
    if length > table.capacity() {
        table.reserve(length + length / 2 - table.len());
    }
    table.resize(length, T::default());
}
