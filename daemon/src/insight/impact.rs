//! The backends that an edit would re-run: those of the modules that hold the edited code, and those that import it.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use bstr::ByteSlice;
use hashbrown::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::{DefinitionKind, Guid};
use thindb_queries::debug_info::{FileOutline, Item};
use thindb_queries::{Decisions, ImportKind, ModuleId, Place};

use super::costs::Costs;
use super::outlines::Outlines;
use super::{Backend, Cost, HotSpot, HotSpots, Impact, Involvement, Measurements, State};
use crate::questions::names::{Naming, find_module, find_symbol};
use crate::subject::Subject;

/// `target` is the symbol or the module that the user typed in `directory`.
pub fn impact(
    subject: &Subject<'_>,
    state: &mut State,
    measurements: &Measurements,
    directory: &Path,
    target: &str,
) -> Result<Impact> {
    let edits = Edits::new(subject, state, measurements)?;
    let decisions = edits.decisions;
    let mut notes = Vec::new();
    let mut as_symbol = || {
        let guid = match find_symbol(subject, target) {
            Ok(guid) => guid,
            Err(error) => {
                let source = edits.always_inlined(target).ok_or(error)?;
                return Ok((target.to_owned(), edits.of_pieces(edits.pieces(source))));
            }
        };
        let (name, copies) = (decisions.symbol_name(guid), decisions.copies(guid));
        let sources = copies.iter().map(|&copy| edits.written(copy.module).remove(&guid)).collect_vec();
        if copies.is_empty() {
            notes.push(format!("no bitcode defines {name}, so no backend holds its code"));
        } else if sources.iter().all(Option::is_none) {
            notes.push(format!(
                "{name} has no debug info, so copies that the compiler has inlined are not counted"
            ));
        }
        let sources = sources.into_iter().flatten().unique_by(|(file, item)| (&file.path, item.origin()));
        let pieces = sources.flat_map(|source| edits.pieces(source));
        anyhow::Ok((name, edits.of_pieces(copies.iter().map(|&copy| (copy, false)).chain(pieces))))
    };
    let as_module = || {
        let module = decisions.modules()[find_module(subject.resolver, directory, target)?];
        anyhow::Ok((decisions.module_name(module), edits.of_module(module)))
    };
    // The likelier reading goes first, and its error is the one to show.
    let (name, backends) = match target.contains(['.', '/']) && !target.contains(':') {
        true => as_module().or_else(|error| as_symbol().or(Err(error)))?,
        false => as_symbol().or_else(|error| as_module().or(Err(error)))?,
    };
    let cost = edits.cost(&backends);
    notes.extend(why_unmeasured(cost));
    let describe = |(rank, reason)| {
        let Cost { seconds, instructions, .. } = edits.costs.of(rank);
        Backend { module: decisions.module_name(decisions.modules()[rank]), reason, seconds, instructions }
    };
    let backends = backends.into_iter().map(describe).collect();
    Ok(Impact { name, backends, cost, whole_link: edits.costs.whole_link(), notes })
}

pub fn hot_spots(
    subject: &Subject<'_>,
    state: &mut State,
    measurements: &Measurements,
    most: usize,
) -> Result<HotSpots> {
    Ok(Edits::new(subject, state, measurements)?.hot_spots(most))
}

/// Ascending positions in link order.
pub(super) type Backends = Vec<(usize, Involvement)>;
/// Where a function or variable is written.
type Written<'a> = (&'a FileOutline, &'a Item);
/// A definition that holds some code, and whether only by inlining.
pub(super) type Piece = (Place, bool);

pub(super) struct Edits<'a> {
    pub decisions: &'a Decisions,
    pub costs: &'a Costs,
    pub outlines: &'a Outlines,
    /// In link order, the importers of each of a module's definitions.
    importers: Vec<OnceLock<HashMap<Guid, Vec<ModuleId>>>>,
}

impl<'a> Edits<'a> {
    pub fn new(subject: &Subject<'a>, state: &'a mut State, measurements: &Measurements) -> Result<Self> {
        let decisions = subject.decisions()?;
        state.costs.update(subject, decisions, measurements);
        state.outlines.update(subject)?;
        let importers = vec![OnceLock::new(); decisions.modules().len()];
        Ok(Self { decisions, costs: &state.costs, outlines: &state.outlines, importers })
    }

    pub fn importers(&self, place: Place) -> &[ModuleId] {
        self.importers_by_symbol(place.module).get(&self.decisions.guid(place)).map_or(&[], Vec::as_slice)
    }

    /// Those of its aliases too, so a module may come twice.
    pub fn importers_by_any_name(&self, place: Place) -> impl Iterator<Item = ModuleId> {
        self.decisions.names_of(place).flat_map(|name| self.importers(name)).copied()
    }

    pub fn of_module(&self, module: ModuleId) -> Backends {
        let importers = self.importers_by_symbol(module).values().flatten();
        self.backends(importers.map(|&it| (it, Involvement::Imports)).chain([(module, Involvement::Defines)]))
    }

    pub fn of_pieces(&self, pieces: impl IntoIterator<Item = Piece>) -> Backends {
        let involved = |(place, is_inlined): Piece| {
            let own = (place.module, if is_inlined { Involvement::Inlines } else { Involvement::Defines });
            self.importers_by_any_name(place).map(|importer| (importer, Involvement::Imports)).chain([own])
        };
        self.backends(pieces.into_iter().flat_map(involved))
    }

