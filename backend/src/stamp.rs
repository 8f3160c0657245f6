//! Telling that a file is unchanged without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
use serde::{Deserialize, Serialize};

const NANOSECONDS: i64 = 1_000_000_000;
/// The kernel stamps files from a clock that ticks at least every 10 ms.
const FINE_TICK: Duration = Duration::from_millis(20);
/// Some file systems keep only whole seconds, or every other one.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// A program can restore a file's size and modification time, but not its change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from)
    }

    /// For a tool or a library. A new hard link, such as `perf record` makes, moves the change time too.
    pub(crate) fn of_installed_file(self) -> impl std::hash::Hash {
        (self.inode, self.size, self.modified)
    }

    /// Whether any write after `moment` has to change the stamp. Within one tick of the clock it need not.
    pub fn is_settled_at(self, moment: SystemTime) -> bool {
        let tick = if self.changed % NANOSECONDS == 0 { COARSE_TICK } else { FINE_TICK };
        UNIX_EPOCH + Duration::from_nanos(self.changed.max(0) as u64) + tick < moment
    }
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let nanoseconds =
            |seconds: i64, fraction: i64| seconds.wrapping_mul(NANOSECONDS).wrapping_add(fraction);
        Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// Makes a regular file as new as a link would. Its time then lies between two ticks of the clock, so that even a
/// write within this tick changes the stamp.
pub fn touch(path: &Path) -> Option<Stamp> {
    let set = |time| {
        utimensat(CWD, path, &Timestamps { last_access: time, last_modification: time }, AtFlags::empty())
    };
    path.is_file().then(|| set(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }).ok())??;
    let now = Stamp::of(path)?.modified + 1;
    set(Timespec { tv_sec: now / NANOSECONDS, tv_nsec: now % NANOSECONDS }).ok()?;
    Stamp::of(path)
}
