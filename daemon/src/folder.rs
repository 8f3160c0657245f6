//! The `.thindb` folder: where it is, and what is in it.

mod moves;
mod place;
mod trust;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use anyhow::{Context, Result, ensure};
use thindb_db::LinkId;

pub(crate) use self::place::build_root;
use self::place::{DEFAULT_NAME, from_environment, search};
pub(crate) use self::trust::Trust;
use self::trust::unless_linked_elsewhere;

const DATABASE: &str = "thindb.sqlite";
const LOCK: &str = "lock";
const HOW_TO_RECORD: &str = "link with `clang -O2 -flto=thin -fuse-ld=lld --ld-path=thindb-ld`, \
    run `thindb index PATH`, or set THINDB_DIR";
const HOW_TO_NAME: &str =
    "link with the same setting, or name the database's own folder, such as build/.thindb";

#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    handle: File,
}

/// The context of an error that keeps a daemon from running, but no single request from being handled.
#[derive(Debug)]
pub(crate) struct Unwritable(PathBuf);

impl Unwritable {
    pub fn of(folder: &Folder) -> Self {
        Self(folder.path.clone())
    }
}

impl fmt::Display for Unwritable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cannot write in {}", self.0.display())
    }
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

    /// The error says where it was looked for, and what to do.
    pub fn require(directory: &Path) -> Result<Self> {
        Self::find(directory)?.with_context(|| {
            let (place, remedy) = match from_environment() {
                None => ("here, above, or in a build folder below".into(), HOW_TO_RECORD),
                Some(path) => (format!("in {}, which THINDB_DIR names", path.display()), HOW_TO_NAME),
            };
            let condition = "a link records nothing unless some input was compiled with -flto=thin";
            format!("there is no thindb database {place}\n  {remedy}\n  {condition}")
        })
    }

    pub fn find_or_create(directory: &Path) -> Result<Self> {
        Self::find(directory)?.map_or_else(|| Self::for_output(&directory.join("a.out")), Ok)
    }

    fn create(path: &Path) -> Result<Self> {
        let cannot_create = || format!("cannot create {}", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(cannot_create)?;
        let folder = Self::open(path)?;
        let ignore = folder.path.join(".gitignore");
        // A full disk leaves it empty.
        if !ignore.metadata().is_ok_and(|file| file.len() > 0) {
            fs::write(ignore, "*\n").ok();
        }
        Ok(folder)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let handle = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let folder = Self { path: std::path::absolute(path)?, handle };
        folder.check_owner_and_contents()?;
        folder.part_from_original();
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_removed(&self) -> bool {
        self.has_left_its_path() || !self.database().exists()
    }

    /// Whether it has been deleted or moved. Another folder may be there by now.
    pub fn has_left_its_path(&self) -> bool {
        !is_at(&self.handle, &self.path)
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.path.join(DATABASE)
    }

    pub(crate) fn commands(&self) -> PathBuf {
        self.path.join("commands")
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
        let path = self.path.join(LOCK);
        // Where no lock can be created, no daemon can run, and the folder itself will do.
        let lock = File::options().create(true).append(true).open(&path);
        let lock = lock.or_else(|_| File::open(&path)).or_else(|_| File::open(&self.path))?;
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
        is_at(lock, &self.path.join(LOCK)) && !self.is_removed()
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    path.metadata().map(identity).ok() == file.metadata().map(identity).ok()
}
