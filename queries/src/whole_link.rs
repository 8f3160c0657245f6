//! The facts that depend on the whole link, and the order in which an edit repairs them.

use bstr::ByteSlice;
use rayon::prelude::*;
use thindb_bitcode::{Flags, IndexFlags, LtoKind};
use thindb_link::{LinkedModule, Resolution, ThinLinkSettings};
use tracing::debug_span;

use crate::access::Accesses;
use crate::devirtualize::Devirtualization;
use crate::facts::SymbolFacts;
use crate::graph::{Changes, Graph, Place, Versions};
use crate::ids::{Id, IdSet, ModuleId, SymbolId, lengthen};
use crate::liveness::{Liveness, Reachability};
use crate::standing::{Entry, Standing};

/// Below this many cheap items, handing work to another thread costs more than it saves.
pub const PARALLEL_GRAIN: usize = 512;

#[derive(Default)]
pub struct WholeLink {
    pub settings: ThinLinkSettings,
    pub graph: Graph,
    pub traits: LinkTraits,
    /// By module.
    module_traits: Vec<ModuleTraits>,
    /// By symbol.
    pub standings: Vec<Standing>,
    pub contradictory: IdSet<SymbolId>,
    pub liveness: Liveness,
    pub accesses: Accesses,
    pub devirtualization: Devirtualization,
    pub symbol_facts: SymbolFacts,
}

/// What the link-wide phases leave for the per-module ones.
#[derive(Default)]
pub struct Fallout {
    /// The modules whose facts may differ.
    pub modules: IdSet<ModuleId>,
    /// The symbols that offer importers something else than before.
    pub retargeted: IdSet<SymbolId>,
    /// The symbols that came to life or died.
    pub flipped: IdSet<SymbolId>,
}

#[derive(Clone, Default, PartialEq)]
pub struct LinkTraits {
    /// False when nothing is preserved: then everything counts as live.
    pub strips_dead: bool,
    pub is_elf: bool,
    pub has_type_uses: bool,
    pub flags: IndexFlags,
    pub block_count: u64,
    /// The modules that LLVM merges into one, in link order.
    pub full_lto: Vec<ModuleId>,
    pub unmodelled: Option<String>,
}

/// Copied out of each module, so that summing up a link touches one array.
#[derive(Clone, Copy, Default)]
struct ModuleTraits {
    is_thin: bool,
    is_unmodelled: bool,
    preserves: bool,
    has_type_uses: bool,
    flags: IndexFlags,
    block_count: u64,
}

impl WholeLink {
    pub fn new(settings: ThinLinkSettings) -> Self {
        Self { settings, ..Self::default() }
    }

    pub fn load(&mut self, versions: Versions, changes: &mut Changes) -> Versions {
        if versions.is_empty() {
            return versions;
        }
        self.module_traits.resize(self.graph.modules.len(), ModuleTraits::default());
        for (module, linked) in &versions {
            self.module_traits[*module] = linked.as_ref().map(ModuleTraits::of).unwrap_or_default();
        }
        self.graph.load(versions, changes)
    }

    pub fn repair(&mut self, changes: &mut Changes) -> Fallout {
        let traits = self.link_traits();
        let before = std::mem::replace(&mut self.traits, traits);
        let mut restood = IdSet::default();
        if (before.strips_dead, before.is_elf) != (self.traits.strips_dead, self.traits.is_elf) {
            restood.extend((0..self.graph.symbols.len()).map(SymbolId::new));
            changes.symbols.union_with(&restood);
        }
        debug_span!("standing").in_scope(|| self.update_standings(changes, &mut restood));
        debug_span!("redirect").in_scope(|| self.redirect_calls(&restood, changes));

        let rules = Reachability { graph: &self.graph, standings: &self.standings };
        let flipped = debug_span!("liveness").in_scope(|| self.liveness.update(rules, changes));
        restood.union_with(&flipped);
        let mut modules: IdSet<ModuleId> = changes.modules.keys().copied().collect();
        self.add_definers(&mut modules, &restood);

        let mut reflagged = debug_span!("access").in_scope(|| self.count_accesses(&modules.to_vec()));
        if !modules.is_empty() || !changes.symbols.is_empty() {
            reflagged.union_with(&debug_span!("devirtualize").in_scope(|| self.devirtualize(changes)));
        }
        modules.extend(changes.modules.keys().copied());
        self.add_definers(&mut modules, &reflagged);

        let mut symbols = reflagged;
        symbols.union_with(&restood);
        symbols.union_with(&changes.symbols);
        let mut fallout = Fallout { modules, flipped, ..Fallout::default() };
        debug_span!("symbol facts").in_scope(|| self.update_symbol_facts(symbols, &mut fallout));
        fallout
    }

    /// Adds to `restood` the symbols whose copies may have to be treated differently.
    fn update_standings(&mut self, changes: &Changes, restood: &mut IdSet<SymbolId>) {
        lengthen(&mut self.standings, self.graph.symbols.len());
        let symbols = changes.symbols.to_vec();
        let standings =
            symbols.par_iter().with_min_len(PARALLEL_GRAIN).map(|&symbol| Standing::of(&self.graph, symbol));
        for (standing, symbol) in standings.collect::<Vec<_>>().into_iter().zip(symbols) {
            // Which copies of a partly flagged symbol count depends on their order.
            if std::mem::replace(&mut self.standings[symbol], standing) != standing
                || standing.entry == Entry::PartlyFlagged
            {
                restood.insert(symbol);
            }
            self.contradictory.set(symbol, standing.is_contradictory);
        }
    }

