//! Inlay hints on calls, and code lenses on definitions.

use itertools::Itertools;
use lsp_types::{CodeLens, Command, InlayHint, Range};
use thindb_daemon::insight::{BriefRefusal, CallMark, DefinitionMark};
use thindb_daemon::protocol::Refusal;

use super::document::{Document, Placed};
use super::source::{Token, first_word};
use crate::insight::work;
use crate::render::count;
use crate::terminal::escaped;

pub fn hints(document: &Document, wanted: Range) -> Vec<InlayHint> {
    let calls = document.calls().filter(|(_, call)| outcome(call).is_some());
    let label = |((token, name), instances): ((Token, &String), Vec<&CallMark>)| {
        let imported = instances.iter().filter(|call| call.imported > 0).count();
        let outcome = instances.iter().filter_map(|call| outcome(call)).all_equal_value();
        let outcome =
            outcome.unwrap_or_else(|_| format!("{imported} of {} instances imported", instances.len()));
        let is_spelled = document.buffer.text(&token) == first_word(name);
        (
            document.buffer.end_of_call(&token),
            if is_spelled { outcome } else { format!("{} {outcome}", escaped(name)) },
        )
    };
    let hint = |(position, label): (_, String)| InlayHint {
        position,
        label: label.into(),
        kind: None,
        text_edits: None,
        tooltip: None,
        padding_left: Some(true),
        padding_right: None,
        data: None,
    };
    let by_callee = calls.map(|(token, call)| ((token, &call.name), call)).into_group_map();
    let labels = by_callee.into_iter().map(label).filter(|&(at, _)| wanted.start <= at && at <= wanted.end);
    labels.sorted().map(hint).collect()
}

pub fn lenses(document: &Document) -> Vec<CodeLens> {
    let lens = |(token, definition): Placed<'_, DefinitionMark>| CodeLens {
        range: document.buffer.range(&token),
        // Editors show a lens without a command as plain text.
        command: Some(Command::new(reach(definition), String::new(), None)),
        data: None,
    };
    document.definitions().filter(|(_, it)| it.is_function && it.live).map(lens).collect()
}

/// "imported by 12 modules; an edit re-runs about 4.0 s of backends".
pub fn reach(definition: &DefinitionMark) -> String {
    let imported = match definition.importers {
        0 => "not imported".into(),
        importers => format!("imported by {}", count(importers, "module")),
    };
    format!("{imported}; an edit re-runs {}", work(&definition.cost))
}

/// `None` unless the call crosses modules in live code.
fn outcome(call: &CallMark) -> Option<String> {
    Some(match (call.imported, &call.refusal) {
        (0, None) => return None,
        (0, Some(refusal)) => format!("not imported: {}", brief(refusal)),
        (_, None) => "imported".into(),
        (imported, Some(_)) => format!("imported into {imported} of {} modules", call.crossing),
    })
}

fn brief(&BriefRefusal { reason, instructions, threshold }: &BriefRefusal) -> String {
    match reason {
        Refusal::TooLarge => return format!("{instructions} > {threshold}"),
        Refusal::NoInline => "noinline",
        Refusal::NotLive => "native code prevails",
        Refusal::InterposableLinkage => "interposable",
        Refusal::GlobalVar => "a variable",
        Refusal::LocalLinkageNotInModule => "ambiguous local",
        Refusal::NotEligible => "not eligible",
        Refusal::HasReferences => "has references",
    }
    .into()
}
