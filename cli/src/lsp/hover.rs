//! What a hover says about a definition or a call.

use itertools::Itertools;
use lsp_types::Position;
use thindb_daemon::attributes::FactSource;
use thindb_daemon::insight::{CallMark, DefinitionMark, Glance};
use thindb_daemon::protocol::{LivenessAnswer, Question};

use super::annotations::reach;
use super::document::Document;
use super::markup::Markup;
use super::source::{Token, first_word};
use crate::render::imports::{numbers, reason};
use crate::render::{count, list, short_module};

/// A longer chain from a root loses its middle.
const MOST_STEPS: usize = 5;

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Definition(&'a DefinitionMark),
    Call(&'a CallMark),
}

impl<'a> Target<'a> {
    pub fn at(document: &'a Document, cursor: Position) -> Option<(Token, Self)> {
        document.buffer.tokens_at(cursor).find_map(|token| {
            let word = document.buffer.text(&token);
            let definition =
                document.definitions().find(|(at, _)| *at == token).map(|(_, it)| Self::Definition(it));
            let calls = || document.calls().filter(|(at, _)| *at == token).map(|(_, call)| call);
            let call = || calls().min_by_key(|call| (first_word(&call.name) != word, call.crossing == 0));
            let target =
                definition.or_else(|| call().map(Self::Call)).or_else(|| Self::named(document, &token))?;
            Some((token, target))
        })
    }

    /// For a call that is new, or that the compiler has inlined: the one function of this name that the file knows.
    fn named(document: &'a Document, token: &Token) -> Option<Self> {
        let (buffer, versions) = (&document.buffer, document.versions().iter());
        let before = &buffer.lines[token.line][..token.bytes.start];
        if !buffer.is_before_parenthesis(token) || matches!(before.last(), Some(b'.' | b'>' | b':')) {
            return None;
        }
        let is_it = |name: &str| name.as_bytes() == buffer.text(token);
        let definitions = versions.clone().flat_map(|it| &it.definitions).filter(|it| is_it(&it.name));
        let calls = versions.flat_map(|it| &it.calls).filter(|it| is_it(&it.name)).unique_by(|it| &it.symbol);
        match (&definitions.collect_vec()[..], &calls.collect_vec()[..]) {
            ([], [call]) => Some(Self::Call(call)),
            ([definition], calls) if calls.iter().all(|call| definition.symbols.contains(&call.symbol)) => {
                Some(Self::Definition(definition))
            }
            _ => None,
        }
    }

    /// `None` for a function that has left no symbol.
    pub fn question(self) -> Option<Question> {
        let (symbol, into) = match self {
            Self::Definition(definition) => (definition.symbols.first()?, None),
            Self::Call(call) => (&call.symbol, Some(call.module.clone())),
        };
        Some(Question::Glance { symbol: symbol.clone(), into })
    }
}

pub fn describe(markup: &mut Markup, link: &str, target: Target<'_>, glance: Option<&Glance>) {
    if let Some(glance) = glance {
        markup.paragraph().code(&glance.explained.symbol.name);
        if let Some(size) = glance.instructions {
            markup.text(&format!(", {}", count(size, "instruction")));
        }
        if let Some(module) = &glance.defined_in {
            markup.text(", in ").code(short_module(module));
        }
        if glance.liveness.live || !glance.explained.refusals.is_empty() {
            imports(markup, glance, matches!(target, Target::Definition(_)));
        }
        liveness(markup, link, &glance.liveness);
        attributes(markup, glance);
    }
    let Target::Definition(definition) = target else { return };
    if glance.is_none() {
        markup.paragraph().code(&definition.name).text(" has no symbol of its own");
    }
    if definition.inlined_into > 0 {
        let (holders, life) =
            (count(definition.inlined_into, "function"), if definition.live { "live" } else { "dead" });
        markup
            .heading("Inlined")
            .text(&format!(" into {holders} before the link, and its code is {life} in "))
            .code(link);
    }
    if let Some(link) = &definition.live_in {
        markup.heading("Live").text(" in ").code(link);
    }
    markup.heading("Impact").text(&format!(": {}", reach(definition)));
}

fn imports(markup: &mut Markup, glance: &Glance, is_about_all_modules: bool) {
    let Glance { explained, importers, other_users, .. } = glance;
    if !explained.imports.is_empty() {
        markup.heading("Imported");
        if is_about_all_modules {
            markup.text(&format!(" by {}", count(importers.len(), "module")));
        }
    }
    for import in &explained.imports {
        markup.item().text("into ").code(short_module(&import.into));
        if let Some(edge) = import.chain.last() {
            markup.text(" for ").code(&edge.caller);
            numbers(edge).iter().enumerate().for_each(|(position, number)| {
                markup.text(if position == 0 { ": " } else { ", " }).text(number);
            });
        }
    }
    if is_about_all_modules && importers.len() > explained.imports.len() {
        let rest = importers.iter().filter(|module| explained.imports.iter().all(|it| it.into != **module));
        markup.item().text(&format!("also into {}", list(&rest.map(|it| short_module(it)).collect_vec())));
    }
    if !explained.refusals.is_empty() || explained.imports.is_empty() {
        markup.heading("Not imported");
        if is_about_all_modules && !explained.refusals.is_empty() {
            let though = if importers.is_empty() { " anywhere, though used" } else { "" };
            markup.text(&format!("{though} by {}", count(*other_users, "module")));
        }
    }
    for refusal in &explained.refusals {
        markup.item().text("into ").code(short_module(&refusal.into)).text(&format!(": {}", reason(refusal)));
    }
    markup.items(&explained.notes);
}

fn liveness(
    markup: &mut Markup,
    link: &str,
    LivenessAnswer { live, chain, root, notes, .. }: &LivenessAnswer,
) {
    match live {
        true => markup.heading("Live"),
        false => markup.heading("Dead").text(" in ").code(link),
    };
    match (&chain[..], root) {
        ([_], Some(why)) => {
            markup.text(&format!(": {why}"));
        }
        (chain, _) => {
            let hidden = 1..(chain.len() + 1).saturating_sub(MOST_STEPS - 1);
            for (position, step) in chain.iter().enumerate() {
                match position {
                    0 => markup.text(": ").code(&step.name),
                    1 if hidden.len() > 1 => markup.text(&format!(" → {} more", hidden.len())),
                    _ if hidden.len() > 1 && hidden.contains(&position) => markup,
                    _ => markup.text(" → ").code(&step.name),
                };
            }
        }
    }
    markup.items(notes);
}

/// Of what the compiler already knew, only that about the function as a whole.
fn attributes(markup: &mut Markup, glance: &Glance) {
    let gained = glance.attributes.iter().filter(|fact| fact.source != FactSource::Stated).collect_vec();
    if !gained.is_empty() {
        markup.heading("Propagated attributes");
    }
    for part in gained.iter().map(|fact| &fact.of).unique() {
        let facts = gained.iter().filter(|fact| fact.of == *part).map(|fact| &fact.fact).join(" ");
        let origin = if part.starts_with("argument") { ", in every call" } else { "" };
        markup.item().text(&format!("{part}{origin}: ")).code(&facts);
    }
    let stated =
        glance.attributes.iter().filter(|fact| fact.source == FactSource::Stated && fact.of == "function");
    let stated = stated.map(|fact| &fact.fact).join(" ");
    if !stated.is_empty() {
        markup.heading("Stated attributes").text(": ").code(&stated);
    }
}
