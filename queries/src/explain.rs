//! Explanations. They run the very walk that decided, with a trace, so they cannot disagree with it.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::{Itertools, MinMaxResult};
use thindb_bitcode::{Guid, Hotness};
use thindb_link::{Resolution, ThinLinkSettings};

use crate::candidate::{Candidate, Refusal};
use crate::decisions::Decisions;
use crate::graph::Place;
use crate::ids::{IdSet, ModuleId, SymbolId};
use crate::imports::{Import, ImportKind};
use crate::liveness::{Liveness, Reachability};
use crate::standing::Entry;
use crate::walk::{Trace, Visit, callee_threshold, decay, edge_limit, multiplier, walk};

/// Up to this many are quicker to look at than to look up.
const FEW_COPIES: usize = 4;

pub(crate) type DistinctCopies = Arc<[(Candidate, Place)]>;

/// One edge on the way from an importer's own code to a symbol.
#[derive(Clone, Copy)]
pub struct Step {
    pub user: Place,
    pub target: Guid,
    /// `None` for a reference, which has no limit.
    pub call: Option<Call>,
    /// The copy that was imported, or that came nearest.
    pub copy: Option<Place>,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub hotness: Hotness,
    pub is_devirtualized: bool,
    /// The largest callee that this edge admits.
    pub limit: u32,
    /// What the hotness multiplies this edge's limit by.
    pub multiplier: f32,
    /// What this edge multiplies the limits of the callee's own edges by.
    pub decay: f32,
}

/// How far one module's walk got with a symbol.
pub struct Attempt {
    pub importer: ModuleId,
    /// Ends with the edge to the symbol. For a refusal, that with the highest limit.
    pub chain: Vec<Step>,
    pub verdict: Verdict,
}

pub enum Verdict {
    Imported(ImportKind),
    Refused {
        refusal: Refusal,
        /// The smallest `-import-instr-limit` that imports it along this chain.
        sufficient_limit: Option<u32>,
    },
    /// No module has a summary for it.
    Undefined,
    /// The importer only takes the address of this function, or refers to a variable through an alias.
    NotCalled,
}

/// A function that a module's walk reached and did not import.
#[derive(Clone, Copy)]
pub struct Miss {
    pub refusal: Refusal,
    /// The copy that came nearest.
    pub copy: Place,
    /// The highest limit tried.
    pub limit: u32,
}

pub enum Life {
    /// Nothing is preserved, so LLVM removes nothing.
    Unexamined,
    Dead,
    /// From a root to the symbol.
    Live {
        chain: Vec<Place>,
        is_root_preserved: bool,
    },
}

impl Decisions {
    /// The modules that import `guid`, in link order.
    pub fn importers_of_symbol(&self, guid: Guid) -> Vec<ModuleId> {
        let importers =
            self.copies(guid).iter().flat_map(|copy| self.importers_of(copy.module, || vec![guid]));
        self.thin_in_link_order(importers.collect())
    }

    /// The modules whose own or imported code names `guid`, without a copy of their own, in link order.
    pub fn wanting(&self, guid: Guid) -> Vec<ModuleId> {
        let graph = &self.link.graph;
        let Some(symbol) = graph.find(guid) else { return Vec::new() };
        let mut modules: IdSet<ModuleId> = graph.symbols[symbol].users.iter().copied().collect();
        for module in graph.mentioners(symbol) {
            let users = || self.users_in(module, symbol).map(|user| self.guid(user)).collect();
            modules.extend(self.importers_of(module, users));
        }
        graph.definers(symbol).for_each(|module| modules.set(module, false));
        self.thin_in_link_order(modules)
    }

    /// The definitions that call or refer to `guid`, dead or alive, in link order.
    pub fn users(&self, guid: Guid) -> Vec<Place> {
        let Some(symbol) = self.link.graph.find(guid) else { return Vec::new() };
        let mut modules: Vec<ModuleId> = self.link.graph.mentioners(symbol).collect();
        modules.sort_unstable_by_key(|&module| self.rank(module));
        modules.into_iter().flat_map(|module| self.users_in(module, symbol)).collect()
    }

    /// The chain that brought in the definition, or else the declaration.
    pub fn why_imported(&self, importer: ModuleId, guid: Guid) -> Option<Attempt> {
        let trace = self.trace(importer, guid)?;
        let taken = trace.visits.iter().filter(|visit| Some(visit.symbol) == trace.subject);
        let (visit, kind) =
            taken.filter_map(|visit| Some((visit, visit.taken?.1))).min_by_key(|&(_, kind)| kind)?;
        Some(Attempt { importer, chain: self.chain(&trace, visit), verdict: Verdict::Imported(kind) })
    }

