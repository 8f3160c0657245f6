//! Which `.thindb` a link or a question means.

use std::path::{Path, PathBuf};
use std::{env, fs};

use walkdir::WalkDir;

use super::DATABASE;

pub const DEFAULT_NAME: &str = ".thindb";
/// Deep enough for `out/build/release/.thindb`.
const SEARCH_DEPTH: usize = 3;

pub fn from_environment() -> Option<PathBuf> {
    env::var_os("THINDB_DIR").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// The build folder that holds this absolute path, or else its parent.
pub fn build_root(output: &Path) -> &Path {
    let is_cargo_target = |folder: &&Path| {
        // Cargo leaves no tag in a folder that was there before it.
        fs::read_to_string(folder.join("CACHEDIR.TAG")).is_ok_and(|tag| tag.contains("created by cargo"))
            || ["debug", "release"].iter().any(|profile| folder.join(profile).join(".cargo-lock").exists())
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
pub fn search(directory: &Path) -> Option<PathBuf> {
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
