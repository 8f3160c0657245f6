//! All that a hover says about one symbol.

use anyhow::Result;
use thindb_bitcode::Guid;
use thindb_queries::ModuleId;

use super::Glance;
use crate::attributes;
use crate::questions::names::Naming;
use crate::questions::{imports, liveness};
use crate::subject::{Analyses, Subject};

/// Of each kind. An explanation takes a walk.
const MOST_EXPLAINED: usize = 3;

/// With `into`, only that module's import or refusal is explained.
pub fn glance(
    subject: &Subject<'_>,
    analyses: &mut Analyses,
    guid: Guid,
    into: Option<ModuleId>,
) -> Result<Glance> {
    let decisions = subject.decisions()?;
    let (importers, others): (Vec<_>, Vec<_>) =
        decisions.wanting(guid).into_iter().partition(|&module| decisions.imports_definition(module, guid));
    let is_chosen = |module: &&ModuleId| into.is_none_or(|into| into == **module);
    let imported =
        importers.iter().filter(is_chosen).filter_map(|&module| decisions.why_imported(module, guid));
    let refused =
        others.iter().filter(is_chosen).filter_map(|&module| decisions.why_not_imported(module, guid));
    let attempts: Vec<_> = imported.take(MOST_EXPLAINED).chain(refused.take(MOST_EXPLAINED)).collect();
    let copies = decisions.copies(guid).iter().copied();
    let copy = copies.min_by_key(|copy| Some(copy.module) != into);
    let attributes = match copy.zip(decisions.name(guid)) {
        Some((copy, name)) => {
            let report =
                analyses.attributes.up_to_date(subject)?.report(decisions.rank(copy.module), name, false);
            report.as_ref().map(attributes::sourced_facts).unwrap_or_default()
        }
        None => Vec::new(),
    };
    Ok(Glance {
        explained: imports::without_positions(subject, guid, &attempts, into)?,
        instructions: copy.and_then(|copy| imports::instructions(decisions, copy)),
        defined_in: copy.map(|copy| decisions.module_name(copy.module)),
        importers: importers.into_iter().map(|module| decisions.module_name(module)).collect(),
        other_users: others.len(),
        liveness: liveness::explain(subject, guid)?,
        attributes,
    })
}