    /// `None` if the walk never reaches the symbol.
    pub fn why_not_imported(&self, importer: ModuleId, guid: Guid) -> Option<Attempt> {
        let trace = self.trace(importer, guid)?;
        let visits = || trace.visits.iter().filter(|visit| Some(visit.symbol) == trace.subject);
        if let Some(visit) = visits().find(|visit| matches!(visit.taken, Some((_, ImportKind::Definition)))) {
            let verdict = Verdict::Imported(ImportKind::Definition);
            return Some(Attempt { importer, chain: self.chain(&trace, visit), verdict });
        }
        // Among equal limits only the first is tried.
        let best = visits().rev().max_by_key(|visit| self.call(visit).map(|call| call.limit))?;
        let mut chain = self.chain(&trace, best);
        let verdict = match self.refusal(best) {
            Some((refusal, copy)) => {
                chain.last_mut()?.copy = Some(copy);
                let is_too_large = refusal == Refusal::TooLarge;
                let sufficient_limit =
                    is_too_large.then(|| self.sufficient_limit(importer, &chain)).flatten();
                Verdict::Refused { refusal, sufficient_limit }
            }
            None if self.copies(guid).is_empty() => Verdict::Undefined,
            None => Verdict::NotCalled,
        };
        Some(Attempt { importer, chain, verdict })
    }

    /// [`Self::why_not_imported`] in brief, for all of a module's calls in one walk.
    pub fn misses(&self, importer: ModuleId) -> HashMap<Guid, Miss> {
        let mut trace = Trace { subject: None, visits: Vec::new() };
        if self.is_thin(importer) {
            walk(self, self.settings(), &[importer], Some(&mut trace));
        }
        let mut highest: HashMap<SymbolId, (&Visit, u32)> = HashMap::new();
        for (visit, call) in trace.visits.iter().filter_map(|visit| Some((visit, self.call(visit)?))) {
            let best = highest.entry(visit.symbol).or_insert((visit, call.limit));
            *best = if call.limit > best.1 { (visit, call.limit) } else { *best };
        }
        let miss = |(symbol, (visit, limit)): (SymbolId, (&Visit, u32))| {
            let guid = self.link.graph.symbols[symbol].guid;
            if self.place(importer, guid).is_some() || self.imports_definition(importer, guid) {
                return None;
            }
            self.refusal(visit).map(|(refusal, copy)| (guid, Miss { refusal, copy, limit }))
        };
        highest.into_iter().filter_map(miss).collect()
    }

    pub fn life(&self, guid: Guid) -> Life {
        let link = &self.link;
        if !link.traits.strips_dead {
            return Life::Unexamined;
        }
        let Some(mut symbol) = link.graph.find(guid).filter(|&symbol| link.liveness.is_reached(symbol))
        else {
            return Life::Dead;
        };
        let rules = Reachability { graph: &link.graph, standings: &link.standings };
        let liveness = match link.liveness.is_repaired() {
            true => self.canonical_liveness.get_or_init(|| Liveness::from_scratch(rules)),
            false => &link.liveness,
        };
        let copies = self.copies(guid).iter().copied();
        let is_prevailing =
            |&copy: &Place| link.graph.resolved(copy).resolution.contains(Resolution::PREVAILING);
        let mut chain = vec![copies.clone().find(is_prevailing).unwrap_or(self.copies(guid)[0])];
        while let Some(support) = liveness.support(symbol) {
            symbol = support.symbol;
            chain.extend(self.place(support.module, link.graph.symbols[symbol].guid));
        }
        chain.reverse();
        Life::Live { chain, is_root_preserved: link.standings[symbol].entry == Entry::Preserved }
    }

    pub fn is_live(&self, place: Place) -> bool {
        self.link.is_live(self.link.graph.symbol_at(place), self.link.graph.resolved(place).flags)
    }

    /// Whether `user` calls `target`, as opposed to referring to it.
    pub fn calls(&self, user: Place, target: Guid) -> bool {
        let summary = &self.link.graph.body(user.module).summary;
        summary.calls(user.definition()).iter().any(|call| summary.guids[call.slot()] == target)
    }

    fn thin_in_link_order(&self, modules: IdSet<ModuleId>) -> Vec<ModuleId> {
        let mut modules: Vec<ModuleId> = modules.iter().filter(|&module| self.is_thin(module)).collect();
        modules.sort_unstable_by_key(|&module| self.rank(module));
        modules
    }

    fn users_in(&self, module: ModuleId, symbol: SymbolId) -> impl Iterator<Item = Place> {
        let body = self.link.graph.body(module);
        self.definitions(module).filter(move |place| {
            let edges = body.summary.edges(body.summary.base(place.definition()));
            edges.iter().any(|edge| body.symbols[edge.slot()] == symbol)
        })
    }

