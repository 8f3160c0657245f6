//! Moves links between memory and the database, also when that is damaged or cannot be written.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;
use thindb_db::{Command, CommandFiles, Error, LinkHeader, LinkId, Store};

use super::Workspace;
use crate::Folder;
use crate::folder::Unwritable;
use crate::link::Link;
use crate::server::{Outbox, note};

const LEFT_IN_PLACE: &str = "the database is damaged and cannot be replaced, so the inputs are read again";
/// After a failed write a link is saved whole, and each try takes what little room the disk has.
const REWRITE_PAUSE: Duration = Duration::from_secs(10);

/// Returns the database and its links. Only a daemon has to be able to write.
pub(super) fn open(
    folder: &Folder,
    build: &str,
    command_files: &CommandFiles,
    is_daemon: bool,
) -> Result<(Store, Vec<LinkHeader>)> {
    let path = folder.database();
    let with_links = |store: Store| store.links().map(|links| (store, links));
    let writable = || Store::open(&path, build).and_then(with_links);
    // To SQLite, a database that has been cut to nothing is a new one.
    let is_emptied = path.metadata().is_ok_and(|file| file.len() == 0) && !command_files.headers().is_empty();
    let opened = if is_emptied { Err(Error::Damaged) } else { writable() };
    match on_damage(opened, || set_aside(folder).and_then(|()| writable())) {
        Err(error @ Error::Newer { .. }) => Err(error),
        Err(error) if is_daemon => return Err(error).context(Unwritable::of(folder)),
        Err(_) => on_damage(Store::open_read_only(&path, build).and_then(with_links), || {
            note(LEFT_IN_PLACE);
            Store::empty(build).and_then(with_links)
        }),
        opened => opened,
    }
    .with_context(|| format!("cannot open {}", path.display()))
}

impl Workspace {
    /// Queues what has changed.
    pub fn save(&mut self) {
        let (store, now) = (&self.shared.store, Instant::now());
        let may_rewrite = self.next_rewrite.is_none_or(|next| now >= next);
        for (&id, link) in self.loaded.iter_mut().filter(|it| may_rewrite || !store.needs_rewrite(*it.0)) {
            if store.needs_rewrite(id) {
                self.next_rewrite = Some(now + REWRITE_PAUSE);
                link.backends.build.save(id, store);
            }
            link.save(store);
        }
        let is_unrecorded = |link: &Link| self.command_files.write(&link.header, &link.command).is_err();
        self.unrecorded.retain(|id| self.loaded.get(id).is_some_and(is_unrecorded));
    }

    pub(super) fn save_and_wait(&mut self) {
        // A write that was already queued may fail, and only the next one makes up for it.
        for _ in 0..2 {
            self.next_rewrite = None;
            self.save();
            if self.shared.store.flush().is_ok() {
                break;
            }
        }
    }

    /// Acts on what reads and writes have met since the last call.
    pub(super) fn look_after_database(&mut self) -> Result<()> {
        if self.shared.store.is_damaged() {
            self.replace_database()?;
        }
        let saved = self.shared.store.all_saved();
        if let (Err(cause), false) = (&saved, self.has_told_of_unsaved) {
            let folder = self.shared.folder.path().display();
            note(format!("cannot save in {folder}: {cause}; a restart will read the inputs again"));
        }
        self.has_told_of_unsaved = saved.is_err();
        Ok(())
    }

    /// After a panic, what is in memory cannot be trusted. What is stored can.
    pub fn unload_all(&mut self) {
        self.stored.extend(self.loaded.drain().map(|(_, link)| link.header));
        self.shared.store.flush().ok();
    }

    /// Frees the links that nobody has used for `time`, except the latest. Returns whether there was one.
    pub fn unload_unused(&mut self, time: Duration) -> bool {
        // An editor hears of changes to any link.
        if self.subscribers.iter().any(Outbox::is_connected) {
            return false;
        }
        let latest = self.latest().map(|header| header.id);
        let is_unused = |id: &LinkId| {
            Some(*id) != latest
                && self.last_used.get(id).is_none_or(|moment| moment.elapsed() >= time)
                && !(self.shared.store.needs_rewrite(*id) || self.unrecorded.contains(id))
                && !self.loaded[id].is_watched()
        };
        let unused = self.loaded.keys().copied().filter(is_unused).collect_vec();
        if unused.is_empty() {
            return false;
        }
        // This keeps the inputs that have vanished a moment ago.
        let links = self.loaded.iter_mut().filter(|(id, _)| unused.contains(id));
        links.for_each(|(_, link)| link.refresh(&self.shared));
        self.save_and_wait();
        for id in unused.into_iter().filter(|&id| !self.shared.store.needs_rewrite(id)) {
            tracing::info!(link = id.0, "unloading");
            self.shared.ahead.supersede(id, None);
            self.stored.extend(self.loaded.remove(&id).map(|link| link.header));
        }
        true
    }

