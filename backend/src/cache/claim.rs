//! The right to make one entry. It only saves work: two processes may well make the same entry at once.
//!
//! A lock ends with its process, but not when that is suspended. So the holder keeps touching the file, and loses
//! the claim once it no longer does.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use rustix::fs::OFlags;

const HEARTBEAT: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

static HELD: Mutex<Vec<Weak<File>>> = Mutex::new(Vec::new());

pub(crate) struct Claim {
    path: PathBuf,
    lock: Arc<File>,
}

impl Claim {
    /// `None` while another has it.
    pub(super) fn take(path: &Path) -> io::Result<Option<Self>> {
        let lock = File::options()
            .create(true)
            .append(true)
            .custom_flags(OFlags::NOFOLLOW.bits() as i32)
            .open(path)?;
        match lock.try_lock() {
            Ok(()) if has_name(&lock) => Ok(Some(Self { path: path.to_owned(), lock: keep_alive(lock) })),
            // The previous holder has deleted this very file.
            Ok(()) => Ok(None),
            Err(TryLockError::WouldBlock) => {
                // The clock may have been set back.
                let silence = lock.metadata()?.modified()?.elapsed().unwrap_or_else(|error| error.duration());
                if silence > LONGEST_SILENCE && has_name(&lock) {
                    fs::remove_file(path).ok();
                }
                Ok(None)
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if has_name(&self.lock) {
            fs::remove_file(&self.path).ok();
        }
    }
}

fn has_name(file: &File) -> bool {
    file.metadata().is_ok_and(|file| file.nlink() > 0)
}

fn keep_alive(lock: File) -> Arc<File> {
    static STARTED: Once = Once::new();
    let touch = |lock: &File| drop(lock.set_modified(SystemTime::now()));
    STARTED.call_once(|| {
        thread::spawn(move || {
            loop {
                thread::sleep(HEARTBEAT);
                held().retain(|lock| lock.upgrade().inspect(|lock| touch(lock)).is_some());
            }
        });
    });
    touch(&lock);
    let lock = Arc::new(lock);
    held().push(Arc::downgrade(&lock));
    lock
}

fn held() -> MutexGuard<'static, Vec<Weak<File>>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}
