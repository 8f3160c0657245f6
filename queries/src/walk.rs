//! LLVM's import walk for one module. It is not a fixed point: it remembers one limit per callee, so its result
//! depends on the order of its steps, and the order here is LLVM's.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use thindb_bitcode::{DefinitionKind, Edge, Guid, Hotness};
use thindb_link::ThinLinkSettings;

use crate::candidate::{Candidate, Refusal, Target};
use crate::facts::{DefinitionFacts, Position};
use crate::graph::{Body, Place};
use crate::ids::{ModuleId, SymbolId};
use crate::imports::{Import, ImportKind, Imports};
use crate::table_order::table_order;

/// With a fractional multiplier and no decay, LLVM revisits a recursive callee for ever.
const REVISIT_LIMIT: u16 = u16::MAX;

/// Where the walk reads modules: salsa's inputs for a decision, their plain copies for an explanation.
pub trait Modules<'a>: Copy {
    fn body(self, module: ModuleId) -> &'a Body;
    fn targets(self, module: ModuleId) -> &'a [Target];
    fn definitions(self, module: ModuleId) -> &'a [DefinitionFacts];
}

/// One edge that the walk looked at.
#[derive(Clone, Copy)]
pub struct Visit {
    /// The visit that imported `user`. `None` in the importer's own code.
    pub parent: Option<usize>,
    pub user: Place,
    pub edge: Edge,
    pub symbol: SymbolId,
    /// What `user` was visited with.
    pub threshold: u32,
    pub taken: Option<(ModuleId, ImportKind)>,
}

/// Keeps the visits that import a definition, and all that concern `subject`. Without one, it keeps every visit.
pub struct Trace {
    pub subject: Option<SymbolId>,
    pub visits: Vec<Visit>,
}

/// `importer` is one thin module, or all the full-LTO modules, which LLVM treats as one.
pub fn walk<'a>(
    modules: impl Modules<'a>,
    settings: &ThinLinkSettings,
    importer: &[ModuleId],
    trace: Option<&mut Trace>,
) -> Imports {
    if settings.optimization_level == 0 {
        return Imports::default();
    }
    let mut walk = Walk {
        modules,
        settings,
        trace,
        seen: HashMap::with_capacity(512),
        taken: HashMap::with_capacity(256),
        functions: Vec::new(),
        variables: Vec::new(),
        diverges: false,
    };
    for root in walk.roots(importer) {
        walk.visit_function(root, settings.instruction_limit);
    }
    while let Some((function, threshold)) = walk.functions.pop() {
        walk.visit_function(function, threshold);
    }
    Imports::new(walk.taken.into_values().collect(), walk.diverges)
}

/// The size that a callee may have, on an edge out of a function that is visited with `threshold`.
pub fn edge_limit(settings: &ThinLinkSettings, threshold: u32, hotness: Hotness) -> f32 {
    threshold as f32 * multiplier(settings, hotness)
}

pub fn multiplier(settings: &ThinLinkSettings, hotness: Hotness) -> f32 {
    match hotness {
        Hotness::Cold => settings.cold_multiplier,
        Hotness::Hot => settings.hot_multiplier,
        Hotness::Critical => settings.critical_multiplier,
        Hotness::Unknown | Hotness::None => 1.0,
    }
}

/// The callee does not inherit the edge's multiplier, and a critical edge is not a hot one.
pub fn callee_threshold(settings: &ThinLinkSettings, threshold: u32, hotness: Hotness) -> u32 {
    (threshold as f32 * decay(settings, hotness)) as u32
}

pub fn decay(settings: &ThinLinkSettings, hotness: Hotness) -> f32 {
    if hotness == Hotness::Hot { settings.hot_decay } else { settings.decay }
}

