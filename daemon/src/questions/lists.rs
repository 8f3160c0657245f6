//! `imports` and `exports`.

use hashbrown::HashMap;
use thindb_bitcode::Guid;
use thindb_queries::{Decisions, Import, ImportKind, ModuleId, Place};

use super::imports::instructions;
use super::names::Naming;
use super::notes;
use crate::protocol::{ExportedSymbol, ExportsAnswer, ImportedSymbol, ImportsAnswer};

pub fn imports(decisions: &Decisions, module: ModuleId) -> ImportsAnswer {
    let describe = |import: &Import| ImportedSymbol {
        symbol: decisions.symbol(import.guid),
        from: decisions.module_name(import.source),
        kind: import.kind,
        instructions: decisions
            .place(import.source, import.guid)
            .and_then(|copy| instructions(decisions, copy)),
    };
    let mut imports: Vec<ImportedSymbol> = decisions.backend_imports(module).iter().map(describe).collect();
    imports.sort_by(|left, right| (&left.from, &left.symbol.name).cmp(&(&right.from, &right.symbol.name)));
    let notes = if imports.is_empty() { why_none(decisions, module) } else { Vec::new() };
    ImportsAnswer { module: decisions.module_name(module), imports, notes }
}

pub fn exports(decisions: &Decisions, module: ModuleId) -> ExportsAnswer {
    let mut importers = decisions.importers(module).to_vec();
    importers.sort_unstable_by_key(|&importer| decisions.rank(importer));
    let mut imported_by: HashMap<Guid, Vec<String>> = HashMap::new();
    for importer in importers {
        for import in decisions.imports(importer).from(module) {
            imported_by.entry(import.guid).or_default().push(decisions.module_name(importer));
        }
    }
    let describe = |place: Place| {
        let (outcome, guid) = (decisions.outcome(place), decisions.guid(place));
        let importers = imported_by.remove(&guid).unwrap_or_default();
        let is_exported = outcome.is_needed_by_importers || outcome.is_promoted;
        (is_exported || !importers.is_empty()).then(|| ExportedSymbol {
            symbol: decisions.symbol(guid),
            kind: if is_exported { ImportKind::Definition } else { ImportKind::Declaration },
            importers,
            promoted: outcome.is_promoted,
        })
    };
    let mut exports: Vec<ExportedSymbol> = decisions.definitions(module).filter_map(describe).collect();
    exports.sort_by(|left, right| left.symbol.name.cmp(&right.symbol.name));
    let notes = if exports.is_empty() { why_none(decisions, module) } else { Vec::new() };
    ExportsAnswer { module: decisions.module_name(module), exports, notes }
}

fn why_none(decisions: &Decisions, module: ModuleId) -> Vec<String> {
    notes::about_link(decisions).into_iter().chain(notes::about_module(decisions, module)).collect()
}
