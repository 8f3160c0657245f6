//! The facts of single functions.

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use thindb_bitcode::Guid;
use thindb_link::{LinkedModule, ModuleKey};
use thindb_queries::attributes::{Attributes, Part, Report, Site, Source, Step};
use thindb_queries::debug_info::{SourceLine, Sources};

use super::answers::{
    BlockerStep, FactSource, FunctionAnswer, FunctionFacts, Listing, MissingFact, SourcedFact,
};
use super::phrases;
use crate::positions::Positions;
use crate::protocol::Position;
use crate::questions::names::{find_symbol, module_name};
use crate::subject::Subject;

type Modules<'a> = HashMap<&'a ModuleKey, &'a LinkedModule>;

pub fn answer(
    subject: &Subject<'_>,
    attributes: &mut Attributes,
    positions: &mut Positions,
    query: &str,
) -> Result<FunctionAnswer> {
    let (rank, name) = locate(subject, query)?;
    let report = attributes.report(rank, name, true).with_context(|| {
        format!(
            "{} is not a function whose code can be read, and only those have attributes",
            phrases::name(name)
        )
    })?;
    let modules = by_key(subject);
    let sites = report.missing.iter().flat_map(|it| &it.chain).map(|step| &step.site);
    let instructions = sites.filter(|site| site.instruction.is_some());
    let located = positions.find(subject, instructions, |site| modules[&site.module], position);
    let step = |Step { site, action }: &Step| BlockerStep {
        function: phrases::name(&site.function),
        module: module_name(modules[&site.module]),
        action: phrases::action(action),
        because: phrases::because(action).map(str::to_owned),
        position: located.get(site).cloned(),
    };
    let missing = report.missing.iter().map(|it| MissingFact {
        of: phrases::part(it.part),
        fact: it.fact.into(),
        blocker: it.chain.iter().map(step).collect(),
    });
    Ok(FunctionAnswer {
        facts: facts(name, &report, &modules),
        sources: sourced_facts(&report),
        missing: missing.collect(),
        callees: report.callees.iter().map(|callee| phrases::name(callee)).collect(),
        calls: report.call_count,
        notes: notes(subject, &report),
    })
}

pub fn sourced_facts(report: &Report) -> Vec<SourcedFact> {
    let sources = report.findings.iter().map(|it| SourcedFact {
        of: phrases::part(it.part),
        fact: it.attribute.clone(),
        source: match it.source {
            Source::Stated => FactSource::Stated,
            Source::Solved => FactSource::Solved,
            Source::Callers => FactSource::Callers,
        },
    });
    sources.collect()
}

pub fn listing(subject: &Subject<'_>, attributes: &mut Attributes) -> Listing {
    let modules = by_key(subject);
    let names: Vec<(usize, BString)> =
        attributes.definitions().into_iter().map(|(rank, name)| (rank, name.into())).collect();
    let describe = |(rank, name): (usize, BString)| {
        Some(facts(
            &name,
            &attributes.report(rank, &name, false).filter(|it| it.opacity.is_none())?,
            &modules,
        ))
    };
    Listing { functions: names.into_iter().filter_map(describe).collect() }
}

fn by_key<'a>(subject: &Subject<'a>) -> Modules<'a> {
    subject.resolver.modules().iter().map(|module| (&module.key, module)).collect()
}

/// A module that names the symbol, by its position in link order, and the name.
fn locate<'a>(subject: &Subject<'a>, query: &'a str) -> Result<(usize, &'a [u8])> {
    let modules = subject.resolver.modules().iter().map(LinkedModule::module).enumerate();
    let in_summaries = |guid: Guid| {
        let name_in = |(rank, module): (usize, &'a thindb_bitcode::Module)| {
            Some((rank, module.name(module.summary.guids.iter().position(|&it| it == guid)?)?))
        };
        modules.clone().find_map(name_in).context("no module has a name for this symbol")
    };
    // A full-LTO module need not have a summary.
    find_symbol(subject, query).and_then(in_summaries).or_else(|error| {
        let has_symbol = |(_, module): &(usize, &thindb_bitcode::Module)| {
            module.symbols.symbols.iter().any(|symbol| module.symbols.text(symbol.name) == query.as_bytes())
        };
        let unsummarized = modules.clone().filter(|(_, module)| module.summary.guids.is_empty());
        unsummarized.into_iter().find(has_symbol).map(|(rank, _)| (rank, query.as_bytes())).ok_or(error)
    })
}

fn facts(name: &[u8], report: &Report, modules: &Modules<'_>) -> FunctionFacts {
    let mut facts = FunctionFacts {
        name: phrases::name(name),
        linker_name: name.to_str_lossy().into_owned(),
        copies: report.copies.iter().map(|key| module_name(modules[key])).collect(),
        parameters: vec![Vec::new(); report.parameter_count],
        arguments: vec![Vec::new(); report.parameter_count],
        ..FunctionFacts::default()
    };
    for finding in &report.findings {
        let list = match finding.part {
            Part::Function => Some(&mut facts.function),
            Part::Return => Some(&mut facts.result),
            Part::Parameter(position) => facts.parameters.get_mut(position),
            Part::Argument(position) => facts.arguments.get_mut(position),
        };
        list.into_iter().for_each(|list| list.push(finding.attribute.clone()));
    }
    facts
}

/// The file is named as the compiler was given it, without any `..` in an absolute path.
fn position(sources: &Sources<'_>, site: &Site) -> Option<Position> {
    let SourceLine { file, line } = sources.instruction(site.global as usize, site.instruction? as usize)?;
    let file = match file.name {
        [b'/', ..] => file.path().display().to_string(),
        name => name.to_str_lossy().into_owned(),
    };
    Some(Position { file, line })
}

fn notes(subject: &Subject<'_>, report: &Report) -> Vec<String> {
    let alias =
        report.aliasee.as_ref().map(|aliasee| format!("it is an alias of {}", phrases::name(aliasee)));
    let reason = match (report.opacity, report.exposure) {
        (Some(opacity), _) => {
            Some(format!("it {}, so only what its declarations state counts", phrases::opacity(opacity)))
        }
        (_, Some(exposure)) if report.parameter_count > 0 => {
            Some(format!("no argument facts: it {}", phrases::exposure(exposure, subject.resolver.modules())))
        }
        _ => (report.call_count == Some(0)).then(|| "no argument facts: no live code calls it".into()),
    };
    alias.into_iter().chain(reason).collect()
}
