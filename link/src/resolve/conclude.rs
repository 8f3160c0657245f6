//! Turns a name's fate into a [`Resolution`] for each bitcode symbol: first the bits that lld hands to LTO,
//! then the conclusions that LTO draws from them.

use bstr::ByteSlice;
use thindb_bitcode::{LtoKind, without_escape};

use super::link::Link;
use super::mention::{Action, Origin, Traits};
use super::names::NameId;
use super::settle::Export;
use super::state::{Kind, Marks, Source, State};
use crate::error::{Result, unmodelled};
use crate::{OutputKind, Resolution};

/// One symbol of a linked bitcode file.
#[derive(Clone, Copy)]
pub(super) struct Resolved {
    pub source: Source,
    pub resolution: Resolution,
    position: u32,
    lto_kind: LtoKind,
    is_definition: bool,
    traits: Traits,
}

impl Link {
    /// Fills `symbols` with all the bitcode symbols of this name.
    pub fn conclude(&self, name: NameId, state: &State, symbols: &mut Vec<Resolved>) -> Result<()> {
        self.gather(name, symbols);
        if symbols.is_empty() {
            return Ok(());
        }
        let export = self.export(name, state)?;
        self.resolve_as_lld(state, export, symbols);
        let is_dynamic = export.is_exported() || (self.exports_everything && export != Export::Local);
        if !state.has(Marks::DEFAULT_VERSION) {
            return self.conclude_as_lto(symbols, is_dynamic);
        }
        // To LTO, `name` and `name@@VERSION` are unrelated.
        let spelling = |symbol: &Resolved| self.file(symbol.source.file).spelling(symbol.source.symbol);
        symbols.sort_by_key(spelling);
        let mut groups = symbols.chunk_by_mut(|left, right| spelling(left) == spelling(right));
        groups.try_for_each(|group| self.conclude_as_lto(group, is_dynamic))
    }

    pub fn is_in_bounded_section(&self, source: Source, traits: Traits) -> bool {
        let has_section = traits.contains(Traits::UNCOMMON);
        !self.bounded_sections.is_empty() && {
            let section = if has_section { self.file(source.file).section(source.symbol) } else { b"" };
            self.bounded_sections.contains(section.as_bstr())
        }
    }

    /// In the order in which LTO receives them.
    fn gather(&self, name: NameId, symbols: &mut Vec<Resolved>) {
        symbols.clear();
        for event in self.histories.of(name) {
            let fact = event.fact;
            if fact.origin != Origin::Bitcode || matches!(fact.action, Action::Offer | Action::Claim) {
                continue;
            }
            let source = self.timeline.source(event);
            let progress = &self.timeline.files[source.file.index()];
            if let (Some(position), Some(lto_kind)) = (progress.position, progress.lto_kind) {
                let (resolution, is_definition) = (Resolution::empty(), fact.action != Action::Refer);
                symbols.push(Resolved {
                    source,
                    resolution,
                    position,
                    lto_kind,
                    is_definition,
                    traits: fact.traits,
                });
            }
        }
        symbols.sort_unstable_by_key(|symbol| (symbol.position, symbol.source.symbol));
    }

    fn resolve_as_lld(&self, state: &State, export: Export, symbols: &mut [Resolved]) {
        let is_executable =
            matches!(self.output, OutputKind::Executable | OutputKind::PositionIndependentExecutable);
        let is_final = state.kind == Kind::Defined
            && !state.has(Marks::ABSOLUTE)
            && (is_executable || !state.has_default_visibility());
        let is_visible = self.output == OutputKind::Relocatable
            || state.has(Marks::USED_IN_REGULAR_OBJECT | Marks::REFERENCED_AFTER_WRAP);
        // lld forgets a definition once it has handed it to LTO, so later symbols see an undefined name.
        let mut handed_over = false;
        for symbol in symbols {
            let prevails = !handed_over && symbol.is_definition && symbol.source.file == state.source.file;
            let is_visible = is_visible
                || (prevails && export.is_exported())
                || self.is_in_bounded_section(symbol.source, symbol.traits);
            symbol.resolution.set(Resolution::PREVAILING, prevails);
            symbol.resolution.set(Resolution::FINAL_DEFINITION, is_final && !handed_over);
            symbol.resolution.set(Resolution::VISIBLE_TO_REGULAR_OBJECT, is_visible);
            symbol.resolution.set(Resolution::LINKER_REDEFINED, state.has(Marks::REDEFINED));
            handed_over |= prevails;
        }
    }

