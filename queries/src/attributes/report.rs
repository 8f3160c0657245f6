//! Everything about one function: its facts, where they come from, and what blocks the rest.

use bstr::{BStr, BString};
use thindb_bitcode::without_escape;
use thindb_link::ModuleKey;

use super::blockers::{Action, Goal, Step};
use super::bottom_up::{self, stated_by_all};
use super::database::{Function, Mention};
use super::facts::{Access, Captures, Facts, Known};
use super::local::{Binding, ValueKind};
use super::program::Attributes;
use super::scope::{Scope, Target, known_at};
use super::standing::{Exposure, Opacity};
use super::top_down;

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    /// The modules whose bodies were considered, the prevailing one first.
    pub copies: Vec<ModuleKey>,
    /// If there is a reason, the facts are only what all declarations state.
    pub opacity: Option<Opacity>,
    pub exposure: Option<Exposure>,
    /// The function that the report is really about, if the name is an alias.
    pub aliasee: Option<BString>,
    pub parameter_count: usize,
    pub findings: Vec<Finding>,
    pub missing: Vec<Missing>,
    /// The callees whose solved facts go into these.
    pub callees: Vec<BString>,
    /// If all are known.
    pub call_count: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Function,
    Return,
    Parameter(usize),
    Argument(usize),
}

#[derive(Debug, PartialEq)]
pub struct Finding {
    pub part: Part,
    /// As LLVM spells it.
    pub attribute: String,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The compiler wrote it on every copy, or on every declaration.
    Stated,
    Solved,
    Callers,
}

#[derive(Debug, PartialEq)]
pub struct Missing {
    pub part: Part,
    pub fact: &'static str,
    pub chain: Vec<Step>,
}

impl Attributes {
    /// The functions that have bodies, each with the position in link order of a module that holds one.
    pub fn definitions(&self) -> Vec<(usize, &BStr)> {
        let mut definitions = Vec::new();
        for (rank, loaded) in self.modules.iter().enumerate() {
            for (symbol, &(_, number)) in loaded.module.facts.symbols.iter().zip(&loaded.module.functions) {
                let first = self.standings[number as usize].copies.first();
                definitions.extend(
                    first
                        .filter(|it| std::ptr::eq(it.symbol(), symbol))
                        .map(|_| (rank, symbol.name.as_ref())),
                );
            }
        }
        definitions
    }

    /// About the function that the module at position `rank` calls `name`, if there is one. Blockers cost more
    /// than the rest, and are found only if `explains` is set.
    pub fn report(&mut self, rank: usize, name: &[u8], explains: bool) -> Option<Report> {
        self.solve_arguments();
        let module = &self.modules[rank].module;
        let slot = module
            .facts
            .symbols
            .iter()
            .position(|symbol| without_escape(&symbol.name) == without_escape(name))?;
        let named = module.functions[slot].1 as usize;
        let number = self.aliasee(named).unwrap_or(named);
        let (function, standing) = (self.functions[number], &self.standings[number]);
        let losers = standing.copies.iter().filter(|&copy| Some(copy) != standing.prevailing.as_ref());
        let mut report = Report {
            copies: standing.prevailing.iter().chain(losers).map(|copy| copy.module.key.clone()).collect(),
            opacity: standing.opacity(),
            exposure: standing.exposure,
            aliasee: (number != named).then(|| standing.copies[0].symbol().name.clone()),
            ..Report::default()
        };
        let scope = Scope::of(&self.db, function);
        let Some(facts) = self.facts(function) else {
            let declarations = self.declarations(function);
            report.parameter_count = module.facts.symbols[slot].parameter_count as usize;
            if !declarations.is_empty() {
                let declared = stated_by_all(scope, &declarations);
                report.findings = findings(&declared, &declared);
            }
            return Some(report);
        };
        report.parameter_count = facts.parameters.len();
        report.findings = findings(facts, &stated_by_all(scope, &standing.copies));
        if explains {
            report.missing = self.missing(function, facts);
            report.callees = solved_callees(scope, &standing.copies);
        }
        self.add_arguments(function, explains, &mut report);
        Some(report)
    }

    pub(super) fn facts(&self, function: Function) -> Option<&Facts> {
        function.membership(&self.db).map(|it| &bottom_up::solve(&self.db, it.leader)[it.position])
    }

    /// The function whose facts hold for an alias that nothing can replace.
    pub(super) fn aliasee(&self, alias: usize) -> Option<usize> {
        let standing = &self.standings[alias];
        let Mention { module, .. } =
            standing.prevailing.as_ref().filter(|_| standing.opacity() == Some(Opacity::Alias))?;
        let symbol = standing.prevailing.as_ref()?.symbol();
        let slot = symbol.aliasee.filter(|_| matches!(symbol.binding, Binding::Strong | Binding::Local))?;
        let number = module.functions[slot as usize].1 as usize;
        let target = &self.standings[number];
        let is_counted = target.copies.contains(&Mention { module: module.clone(), slot });
        (is_counted && target.opacity().is_none() && standing.copies.is_empty()).then_some(number)
    }

