//! LLVM's `memory(…)`: a kind of access for each of six locations.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign};

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Access: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

/// Two bits for each location, in LLVM 22's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory(u16);

const LOCATIONS: [&str; 6] = ["argmem", "inaccessiblemem", "errnomem", "other", "target_mem0", "target_mem1"];

impl Memory {
    pub const NONE: Self = Self(0);
    pub const ANY: Self = Self(0xFFF);
    pub const ARGUMENTS: Self = Self(0b11);
    pub const INACCESSIBLE: Self = Self(0b11 << 2);
    pub const OTHER: Self = Self(0b11 << 6);
    /// An object that is no argument may still be `errno`.
    pub const GLOBALS: Self = Self(0b1111 << 4);
    pub const WRITES: Self = Self::everywhere(Access::WRITE);

    pub const fn everywhere(access: Access) -> Self {
        Self(0x555 * access.bits() as u16)
    }

    /// The top byte is a version. Before version 1, `errno` was part of other memory.
    pub fn from_record(word: u64) -> Self {
        let bits = word as u16;
        match word >> 56 {
            0 => Self(bits & 0x3F | (bits & 0x30) << 2),
            1 => Self(bits) & Self::ANY,
            _ => Self::ANY,
        }
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn intersects(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    pub fn only_reads(self) -> bool {
        !self.intersects(Self::WRITES)
    }

    /// What happens in any of `locations`.
    pub fn access(self, locations: Self) -> Access {
        let within = (self & locations).0;
        Access::from_bits_retain(
            u8::from(within & !Self::WRITES.0 != 0) | u8::from(within & Self::WRITES.0 != 0) << 1,
        )
    }

    pub fn limited_to(self, access: Access) -> Self {
        self & Self::everywhere(access)
    }

    /// Each pair of a location and a kind of access.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        (0..2 * LOCATIONS.len()).map(|bit| Self(1 << bit)).filter(move |&part| self.intersects(part))
    }
}

impl BitOr for Memory {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Memory {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Memory {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |access: Access| ["none", "read", "write", "readwrite"][usize::from(access.bits())];
        let default = self.access(Self::OTHER);
        let mut parts = Vec::new();
        if !default.is_empty() || *self == Self::NONE {
            parts.push(name(default).to_owned());
        }
        for (position, location) in LOCATIONS.iter().enumerate() {
            let access = self.access(Self(0b11 << (2 * position)));
            parts.extend((access != default).then(|| format!("{location}: {}", name(access))));
        }
        write!(formatter, "memory({})", parts.join(", "))
    }
}
