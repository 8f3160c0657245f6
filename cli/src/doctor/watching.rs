//! Whether the system lets a daemon watch the inputs. Other programs use up the same limits, so it has to try.

use std::fs;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;
use thindb_backend::OsText;

use super::Check;
use crate::render::count;

const TOPIC: &str = "watching";

pub fn check(folders: &[OsText]) -> Check {
    let Ok(instance) = inotify::init(CreateFlags::CLOEXEC) else { return exhausted("instances", 128) };
    let is_refused = |folder: &OsText| {
        inotify::add_watch(&instance, folder.as_path(), WatchFlags::CREATE) == Err(Errno::NOSPC)
    };
    if folders.iter().any(is_refused) {
        return exhausted("watches", folders.len());
    }
    Check::ok(TOPIC, format!("{} to watch, of {} allowed", count(folders.len(), "folder"), limit("watches")))
}

fn exhausted(resource: &str, needed: usize) -> Check {
    let finding = format!("no inotify {resource} are left; answers stay right, but no work is done ahead");
    let enough = 2 * limit(resource) + needed;
    Check::warning(TOPIC, finding, format!("as root: sysctl fs.inotify.max_user_{resource}={enough}"))
}

fn limit(resource: &str) -> usize {
    let text = fs::read_to_string(format!("/proc/sys/fs/inotify/max_user_{resource}")).unwrap_or_default();
    text.trim().parse().unwrap_or_default()
}
