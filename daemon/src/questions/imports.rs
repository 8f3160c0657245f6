//! `why-imported` and `why-not-imported`.

use anyhow::Result;
use hashbrown::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::{DefinitionKind, Guid};
use thindb_queries::debug_info::{SourceLine, Sources};
use thindb_queries::{Attempt, Call, Decisions, Life, ModuleId, Place, Step, Verdict};

use super::liveness::why_root;
use super::names::Naming;
use super::notes;
use crate::positions::Positions;
use crate::protocol::{ChainEdge, EdgeKind, ImportAnswer, ImportReason, Position, RefusalReason};
use crate::subject::Subject;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    Imports,
    Refusals,
}

/// Something that has a position in the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spot {
    Definition(Place),
    Use { user: Place, used: Guid },
}

/// Turns to the other half of the story if the half that was asked for is empty.
pub fn explain(
    subject: &Subject<'_>,
    positions: &mut Positions,
    guid: Guid,
    into: Option<ModuleId>,
    interest: Interest,
) -> Result<ImportAnswer> {
    let decisions = subject.decisions()?;
    let chosen = |mut modules: Vec<ModuleId>| {
        modules.retain(|&module| into.is_none_or(|into| into == module));
        modules.into_par_iter()
    };
    let imports = || -> Vec<Attempt> {
        chosen(decisions.importers_of_symbol(guid))
            .filter_map(|module| decisions.why_imported(module, guid))
            .collect()
    };
    let failures = || -> Vec<Attempt> {
        let wanting =
            chosen(decisions.wanting(guid)).filter(|&module| !decisions.imports_definition(module, guid));
        wanting.filter_map(|module| decisions.why_not_imported(module, guid)).collect()
    };
    let mut attempts = if interest == Interest::Imports { imports() } else { failures() };
    if attempts.is_empty() {
        attempts = if interest == Interest::Imports { failures() } else { imports() };
    }
    let steps = attempts.iter().flat_map(|attempt| &attempt.chain);
    let uses = steps.map(|step| Spot::Use { user: step.user, used: step.target });
    let spots = uses.chain(decisions.copies(guid).first().copied().map(Spot::Definition));
    let module_of =
        |(Spot::Definition(place) | Spot::Use { user: place, .. })| decisions.linked(place.module);
    let positions =
        positions.find(subject, spots, module_of, |sources, spot| locate(decisions, sources, spot));
    Ok(Explainer { subject, decisions, positions, guid }.answer(&attempts, into))
}

fn locate(decisions: &Decisions, sources: &Sources<'_>, spot: Spot) -> Option<Position> {
    let name = |place| decisions.name(decisions.guid(place));
    let SourceLine { file, line } = match spot {
        Spot::Definition(place) => sources.definition(name(place)?)?,
        Spot::Use { user, used } => sources.first_use(name(user)?, decisions.name(used)?)?,
    };
    Some(Position { file: file.path().to_string_lossy().into_owned(), line })
}

/// Reads no bitcode.
pub fn without_positions(
    subject: &Subject<'_>,
    guid: Guid,
    attempts: &[Attempt],
    into: Option<ModuleId>,
) -> Result<ImportAnswer> {
    Ok(Explainer { subject, decisions: subject.decisions()?, positions: HashMap::new(), guid }
        .answer(attempts, into))
}

struct Explainer<'a> {
    subject: &'a Subject<'a>,
    decisions: &'a Decisions,
    positions: HashMap<Spot, Position>,
    guid: Guid,
}