    fn declarations(&self, function: Function) -> Vec<Mention> {
        let mentions = self.modules.iter().filter_map(|loaded| {
            let slot = loaded.module.functions.iter().position(|it| it.0 == function)?;
            Some(Mention { module: loaded.module.clone(), slot: slot as u32 })
        });
        mentions.filter(|mention| mention.symbol().binding == Binding::Declared).collect()
    }

    fn missing(&self, function: Function, facts: &Facts) -> Vec<Missing> {
        let body = function.copies(&self.db)[0].body();
        let broken = Goal::OF_FUNCTIONS.into_iter().filter(|(_, goal)| goal.is_broken_by(facts.effects));
        let mut goals: Vec<_> = broken.map(|(fact, goal)| (Part::Function, fact, goal)).collect();
        if !facts.effects.memory.only_reads() {
            goals.retain(|&(_, fact, _)| fact != "readnone");
        }
        let wanted = value_fact(body.result_kind).filter(|_| facts.result == Known::Anything);
        goals.extend(wanted.map(|fact| (Part::Return, fact, Goal::KnowsResult)));
        for (position, _) in
            body.parameters.iter().enumerate().filter(|(_, it)| it.kind == ValueKind::Pointer)
        {
            let (part, handling) = (Part::Parameter(position), facts.parameter(position).handling);
            if handling.access.contains(Access::WRITE) {
                goals.push((part, "readonly", Goal::NeverAccesses(position, Access::WRITE)));
            }
            if handling.access == Access::all() {
                goals.push((part, "writeonly", Goal::NeverAccesses(position, Access::READ)));
            }
            if handling.captures != Captures::empty() {
                goals.push((part, "captures(none)", Goal::NeverCaptures(position)));
            }
        }
        let explain = |(part, fact, goal)| {
            let chain = self.chain((function, goal), |_| false).iter().map(|link| self.step(link)).collect();
            Missing { part, fact, chain }
        };
        goals.into_iter().map(explain).collect()
    }

    fn add_arguments(&self, function: Function, explains: bool, report: &mut Report) {
        let db = &self.db;
        let Some(membership) = function.membership(db).filter(|_| function.callers(db).is_some()) else {
            return;
        };
        let all = top_down::solve(db, membership.leader);
        let known = all[membership.position].as_deref().unwrap_or_default();
        for position in 0..report.parameter_count {
            let finding =
                |attribute| Finding { part: Part::Argument(position), attribute, source: Source::Callers };
            report.findings.extend(known_at(known, position).spelling().map(finding));
        }
        if !explains {
            return;
        }
        let parameters = &function.copies(db)[0].body().parameters;
        let mut so_far = vec![Known::Never; parameters.len()];
        let mut call_count = 0;
        top_down::calls_of(db, function, (membership.leader, all), |copy, call, values| {
            call_count += 1;
            for (position, (known, &value)) in so_far.iter_mut().zip(values).enumerate() {
                let was_known = *known != Known::Anything;
                *known = known.or(value);
                let lost =
                    value_fact(parameters[position].kind).filter(|_| was_known && *known == Known::Anything);
                report.missing.extend(lost.map(|fact| {
                    let step =
                        Step { site: copy.site(Some(call.instruction)), action: Action::PassesUnknown };
                    Missing { part: Part::Argument(position), fact, chain: vec![step] }
                }));
            }
        });
        report.call_count = Some(call_count);
    }
}

fn value_fact(kind: ValueKind) -> Option<&'static str> {
    match kind {
        ValueKind::Pointer => Some("nonnull"),
        ValueKind::Integer => Some("range"),
        ValueKind::Other => None,
    }
}

fn solved_callees(scope: Scope<'_>, copies: &[Mention]) -> Vec<BString> {
    let name = |target| match target {
        Target::Solved(callee) | Target::Member(callee) => {
            Some(callee.copies(scope.db)[0].symbol().name.clone())
        }
        Target::Opaque => None,
    };
    let mut names: Vec<_> =
        copies.iter().flat_map(|copy| scope.calls(copy)).filter_map(|call| name(call.target)).collect();
    names.sort_unstable();
    names.dedup();
    names
}

pub(super) fn findings(facts: &Facts, stated: &Facts) -> Vec<Finding> {
    let stated = spellings(stated);
    let finding = |it: (Part, String)| {
        let source = if stated.contains(&it) { Source::Stated } else { Source::Solved };
        Finding { part: it.0, attribute: it.1, source }
    };
    spellings(facts).into_iter().map(finding).collect()
}

fn spellings(facts: &Facts) -> Vec<(Part, String)> {
    let mut all: Vec<_> = facts.effects.spellings().map(|it| (Part::Function, it)).collect();
    all.extend(facts.result.spelling().map(|it| (Part::Return, it)));
    for (position, pointer) in facts.parameters.iter().enumerate() {
        all.extend(pointer.spellings().map(|it| (Part::Parameter(position), it)));
    }
    all
}
