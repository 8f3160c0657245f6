//! ODR conflicts and dead functions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, Location, NumberOrString,
    Position, Range,
};
use thindb_daemon::debug_info::{Conflict, Definition};
use thindb_daemon::insight::LocatedConflict;

use super::document::Document;
use super::source::Source;
use crate::render::{count, list, short_module};
use crate::terminal::escaped;

const UNRECOGNISED: &str =
    "this file has changed since it was compiled; compile it to see ThinLTO's decisions";

/// By the files' real paths.
pub type Documents = BTreeMap<PathBuf, Document>;

/// Those of the open files' links. A conflict shows in each file that holds a definition, open or not.
pub fn all(documents: &Documents) -> BTreeMap<&Path, Vec<Diagnostic>> {
    let mut all: BTreeMap<&Path, Vec<Diagnostic>> = BTreeMap::new();
    for (path, document) in documents.iter().filter(|(_, document)| document.is_open) {
        all.entry(path).or_default().extend(of_code(document));
    }
    for (path, diagnostic) in conflicts(documents).flat_map(|conflict| of_conflict(documents, conflict)) {
        all.entry(path).or_default().push(diagnostic);
    }
    all.retain(|_, diagnostics| !diagnostics.is_empty());
    all
}

pub fn conflicts(documents: &Documents) -> impl Iterator<Item = &LocatedConflict> {
    let answers = documents.values().filter_map(|document| document.marks.as_ref());
    answers.flat_map(|(marks, _)| &marks.conflicts).unique_by(|located| &located.conflict.name)
}

fn of_code(document: &Document) -> Vec<Diagnostic> {
    if document.is_unrecognised() {
        return vec![diagnostic(Range::default(), DiagnosticSeverity::INFORMATION, "changed", UNRECOGNISED)];
    }
    let link = document.link_name();
    let dead = document.definitions().filter(|(_, it)| it.is_function && !it.live && it.live_in.is_none());
    dead.map(|(token, definition)| {
        let message = format!("{} is dead: no live code in {link} refers to it", definition.name);
        let hint = diagnostic(document.buffer.range(&token), DiagnosticSeverity::HINT, "dead", &message);
        Diagnostic { tags: Some(vec![DiagnosticTag::UNNECESSARY]), ..hint }
    })
    .collect()
}

fn of_conflict<'a>(documents: &Documents, located: &'a LocatedConflict) -> Vec<(&'a Path, Diagnostic)> {
    let Conflict { name, difference, definitions, .. } = &located.conflict;
    let copies = definitions.iter().zip(&located.files).filter_map(|(definition, file)| {
        let (path, compiled) = file.as_ref()?;
        let (document, line) = (documents.get(path)?, definition.position.line);
        let first_token = |source: &Source| source.tokens_from(line, 0).into_iter().next();
        let token = document.defined_name(compiled, line, &plain_name(name));
        // A stale object is the commonest cause of a conflict, and the text that it saw may be gone.
        let token = token.or_else(|| document.place(compiled, first_token));
        let token = token.or_else(|| document.buffer.defined_name(line, &plain_name(name)));
        let start = Position::new(line.saturating_sub(1), 0);
        let range = token.map_or(Range::new(start, start), |token| document.buffer.range(&token));
        Some(((definition.variant, path.as_path(), range.start, range.end), definition))
    });
    let places: Vec<_> = copies.into_group_map().into_iter().sorted_by_key(|&(place, _)| place).collect();
    let related = places.iter().map(|&((variant, path, start, end), ref copies)| {
        let modules: Vec<_> = copies.iter().map(|Definition { module, .. }| short_module(module)).collect();
        DiagnosticRelatedInformation {
            location: Location::new(documents[path].uri.clone(), Range::new(start, end)),
            message: escaped(&format!(
                "definition {variant}, {}, in {}",
                count(copies[0].bytes, "byte"),
                list(&modules)
            )),
        }
    });
    let related: Vec<_> = related.collect();
    let variants = definitions.last().map_or(0, |last| last.variant);
    let message = format!("{name} has {variants} different definitions: {difference}");
    let ranges = places.iter().map(|&((_, path, start, end), _)| (path, Range::new(start, end))).unique();
    let error = |range| diagnostic(range, DiagnosticSeverity::ERROR, "odr", &message);
    ranges
        .map(|(path, range)| {
            (path, Diagnostic { related_information: Some(related.clone()), ..error(range) })
        })
        .collect()
}

/// Of `net::Buffer<net::Byte>` it is `Buffer`.
fn plain_name(name: &str) -> String {
    let mut depth = 0;
    let is_outermost = |&character: &char| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0 && character != '>'
    };
    name.chars().filter(is_outermost).collect::<String>().rsplit("::").next().unwrap_or_default().to_owned()
}

fn diagnostic(range: Range, severity: DiagnosticSeverity, code: &str, message: &str) -> Diagnostic {
    Diagnostic {
        range,
        severity: Some(severity),
        code: Some(NumberOrString::String(code.into())),
        source: Some("thindb".into()),
        message: escaped(message),
        ..Diagnostic::default()
    }
}
