//! The `.thindb` folder: where it is, and what is in it.

mod place;
mod trust;

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use thindb_db::LinkId;

pub(crate) use self::place::build_root;
use self::place::{DEFAULT_NAME, from_environment, search};
pub(crate) use self::trust::Trust;
use self::trust::unless_linked_elsewhere;

const DATABASE: &str = "thindb.sqlite";
const LOCK: &str = "lock";

#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    handle: File,
}

impl Folder {
    /// The folder that records a link with this absolute output path. It is created if need be.
    pub fn for_output(output: &Path) -> Result<Self> {
        let Some(path) = from_environment() else {
            let root = build_root(output);
            ensure!(root.is_dir(), "there is no folder {} for the output", root.display());
            return Self::create(&unless_linked_elsewhere(root.join(DEFAULT_NAME))?);
        };
        Self::create(&path)
    }

    /// The folder that a question asked in `directory` is about.
    pub fn find(directory: &Path) -> Result<Option<Self>> {
        let path = from_environment().map(Ok).or_else(|| search(directory).map(unless_linked_elsewhere));
        path.transpose()?
            .filter(|path| path.join(DATABASE).exists())
            .map(|path| Self::open(&path))
            .transpose()
    }

    pub fn find_or_create(directory: &Path) -> Result<Self> {
        Self::find(directory)?.map_or_else(|| Self::for_output(&directory.join("a.out")), Ok)
    }

    fn create(path: &Path) -> Result<Self> {
        let cannot_create = || format!("cannot create {}", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(cannot_create)?;
        let folder = Self::open(path)?;
        let ignore = folder.path.join(".gitignore");
        if ignore.symlink_metadata().is_err() {
            fs::write(ignore, "*\n").with_context(cannot_create)?;
        }
        Ok(folder)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let handle = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let folder = Self { path: std::path::absolute(path)?, handle };
        folder.check_owner_and_contents().map(|()| folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_removed(&self) -> bool {
        self.handle.metadata().is_ok_and(|folder| folder.nlink() == 0) || !self.database().exists()
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.path.join(DATABASE)
    }

    /// Notes where the folder is. Returns the build folder that it was in, if it has been moved or copied since.
    pub(crate) fn take_former_root(&self) -> io::Result<Option<PathBuf>> {
        let (record, here) = (self.path.join("location"), self.path.canonicalize()?);
        let former = fs::read(&record).ok().map(|path| PathBuf::from(OsString::from_vec(path)));
        if former.as_ref() == Some(&here) {
            return Ok(None);
        }
        fs::remove_file(&record).ok();
        fs::write(record, here.as_os_str().as_bytes())?;
        Ok(former
            .and_then(|former| Some(former.parent()?.to_owned()))
            .filter(|root| here.parent() != Some(root)))
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.path.join("daemon.log")
    }

    /// Holds the bytes of a link's vanished inputs.
    pub(crate) fn kept_inputs(&self, link: LinkId) -> PathBuf {
        self.path.join(format!("kept/{}", link.0))
    }

    /// A socket's path is limited to 107 bytes, so it goes through the open folder.
    pub(crate) fn socket(&self) -> PathBuf {
        format!("/proc/self/fd/{}/socket", self.handle.as_raw_fd()).into()
    }

    /// Only the process that holds the returned file may use the database. `None` if another does.
    pub(crate) fn lock(&self) -> io::Result<Option<File>> {
        let lock = File::options().create(true).append(true).open(self.path.join(LOCK))?;
        match lock.try_lock() {
            Ok(()) => {
                self.discard_journal();
                Ok(Some(lock))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// False once the folder has been removed, moved or emptied.
    pub(crate) fn still_holds(&self, lock: &File) -> bool {
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        self.path.join(LOCK).metadata().map(identity).ok() == lock.metadata().map(identity).ok()
            && !self.is_removed()
    }
}
