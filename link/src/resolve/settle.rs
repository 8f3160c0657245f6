//! Decides one name's fate from its history: whose definition stands, and whether it is exported.

use bstr::ByteSlice;

use super::link::Link;
use super::mention::{Action, Origin, Traits};
use super::names::NameId;
use super::patterns::Verdict;
use super::state::{Kind, Marks, Source, State};
use super::timeline::Event;
use crate::OutputKind;
use crate::error::{Result, invalid, unmodelled};
use crate::input::Binding;

/// How the dynamic symbol table treats a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Export {
    /// Hidden, or localised by a version script or `--exclude-libs`.
    Local,
    No,
    ForSharedLibrary,
    Listed,
    WithEverything,
}

impl Export {
    pub fn is_exported(self) -> bool {
        !matches!(self, Self::Local | Self::No)
    }
}

impl Link {
    /// The state in which LTO finds the name. Fails where lld would.
    pub fn settle(&self, name: NameId) -> Result<State> {
        let events = self.histories.of(name);
        let late = events.iter().rev().take_while(|event| event.fact.action.is_late()).count();
        let (early, late) = events.split_at(events.len() - late);
        let mut state = State::default();
        for event in early {
            self.step(&mut state, event);
        }
        if state.has(Marks::THREAD_LOCAL) {
            self.check_thread_local(name, &state, early)?;
        }
        if state.kind == Kind::Defined {
            // Only a native definition goes down with its comdat.
            if state.origin == Origin::Object && self.is_discarded(state.source) {
                state.kind = Kind::Undefined;
            } else if !self.allows_duplicates {
                self.check_duplicates(name, &state, early)?;
            }
        }
        for event in late {
            let text = self.text(name).as_bstr();
            match event.fact.action {
                Action::ReserveOffsetTable if state.kind == Kind::Defined => {
                    return Err(invalid!("only the linker may define {text}"));
                }
                Action::ReserveForTarget
                    if early.iter().any(|event| event.fact.origin == Origin::Bitcode) =>
                {
                    return Err(unmodelled!(
                        "bitcode names {text}, which the linker may define on this target"
                    ));
                }
                _ => self.step(&mut state, event),
            };
        }
        if state.has(Marks::VERSIONED)
            && state.kind == Kind::Defined
            && self.output == OutputKind::SharedLibrary
        {
            self.check_version(name, &state)?;
        }
        Ok(state)
    }

    pub fn export(&self, name: NameId, state: &State) -> Result<Export> {
        if state.has(Marks::HIDDEN) || self.is_localised(name, state)? {
            return Ok(Export::Local);
        }
        let is_wanted = state.has(Marks::USED_IN_REGULAR_OBJECT) || !state.has(Marks::MAY_OMIT);
        let list = &self.export_rules.dynamic_list;
        Ok(if self.exports_everything && state.is_defined_or_common() && is_wanted {
            Export::WithEverything
        } else if state.has(Marks::IN_SHARED_LIBRARY) && !self.is_excluded(state) {
            Export::ForSharedLibrary
        } else if state.takes_version()
            && list.judge(|| self.text(name), state, Verdict::Local)? == Verdict::Global
        {
            Export::Listed
        } else {
            Export::No
        })
    }

    /// A version script overrules `--exclude-libs`.
    fn is_localised(&self, name: NameId, state: &State) -> Result<bool> {
        let default = if self.is_excluded(state) { Verdict::Local } else { Verdict::Global };
        let versions = &self.export_rules.versions;
        Ok(state.takes_version() && versions.judge(|| self.text(name), state, default)? == Verdict::Local)
    }

    fn is_excluded(&self, state: &State) -> bool {
        let is_from_file = state.is_defined_or_common() && state.origin != Origin::Linker;
        is_from_file && self.export_rules.excludes(self.file(state.source.file))
    }

    /// Whether the symbol belongs to a comdat that an earlier file has claimed.
    fn is_discarded(&self, source: Source) -> bool {
        let mention = self.timeline.mentions(source.file)[source.symbol as usize];
        let signature = match mention.fact.traits {
            traits if traits.contains(Traits::CLAIMS_COMDAT) => Some(mention.name),
            traits if traits.contains(Traits::IN_OTHER_COMDAT) => {
                self.file(source.file).comdat(source.symbol).and_then(|signature| self.names.find(signature))
            }
            _ => None,
        };
        let mut events = signature.into_iter().flat_map(|signature| self.histories.of(signature));
        let first_claim = events.find(|event| event.fact.traits.contains(Traits::CLAIMS_COMDAT));
        first_claim.is_some_and(|claim| self.timeline.source(claim).file != source.file)
    }

    fn check_duplicates(&self, name: NameId, state: &State, events: &[Event]) -> Result<()> {
        for event in events
            .iter()
            .filter(|it| it.fact.action == Action::Define && !it.fact.traits.contains(Traits::WEAK))
        {
            let source = self.timeline.source(event);
            let value = |source: Source| self.file(source.file).absolute_value(source.symbol);
            let is_harmless = source.file == state.source.file
                || event.fact.origin == Origin::SharedLibrary
                || (event.fact.origin == Origin::Object && state.binding == Binding::Weak)
                || self.is_discarded(source)
                || value(source).is_some_and(|own| own != 0 && Some(own) == value(state.source))
                // Old 32-bit glibc defines this in several objects, and lld lets it.
                || self.text(name) == b"__x86.get_pc_thunk.bx";
            if !is_harmless {
                let (first, second) = (self.file(state.source.file), self.file(source.file));
                return Err(invalid!(
                    "duplicate symbol {}, in {first} and {second}",
                    self.text(name).as_bstr()
                ));
            }
        }
        Ok(())
    }

    fn check_thread_local(&self, name: NameId, state: &State, events: &[Event]) -> Result<()> {
        let disagrees =
            |it: &&Event| it.fact.origin == Origin::Object && it.fact.traits.contains(Traits::ORDINARY_TYPE);
        let Some(event) = events.iter().find(disagrees) else { return Ok(()) };
        let (first, second) = (self.file(state.source.file), self.file(self.timeline.source(event).file));
        Err(invalid!("{} is thread-local in {first} but not in {second}", self.text(name).as_bstr()))
    }

    /// A shared library can only define a symbol in a version that its version script declares.
    fn check_version(&self, name: NameId, state: &State) -> Result<()> {
        let by_files = self.histories.of(name).iter().filter(|event| event.fact.origin != Origin::Linker);
        let versioned = by_files.filter(|event| event.fact.traits.contains(Traits::VERSIONED));
        let is_known = |spelling: &&[u8]| {
            let (_, version) = spelling.split_once_str("@").unwrap_or_default();
            version.is_empty()
                || self.export_rules.defines_version(version.strip_prefix(b"@").unwrap_or(version))
        };
        let spellings =
            versioned.map(|event| self.file(self.timeline.source(event).file).spelling(event.symbol));
        let (known, unknown): (Vec<_>, Vec<_>) = spellings.partition(is_known);
        match unknown.first() {
            None => Ok(()),
            Some(_) if self.is_localised(name, state)? => Ok(()),
            Some(spelling) if known.is_empty() => {
                Err(invalid!("no version script declares the version of {}", spelling.as_bstr()))
            }
            Some(spelling) => Err(unmodelled!("{} is one of several default versions", spelling.as_bstr())),
        }
    }
}
