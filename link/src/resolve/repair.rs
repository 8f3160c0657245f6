//! Takes in an edit without replaying the link.
//!
//! The edited file's new mentions are put into the moments of its old ones, and the names whose histories now
//! differ are folded again. If each still extracts the same files at the same events, a replay would have
//! gone exactly as before, so only those names' resolutions can have changed.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use super::discovery::{self, FileId};
use super::file::LinkFile;
use super::mention::{Action, Mention, Traits};
use super::names::NameId;
use super::outcome::{self, Outcome};
use super::state::State;
use super::timeline::{Event, Moment};
use crate::{CommandLine, Files, LinkError};

/// The edit needs a replay, and the outcome is good for nothing else now.
pub(super) struct NeedsReplay(pub &'static str);

/// An error may be due to the edits not yet taken in. If it is real, the replay will find it again.
impl From<LinkError> for NeedsReplay {
    fn from(_: LinkError) -> Self {
        Self("the link may have become invalid")
    }
}

type Repaired<T = ()> = Result<T, NeedsReplay>;

impl Outcome {
    /// Returns the files whose content, place or resolutions have changed.
    pub fn repair(
        &mut self,
        inputs: &[PathBuf],
        command: &CommandLine,
        source: &mut dyn Files,
    ) -> Repaired<BTreeSet<FileId>> {
        let mut listings = BTreeSet::new();
        for path in inputs {
            listings
                .extend(self.link.readers.get(path).ok_or(NeedsReplay("a script changed"))?.iter().copied());
        }
        let mut changed = BTreeSet::new();
        for listing in listings {
            let listing = &self.link.listings[listing];
            let files = listing.expand(&*discovery::load(&listing.path, source)?, command, source)?;
            if files.len() != listing.files.len() {
                return Err(NeedsReplay("an archive gained or lost members"));
            }
            for (id, file) in listing.files.clone().zip(files) {
                self.replace_file(FileId(id as u32), file, &mut changed)?;
            }
        }
        Ok(changed)
    }

    fn replace_file(&mut self, id: FileId, file: LinkFile, changed: &mut BTreeSet<FileId>) -> Repaired {
        let old = self.link.file(id);
        if !old.has_same_role(&file) {
            return Err(NeedsReplay("a file's name, kind, target or libraries changed"));
        }
        if old.unit.digest == file.unit.digest && old.member == file.member {
            return Ok(());
        }
        changed.insert(id);
        let has_same_symbols = old.unit.digest == file.unit.digest
            || old.module().zip(file.module()).is_some_and(|(old, new)| old.symbols == new.symbols);
        // Even the order of such names matters, since lld extracts in the order of its symbol table.
        let mut globs = self.link.undefined_globs.iter();
        if !has_same_symbols && globs.any(|glob| old.names().chain(file.names()).any(|it| glob.matches(it))) {
            return Err(NeedsReplay("a file with a name for --undefined-glob changed"));
        }
        let mentions = (!has_same_symbols).then(|| file.mentions(&file.draft(), &mut self.link.names));
        let old_events = mentions.is_some().then(|| self.events(id));
        if let Some(mentions) = mentions {
            // The file and its mentions change together, since a replay reuses them as a pair.
            let moments = self.retime(id, &mentions)?;
            let timeline = &mut self.link.timeline;
            for (&time, moment) in timeline.files[id.index()].moments.iter().zip(moments) {
                timeline.moments[time as usize] = moment;
            }
            timeline.files[id.index()].mentions = Arc::clone(&mentions);
        }
        self.link.files[id.index()] = file;
        let Some(old_events) = old_events else { return Ok(()) };
        let names = self.rewrite_histories(id, &old_events)?;
        names.into_iter().try_for_each(|name| self.resolve_again(name, changed))
    }

    /// The file's moments, if each extraction that it caused can still be caused by the same name.
    fn retime(&self, id: FileId, mentions: &[Mention]) -> Repaired<Vec<Moment>> {
        let timeline = &self.link.timeline;
        let mut moments: Vec<Moment> = Vec::new();
        for &time in &timeline.files[id.index()].moments {
            let old = &timeline.moments[time as usize];
            let start =
                moments.last().filter(|last| last.pass == old.pass).map_or(0, |last| last.symbols.end);
            let mut end = mentions.len() as u32;
            if old.extracts.is_some() {
                let cause = timeline.mentions(id)[old.symbols.end as usize - 1].name;
                let is_cause = |it: &Mention| it.name == cause && old.pass.take(it.fact).is_some();
                let found = mentions[start as usize..].iter().position(is_cause);
                end =
                    start + 1 + found.ok_or(NeedsReplay("the cause of an extraction moved or went"))? as u32;
            }
            moments.push(Moment { symbols: start..end, ..old.clone() });
        }
        Ok(moments)
    }

    /// Sorted by name, and then in order.
    fn events(&self, id: FileId) -> Vec<(NameId, Event)> {
        let timeline = &self.link.timeline;
        let moments = timeline.files[id.index()].moments.iter();
        let mut events: Vec<_> = moments.flat_map(|&time| timeline.events_at(time)).collect();
        events.sort_by_key(|&(name, _)| name);
        events
    }

    /// Returns the names to resolve again. The other symbols of the file keep their resolutions.
    fn rewrite_histories(&mut self, id: FileId, old_events: &[(NameId, Event)]) -> Repaired<Vec<NameId>> {
        let new_events = self.events(id);
        let resolutions = &mut self.resolutions[id.index()];
        let old_resolutions = mem::replace(resolutions, outcome::blank(&self.link, id.index()));
        let mut names = Vec::new();
        let (mut old_rest, mut new_rest) = (old_events, &new_events[..]);
        while let Some(name) = old_rest.iter().take(1).chain(new_rest.first()).map(|&(name, _)| name).min() {
            let (old, new) = (take_events(&mut old_rest, name), take_events(&mut new_rest, name));
            let is_alike =
                old.clone().map(|it| (it.time, it.fact)).eq(new.clone().map(|it| (it.time, it.fact)));
            if (!is_alike && self.link.names.is_entangled(name))
                || self.version_may_match_glob(name, old.clone().chain(new.clone()))
            {
                return Err(NeedsReplay("a name that bears on others changed"));
            }
            // With several symbols of one name, their order within the file matters too.
            let mut symbols = old
                .clone()
                .zip(new.clone())
                .filter(|(it, _)| !matches!(it.fact.action, Action::Offer | Action::Claim));
            let (only_symbol, another) = (symbols.next(), symbols.next());
            if !is_alike || another.is_some() || !new.clone().all(|event| event.fact.is_complete()) {
                names.push(name);
            } else if let Some((old, new)) = only_symbol {
                self.resolutions[id.index()][new.symbol as usize] = old_resolutions[old.symbol as usize];
            }
            if !old.clone().eq(new.clone()) {
                self.link.histories.replace(name, old, new);
            }
        }
        Ok(names)
    }

    fn version_may_match_glob(&self, name: NameId, events: impl Iterator<Item = Event>) -> bool {
        !self.link.undefined_globs.is_empty()
            && events
                .chain(self.link.histories.of(name).iter().copied())
                .any(|event| event.fact.traits.contains(Traits::DEFAULT_VERSION))
    }

    fn resolve_again(&mut self, name: NameId, changed: &mut BTreeSet<FileId>) -> Repaired {
        let link = &self.link;
        let mut state = State::default();
        if link
            .histories
            .of(name)
            .iter()
            .any(|it| link.step(&mut state, it) != link.timeline.extracted_at(it))
        {
            return Err(NeedsReplay("extraction changed"));
        }
        let state = link.settle(name)?;
        if !state.takes_version() && self.witnesses.contains(&name) {
            return Err(NeedsReplay("a version script lost a symbol"));
        }
        let mut symbols = Vec::new();
        link.conclude(name, &state, &mut symbols)?;
        for symbol in symbols {
            let slot = &mut self.resolutions[symbol.source.file.index()][symbol.source.symbol as usize];
            if mem::replace(slot, symbol.resolution) != symbol.resolution {
                changed.insert(symbol.source.file);
            }
        }
        Ok(())
    }
}

/// Splits off the events at the front that belong to `name`.
fn take_events<'a>(
    events: &mut &'a [(NameId, Event)],
    name: NameId,
) -> impl Iterator<Item = Event> + Clone + use<'a> {
    let taken;
    (taken, *events) = events.split_at(events.iter().take_while(|(other, _)| *other == name).count());
    taken.iter().map(|&(_, event)| event)
}
