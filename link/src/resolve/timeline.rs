//! The order in which lld meets every mention, seen by file and by name.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;
use thindb_bitcode::LtoKind;

use super::discovery::FileId;
use super::mention::{Action, Fact, Mention, Origin, Traits};
use super::names::NameId;
use super::state::Source;

#[derive(Default)]
pub(super) struct Timeline {
    /// Indexed by [`Time`].
    pub moments: Vec<Moment>,
    /// Indexed by [`FileId`].
    pub files: Vec<Progress>,
    pub linker_mentions: Vec<Mention>,
    /// Link order: objects, bitcode and shared libraries.
    pub linked: Vec<FileId>,
}

pub(super) type Time = u32;

/// A run of one file's mentions that no extraction interrupts.
#[derive(Clone)]
pub(super) struct Moment {
    pub file: FileId,
    pub pass: Pass,
    pub symbols: Range<u32>,
    /// The lazy file that the last mention pulls in.
    pub extracts: Option<FileId>,
}

pub(super) struct Progress {
    pub mentions: Arc<Vec<Mention>>,
    pub moments: SmallVec<Time, 4>,
    /// In link order.
    pub position: Option<u32>,
    /// For bitcode. A copy, to spare every symbol a look at its module.
    pub lto_kind: Option<LtoKind>,
}

/// One of lld's walks over a file's symbols.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pass {
    Offers,
    Definitions,
    References,
    /// For shared libraries and the linker.
    Everything,
}

impl Pass {
    /// What the pass makes of a mention, if anything.
    #[inline]
    pub fn take(self, fact: Fact) -> Option<Fact> {
        match (self, fact.action) {
            (Self::Offers, Action::Define | Action::DefineCommon) => {
                Some(Fact { action: Action::Offer, traits: fact.traits & Traits::VERSION, ..fact })
            }
            (Self::Definitions, Action::Define | Action::DefineCommon | Action::Claim)
            | (Self::References, Action::Refer)
            | (Self::Everything, _) => Some(fact),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Event {
    pub time: Time,
    pub symbol: u32,
    pub fact: Fact,
}

impl Timeline {
    pub fn mentions(&self, file: FileId) -> &[Mention] {
        self.files.get(file.index()).map_or(&self.linker_mentions, |progress| &progress.mentions)
    }

    pub fn source(&self, event: &Event) -> Source {
        Source { file: self.moments[event.time as usize].file, symbol: event.symbol }
    }

    /// The file that was extracted upon this event.
    pub fn extracted_at(&self, event: &Event) -> Option<FileId> {
        let moment = &self.moments[event.time as usize];
        moment.extracts.filter(|_| event.symbol + 1 == moment.symbols.end)
    }

    pub fn events_at(&self, time: Time) -> impl Iterator<Item = (NameId, Event)> {
        let Moment { file, pass, symbols, .. } = &self.moments[time as usize];
        let mentions = &self.mentions(*file)[symbols.start as usize..symbols.end as usize];
        mentions.iter().zip(symbols.clone()).filter_map(move |(mention, symbol)| {
            Some((mention.name, Event { time, symbol, fact: pass.take(mention.fact)? }))
        })
    }
}

/// Each name's events, in order.
#[derive(Default)]
pub(super) struct Histories {
    events: Vec<Event>,
    /// Where each name's events start, and where the last one's end.
    bounds: Vec<u32>,
    /// The histories that repairs have changed.
    edited: HashMap<NameId, Vec<Event>>,
}

impl Histories {
    pub fn new(timeline: &Timeline, names: usize) -> Self {
        let all = || (0..timeline.moments.len() as Time).flat_map(|time| timeline.events_at(time));
        // A counting sort. Until it ends, a name's cursor sits where its upper bound will be.
        let mut bounds = vec![0u32; names + 1];
        all().for_each(|(name, _)| bounds[name.index() + 1] += 1);
        let mut total = 0;
        for bound in &mut bounds {
            (*bound, total) = (total, total + *bound);
        }
        let fact = Fact { action: Action::Claim, origin: Origin::Linker, traits: Traits::empty() };
        let mut events = vec![Event { time: 0, symbol: 0, fact }; total as usize];
        all().for_each(|(name, event)| {
            let cursor = &mut bounds[name.index() + 1];
            events[*cursor as usize] = event;
            *cursor += 1;
        });
        Self { events, bounds, edited: HashMap::new() }
    }

    pub fn of(&self, name: NameId) -> &[Event] {
        self.edited.get(&name).map_or_else(|| self.original(name), Vec::as_slice)
    }

    pub fn replace(
        &mut self,
        name: NameId,
        old: impl Iterator<Item = Event>,
        new: impl Iterator<Item = Event>,
    ) {
        let mut events = self.edited.remove(&name).unwrap_or_else(|| self.original(name).into());
        let position = |events: &[Event], event: Event| {
            events.partition_point(|other| (other.time, other.symbol) < (event.time, event.symbol))
        };
        for event in old {
            events.remove(position(&events, event));
        }
        for event in new {
            events.insert(position(&events, event), event);
        }
        self.edited.insert(name, events);
    }

    fn original(&self, name: NameId) -> &[Event] {
        match self.bounds.get(name.index()..name.index() + 2) {
            Some(&[start, end]) => &self.events[start as usize..end as usize],
            _ => &[],
        }
    }
}