    /// `symbols` share one spelling.
    fn conclude_as_lto(&self, symbols: &mut [Resolved], is_dynamic: bool) -> Result<()> {
        let traits = symbols.iter().fold(Traits::empty(), |all, symbol| all | symbol.traits);
        let chosen = traits.contains(Traits::HAS_OTHER_IR_NAME).then(|| self.choose_ir_name(symbols));
        let is_pinned = traits.contains(Traits::USED) || chosen.is_some_and(|(_, disputed)| disputed);
        let mut conclusions = conclusions(symbols, is_pinned);
        if traits.contains(Traits::PERHAPS_USED) && conclusions != self::conclusions(symbols, true) {
            let Source { file, symbol } = symbols[0].source;
            let (file, name) = (self.file(file), self.file(file).spelling(symbol).as_bstr());
            return Err(unmodelled!("{file}: {name} may be a runtime library call on its target"));
        }
        conclusions.set(Resolution::EXPORT_DYNAMIC, is_dynamic);

        // They attach to the GUID of the chosen name, which ignores a leading `\1`.
        for symbol in symbols {
            let is_same = |(name, _): (&[u8], _)| {
                !name.is_empty() && without_escape(self.ir_name(symbol)) == without_escape(name)
            };
            if chosen.is_none_or(is_same) {
                symbol.resolution |= conclusions;
            }
        }
        Ok(())
    }

    /// The prevailing symbol's IR name, or else the first one; and whether a symbol differed from the choice
    /// that stood at its turn.
    fn choose_ir_name(&self, symbols: &[Resolved]) -> (&[u8], bool) {
        let (mut chosen, mut is_settled, mut is_disputed): (&[u8], _, _) = (b"", false, false);
        for symbol in symbols {
            let prevails = symbol.resolution.contains(Resolution::PREVAILING);
            if prevails || (!is_settled && chosen.is_empty()) {
                chosen = self.ir_name(symbol);
            }
            is_settled |= prevails;
            is_disputed |= chosen != self.ir_name(symbol);
        }
        (chosen, is_disputed)
    }

    fn ir_name(&self, symbol: &Resolved) -> &[u8] {
        self.file(symbol.source.file).ir_name(symbol.source.symbol)
    }
}

/// `is_pinned` says that the name is visible outside the summaries whatever the resolutions.
fn conclusions(symbols: &[Resolved], is_pinned: bool) -> Resolution {
    let any = symbols.iter().fold(Resolution::empty(), |all, symbol| all | symbol.resolution);
    if !any.contains(Resolution::PREVAILING) {
        return Resolution::PREVAILS_ELSEWHERE;
    }
    // All full-LTO modules are merged into one partition.
    let partition =
        |it: &Resolved| matches!(it.lto_kind, LtoKind::Thin | LtoKind::Split).then_some(it.position);
    let spans_partitions = symbols.iter().any(|symbol| partition(symbol) != partition(&symbols[0]));
    let escapes_summaries = symbols.iter().any(|symbol| symbol.lto_kind == LtoKind::Unsummarized);
    let is_visible = is_pinned || any.contains(Resolution::VISIBLE_TO_REGULAR_OBJECT);
    let mut conclusions = Resolution::empty();
    conclusions.set(Resolution::PRESERVED, is_visible || escapes_summaries);
    conclusions.set(
        Resolution::CROSS_MODULE,
        is_visible || spans_partitions || any.contains(Resolution::LINKER_REDEFINED),
    );
    conclusions
}
