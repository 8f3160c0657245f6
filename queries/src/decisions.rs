//! The current result of a thin link, as plain data that any thread may read.

use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;
use thindb_bitcode::{Definition, FunctionFlags, Guid, GuidMap, Linkage, LtoKind};
use thindb_link::{LinkedModule, ThinLinkSettings};

use crate::candidate::Target;
use crate::explain::DistinctCopies;
use crate::facts::DefinitionFacts;
use crate::graph::{Body, Place};
use crate::ids::{IdSet, ModuleId, SymbolId};
use crate::imports::{Import, ImportKind, Imports};
use crate::index::ResolvedType;
use crate::linkage::Outcome;
use crate::liveness::Liveness;
use crate::walk::Modules;
use crate::whole_link::WholeLink;

#[derive(Default)]
pub struct Decisions {
    pub(crate) link: WholeLink,
    pub(crate) modules: Vec<Decided>,
    pub(crate) diverging: IdSet<ModuleId>,
    /// By symbol. Empty unless function attributes are propagated.
    pub(crate) gained_flags: Vec<FunctionFlags>,
    pub(crate) types: GuidMap<ResolvedType>,
    /// Repairs leave chains of support that depend on the history of edits. Explanations must not.
    pub(crate) canonical_liveness: OnceLock<Liveness>,
    /// For the symbols with many copies that explanations have met.
    pub(crate) distinct_copies: Mutex<HashMap<SymbolId, DistinctCopies>>,
}

/// The latest inputs and results of one module's queries. Salsa shares them, and is asked again only when the
/// driver knows that something they read has changed.
#[derive(Default)]
pub(crate) struct Decided {
    pub targets: Arc<[Target]>,
    pub definitions: Arc<[DefinitionFacts]>,
    pub imports: Arc<Imports>,
    /// Ascending.
    pub importers: Vec<ModuleId>,
    pub outcomes: Arc<[Outcome]>,
}

impl Decisions {
    /// Why these decisions may not be LLVM's. They must not be used then.
    pub fn unmodelled(&self) -> Option<String> {
        let link = &self.link;
        let is_fatal = |&symbol: &_| link.traits.strips_dead && link.liveness.is_reached(symbol);
        if let Some(symbol) = link.contradictory.iter().find(is_fatal) {
            let name = self.name(link.graph.symbols[symbol].guid).unwrap_or_default();
            return Some(format!("{} has both ODR and interposable copies", bstr::BStr::new(name)));
        }
        let diverges =
            (!self.diverging.is_empty()).then(|| "with these -import-* options the walk never ends".into());
        link.traits.unmodelled.clone().or(diverges)
    }

    pub fn settings(&self) -> &ThinLinkSettings {
        &self.link.settings
    }

    /// Every bitcode module, in link order.
    pub fn modules(&self) -> &[ModuleId] {
        &self.link.graph.order
    }

    pub fn thin_modules(&self) -> impl Iterator<Item = ModuleId> {
        let full_lto: IdSet<ModuleId> = self.link.traits.full_lto.iter().copied().collect();
        self.modules().iter().copied().filter(move |&module| !full_lto.contains(module))
    }

    /// False for a module that has left the link.
    pub fn contains(&self, module: ModuleId) -> bool {
        self.link.graph.modules.get(module.0 as usize).is_some_and(|node| node.linked.is_some())
    }

    pub fn is_thin(&self, module: ModuleId) -> bool {
        self.linked(module).module().kind == LtoKind::Thin
    }

    /// The position in link order.
    pub fn rank(&self, module: ModuleId) -> usize {
        self.link.graph.ranks[module] as usize
    }

    pub fn linked(&self, module: ModuleId) -> &LinkedModule {
        self.link.graph.linked(module)
    }

    pub fn imports(&self, module: ModuleId) -> &Arc<Imports> {
        &self.modules[module].imports
    }

    /// Empty for a full-LTO module, whose walk only decides what others export.
    pub fn backend_imports(&self, module: ModuleId) -> &[Import] {
        if self.is_thin(module) { self.imports(module).all() } else { &[] }
    }

