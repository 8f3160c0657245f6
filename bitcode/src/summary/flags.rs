//! The packed words of summary records, with LLVM's bit assignments.

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Flags: u16 {
        const LINKAGE = 0xf;
        const NOT_ELIGIBLE_TO_IMPORT = 1 << 4;
        const LIVE = 1 << 5;
        const DSO_LOCAL = 1 << 6;
        const AUTO_HIDE = 1 << 7;
        const VISIBILITY = 3 << 8;
        const DECLARATION = 1 << 10;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FunctionFlags: u16 {
        const READ_NONE = 1 << 0;
        const READ_ONLY = 1 << 1;
        const NO_RECURSE = 1 << 2;
        const RETURN_DOES_NOT_ALIAS = 1 << 3;
        const NO_INLINE = 1 << 4;
        const ALWAYS_INLINE = 1 << 5;
        const NO_UNWIND = 1 << 6;
        const MAY_THROW = 1 << 7;
        const HAS_UNKNOWN_CALL = 1 << 8;
        const MUST_BE_UNREACHABLE = 1 << 9;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct VariableFlags: u16 {
        const READ_ONLY = 1 << 0;
        const WRITE_ONLY = 1 << 1;
        const CONSTANT = 1 << 2;
        /// With neither of these two, a vtable is public: code outside the link may derive from its class.
        const VCALL_LINKAGE_UNIT = 1 << 3;
        const VCALL_TRANSLATION_UNIT = 1 << 4;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct IndexFlags: u64 {
        const DEAD_STRIPPING = 0x1;
        const SKIP_MODULE = 0x2;
        const SYNTHETIC_ENTRY_COUNTS = 0x4;
        const SPLIT_LTO_UNIT = 0x8;
        const PARTIALLY_SPLIT = 0x10;
        const ATTRIBUTE_PROPAGATION = 0x20;
        const DSO_LOCAL_PROPAGATION = 0x40;
        const WHOLE_PROGRAM_VISIBILITY = 0x80;
        const SUPPORTS_HOT_COLD_NEW = 0x100;
        const UNIFIED_LTO = 0x200;
        const INTERNALIZED_AND_PROMOTED = 0x400;
    }
}

impl VariableFlags {
    pub const ACCESS: Self = Self::READ_ONLY.union(Self::WRITE_ONLY);
    pub const VCALL_VISIBILITY: Self = Self::VCALL_LINKAGE_UNIT.union(Self::VCALL_TRANSLATION_UNIT);
}

impl Flags {
    pub(crate) fn from_record(word: u64) -> Option<Self> {
        let flags = Self::from_bits_truncate(word as u16);
        let is_known =
            (flags & Self::LINKAGE).bits() <= Linkage::Common as u16 && !flags.contains(Self::VISIBILITY);
        is_known.then_some(flags)
    }

    #[inline]
    pub fn linkage(self) -> Linkage {
        match (self & Self::LINKAGE).bits() {
            0 => Linkage::External,
            1 => Linkage::AvailableExternally,
            2 => Linkage::LinkOnce,
            3 => Linkage::LinkOnceOdr,
            4 => Linkage::Weak,
            5 => Linkage::WeakOdr,
            6 => Linkage::Appending,
            7 => Linkage::Internal,
            8 => Linkage::Private,
            9 => Linkage::ExternWeak,
            _ => Linkage::Common,
        }
    }

    pub fn with_linkage(self, linkage: Linkage) -> Self {
        (self - Self::LINKAGE) | Self::from_bits_retain(linkage as u16)
    }

    pub fn visibility(self) -> Visibility {
        match (self & Self::VISIBILITY).bits() >> 8 {
            0 => Visibility::Default,
            1 => Visibility::Hidden,
            _ => Visibility::Protected,
        }
    }

    pub fn with_visibility(self, visibility: Visibility) -> Self {
        let bits = match visibility {
            Visibility::Default => 0,
            Visibility::Hidden => 1,
            Visibility::Protected => 2,
        };
        (self - Self::VISIBILITY) | Self::from_bits_retain(bits << 8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Appending,
    Internal,
    Private,
    ExternWeak,
    Common,
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// Whether a different definition may take its place.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::ExternWeak | Self::Common)
    }

    /// Whether all copies behave alike.
    pub fn is_odr(self) -> bool {
        matches!(self, Self::AvailableExternally | Self::LinkOnceOdr | Self::WeakOdr)
    }

    pub fn is_weak_or_link_once(self) -> bool {
        matches!(self, Self::LinkOnce | Self::LinkOnceOdr | Self::Weak | Self::WeakOdr)
    }

    /// As in LLVM assembly.
    pub fn name(self) -> &'static str {
        match self {
            Self::External => "external",
            Self::AvailableExternally => "available_externally",
            Self::LinkOnce => "linkonce",
            Self::LinkOnceOdr => "linkonce_odr",
            Self::Weak => "weak",
            Self::WeakOdr => "weak_odr",
            Self::Appending => "appending",
            Self::Internal => "internal",
            Self::Private => "private",
            Self::ExternWeak => "extern_weak",
            Self::Common => "common",
        }
    }
}

/// From the loosest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    #[default]
    Default,
    Protected,
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hotness {
    Unknown,
    Cold,
    None,
    Hot,
    Critical,
}

/// A reference, a call or an alias's target: a slot, and what is known about the use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge(u32);

impl Edge {
    const SLOT_SHIFT: u32 = 6;
    pub(crate) const SLOT_LIMIT: usize = 1 << (32 - Self::SLOT_SHIFT);

    const CALL: u32 = 1 << 4;
    const DEVIRTUALIZED: u32 = 1 << 5;
    const HOTNESS: u32 = 0b111;
    pub(crate) const TAIL: u32 = 1 << 3;

    /// `access` is what the user leaves intact: a load keeps [`VariableFlags::READ_ONLY`].
    pub(crate) fn reference(slot: usize, access: VariableFlags) -> Self {
        Self(access.bits().into()).with_slot(slot)
    }

    pub(crate) fn call(slot: usize, hotness_and_tail: u64) -> Self {
        Self(Self::CALL | hotness_and_tail as u32 & (Self::HOTNESS | Self::TAIL)).with_slot(slot)
    }

    /// The call that replaces a virtual one. LLVM marks it hot.
    pub fn devirtualized(slot: usize) -> Self {
        Self(Self::call(slot, Hotness::Hot as u64).0 | Self::DEVIRTUALIZED)
    }

    #[inline]
    pub fn slot(self) -> usize {
        (self.0 >> Self::SLOT_SHIFT) as usize
    }

    #[inline]
    pub fn with_slot(self, slot: usize) -> Self {
        Self(self.0 & ((1 << Self::SLOT_SHIFT) - 1) | (slot as u32) << Self::SLOT_SHIFT)
    }

    #[inline]
    pub fn is_call(self) -> bool {
        self.0 & Self::CALL != 0
    }

    #[inline]
    pub fn is_devirtualized(self) -> bool {
        self.0 & Self::DEVIRTUALIZED != 0
    }

    /// Of a reference.
    #[inline]
    pub fn access(self) -> VariableFlags {
        VariableFlags::from_bits_retain(self.0 as u16) & VariableFlags::ACCESS
    }

    /// Of a call.
    #[inline]
    pub fn hotness(self) -> Hotness {
        match self.0 & Self::HOTNESS {
            1 => Hotness::Cold,
            2 => Hotness::None,
            3 => Hotness::Hot,
            4 => Hotness::Critical,
            _ => Hotness::Unknown,
        }
    }

    #[inline]
    pub(crate) fn hotness_and_tail(self) -> u64 {
        (self.0 & (Self::HOTNESS | Self::TAIL)).into()
    }
}