impl Explainer<'_> {
    fn answer(&self, attempts: &[Attempt], into: Option<ModuleId>) -> ImportAnswer {
        let (decisions, guid) = (self.decisions, self.guid);
        let defined_at = decisions
            .copies(guid)
            .first()
            .and_then(|&copy| self.positions.get(&Spot::Definition(copy)))
            .cloned();
        let mut answer = ImportAnswer {
            symbol: decisions.symbol(guid),
            defined_at,
            imports: Vec::new(),
            refusals: Vec::new(),
            notes: Vec::new(),
        };
        for attempt in attempts {
            let Some(copy) = attempt.chain.last().and_then(|step| step.copy) else { continue };
            let (into, from) = (decisions.module_name(attempt.importer), decisions.module_name(copy.module));
            let chain = self.chain(&attempt.chain);
            match attempt.verdict {
                Verdict::Imported(kind) => answer.imports.push(ImportReason { into, from, kind, chain }),
                Verdict::Refused { refusal, sufficient_limit } => answer.refusals.push(RefusalReason {
                    into,
                    from,
                    reason: refusal,
                    threshold: chain.last().and_then(|edge| edge.threshold),
                    instructions: instructions(decisions, copy),
                    linkage: decisions.loaded_linkage(copy).name().to_owned(),
                    sufficient_limit,
                    chain,
                }),
                Verdict::Undefined | Verdict::NotCalled => {}
            }
        }
        if answer.imports.is_empty() {
            answer.notes = self.notes(attempts, into);
        }
        answer
    }

    fn chain(&self, steps: &[Step]) -> Vec<ChainEdge> {
        let decisions = self.decisions;
        let mut decays = vec![f64::from(decisions.settings().instruction_limit)];
        let edge = |step: &Step| {
            let factors =
                step.call.map(|call| [decays.as_slice(), factor(call.multiplier).as_slice()].concat());
            decays.extend(step.call.and_then(|call| factor(call.decay)));
            ChainEdge {
                caller: decisions.place_name(step.user),
                callee: decisions.symbol_name(step.target),
                edge: match step.call {
                    Some(Call { is_devirtualized: true, .. }) => EdgeKind::VirtualCall,
                    Some(_) => EdgeKind::Call,
                    None => EdgeKind::Reference,
                },
                hotness: step.call.map(|call| call.hotness),
                threshold: step.call.map(|call| call.limit),
                instructions: step.copy.and_then(|copy| instructions(decisions, copy)),
                factors: factors.unwrap_or_default(),
                from: step.copy.map(|copy| decisions.module_name(copy.module)),
                site: self.positions.get(&Spot::Use { user: step.user, used: step.target }).cloned(),
            }
        };
        steps.iter().map(edge).collect()
    }

    /// Why nothing is imported, as far as the refusals do not say.
    fn notes(&self, attempts: &[Attempt], into: Option<ModuleId>) -> Vec<String> {
        let (decisions, name) = (self.decisions, self.decisions.symbol_name(self.guid));
        let copies = decisions.copies(self.guid);
        let mut notes: Vec<String> = notes::about_link(decisions).into_iter().collect();
        let linker_name = decisions.name(self.guid).unwrap_or_default();
        let is_global = Guid::of(linker_name) == self.guid;
        match self.subject.resolver.defined_in(linker_name).filter(|_| is_global) {
            Some(file) => notes.push(format!(
                "{name} is defined in {file}, which is native code; only code compiled with -flto=thin can be imported"
            )),
            None if copies.is_empty() => notes.push(format!("no ThinLTO module defines {name}")),
            None => {}
        }
        let full_lto_importer = into.filter(|&module| !decisions.is_thin(module));
        let modules = copies.first().map(|copy| copy.module).into_iter().chain(full_lto_importer).unique();
        notes.extend(modules.filter_map(|module| notes::about_module(decisions, module)));

        let only_referring = attempts.iter().filter(|attempt| matches!(attempt.verdict, Verdict::NotCalled));
        notes.extend(only_referring.map(|attempt| {
            let importer = decisions.module_name(attempt.importer);
            format!("{importer} only takes the address of {name}, and a function or an alias is imported only for a call")
        }));
        if attempts.is_empty() && !copies.is_empty() && notes::about_link(decisions).is_none() {
            notes.push(self.why_unreached(&name, into));
        }
        notes
    }

    fn why_unreached(&self, name: &str, into: Option<ModuleId>) -> String {
        let decisions = self.decisions;
        let copies = decisions.copies(self.guid);
        let is_dead = matches!(decisions.life(self.guid), Life::Dead);
        let is_foreign = |user: &Place| copies.iter().all(|copy| copy.module != user.module);
        let mut users = decisions.users(self.guid).into_iter().filter(is_foreign);
        match (into, users.find(|&user| into.is_none_or(|into| into == user.module))) {
            (Some(into), _) if decisions.place(into, self.guid).is_some() => {
                format!("{} has its own definition of {name}", decisions.module_name(into))
            }
            (_, Some(user)) if !decisions.is_thin(user.module) => {
                let module = decisions.module_name(user.module);
                format!("{module} uses {name}, but is built for full LTO; compile it with -flto=thin")
            }
            (_, Some(user)) if !decisions.is_live(user) => {
                let (user, module) = (decisions.place_name(user), decisions.module_name(user.module));
                format!("{user} in {module} uses {name}, but is dead, and dead code imports nothing")
            }
            _ if is_dead => format!("{name} is dead: nothing live refers to it"),
            (Some(into), _) => {
                format!(
                    "neither the live code of {} nor what it imports uses {name}",
                    decisions.module_name(into)
                )
            }
            (None, _) => match decisions.life(self.guid) {
                Life::Live { chain, is_root_preserved } if chain.len() == 1 => format!(
                    "no other ThinLTO module uses {name}, which is kept because {}; \
                     only code compiled with -flto=thin imports anything",
                    why_root(self.subject, decisions, chain[0], is_root_preserved)
                ),
                _ => format!("no ThinLTO module uses {name} without having its own definition of it"),
            },
        }
    }
}

/// `None` for a variable.
pub fn instructions(decisions: &Decisions, copy: Place) -> Option<u32> {
    let base = decisions.base(copy);
    (base.kind == DefinitionKind::Function).then_some(base.instructions)
}

/// Goes through the shortest decimal, so that 0.7 does not show as 0.699999988.
fn factor(value: f32) -> Option<f64> {
    value.to_string().parse().ok().filter(|&factor| factor != 1.0)
}