    fn trace(&self, importer: ModuleId, guid: Guid) -> Option<Trace> {
        let mut trace = Trace { subject: Some(self.link.graph.find(guid)?), visits: Vec::new() };
        walk(self, self.settings(), &[importer], Some(&mut trace));
        Some(trace)
    }

    fn chain(&self, trace: &Trace, last: &Visit) -> Vec<Step> {
        let step = |visit: &Visit| {
            let target = self.link.graph.symbols[visit.symbol].guid;
            let copy = visit.taken.and_then(|(source, _)| self.place(source, target));
            Step { user: visit.user, target, call: self.call(visit), copy }
        };
        let visits = std::iter::successors(Some(last), |visit| Some(&trace.visits[visit.parent?]));
        let mut chain: Vec<Step> = visits.map(step).collect();
        chain.reverse();
        chain
    }

    fn call(&self, visit: &Visit) -> Option<Call> {
        let (settings, hotness) = (self.settings(), visit.edge.hotness());
        visit.edge.is_call().then(|| Call {
            hotness,
            is_devirtualized: visit.edge.is_devirtualized(),
            limit: edge_limit(settings, visit.threshold, hotness) as u32,
            multiplier: multiplier(settings, hotness),
            decay: decay(settings, hotness),
        })
    }

    /// LLVM reports the last copy's reason. Of the copies that share it, the smallest came nearest.
    fn refusal(&self, visit: &Visit) -> Option<(Refusal, Place)> {
        let call = self.call(visit);
        let refuse = |&(candidate, copy): &(Candidate, Place)| {
            let refusal = match call {
                Some(call) => candidate.refuse_call(visit.user.module, call.limit),
                None => candidate.refuse_reference(visit.user.module).filter(|_| candidate.is_variable()),
            };
            Some((refusal?, copy))
        };
        let copies = self.distinct_copies(visit.symbol);
        let (reason, _) = copies.iter().rev().find_map(refuse)?;
        let alike = copies.iter().filter_map(refuse).filter(|&(refusal, _)| refusal == reason);
        alike.min_by_key(|&(_, copy)| self.base(copy).instructions)
    }

    /// In link order. Of copies that every importer refuses alike, only the first and the last can be named, and a
    /// template may have ten thousand.
    fn distinct_copies(&self, symbol: SymbolId) -> DistinctCopies {
        let copies = self.link.graph.copies(symbol);
        let all = copies.iter().map(|&copy| (self.link.candidate(symbol, copy), copy));
        if copies.len() <= FEW_COPIES {
            return all.collect();
        }
        let known = || self.distinct_copies.lock().expect("nothing panics under this lock");
        if let Some(distinct) = known().get(&symbol) {
            return distinct.clone();
        }
        let alike = all
            .into_grouping_map_by(|&(candidate, copy)| (candidate.likeness(), self.base(copy).instructions));
        let ends = alike.minmax_by_key(|_, &(_, copy)| self.rank(copy.module)).into_values();
        let ends = ends.flat_map(MinMaxResult::into_option).flat_map(<[_; 2]>::from);
        let distinct: DistinctCopies = ends.sorted_by_key(|&(_, copy)| self.rank(copy.module)).collect();
        known().insert(symbol, distinct.clone());
        distinct
    }

    /// Solves the chain's arithmetic, then checks the answer with a real walk.
    fn sufficient_limit(&self, importer: ModuleId, chain: &[Step]) -> Option<u32> {
        let (last, earlier) = chain.split_last()?;
        let (settings, hotness, size) =
            (self.settings(), last.call?.hotness, self.base(last.copy?).instructions);
        let admits = |start: u32| {
            let calls = earlier.iter().filter_map(|step| step.call);
            let threshold =
                calls.fold(start, |threshold, call| callee_threshold(settings, threshold, call.hotness));
            edge_limit(settings, threshold, hotness) as u32 >= size
        };
        let (mut too_low, mut enough) =
            (settings.instruction_limit, Some(u32::MAX).filter(|&limit| admits(limit))?);
        while enough - too_low > 1 {
            let middle = too_low.midpoint(enough);
            *(if admits(middle) { &mut enough } else { &mut too_low }) = middle;
        }
        let raised = ThinLinkSettings { instruction_limit: enough, ..settings.clone() };
        let imports = walk(self, &raised, &[importer], None);
        let is_it = |import: &Import| import.guid == last.target && import.kind == ImportKind::Definition;
        imports.all().iter().any(is_it).then_some(enough)
    }
}
