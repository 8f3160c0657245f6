//! Spares a large link one `stat` for each of its files.
//!
//! The watcher's events come late, and miss writes through hard links. These watches are on the files themselves,
//! and the kernel queues an event before the call that changed the file returns. So a file whose watch has not
//! fired is as it was, provided that its path still leads to the same folder.

use std::cell::{RefCell, RefMut};
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::statfs;
use rustix::io::Errno;

/// ext4, XFS, Btrfs, tmpfs, F2FS, ZFS and overlays: those that no other machine writes to.
const LOCAL_FILE_SYSTEMS: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x2fc1_2fc1, 0x794c_7630];
/// Editors need most of the user's watches.
const WATCH_SHARE_DIVISOR: usize = 4;
/// Fewer files are checked too quickly to be worth any watch.
const FEWEST_GUARDED: usize = 512;

#[derive(Default)]
pub struct Sentry(RefCell<Option<Watches>>);

struct Watches {
    inotify: OwnedFd,
    /// Each fires once. Links with the same file get the same watch.
    unfired: HashSet<i32>,
    limit: usize,
}

#[derive(Clone, Copy, Default)]
pub enum Guard {
    #[default]
    NotPosted,
    Posted {
        watch: i32,
        generation: u32,
    },
    /// Such as for a missing file, a symbolic link, or a file on a network.
    Impossible,
}

/// The folders of a set of guarded files.
#[derive(Default)]
pub struct GuardedFolders {
    /// The device and inode that each had before any file in it was guarded.
    identities: HashMap<PathBuf, Option<(u64, u64)>>,
    /// Guards of an earlier one are void.
    generation: u32,
}

impl GuardedFolders {
    pub fn dismiss(&mut self) {
        self.identities.clear();
        self.generation += 1;
    }
}

/// Knows of every change that was complete when it began.
pub struct Round<'a> {
    watches: RefMut<'a, Watches>,
    folders: &'a mut GuardedFolders,
}

impl Sentry {
    /// `None` if each of the files has to be looked at.
    pub fn round<'a>(&'a self, file_count: usize, folders: &'a mut GuardedFolders) -> Option<Round<'a>> {
        let mut watches = (file_count >= FEWEST_GUARDED).then(|| self.0.borrow_mut())?;
        if watches.is_none() {
            *watches = Watches::new();
        }
        let mut watches = RefMut::filter_map(watches, Option::as_mut).ok()?;
        watches.drain();
        if folders.identities.iter().any(|(folder, known)| identity(folder) != *known) {
            folders.dismiss();
        }
        Some(Round { watches, folders })
    }
}

impl Round<'_> {
    /// Whether the file is as it was when the guard was posted.
    pub fn is_quiet(&self, guard: Guard) -> bool {
        matches!(guard, Guard::Posted { watch, generation }
            if generation == self.folders.generation && self.watches.unfired.contains(&watch))
    }

    pub fn can_post(&self, guard: Guard) -> bool {
        !matches!(guard, Guard::Impossible) && !self.is_quiet(guard)
    }

    /// Returns whether the guard was quiet. If not, the caller has to look at the file after this call.
    pub fn renew(&mut self, guard: &mut Guard, path: &Path) -> bool {
        let was_quiet = self.is_quiet(*guard);
        if self.can_post(*guard)
            && let Some(folder) = path.parent()
        {
            self.folders.identities.entry_ref(folder).or_insert_with(|| identity(folder));
            let generation = self.folders.generation;
            *guard = self
                .watches
                .post(path)
                .map_or(Guard::Impossible, |watch| Guard::Posted { watch, generation });
        }
        was_quiet
    }
}

impl Watches {
    fn new() -> Option<Self> {
        let limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        Some(Self {
            limit: limit.trim().parse::<usize>().ok()? / WATCH_SHARE_DIVISOR,
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            unfired: HashSet::new(),
        })
    }

    fn post(&mut self, path: &Path) -> Option<i32> {
        // Deleting a file, or renaming another over it, changes its count of links, which is an attribute.
        let changes =
            WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF;
        let flags = changes | WatchFlags::ONESHOT | WatchFlags::DONT_FOLLOW;
        let watch =
            (self.unfired.len() < self.limit).then(|| inotify::add_watch(&self.inotify, path, flags))?;
        let watch = watch.ok()?;
        self.unfired.insert(watch);
        let is_local = statfs(path).is_ok_and(|system| LOCAL_FILE_SYSTEMS.contains(&(system.f_type as u32)));
        (is_local && path.symlink_metadata().is_ok_and(|it| it.is_file())).then_some(watch)
    }

    fn drain(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 1 << 14];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => self.unfired.clear(),
                Ok(event) => drop(self.unfired.remove(&event.wd())),
                Err(Errno::AGAIN) => return,
                Err(_) => return self.unfired.clear(),
            }
        }
    }
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
