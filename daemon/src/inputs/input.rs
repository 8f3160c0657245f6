//! One path that a link depends on.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use bitflags::bitflags;
use serde::{Deserialize, Serialize};
use thindb_link::{InputFile, LinkError, Unit, check_rereadable};

use super::Vanished;
use super::keep::HeldFile;
use crate::sentry::Guard;
use crate::stamp::Stamp;
use crate::units::Units;

/// A larger buffer is not worth keeping between files.
const KEPT_BUFFER_BYTES: usize = 16 << 20;

pub struct Input {
    pub seen: Seen,
    /// Whether the latest full resolution asked about it.
    pub is_needed: bool,
    pub(super) held: Option<HeldFile>,
    pub(super) guard: Guard,
}

/// `U` stands for a unit, which is stored apart.
#[derive(Serialize, Deserialize)]
pub struct Seen<U = Arc<Unit>> {
    /// `None` if there was no such file.
    pub stamp: Option<Stamp>,
    /// Whether an equal stamp proves equal contents.
    pub is_settled: bool,
    /// The file has vanished, and the rest describes its last version.
    pub is_gone: bool,
    is_listing: bool,
    pub parsed: Option<Result<Arc<InputFile<U>>, LinkError>>,
    pub text: Option<Result<Arc<[u8]>, LinkError>>,
}

bitflags! {
    /// What a link wants to know about a path, besides whether it exists.
    #[derive(Clone, Copy, PartialEq)]
    pub struct Needs: u8 {
        const PARSED = 1 << 0;
        const TEXT = 1 << 1;
        const LISTING = 1 << 2;
    }
}

impl Input {
    pub fn new(seen: Seen) -> Self {
        Self { seen, is_needed: true, held: None, guard: Guard::default() }
    }

    pub fn read(path: &Path, needs: Needs, units: &Units) -> Self {
        thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let started = SystemTime::now();
        let is_listing = needs.contains(Needs::LISTING);
        let mut seen =
            Seen { stamp: None, is_settled: true, is_gone: false, is_listing, parsed: None, text: None };
        let mut held = None;
        if needs.intersects(Needs::PARSED | Needs::TEXT) {
            // Taken, not borrowed: while this thread waits for an archive's members it may read another file.
            let mut buffer = BUFFER.take();
            let cannot_open = |error| LinkError::Invalid(format!("cannot open {}: {error}", path.display()));
            let opened = check_rereadable(path)
                .and_then(|()| read_into(path, &mut buffer, &mut seen.stamp).map_err(cannot_open));
            let bytes = opened.as_ref().map(|_| buffer.as_slice()).map_err(LinkError::clone);
            seen.text = needs.contains(Needs::TEXT).then(|| bytes.clone().map(Arc::from));
            seen.parsed = needs.contains(Needs::PARSED).then(|| parse(path, bytes?, units));
            seen.stamp = seen.stamp.or_else(|| Stamp::of(path));
            // Too many open files, say, is no property of the file.
            seen.is_settled = opened.is_ok() || seen.stamp.is_none();
            held = opened.ok().and_then(HeldFile::new);
            if buffer.capacity() <= KEPT_BUFFER_BYTES {
                BUFFER.set(buffer);
            }
        } else {
            seen.stamp = Stamp::of(path);
        }
        seen.is_settled &= needs.is_empty() || seen.stamp.is_none_or(|stamp| stamp.is_settled_at(started));
        Self { held, ..Self::new(seen) }
    }

    pub fn is_current(&self, stamp: Option<Stamp>, vanished: Vanished) -> bool {
        match self.seen.is_gone {
            true => stamp.is_none() && vanished == Vanished::KeepsLastVersion,
            false => self.seen.is_settled && self.seen.stamp == stamp,
        }
    }

    /// Returns whether resolution has to hear of it.
    pub fn refresh(
        &mut self,
        path: &Path,
        stamp: Option<Stamp>,
        vanished: Vanished,
        kept_folder: &Path,
        units: &Units,
    ) -> bool {
        let new =
            stamp.map(|_| Self::read(path, self.seen.needs(), units)).filter(|new| new.seen.stamp.is_some());
        if new.is_none() && self.seen.stamp.is_some() && vanished == Vanished::KeepsLastVersion {
            self.seen.is_gone = true;
            self.keep(path, kept_folder);
            return false;
        }
        self.discard_kept(path, kept_folder);
        let old =
            std::mem::replace(self, new.unwrap_or_else(|| Self::read(path, self.seen.needs(), units))).seen;
        let digests = |seen: &Seen| seen.try_map(|unit| Ok::<_, ()>(unit.digest)).map(|seen| seen.parsed);
        old.is_listing
            || old.stamp.is_some() != self.seen.stamp.is_some()
            || old.text != self.seen.text
            || digests(&old) != digests(&self.seen)
    }
}

impl<U> Seen<U> {
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::empty();
        needs.set(Needs::PARSED, self.parsed.is_some());
        needs.set(Needs::TEXT, self.text.is_some());
        needs.set(Needs::LISTING, self.is_listing);
        needs
    }

    pub fn has_contents(&self) -> bool {
        self.parsed.is_some() || self.text.is_some()
    }

    pub fn units(&self) -> impl Iterator<Item = &U> {
        self.parsed.iter().flatten().flat_map(|file| file.units())
    }

    pub fn try_map<V, E>(&self, map: impl FnMut(&U) -> Result<V, E>) -> Result<Seen<V>, E> {
        let parsed = match &self.parsed {
            Some(Ok(file)) => Some(Ok(Arc::new(file.try_map(map)?))),
            Some(Err(error)) => Some(Err(error.clone())),
            None => None,
        };
        let &Self { stamp, is_settled, is_gone, is_listing, .. } = self;
        Ok(Seen { stamp, is_settled, is_gone, is_listing, parsed, text: self.text.clone() })
    }
}

/// The stamp is from before the read, so a write during it shows as a change next time.
fn read_into(path: &Path, buffer: &mut Vec<u8>, stamp: &mut Option<Stamp>) -> io::Result<File> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    *stamp = Some(Stamp::from(&metadata));
    buffer.clear();
    buffer.try_reserve(metadata.len() as usize)?;
    (&file).take(metadata.len()).read_to_end(buffer)?;
    Ok(file)
}

fn parse(path: &Path, bytes: &[u8], units: &Units) -> Result<Arc<InputFile>, LinkError> {
    let file = InputFile::parse(path, bytes, &|digest| units.get(digest))?;
    file.try_map(|unit| Ok(units.share(unit.clone()))).map(Arc::new)
}
