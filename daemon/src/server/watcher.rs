//! Watches the folders of all loaded links' inputs. Compilers rename their output into place, so watching the
//! files themselves would miss it. An event is only a hint that it is worth looking.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use hashbrown::{HashMap, HashSet};
use notify::event::Flag;
use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::Event;
use crate::indexing::is_linkable_name;
use crate::link::Link;

pub struct Watcher {
    /// `None` if the system has no watcher left to give.
    notify: Option<RecommendedWatcher>,
    events: Sender<Event>,
    /// With the inode that is being watched there, if any.
    folders: HashMap<PathBuf, Option<u64>>,
    /// One folder can be spelled in many ways, so events are matched by file name alone.
    names: HashSet<OsString>,
    /// An indexed folder takes in new files.
    wants_new_files: bool,
}

impl Watcher {
    pub fn new(events: Sender<Event>) -> Self {
        // A half-written file raises data events, and our own reads raise open events. Both are left out.
        let kinds = EventKindMask::CREATE
            | EventKindMask::REMOVE
            | EventKindMask::MODIFY_NAME
            | EventKindMask::ACCESS_CLOSE;
        let sender = events.clone();
        let forward = move |event| drop(sender.send(Event::Files(event)));
        let notify = RecommendedWatcher::new(forward, Config::default().with_event_kinds(kinds));
        let notify = notify.inspect_err(|error| tracing::warn!(%error, "cannot watch files")).ok();
        Self { notify, events, folders: HashMap::new(), names: HashSet::new(), wants_new_files: false }
    }

    /// Takes in the links' new inputs. Returns whether that added a watch.
    pub fn follow<'a>(&mut self, links: impl Iterator<Item = &'a mut Link>) -> bool {
        let mut links: Vec<&mut Link> = links.collect();
        if links.iter_mut().filter_map(|link| link.inputs.take_has_new_paths().then_some(())).count() == 0 {
            return false;
        }
        let paths = || links.iter().flat_map(|link| link.inputs.paths());
        let targets: Vec<PathBuf> =
            paths().filter(|path| path.is_symlink()).flat_map(Path::canonicalize).collect();
        let mut wanted: HashSet<&Path> = HashSet::new();
        self.names.clear();
        self.wants_new_files = links.iter().any(|link| !link.indexed_paths().is_empty());
        for path in paths().chain(targets.iter().map(PathBuf::as_path)) {
            wanted.extend(if self.wants_new_files && path.is_dir() { Some(path) } else { path.parent() });
            self.names.extend(path.file_name().map(OsString::from));
        }
        for (folder, _) in self.folders.extract_if(|folder, _| !wanted.contains(folder.as_path())) {
            self.notify.as_mut().map(|notify| notify.unwatch(&folder));
        }
        for folder in wanted {
            self.folders.entry(folder.to_owned()).or_default();
        }
        self.renew()
    }

    /// Watches each folder that is new, or has come back since it was deleted. Returns whether there was one.
    pub fn renew(&mut self) -> bool {
        let Some(notify) = &mut self.notify else { return false };
        let mut has_renewed = false;
        for (folder, watched) in &mut self.folders {
            let present = folder.metadata().ok().map(|metadata| metadata.ino());
            if present != *watched {
                notify.unwatch(folder).ok();
                if let Some(Err(error)) = present.map(|_| notify.watch(folder, RecursiveMode::NonRecursive)) {
                    tracing::warn!(folder = %folder.display(), %error, "cannot watch");
                }
                *watched = present;
                has_renewed = true;
            }
        }
        has_renewed
    }

    pub fn ask_for_rescan(&self) {
        self.events.send(Event::Files(Ok(notify::Event::new(EventKind::Other).set_flag(Flag::Rescan)))).ok();
    }

    pub fn is_relevant(&mut self, event: notify::Result<notify::Event>) -> bool {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else { return true };
        // A new folder can get the inode of the one that was just deleted.
        if event.kind.is_remove() {
            for path in &event.paths {
                if let Some(watched) = self.folders.get_mut(path) {
                    *watched = None;
                }
            }
        }
        let is_new = |path: &Path| path.file_name().is_some_and(is_linkable_name) || path.is_dir();
        // A file that has just been created is still empty. Its close comes later.
        let is_unfinished =
            |path: &Path| event.kind.is_create() && path.metadata().is_ok_and(|it| it.len() == 0);
        event.paths.iter().any(|path| {
            let is_input = path.file_name().is_some_and(|name| self.names.contains(name));
            (is_input || self.wants_new_files && is_new(path)) && !is_unfinished(path)
        })
    }
}
