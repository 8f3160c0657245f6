//! Says in words why a name fared as it did.

use bstr::ByteSlice;
use thindb_bitcode::{LtoKind, SymbolFlags};

use super::link::Link;
use super::mention::{Action, Origin, Traits};
use super::names::NameId;
use super::settle::Export;
use super::state::{Kind, Marks, Source, State};
use super::timeline::Event;
use crate::OutputKind;

impl Link {
    /// `None` if nothing outside the summaries needs the name.
    pub fn why_preserved(&self, name: NameId) -> Option<String> {
        if self.output == OutputKind::Relocatable {
            return Some("-r keeps every symbol".into());
        }
        let events = self.histories.of(name);
        let mut state = State::default();
        let keeper = events.iter().find(|event| {
            self.step(&mut state, event);
            state.has(Marks::USED_IN_REGULAR_OBJECT | Marks::REFERENCED_AFTER_WRAP)
        });
        (keeper.map(|event| self.describe_keeper(name, event)))
            .or_else(|| self.why_exported(name))
            .or_else(|| events.iter().find_map(|event| self.why_bitcode_keeps(event)))
    }

    /// The native file whose definition wins.
    pub fn defined_in(&self, name: NameId) -> Option<String> {
        let state = self.settle(name).ok()?;
        let is_native = matches!(state.origin, Origin::Object | Origin::SharedLibrary);
        (is_native && (state.is_defined_or_common() || state.kind == Kind::Shared))
            .then(|| self.file(state.source.file).to_string())
    }

    fn describe_keeper(&self, name: NameId, event: &Event) -> String {
        let is_required = self.histories.of(name).iter().any(|event| event.fact.action == Action::Require);
        let reason = match event.fact.action {
            _ if event.fact.origin != Origin::Linker => return self.describe_mention(event),
            Action::Enter => "it is the entry symbol",
            Action::MatchGlob => "--undefined-glob matches it",
            Action::ReferFromScript => "a linker script or --defsym refers to it",
            Action::KeepIfDefined if is_required => "-u or EXTERN names it",
            Action::KeepIfDefined => "it is the -init or -fini function",
            Action::KeepAfterWrap => "--wrap redirects references to it",
            _ => "the linker defines it",
        };
        reason.into()
    }

    fn describe_mention(&self, event: &Event) -> String {
        let verb = if event.fact.action == Action::Refer { "refers to" } else { "also defines" };
        format!("{} {verb} it", self.file(self.timeline.source(event).file))
    }

    fn why_exported(&self, name: NameId) -> Option<String> {
        match self.export(name, &self.settle(name).ok()?).ok()? {
            Export::Local | Export::No => None,
            Export::WithEverything if self.output == OutputKind::SharedLibrary => {
                Some("-shared exports it".into())
            }
            Export::WithEverything => Some("--export-dynamic exports it".into()),
            Export::Listed => Some("a dynamic list or --export-dynamic-symbol exports it".into()),
            Export::ForSharedLibrary => {
                let event =
                    self.histories.of(name).iter().find(|it| it.fact.origin == Origin::SharedLibrary)?;
                Some(self.describe_mention(event))
            }
        }
    }

    fn why_bitcode_keeps(&self, event: &Event) -> Option<String> {
        if event.fact.origin != Origin::Bitcode || matches!(event.fact.action, Action::Offer | Action::Claim)
        {
            return None;
        }
        let source @ Source { symbol, .. } = self.timeline.source(event);
        let (file, traits) = (self.file(source.file), event.fact.traits);
        let module = file.module()?;
        Some(if self.is_in_bounded_section(source, traits) {
            format!("a __start_ or __stop_ symbol names its section {}", file.section(symbol).as_bstr())
        } else if file.ir_name(symbol).is_empty() {
            format!("assembly in {file} names it")
        } else if module.symbols.symbols[symbol as usize].flags.contains(SymbolFlags::USED) {
            format!("{file} marks it as used")
        } else if traits.contains(Traits::USED) {
            "it is a runtime library call".into()
        } else if module.kind == LtoKind::Unsummarized {
            format!("{file}, which has no summary, names it")
        } else if file.ir_name(symbol).starts_with(b"\x01") {
            format!("{file} names it through an assembler label")
        } else {
            return None;
        })
    }
}
