//! From the paths in debug info to files. `-ffile-prefix-map` and its kin leave them relative, or under a made-up root.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

/// Where Rust's standard library and its dependencies claim to be. Their `mod.rs` and `lib.rs` are not the user's.
const RUST_LIBRARY_ROOTS: [&str; 2] = ["/rustc", "/rust/deps"];

pub(super) struct Locator<'a> {
    /// The file that the user has open, without symbolic links.
    pub near: PathBuf,
    pub link_directory: &'a Path,
}

impl Locator<'_> {
    /// Those of `recorded` that stand for the open file. One that names it outright leaves no room for guesses.
    pub fn spellings<'r>(&self, given: &Path, recorded: impl Iterator<Item = &'r str>) -> Vec<&'r str> {
        let names = [given.file_name(), self.near.file_name()];
        let namesakes = recorded.filter(|path| names.contains(&Path::new(path).file_name()));
        let matching = namesakes.filter(|path| self.locate(path).as_ref() == Some(&self.near)).sorted();
        matching.max_set_by_key(|path| Path::new(path).is_absolute() && Path::new(path).exists())
    }

    /// The file itself, or else the one that shares the longest end with `recorded`, in a folder above the link
    /// or above the open file.
    pub fn locate(&self, recorded: &str) -> Option<PathBuf> {
        let recorded = Path::new(recorded);
        if RUST_LIBRARY_ROOTS.iter().any(|root| recorded.starts_with(root)) && !recorded.exists() {
            return None;
        }
        let parts: Vec<Component<'_>> = recorded.components().collect();
        let roots = self.near.ancestors().skip(1).chain(self.link_directory.ancestors()).unique();
        let ends = (0..parts.len()).filter(|&start| matches!(parts[start], Component::Normal(_)));
        let ends = ends.map(|start| parts[start..].iter().collect::<PathBuf>());
        let guesses = ends.flat_map(|end| roots.clone().map(move |root| root.join(&end)));
        let mut candidates = [self.link_directory.join(recorded)].into_iter().chain(guesses);
        candidates.find(|path| path.is_file())?.canonicalize().ok()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn remapped_paths_lead_to_the_file_with_the_longest_common_end() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for file in ["net/util.c", "disk/util.c", "build/log"] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        let (near, build) = (root.join("net/util.c"), root.join("build"));
        let locator = Locator { near: near.clone(), link_directory: &build };
        for prefix in ["..", ".", "/made/up"] {
            let recorded = ["net", "disk"].map(|part| format!("{prefix}/{part}/util.c"));
            assert_eq!(locator.spellings(&near, recorded.iter().map(String::as_str)), [&recorded[0]]);
            assert_eq!(locator.locate(&recorded[1]), Some(root.join("disk/util.c")));
        }
        let exact = near.to_str().unwrap();
        assert_eq!(locator.spellings(&near, [exact, "/made/up/net/util.c"].into_iter()), [exact]);
        assert_eq!(locator.locate("/rustc/1f2e/library/std/src/net/util.c"), None);
    }
}