    pub fn piece(&self, rank: usize, item: &Item) -> Option<Piece> {
        Some((self.decisions.place(self.decisions.modules()[rank], item.symbol)?, item.is_inlined))
    }

    pub fn cost(&self, backends: &Backends) -> Cost {
        backends.iter().map(|&(rank, _)| self.costs.of(rank)).sum()
    }

    pub fn hot_spots(&self, most: usize) -> HotSpots {
        let (decisions, whole_link) = (self.decisions, self.costs.whole_link());
        let weight = |cost: &Cost| {
            cost.seconds.filter(|_| whole_link.unmeasured == 0).unwrap_or(cost.instructions as f64)
        };
        let modules = decisions.modules().par_iter().map(|&it| (self.cost(&self.of_module(it)), it));
        let functions = decisions.modules().par_iter().flat_map_iter(|&module| self.function_costs(module));
        let spot = |name, module, cost| HotSpot { name, module: decisions.module_name(module), cost };
        let source = |module| decisions.linked(module).module().source_name.to_str_lossy().into_owned();
        let modules = heaviest(modules.collect(), weight, most).map(|(cost, it)| spot(source(it), it, cost));
        let functions = heaviest(functions.collect(), weight, most);
        HotSpots {
            modules: modules.collect(),
            functions: functions.map(|(cost, it)| spot(decisions.place_name(it), it.module, cost)).collect(),
            whole_link,
            notes: why_unmeasured(whole_link).into_iter().collect(),
        }
    }

    /// Of the functions that this module alone holds and others import. A header's would bury them under the
    /// standard library's.
    fn function_costs(&self, module: ModuleId) -> impl Iterator<Item = (Cost, Place)> {
        let (decisions, written) = (self.decisions, self.written(module));
        decisions.definitions(module).filter_map(move |place| {
            let is_function = decisions.definition(place).kind == DefinitionKind::Function;
            if !is_function || decisions.loaded_linkage(place).is_odr() {
                return None;
            }
            let pieces = written.get(&decisions.guid(place)).into_iter().flat_map(|&it| self.pieces(it));
            let own = |piece: Piece| (piece.0.module == module).then_some(piece);
            let backends =
                self.of_pieces(pieces.chain([(place, false)]).map(own).collect::<Option<Vec<_>>>()?);
            (backends.len() > 1).then(|| (self.cost(&backends), place))
        })
    }

    /// An alias is written where its aliasee is.
    fn written(&self, module: ModuleId) -> HashMap<Guid, Written<'a>> {
        let names = |written @ (_, item): Written<'a>| {
            let place = self.decisions.place(module, item.symbol).filter(|_| !item.is_inlined);
            let names = place.into_iter().flat_map(|place| self.decisions.names_of(place));
            names.map(move |name| (self.decisions.guid(name), written))
        };
        self.items(self.decisions.rank(module)).flat_map(names).collect()
    }

    /// The one function of this name, if the compiler has left no symbol for it.
    fn always_inlined(&self, name: &str) -> Option<Written<'a>> {
        let named = (0..self.importers.len())
            .flat_map(|rank| self.items(rank))
            .filter(|(_, item)| *item.name == *name);
        let kinds = named.unique_by(|(file, item)| (&file.path, item.line, item.is_inlined));
        kinds.exactly_one().ok().filter(|(_, item)| item.is_inlined)
    }

    fn items(&self, rank: usize) -> impl Iterator<Item = Written<'a>> + use<'a> {
        self.outlines.of_module(rank).iter().flat_map(|file| file.items.iter().map(move |item| (file, item)))
    }

    /// Every instance and every inlined copy, in all modules.
    fn pieces(&self, (file, item): Written<'a>) -> impl Iterator<Item = Piece> {
        self.outlines.of_path(&file.path).flat_map(move |(rank, file)| {
            file.pieces_of(item).iter().filter_map(move |item| self.piece(rank, item))
        })
    }

    fn backends(&self, involved: impl Iterator<Item = (ModuleId, Involvement)>) -> Backends {
        let backends = involved.map(|(module, how)| (self.costs.backend_of(self.decisions, module), how));
        backends.sorted_unstable().dedup_by(|left, right| left.0 == right.0).collect()
    }

    fn importers_by_symbol(&self, source: ModuleId) -> &HashMap<Guid, Vec<ModuleId>> {
        let decisions = self.decisions;
        self.importers[decisions.rank(source)].get_or_init(|| {
            let mut importers: HashMap<Guid, Vec<ModuleId>> = HashMap::new();
            for &importer in decisions.importers(source).iter().filter(|&&it| decisions.is_thin(it)) {
                let imports = decisions.imports(importer).from(source).iter();
                for import in imports.filter(|import| import.kind == ImportKind::Definition) {
                    importers.entry(import.guid).or_default().push(importer);
                }
            }
            importers
        })
    }
}

fn heaviest<T: Send>(
    mut all: Vec<(Cost, T)>,
    weight: impl Fn(&Cost) -> f64 + Sync,
    most: usize,
) -> impl Iterator<Item = (Cost, T)> {
    all.par_sort_by(|left, right| weight(&right.0).total_cmp(&weight(&left.0)));
    all.into_iter().take(most)
}

fn why_unmeasured(cost: Cost) -> Option<String> {
    match (cost.unmeasured, cost.seconds) {
        (0, _) => None,
        (_, None) => {
            Some("no time has been measured; a whole link through thindb-ld times each backend".into())
        }
        (number, _) => {
            Some(format!("the times leave out {number} of the backends, which have not been measured"))
        }
    }
}
