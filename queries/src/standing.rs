//! What a symbol's copies and their resolutions say about it, before any edge is followed.

use thindb_bitcode::{DefinitionKind, Flags, Linkage, Visibility};
use thindb_link::Resolution;

use crate::graph::Graph;
use crate::ids::SymbolId;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Standing {
    pub entry: Entry,
    pub is_cross_module: bool,
    pub is_exported_dynamically: bool,
    pub has_several_copies: bool,

    pub has_local_copy: bool,
    pub has_alias: bool,
    pub can_auto_hide: bool,
    /// No bitcode copy prevails, and some are ODR while others are interposable. LLVM aborts if it is live.
    pub is_contradictory: bool,
    pub strictest_visibility: Visibility,
    /// The linkage and visibility of the prevailing copy.
    pub prevailing: Option<(Linkage, Visibility)>,
}

/// How a symbol comes to be live.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Entry {
    /// It has no summary.
    #[default]
    Never,
    /// A native definition wins, so only an alias keeps this one.
    AsAliasee,
    ByAnyEdge,
    /// The linker needs it.
    Preserved,
    /// The compiler marked every copy live.
    Flagged,
    /// The compiler marked some copies live. The others stay dead, although their edges are followed.
    PartlyFlagged,
}

impl Entry {
    pub fn is_root(self) -> bool {
        matches!(self, Self::Preserved | Self::Flagged | Self::PartlyFlagged)
    }
}

impl Standing {
    pub fn of(graph: &Graph, symbol: SymbolId) -> Self {
        let copies = graph.copies(symbol);
        if copies.is_empty() {
            return Self::default();
        }
        let mut standing = Self { has_several_copies: copies.len() > 1, ..Self::default() };
        let (mut in_all, mut in_any, mut resolution) = (Flags::all(), Flags::empty(), Resolution::empty());
        let (mut has_odr, mut has_interposable) = (false, false);
        for &copy in copies {
            let resolved = graph.resolved(copy);
            let (linkage, visibility) = (resolved.flags.linkage(), resolved.flags.visibility());
            in_all &= resolved.flags;
            in_any |= resolved.flags;
            resolution |= resolved.resolution;
            standing.has_local_copy |= linkage.is_local();
            has_odr |= linkage.is_odr();
            has_interposable |= linkage.is_interposable();
            standing.has_alias |= resolved.kind == DefinitionKind::Alias;
            standing.strictest_visibility = standing.strictest_visibility.max(visibility);
            if resolved.resolution.contains(Resolution::PREVAILING) {
                standing.prevailing = Some((linkage, visibility));
            }
        }
        let prevails_elsewhere = resolution.contains(Resolution::PREVAILS_ELSEWHERE);
        standing.entry = match () {
            () if resolution.contains(Resolution::PRESERVED) => Entry::Preserved,
            () if in_all.contains(Flags::LIVE) => Entry::Flagged,
            () if in_any.contains(Flags::LIVE) => Entry::PartlyFlagged,
            () if prevails_elsewhere && !has_odr => Entry::AsAliasee,
            () => Entry::ByAnyEdge,
        };
        Self {
            is_cross_module: resolution.contains(Resolution::CROSS_MODULE),
            is_exported_dynamically: resolution.contains(Resolution::EXPORT_DYNAMIC),

            can_auto_hide: in_all.contains(Flags::AUTO_HIDE) && standing.entry != Entry::Preserved,
            is_contradictory: prevails_elsewhere && has_odr && has_interposable && !standing.entry.is_root(),
            ..standing
        }
    }
}
