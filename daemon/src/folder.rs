//! The `.thindb` folder: where it is, and what is in it.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use thindb_db::LinkId;
use walkdir::WalkDir;

const DEFAULT_NAME: &str = ".thindb";
const DATABASE: &str = "thindb.sqlite";
const LOCK: &str = "lock";
/// Deep enough for `out/build/release/.thindb`.
const SEARCH_DEPTH: usize = 3;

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
            return Self::create(&root.join(DEFAULT_NAME));
        };
        Self::create(&path)
    }

    /// The folder that a question asked in `directory` is about.
    pub fn find(directory: &Path) -> Result<Option<Self>> {
        let path =
            from_environment().or_else(|| search(directory)).filter(|path| path.join(DATABASE).exists());
        path.map(|path| Self::open(&path)).transpose()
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
        let is_ours = handle.metadata()?.uid() == rustix::process::geteuid().as_raw();
        ensure!(
            is_ours,
            "{} belongs to another user; set THINDB_DIR to a folder of your own",
            path.display()
        );
        Ok(Self { path: std::path::absolute(path)?, handle })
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
            Ok(()) => Ok(Some(lock)),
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

fn from_environment() -> Option<PathBuf> {
    env::var_os("THINDB_DIR").filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn build_root(output: &Path) -> &Path {
    let is_cargo_target = |folder: &&Path| {
        fs::read_to_string(folder.join("CACHEDIR.TAG")).is_ok_and(|tag| tag.contains("created by cargo"))
    };
    let is_root = |folder: &&Path| {
        folder.join("CMakeCache.txt").exists()
            || folder.join("build.ninja").exists()
            || is_cargo_target(folder)
    };
    let mut folders = output.ancestors().skip(1);
    match folders.clone().find(is_root) {
        // With `--target`, Cargo also tags the folder of each triple.
        Some(root) => root.parent().filter(is_cargo_target).unwrap_or(root),
        None => folders.next().unwrap_or(output),
    }
}

/// The folder here; else the latest used of the nearest above and those below; else one elsewhere in the checkout.
fn search(directory: &Path) -> Option<PathBuf> {
    let above =
        directory.ancestors().map(|folder| folder.join(DEFAULT_NAME)).find(|path| last_use(path).is_some());
    if above.as_deref().and_then(Path::parent) == Some(directory) {
        return above;
    }
    above.into_iter().chain(below(directory)).max_by_key(|path| last_use(path)).or_else(|| {
        let checkout = directory.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
        below(checkout).max_by_key(|path| last_use(path))
    })
}

fn below(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(directory).min_depth(1).max_depth(SEARCH_DEPTH).into_iter();
    let mut entries =
        entries.filter_entry(|entry| !entry.file_type().is_file() && entry.file_name() != ".git");
    std::iter::from_fn(move || {
        let found = entries
            .by_ref()
            .flatten()
            .map(|entry| entry.path().join(DEFAULT_NAME))
            .find(|path| last_use(path).is_some())?;
        // A build folder is large, and has one database.
        if found.parent().is_some_and(|folder| !folder.is_symlink()) {
            entries.skip_current_dir();
        }
        Some(found)
    })
}

fn last_use(folder: &Path) -> Option<std::time::SystemTime> {
    let modified = |name: &str| folder.join(name).metadata().and_then(|metadata| metadata.modified()).ok();
    modified(DATABASE)
        .map(|database| modified(&format!("{DATABASE}-wal")).map_or(database, |log| log.max(database)))
}
