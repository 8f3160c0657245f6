//! Watches the folders of all loaded links' inputs. Compilers rename their output into place, so watching the
//! files themselves would miss it. An event is only a hint that it is worth looking.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use notify::event::ModifyKind;
use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::Event;
use crate::indexing::is_linkable_name;
use crate::link::Link;

/// Where the system refuses a watch, the files are polled.
const SHORTEST_POLL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_POLL_PAUSE: Duration = Duration::from_secs(10);
/// So that a large link does not keep a core busy.
const PAUSE_PER_POLL_TIME: u32 = 50;
/// As many as Linux follows.
const MOST_SYMLINKS: usize = 40;

pub struct Watcher {
    /// `None` if the system has no watcher left to give.
    notify: Option<RecommendedWatcher>,
    events: Sender<Event>,
    folders: HashMap<PathBuf, Watch>,
    /// One folder can be spelled in many ways, so events are matched by file name alone.
    names: HashSet<OsString>,
    /// An indexed folder takes in new files.
    wants_new_files: bool,
    /// Whether links have gone, or symbolic links may lead elsewhere, since the folders were chosen.
    is_outdated: bool,
    next_poll: Instant,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Watch {
    #[default]
    None,
    OnInode(u64),
    Refused,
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
        Self {
            notify: notify.inspect_err(|error| tracing::warn!(%error, "cannot watch files")).ok(),
            events,
            folders: HashMap::new(),
            names: HashSet::new(),
            wants_new_files: false,
            is_outdated: false,
            next_poll: Instant::now(),
        }
    }

    /// Takes in the links' new inputs. Returns whether that added a watch.
    pub fn follow<'a>(&mut self, links: impl Iterator<Item = &'a mut Link>) -> bool {
        let mut links: Vec<&mut Link> = links.collect();
        links.iter_mut().for_each(|link| self.is_outdated |= link.inputs.take_has_new_paths());
        if !std::mem::take(&mut self.is_outdated) {
            return false;
        }
        let paths = || links.iter().flat_map(|link| link.inputs.paths());
        let symlinks: Vec<&Path> = paths().filter(|path| path.is_symlink()).collect();
        let find_targets = || symlinks.iter().copied().flat_map(symlink_chain).collect::<Vec<_>>();
        let targets = find_targets();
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
        let has_renewed = self.renew(false);
        // One may have changed just before its folder was watched.
        self.is_outdated = has_renewed && find_targets() != targets;
        has_renewed
    }

    pub fn set_outdated(&mut self) {
        self.is_outdated = true;
    }

    /// Call this regularly. Returns whether files may have changed without an event.
    pub fn check(&mut self) -> bool {
        let polls = Instant::now() >= self.next_poll && self.folders.values().any(|it| *it == Watch::Refused);
        let has_renewed = self.renew(polls);
        self.is_outdated |= has_renewed;
        polls || has_renewed
    }

    /// Takes the time that it has just taken to look at all files.
    pub fn pace_polling(&mut self, time: Duration) {
        let pause = (time * PAUSE_PER_POLL_TIME).clamp(SHORTEST_POLL_PAUSE, LONGEST_POLL_PAUSE);
        self.next_poll = Instant::now() + pause;
    }

    /// Watches each folder that is new, or has come back since it was deleted. Returns whether a watch changed.
    fn renew(&mut self, retries_refused: bool) -> bool {
        let mut has_renewed = false;
        for (folder, watch) in self.folders.iter_mut().filter(|it| retries_refused || *it.1 != Watch::Refused)
        {
            let mut wanted = folder.metadata().map_or(Watch::None, |folder| Watch::OnInode(folder.ino()));
            if wanted == *watch {
                continue;
            }
            self.notify.as_mut().map(|notify| notify.unwatch(folder));
            if wanted != Watch::None {
                let watched = self.notify.as_mut().map(|it| it.watch(folder, RecursiveMode::NonRecursive));
                if let (Some(Err(error)), false) = (&watched, *watch == Watch::Refused) {
                    tracing::warn!(folder = %folder.display(), %error, "cannot watch");
                }
                if !matches!(watched, Some(Ok(()))) {
                    wanted = Watch::Refused;
                }
            }
            has_renewed |= std::mem::replace(watch, wanted) != wanted;
        }
        has_renewed
    }

    pub fn ask_for_rescan(&self) {
        self.events.send(Event::Rescan).ok();
    }

    pub fn is_relevant(&mut self, event: notify::Result<notify::Event>) -> bool {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            // The lost events may have ended any watch.
            self.folders.values_mut().for_each(|watch| *watch = Watch::None);
            return true;
        };
        // That ends its watch, and the next folder there can have the same inode.
        if matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))) {
            for path in &event.paths {
                if let Some(watch) = self.folders.get_mut(path) {
                    *watch = Watch::None;
                }
            }
        }
        let is_new = |path: &Path| path.file_name().is_some_and(is_linkable_name) || path.is_dir();
        // A file that has just been created is still empty. Its close comes later.
        let is_unfinished =
            |path: &Path| event.kind.is_create() && path.metadata().is_ok_and(|it| it.len() == 0);
        let is_relevant = event.paths.iter().any(|path| {
            let is_input = path.file_name().is_some_and(|name| self.names.contains(name));
            (is_input || self.wants_new_files && is_new(path)) && !is_unfinished(path)
        });
        self.is_outdated |= is_relevant && event.paths.iter().any(|path| path.is_symlink());
        is_relevant
    }
}

/// The paths that a symbolic link leads through, whether or not they exist.
fn symlink_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let next = |path: &Path| Some(path.parent()?.join(path.read_link().ok()?));
    std::iter::successors(next(path), move |path| next(path)).take(MOST_SYMLINKS)
}
