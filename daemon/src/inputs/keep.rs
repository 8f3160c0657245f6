//! The bytes of inputs, also after they have vanished.
//!
//! Nobody says which inputs are temporary, and copying all would double the build folder. So each stays open,
//! which costs no disk, and is copied out only once its name is gone.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use thindb_backend::Bytes;
use thindb_link::LinkedModule;
use xxhash_rust::xxh3::xxh3_64;

use super::Inputs;
use super::input::Input;

const MOST_HELD_FILES: u64 = 1 << 15;

/// How many more files may be held.
static ALLOWANCE: AtomicUsize = AtomicUsize::new(0);

/// Call this before there are threads: once there are, each growth of the descriptor table stalls for
/// milliseconds.
pub fn hold_many_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let limit = maximum.unwrap_or(u64::MAX).min(2 * MOST_HELD_FILES);
    if setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok() {
        rustix::io::fcntl_dupfd_cloexec(io::stderr(), (limit / 2) as i32 - 1).ok();
        ALLOWANCE.store(limit as usize / 2, Ordering::Relaxed);
    }
}

pub(super) struct HeldFile(File);

impl HeldFile {
    pub fn new(file: File) -> Option<Self> {
        let taken = ALLOWANCE.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        taken.ok().map(|_| Self(file))
    }
}

impl Drop for HeldFile {
    fn drop(&mut self) {
        ALLOWANCE.fetch_add(1, Ordering::Relaxed);
    }
}

impl Input {
    pub(super) fn keep(&mut self, path: &Path, kept_folder: &Path) {
        let Some(HeldFile(file)) = &mut self.held else { return };
        // Not `create_dir_all`: the database's folder may be vanishing too, and must not come back.
        for folder in kept_folder.parent().into_iter().chain([kept_folder]) {
            fs::create_dir(folder).ok();
        }
        let copied =
            file.rewind().and_then(|()| io::copy(file, &mut File::create(kept_path(path, kept_folder))?));
        match copied {
            Ok(_) => self.held = None,
            Err(error) => tracing::warn!(path = %path.display(), %error, "could not keep a vanished input"),
        }
    }

    pub(super) fn discard_kept(&self, path: &Path, kept_folder: &Path) {
        if self.seen.is_gone {
            fs::remove_file(kept_path(path, kept_folder)).ok();
        }
    }
}

fn kept_path(path: &Path, kept_folder: &Path) -> PathBuf {
    kept_folder.join(format!("{:016x}", xxh3_64(path.as_os_str().as_bytes())))
}

impl Inputs {
    pub fn bytes(&self, module: &LinkedModule) -> Bytes {
        Bytes::of_module(module, self.kept_path(&module.path))
    }

    pub fn kept_path(&self, path: &Path) -> PathBuf {
        kept_path(path, &self.kept_folder)
    }
}