    /// Writes down a command before anything is done with it.
    pub(super) fn record(&mut self, header: &LinkHeader, command: &Command) {
        if self.command_files.write(header, command).is_err() {
            self.unrecorded.insert(header.id);
        }
    }

    /// They are never behind the database, so they have the say on which links there are.
    pub(super) fn follow_command_files(&mut self) {
        let mut headers = self.command_files.headers();
        for stored in std::mem::take(&mut self.stored) {
            let overlaps =
                |header: &&mut LinkHeader| header.id == stored.id || header.output == stored.output;
            match headers.iter_mut().find(overlaps) {
                Some(header) if (header.id, &header.output) == (stored.id, &stored.output) => {
                    header.handed_over = stored.handed_over;
                }
                Some(_) => self.shared.store.forget(stored.id),
                None if self.command_files.is_lost(stored.id) => {
                    note(format!("there was no room to record {}; link it again", stored.output.display()));
                    self.forget(stored.id);
                }
                None => self.stored.push(stored),
            }
        }
        self.stored.append(&mut headers);
        self.shared.store.flush().ok();
    }

    /// Loads the link, unless it is loaded, unknown, or lost with a damaged database.
    pub(super) fn restore(&mut self, id: LinkId) -> Result<()> {
        let Some(position) = self.stored.iter().position(|header| header.id == id) else { return Ok(()) };
        let header = self.stored[position].clone();
        let restored = match self.command_of(&header) {
            Ok(Some((command, true))) => Link::restore(header, command, &self.shared).map(Some),
            other => other.map(|it| it.map(|(command, _)| Link::new(header, command, &self.shared.folder))),
        };
        match restored {
            Err(error) if error.is_damage() => self.replace_database(),
            restored => {
                self.loaded.extend(restored?.map(|link| (id, link)));
                self.stored.swap_remove(position);
                Ok(())
            }
        }
    }

    /// The link's latest command, and whether the database has it too.
    fn command_of(&mut self, header: &LinkHeader) -> Result<Option<(Command, bool)>, Error> {
        let given = self.command_files.read(header.id).map(|(_, command)| command);
        Ok(match (self.shared.store.command(header.id)?, given) {
            (Some(stored), None) => {
                self.record(header, &stored);
                Some((stored, true))
            }
            (Some(stored), Some(given)) if stored.is_given_like(&given) => Some((stored, true)),
            (_, given) => given.map(|command| (command, false)),
        })
    }

    /// Carries over each link whose command can still be read. All else follows from the files.
    fn replace_database(&mut self) -> Result<()> {
        for header in std::mem::take(&mut self.stored) {
            let command = self.command_of(&header).ok().flatten().map(|(command, _)| command);
            if let Some(command) = command.or_else(|| Some(self.command_files.read(header.id)?.1)) {
                self.loaded.insert(header.id, Link::new(header, command, &self.shared.folder));
            }
        }
        let (folder, store) = (&self.shared.folder, &mut self.shared.store);
        store.close();
        *store = set_aside(folder)
            .inspect_err(|_| note(LEFT_IN_PLACE))
            .and_then(|()| Store::open(&folder.database(), &self.build))
            .or_else(|_| Store::empty(&self.build))?;
        for (&id, link) in &mut self.loaded {
            link.forget_saved();
            link.backends.build.save(id, store);
        }
        Ok(())
    }
}

fn on_damage<T>(result: Result<T, Error>, recover: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    result.or_else(|error| if error.is_damage() { recover() } else { Err(error) })
}

fn set_aside(folder: &Folder) -> Result<(), Error> {
    let damaged = folder.database().with_extension("damaged");
    fs::rename(folder.database(), &damaged)?;
    for leftover in ["sqlite-wal", "sqlite-shm"] {
        fs::remove_file(folder.database().with_extension(leftover)).ok();
    }
    note(format!("the database was damaged; it is now {}, and a new one takes its place", damaged.display()));
    Ok(())
}
