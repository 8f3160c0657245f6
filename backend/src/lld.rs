//! Finding the real lld.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::toolchain::ask_for_version;

/// Lists the programs that were started as lld on the way to this process. If this process is thindb, then so
/// were they, under whatever name, and it must not start them again.
const ALREADY_TRIED: &str = "THINDB_NOT_LLD";

/// The release of LLVM whose decisions thindb reproduces.
pub const MODELLED_VERSION: u32 = 22;

pub struct Lld {
    pub path: PathBuf,
}

impl Lld {
    pub(crate) const BEFORE_VERSION: &str = "LLD ";

    /// For a link that thindb leaves alone. rustc puts its own lld on `PATH`, and no older one reads its bitcode.
    pub fn find_for_any_bitcode() -> Result<Self> {
        let is_newer = |lld: &Self| {
            ask_for_version(lld.command(), Self::BEFORE_VERSION)
                .is_ok_and(|(major, _)| major > MODELLED_VERSION)
        };
        let of_rustc = executables_named("rust-lld".as_ref()).next().map(|path| Self { path });
        of_rustc.filter(|lld| chosen().is_none() && is_newer(lld)).map_or_else(Self::find, Ok)
    }

    /// `THINDB_LLD`, else `ld.lld` on `PATH`, else the newest `ld.lld-N`.
    pub fn find() -> Result<Self> {
        let tried = already_tried();
        let is_usable = |path: &PathBuf| is_executable(path) && !tried.contains(path) && !is_thindb(path);
        let named = |name: &Path| executables_named(name).find(is_usable);
        let path = match chosen() {
            Some(name) => named(&name).with_context(|| {
                format!("THINDB_LLD is {}, which is not an lld that can be run", name.display())
            })?,
            None => match named(Path::new("ld.lld")).or_else(|| newest_versioned(is_usable)) {
                Some(path) => path,
                None => bail!("there is no ld.lld on PATH; install lld 22, or set THINDB_LLD"),
            },
        };
        Ok(Self { path })
    }

    pub fn command(&self) -> Command {
        let tried = env::join_paths(already_tried().iter().chain([&self.path])).unwrap_or_default();
        let mut command = Command::new(&self.path);
        // lld takes its flavour from its name.
        command.arg0(self.path.with_file_name("ld.lld")).env(ALREADY_TRIED, tried);
        command
    }
}

/// As a shell finds a program: on `PATH`, unless the name has a slash.
pub fn executables_named(name: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = if name.parent() == Some(Path::new("")) { search_path() } else { vec![PathBuf::new()] };
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| is_executable(path))
}

fn chosen() -> Option<PathBuf> {
    env::var_os("THINDB_LLD").filter(|name| !name.is_empty()).map(PathBuf::from)
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn already_tried() -> Vec<PathBuf> {
    env::var_os(ALREADY_TRIED).as_ref().map(env::split_paths).into_iter().flatten().collect()
}

fn newest_versioned(is_usable: impl Fn(&PathBuf) -> bool) -> Option<PathBuf> {
    let version = |name: OsString| name.to_str()?.strip_prefix("ld.lld-")?.parse::<u32>().ok();
    let entries =
        search_path().into_iter().rev().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let versioned = entries.filter_map(|entry| Some((version(entry.file_name())?, entry.path())));
    versioned.filter(|(_, path)| is_usable(path)).max_by_key(|&(version, _)| version).map(|(_, path)| path)
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

fn is_thindb(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real.ends_with("thindb") || real.ends_with("thindb-ld"))
}
