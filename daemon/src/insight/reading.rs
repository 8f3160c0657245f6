//! Reads what an editor needs beside the daemon's own thread, so that opening a file holds up no link.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread;

use hashbrown::HashSet;
use itertools::Itertools;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use thindb_backend::BACKGROUND_NICENESS;
use thindb_db::{Store, Value};
use thindb_link::Digest;
use thindb_queries::attributes::LocalFacts;
use thindb_queries::debug_info::{ModuleTypes, Outline};

use super::State;
use crate::extract::Extract;
use crate::inputs::Bytes;
use crate::subject::Subject;

/// This much bitcode takes about a third of a second, and is read on the spot.
const MOST_BYTES_AT_ONCE: u64 = 16 << 20;
const MOST_UNSAVED_EXTRACTS: usize = 4096;
const NEEDED: [Reader; 3] =
    [Reader::of::<Outline>(), Reader::of::<ModuleTypes>(), Reader::of::<LocalFacts>()];

#[derive(Default)]
pub struct Reading {
    /// What the latest job had to read, and no answer has taken up yet. It is not tried again, so that a full disk
    /// cannot keep an editor waiting.
    tried: HashSet<Digest>,
    job: Option<Job>,
}

struct Job {
    modules: HashSet<Digest>,
    extracts: Receiver<Extracted>,
}

struct Reader {
    kind: &'static str,
    read: fn(&[u8]) -> Option<Arc<dyn Value>>,
}

type Extracted = (&'static str, (Digest, Arc<dyn Value>));

impl Reading {
    /// Whether the link has too much to read on the spot. It is then being read, or next in line.
    pub fn is_behind(&mut self, subject: &Subject<'_>, state: &State) -> bool {
        let mut known: HashSet<Digest> = state.outlines.digests().collect();
        self.tried.retain(|digest| !known.contains(digest));
        known.extend(&self.tried);
        let modules = subject.resolver.modules().iter();
        let new = modules.filter(|module| !known.contains(&module.unit.digest)).collect_vec();
        if self.job.as_ref().is_some_and(|job| new.iter().any(|it| job.modules.contains(&it.unit.digest))) {
            return true;
        }
        let mut unread =
            new.iter().map(|module| (module.unit.digest, subject.inputs.bytes(module))).collect_vec();
        if is_much(&unread) {
            // Another question may have just read them.
            subject.store.flush().ok();
            let kinds = NEEDED.map(|reader| reader.kind);
            unread.retain(|&(digest, _)| !subject.store.has_extracts(&kinds, digest).unwrap_or(false));
        }
        let is_behind = is_much(&unread);
        if is_behind && self.job.is_none() {
            self.job = Some(Job::start(unread));
        }
        is_behind
    }

    /// Saves what has been read. Returns whether that was the last of it.
    pub fn save(&mut self, store: &Store) -> bool {
        let Some(job) = &self.job else { return false };
        let mut extracts = Vec::new();
        let end = loop {
            match job.extracts.try_recv() {
                Ok(extract) => extracts.push(extract),
                Err(end) => break end,
            }
        };
        for (kind, extracts) in extracts.into_iter().into_group_map() {
            store.save_extracts(kind, extracts);
        }
        let Some(job) = self.job.take_if(|_| end == TryRecvError::Disconnected) else { return false };
        self.tried = job.modules;
        store.flush().ok();
        true
    }
}

impl Job {
    /// It ignores failures. The question will meet them for itself, and can report them.
    fn start(unread: Vec<(Digest, Bytes)>) -> Self {
        let modules = unread.iter().map(|&(digest, _)| digest).collect();
        let (sender, extracts) = mpsc::sync_channel(MOST_UNSAVED_EXTRACTS);
        thread::spawn(move || {
            // On Linux this holds for the calling thread, and for those that it starts.
            rustix::process::nice(BACKGROUND_NICENESS).ok();
            // In the shared pool, a link's work would queue behind all of this.
            let Ok(pool) = ThreadPoolBuilder::new().build() else { return };
            let modules = unread.par_iter().with_max_len(1);
            pool.install(|| modules.for_each(|(digest, bytes)| read(*digest, bytes, &sender)));
        });
        Self { modules, extracts }
    }
}

impl Reader {
    const fn of<T: Extract>() -> Self {
        Self { kind: T::KIND, read: |bytes| Some(Arc::new(T::READ(bytes).ok()?)) }
    }
}

fn is_much(modules: &[(Digest, Bytes)]) -> bool {
    modules.iter().map(|(_, bytes)| bytes.size()).sum::<u64>() > MOST_BYTES_AT_ONCE
}

fn read(digest: Digest, bytes: &Bytes, sender: &SyncSender<Extracted>) {
    let Ok(bytes) = bytes.read() else { return };
    for Reader { kind, read } in NEEDED {
        if let Some(extract) = read(&bytes) {
            sender.send((kind, (digest, extract))).ok();
        }
    }
}