    pub fn imports_definition(&self, module: ModuleId, guid: Guid) -> bool {
        let is_imported =
            |copy: &Place| self.imports(module).kind_of(copy.module, guid) == Some(ImportKind::Definition);
        self.is_thin(module) && self.copies(guid).iter().any(is_imported)
    }

    /// The modules that import anything from `source`.
    pub fn importers(&self, source: ModuleId) -> &[ModuleId] {
        &self.modules[source].importers
    }

    /// The modules that import any of `definitions` from `source`.
    pub fn importers_of(&self, source: ModuleId, definitions: impl FnOnce() -> Vec<Guid>) -> Vec<ModuleId> {
        let mut definitions = if self.importers(source).is_empty() { Vec::new() } else { definitions() };
        if definitions.is_empty() {
            return Vec::new();
        }
        definitions.sort_unstable();
        let is_listed = |import: &Import| definitions.binary_search(&import.guid).is_ok();
        let importers = self.importers(source).iter().copied();
        importers.filter(|&importer| self.imports(importer).from(source).iter().any(is_listed)).collect()
    }

    /// In link order.
    pub fn copies(&self, guid: Guid) -> &[Place] {
        self.link.graph.find(guid).map_or(&[], |symbol| self.link.graph.copies(symbol))
    }

    pub fn definitions(&self, module: ModuleId) -> impl Iterator<Item = Place> {
        (0..self.modules[module].outcomes.len()).map(move |definition| Place::new(module, definition))
    }

    pub fn place(&self, module: ModuleId, guid: Guid) -> Option<Place> {
        self.link.graph.body(module).summary.find(guid).map(|definition| Place::new(module, definition))
    }

    pub fn guid(&self, place: Place) -> Guid {
        self.link.graph.body(place.module).summary.guids[place.definition()]
    }

    pub fn definition(&self, place: Place) -> &Definition {
        self.link.graph.definition(place)
    }

    /// The definition itself, or its aliasee.
    pub fn base(&self, place: Place) -> &Definition {
        self.definition(self.link.graph.base(place))
    }

    /// The definition behind `place`, and then each alias of that.
    pub fn names_of(&self, place: Place) -> impl Iterator<Item = Place> {
        let base = self.link.graph.base(place);
        let aliases = self.link.graph.body(base.module).summary.aliases_of(base.definition());
        [base].into_iter().chain(aliases.map(move |alias| Place::new(base.module, alias)))
    }

    /// As the thin link found it, before it internalised or promoted anything.
    pub fn loaded_linkage(&self, place: Place) -> Linkage {
        self.link.graph.resolved(place).flags.linkage()
    }

    pub fn outcome(&self, place: Place) -> Outcome {
        self.modules[place.module].outcomes[place.definition()]
    }

    pub fn is_mentioned(&self, guid: Guid) -> bool {
        self.link.graph.find(guid).is_some_and(|symbol| self.link.graph.mentioners(symbol).next().is_some())
    }

    /// The IR name, from any module that knows it.
    pub fn name(&self, guid: Guid) -> Option<&[u8]> {
        let graph = &self.link.graph;
        if let Some(copy) = self.copies(guid).first() {
            return self.linked(copy.module).module().name(copy.definition());
        }
        graph.mentioners(graph.find(guid)?).find_map(|user| {
            let module = self.linked(user).module();
            module.name(module.summary.guids.iter().position(|&known| known == guid)?)
        })
    }

    /// The locals whose name, without their source file, has this GUID.
    pub fn locals_named(&self, bare_name: Guid) -> impl Iterator<Item = Guid> {
        self.link.graph.namesakes(bare_name).iter().map(|&local| self.link.graph.symbols[local].guid)
    }
}

impl<'a> Modules<'a> for &'a Decisions {
    fn body(self, module: ModuleId) -> &'a Body {
        self.link.graph.body(module)
    }

    fn targets(self, module: ModuleId) -> &'a [Target] {
        &self.modules[module].targets
    }

    fn definitions(self, module: ModuleId) -> &'a [DefinitionFacts] {
        &self.modules[module].definitions
    }
}