    pub fn add_definers(&self, modules: &mut IdSet<ModuleId>, symbols: &IdSet<SymbolId>) {
        if !self.graph.is_covered_by(modules) {
            modules.extend(symbols.iter().flat_map(|symbol| self.graph.definers(symbol)));
        }
    }

    pub fn propagates_attributes(&self) -> bool {
        self.settings.optimization_level > 0 && self.settings.propagate_variable_attributes
    }

    /// The `live` bit of a copy of `symbol` that was loaded with `flags`.
    #[inline]
    pub fn is_marked_live(&self, symbol: SymbolId, flags: Flags) -> bool {
        flags.contains(Flags::LIVE)
            || self.traits.strips_dead
                && self.liveness.is_reached(symbol)
                && self.standings[symbol].entry != Entry::PartlyFlagged
    }

    #[inline]
    pub fn is_live(&self, symbol: SymbolId, flags: Flags) -> bool {
        !self.traits.strips_dead || self.is_marked_live(symbol, flags)
    }

    /// Attribute propagation reads a symbol's copies up to the first dead one.
    pub fn scanned_copies(&self, symbol: SymbolId) -> impl Iterator<Item = Place> {
        let copies = self.graph.copies(symbol).iter().copied();
        copies.take_while(move |&copy| self.is_live(symbol, self.graph.resolved(copy).flags))
    }

    pub fn is_scanned(&self, place: Place) -> bool {
        let symbol = self.graph.symbol_at(place);
        self.is_live(symbol, self.graph.resolved(place).flags)
            && (self.standings[symbol].entry != Entry::PartlyFlagged
                || self.scanned_copies(symbol).any(|copy| copy == place))
    }

    fn link_traits(&self) -> LinkTraits {
        let order = &self.graph.order;
        let mut link = LinkTraits::default();
        let (mut in_all, mut preserves) = (IndexFlags::all(), false);
        for &module in order {
            let traits = self.module_traits[module];
            in_all &= traits.flags;
            preserves |= traits.preserves;
            link.flags |= traits.flags;
            link.block_count = link.block_count.wrapping_add(traits.block_count);
            link.has_type_uses |= traits.has_type_uses;
            if !traits.is_thin {
                link.full_lto.push(module);
            }
            if traits.is_unmodelled && link.unmodelled.is_none() {
                let linked = self.graph.linked(module);
                link.unmodelled =
                    unmodelled_part(linked).map(|part| format!("{} has {part}", linked.identifier.as_bstr()));
            }
        }
        link.strips_dead = preserves && self.settings.compute_dead;
        link.is_elf = order.first().is_none_or(|&first| is_elf(&self.graph.linked(first).module().triple));

        let in_some = link.flags - in_all;
        let partly_split = in_some.contains(IndexFlags::SPLIT_LTO_UNIT);
        if link.has_type_uses && (partly_split || !link.full_lto.is_empty()) {
            let cause =
                "type tests are mixed with full LTO or with split LTO units, and resolving them takes the IR";
            link.unmodelled.get_or_insert(cause.to_owned());
        }
        if in_some.contains(IndexFlags::UNIFIED_LTO) {
            link.unmodelled.get_or_insert("only some modules were built with -funified-lto".to_owned());
        }
        let propagation = IndexFlags::ATTRIBUTE_PROPAGATION | IndexFlags::DSO_LOCAL_PROPAGATION;
        let applied = [
            (IndexFlags::INTERNALIZED_AND_PROMOTED, true),
            (IndexFlags::DEAD_STRIPPING, link.strips_dead),
            (IndexFlags::PARTIALLY_SPLIT, partly_split),
            (propagation, self.propagates_attributes()),
            (IndexFlags::WHOLE_PROGRAM_VISIBILITY, self.settings.whole_program_visibility),
            (IndexFlags::SUPPORTS_HOT_COLD_NEW, self.settings.supports_hot_cold_new),
        ];
        link.flags.extend(applied.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)));
        link
    }
}

impl ModuleTraits {
    fn of(linked: &LinkedModule) -> Self {
        let module = linked.module();
        Self {
            is_thin: module.kind == LtoKind::Thin,
            is_unmodelled: unmodelled_part(linked).is_some(),
            preserves: linked.resolutions.iter().any(|resolution| resolution.contains(Resolution::PRESERVED)),
            has_type_uses: !module.summary.type_uses.is_empty(),
            flags: module.summary.flags,
            block_count: module.summary.block_count,
        }
    }
}

fn unmodelled_part(linked: &LinkedModule) -> Option<&str> {
    match linked.module().kind {
        LtoKind::Split => {
            Some("a split LTO unit, as CFI and -fwhole-program-vtables without -fno-split-lto-unit make")
        }
        _ => linked.module().summary.unmodelled.as_deref(),
    }
}

fn is_elf(triple: &str) -> bool {
    const OTHER_FORMATS: [&str; 9] =
        ["apple", "darwin", "windows", "uefi", "wasm", "aix", "zos", "macho", "spirv"];
    triple.ends_with("elf") || !OTHER_FORMATS.iter().any(|word| triple.contains(word))
}
