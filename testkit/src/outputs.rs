//! Compares a folder that thindb wrote into with one that lld wrote into.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use walkdir::WalkDir;

/// Checks that both folders hold the same files: indexes record for record, all else byte for byte.
pub fn ensure_equal(thindb_folder: &Path, lld_folder: &Path) -> Result<()> {
    let (ours, theirs) = (files(thindb_folder)?, files(lld_folder)?);
    let missing: Vec<_> = theirs.difference(&ours).collect();
    ensure!(missing.is_empty(), "only lld wrote {missing:?}");
    let extra: Vec<_> = ours.difference(&theirs).collect();
    ensure!(extra.is_empty(), "only thindb wrote {extra:?}");

    let compare = |file: &PathBuf| {
        let (our_path, their_path) = (thindb_folder.join(file), lld_folder.join(file));
        ensure_file_equal(&our_path, &their_path)
            .with_context(|| format!("{} differs from lld's {}", our_path.display(), their_path.display()))
    };
    ours.par_iter().find_map_first(|file| compare(file).err()).map_or(Ok(()), Err)
}

/// The files below a folder, relative to it.
pub fn files(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            files.insert(entry.path().strip_prefix(folder)?.to_owned());
        }
    }
    Ok(files)
}

pub fn is_index(file: &Path) -> bool {
    file.as_os_str().as_encoded_bytes().ends_with(b".thinlto.bc")
}

fn ensure_file_equal(our_path: &Path, their_path: &Path) -> Result<()> {
    let (ours, theirs) = (fs::read(our_path)?, fs::read(their_path)?);
    if ours == theirs {
        return Ok(());
    }
    if is_index(our_path) && !ours.is_empty() && !theirs.is_empty() {
        return thindb_bitcode::index::difference(&ours, &theirs)?.map_or(Ok(()), |text| bail!(text));
    }
    match (str::from_utf8(&ours), str::from_utf8(&theirs)) {
        (Ok(ours), Ok(theirs)) => bail!("thindb wrote\n{ours}\nand lld wrote\n{theirs}"),
        _ => bail!("thindb wrote {} bytes, and lld {}", ours.len(), theirs.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Producer, Project};

    fn indexed(options: &str) -> Project {
        let project = Project::new();
        project.write("main.c", "int answer(void); int _start(void) { return answer(); }");
        project.write("answer.c", "int answer(void) { return 42; }");
        for source in ["main.c", "answer.c"] {
            project.compile(Producer::Clang22, source, "-O2 -flto=thin -ffile-compilation-dir=.");
        }
        project.lld(&format!("main.o answer.o --thinlto-index-only {options}"));
        project
    }

    #[test]
    fn finds_a_missing_import_and_a_missing_file() {
        let lld = indexed("");
        let error = |options| ensure_equal(indexed(options).path(), lld.path()).unwrap_err().to_string();

        ensure_equal(indexed("").path(), lld.path()).unwrap();
        assert!(error("-mllvm -import-instr-limit=0").contains("main.o.thinlto.bc differs"));
        assert!(error("--thinlto-emit-imports-files").contains("only thindb wrote"));
        assert!(error("--thinlto-prefix-replace=;elsewhere/").contains("only lld wrote"));
    }
}
