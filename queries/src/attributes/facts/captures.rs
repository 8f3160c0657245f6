//! LLVM's `captures(…)`: what of a pointer outlives a call.

use std::fmt;

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

bitflags! {
    /// As in bitcode: four bits for what leaves through the result, and the same four for any other way.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Captures: u8 {
        const ADDRESS_IS_NULL = 0x11;
        const ADDRESS = 0x33;
        const READ_PROVENANCE = 0x44;
        const PROVENANCE = 0xCC;
        const THROUGH_RESULT = 0x0F;
    }
}

impl Captures {
    /// What leaves through the result, as if it left in every way.
    pub fn returned(self) -> Self {
        Self::from_bits_retain((self.bits() & 0xF) * 0x11)
    }

    /// What leaves in any other way, as if it left in every way.
    pub fn kept(self) -> Self {
        Self::from_bits_retain((self.bits() >> 4) * 0x11)
    }

    pub fn merged(self) -> Self {
        self.returned() | self.kept()
    }

    fn components(self) -> String {
        let strongest = |names: [(Self, &'static str); 2]| {
            names.into_iter().find(|&(component, _)| self.contains(component)).map(|(_, name)| name)
        };
        let address = strongest([(Self::ADDRESS, "address"), (Self::ADDRESS_IS_NULL, "address_is_null")]);
        let provenance =
            strongest([(Self::PROVENANCE, "provenance"), (Self::READ_PROVENANCE, "read_provenance")]);
        let names: Vec<_> = address.into_iter().chain(provenance).collect();
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    }
}

impl fmt::Display for Captures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kept, returned) = (self.kept(), self.returned());
        if kept == returned {
            write!(formatter, "captures({})", kept.components())
        } else if kept.is_empty() {
            write!(formatter, "captures(ret: {})", returned.components())
        } else {
            write!(formatter, "captures({}, ret: {})", kept.components(), returned.components())
        }
    }
}
