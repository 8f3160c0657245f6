//! What can be known about a function. Each part is a lattice: `or` allows what either side allows, and `and`
//! combines two true statements.

mod bytes;
mod captures;
mod known;
mod memory;

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

pub use self::bytes::ByteRanges;
pub use self::captures::Captures;
pub use self::known::Known;
pub use self::memory::{Access, Memory};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facts {
    pub effects: Effects,
    pub result: Known,
    /// Nothing is known about those past the end.
    pub parameters: Vec<Pointer>,
}

pub static NOTHING_KNOWN: Facts =
    Facts { effects: Effects::ANY, result: Known::Anything, parameters: Vec::new() };

static ANY_POINTER: Pointer = Pointer::ANY;

impl Facts {
    pub fn parameter(&self, position: usize) -> &Pointer {
        self.parameters.get(position).unwrap_or(&ANY_POINTER)
    }

    pub fn or(&self, other: &Self) -> Self {
        Self {
            effects: self.effects.or(other.effects),
            result: self.result.or(other.result),
            parameters: self
                .parameters
                .iter()
                .zip(&other.parameters)
                .map(|(own, other)| own.or(other))
                .collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effects {
    pub memory: Memory,
    pub promises: Promises,
}

bitflags! {
    /// In the order in which LLVM prints them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Promises: u8 {
        const NOFREE = 1 << 0;
        const NORECURSE = 1 << 1;
        const NOSYNC = 1 << 2;
        const NOUNWIND = 1 << 3;
        const WILLRETURN = 1 << 4;
    }
}

impl Promises {
    pub fn spellings(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_lowercase())
    }
}

impl Effects {
    pub const NONE: Self = Self { memory: Memory::NONE, promises: Promises::all() };
    pub const ANY: Self = Self { memory: Memory::ANY, promises: Promises::empty() };

    pub fn or(self, other: Self) -> Self {
        Self { memory: self.memory | other.memory, promises: self.promises & other.promises }
    }

    pub fn and(self, other: Self) -> Self {
        Self { memory: self.memory & other.memory, promises: self.promises | other.promises }
    }

    pub fn spellings(self) -> impl Iterator<Item = String> {
        self.promises.spellings().chain((self.memory != Memory::ANY).then(|| self.memory.to_string()))
    }
}

/// What a function does with a pointer parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pointer {
    pub handling: Handling,
    pub initializes: ByteRanges,
}

impl Pointer {
    pub const ANY: Self = Self { handling: Handling::ANY, initializes: ByteRanges::EMPTY };

    pub fn or(&self, other: &Self) -> Self {
        Self {
            handling: self.handling.or(other.handling),
            initializes: self.initializes.intersection(&other.initializes),
        }
    }

    pub fn spellings(&self) -> impl Iterator<Item = String> + use<> {
        let Handling { access, captures } = self.handling;
        let access = ["readnone", "readonly", "writeonly"].get(usize::from(access.bits()));
        let captures = (captures != Captures::all()).then(|| captures.to_string());
        let initializes = (!self.initializes.is_empty()).then(|| self.initializes.to_string());
        access.map(|&name| name.to_owned()).into_iter().chain(captures).chain(initializes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handling {
    pub access: Access,
    pub captures: Captures,
}

impl Handling {
    pub const NONE: Self = Self { access: Access::empty(), captures: Captures::empty() };
    pub const ANY: Self = Self { access: Access::all(), captures: Captures::all() };

    pub fn or(self, other: Self) -> Self {
        Self { access: self.access | other.access, captures: self.captures | other.captures }
    }

    pub fn and(self, other: Self) -> Self {
        Self { access: self.access & other.access, captures: self.captures & other.captures }
    }
}