struct Walk<'a, 'w, M> {
    modules: M,
    settings: &'w ThinLinkSettings,
    trace: Option<&'w mut Trace>,
    seen: HashMap<SymbolId, Seen>,
    taken: HashMap<(SymbolId, ModuleId), Import>,
    /// With their thresholds. Both lists are last in, first out.
    functions: Vec<(Site<'a>, u32)>,
    variables: Vec<Site<'a>>,
    diverges: bool,
}

#[derive(Clone, Copy)]
enum Seen {
    Own { is_overridden: bool },
    Refused { limit: u32 },
    Chosen { limit: u32, source: ModuleId, revisits: u16 },
}

/// A function or variable whose edges are to be followed.
#[derive(Clone, Copy)]
struct Site<'a> {
    place: Place,
    body: &'a Body,
    targets: &'a [Target],
    imported_by: Option<usize>,
}

impl<'a, M: Modules<'a>> Walk<'a, '_, M> {
    fn roots(&mut self, importer: &[ModuleId]) -> Vec<Site<'a>> {
        let mut own = Vec::new();
        for &module in importer {
            let (body, targets) = (self.modules.body(module), self.modules.targets(module));
            for (definition, facts) in self.modules.definitions(module).iter().enumerate() {
                let is_overridden = facts.position.contains(Position::OVERRIDDEN);
                self.seen.insert(body.symbols[definition], Seen::Own { is_overridden });
                let base = body.summary.base(definition);
                let is_root = facts.position.contains(Position::LIVE)
                    && body.summary.definitions[base].kind == DefinitionKind::Function;
                let site = Site { place: Place::new(module, base), body, targets, imported_by: None };
                own.push((body.summary.guids[definition], is_root.then_some(site)));
            }
        }
        if importer.len() > 1 {
            // The last copy of a GUID stands for it.
            own.reverse();
            own.sort_by_key(|&(guid, _)| guid);
            own.dedup_by_key(|&mut (guid, _)| guid);
        }
        let guids: Vec<Guid> = own.iter().map(|&(guid, _)| guid).collect();
        table_order(&guids).filter_map(|position| own[position].1).collect()
    }

    fn visit_function(&mut self, function: Site<'a>, threshold: u32) {
        self.variables.push(function);
        while let Some(user) = self.variables.pop() {
            for &reference in user.body.summary.references(user.place.definition()) {
                self.follow_reference(user, reference);
            }
        }
        for &call in function.body.summary.calls(function.place.definition()) {
            self.follow_call(function, call, threshold);
        }
    }

    fn follow_reference(&mut self, user: Site<'a>, edge: Edge) {
        let candidates =
            user.targets[edge.slot()].candidates().iter().filter(|candidate| candidate.is_variable());
        self.note(user, edge, 0, None);
        for &candidate in candidates {
            if let Some(Seen::Own { is_overridden: false }) = self.seen.get(&user.body.symbols[edge.slot()]) {
                return;
            }
            match candidate.refuse_reference(user.place.module) {
                Some(refusal) => self.declare(user, edge, 0, candidate, refusal),
                None => {
                    if self.take(user, edge, candidate.module, ImportKind::Definition) {
                        let visit =
                            self.note(user, edge, 0, Some((candidate.module, ImportKind::Definition)));
                        if !candidate.is_write_only() {
                            let variable = self.open(candidate.module, user, edge, visit);
                            self.variables.push(variable);
                        }
                    }
                    return;
                }
            }
        }
    }

    fn follow_call(&mut self, caller: Site<'a>, edge: Edge, threshold: u32) {
        let candidates = caller.targets[edge.slot()].candidates();
        self.note(caller, edge, threshold, None);
        if candidates.is_empty() {
            return;
        }
        // LLVM compares the unrounded limit, and remembers the rounded one.
        let unrounded = edge_limit(self.settings, threshold, edge.hotness());
        let limit = unrounded as u32;
        let seen = match self.seen.entry(caller.body.symbols[edge.slot()]) {
            Entry::Vacant(entry) => entry.insert(Seen::Refused { limit }),
            Entry::Occupied(entry) => match *entry.get() {
                Seen::Refused { limit } | Seen::Chosen { limit, .. } if unrounded > limit as f32 => {
                    entry.into_mut()
                }
                _ => return,
            },
        };
        let source = match *seen {
            Seen::Chosen { revisits: REVISIT_LIMIT, .. } => return self.diverges = true,
            Seen::Chosen { source, revisits, .. } => {
                *seen = Seen::Chosen { limit, source, revisits: revisits + 1 };
                source
            }
            Seen::Refused { limit: earlier_limit } => match choose(candidates, caller.place.module, limit) {
                Ok(source) => {
                    // Success after a failure keeps the failure's lower limit.
                    *seen = Seen::Chosen { limit: earlier_limit, source, revisits: 0 };
                    self.take(caller, edge, source, ImportKind::Definition);
                    source
                }
                Err(nearest_miss) => {
                    *seen = Seen::Refused { limit };
                    if let Some((candidate, refusal)) = nearest_miss {
                        self.declare(caller, edge, threshold, candidate, refusal);
                    }
                    return;
                }
            },
            Seen::Own { .. } => return,
        };
        let visit = self.note(caller, edge, threshold, Some((source, ImportKind::Definition)));
        let callee = self.open(source, caller, edge, visit);
        self.functions.push((callee, callee_threshold(self.settings, threshold, edge.hotness())));
    }

    fn declare(
        &mut self,
        user: Site<'a>,
        edge: Edge,
        threshold: u32,
        candidate: Candidate,
        refusal: Refusal,
    ) {
        if self.settings.import_declarations && refusal.allows_declaration() {
            self.take(user, edge, candidate.module, ImportKind::Declaration);
            self.note(user, edge, threshold, Some((candidate.module, ImportKind::Declaration)));
        }
    }

    /// A definition replaces a declaration. Returns whether there was neither.
    fn take(&mut self, user: Site<'a>, edge: Edge, source: ModuleId, kind: ImportKind) -> bool {
        let count = self.taken.len();
        let import = Import { source, guid: user.body.summary.guids[edge.slot()], kind };
        let taken = self.taken.entry((user.body.symbols[edge.slot()], source)).or_insert(import);
        taken.kind = taken.kind.min(kind);
        self.taken.len() > count
    }

    /// The copy in `source` of what `edge` leads to, or that copy's aliasee.
    fn open(&self, source: ModuleId, user: Site<'a>, edge: Edge, imported_by: Option<usize>) -> Site<'a> {
        let (body, targets, definition) = if source == user.place.module {
            (user.body, user.targets, edge.slot())
        } else {
            let body = self.modules.body(source);
            let definition = body.summary.find(user.body.summary.guids[edge.slot()]);
            (body, self.modules.targets(source), definition.expect("a candidate is a definition"))
        };
        Site { place: Place::new(source, body.summary.base(definition)), body, targets, imported_by }
    }

    #[inline]
    fn note(
        &mut self,
        user: Site<'a>,
        edge: Edge,
        threshold: u32,
        taken: Option<(ModuleId, ImportKind)>,
    ) -> Option<usize> {
        let trace = self.trace.as_mut()?;
        let symbol = user.body.symbols[edge.slot()];
        (trace.subject.is_none_or(|subject| subject == symbol)
            || matches!(taken, Some((_, ImportKind::Definition))))
        .then(|| {
            trace.visits.push(Visit {
                parent: user.imported_by,
                user: user.place,
                edge,
                symbol,
                threshold,
                taken,
            });
            trace.visits.len() - 1
        })
    }
}

/// The first acceptable copy in link order, prevailing or not. Failing that, the last that could be declared.
fn choose(
    candidates: &[Candidate],
    caller: ModuleId,
    limit: u32,
) -> Result<ModuleId, Option<(Candidate, Refusal)>> {
    let mut nearest_miss = None;
    for &candidate in candidates {
        match candidate.refuse_call(caller, limit) {
            None => return Ok(candidate.module),
            Some(refusal) if refusal.allows_declaration() => nearest_miss = Some((candidate, refusal)),
            Some(_) => {}
        }
    }
    Err(nearest_miss)
}
