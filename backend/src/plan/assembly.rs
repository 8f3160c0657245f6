//! What a backend reads that no option names: the files of `.incbin` and `.include`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::contents::Rewritable;
use super::files::WAY_OUT;
use crate::{Failure, Observed, Observer};

/// What planning needs from a module besides its summary.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scan {
    directives: Vec<Directive>,
    /// Only such a module's backend looks at the link's block count.
    pub(super) has_sample_profile: bool,
    /// Whether marks cannot stand in for its lines.
    pub(super) needs_true_lines: bool,
    /// `None` if backends have to get the module as it is.
    pub(super) rewritable: Option<Rewritable>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Directive {
    /// `None` if macros, operands or escapes make the name.
    file: Option<BString>,
    reads_assembly: bool,
}

impl Scan {
    pub fn of(bitcode: &[u8]) -> Result<Self, thindb_bitcode::Error> {
        let assembly = thindb_bitcode::ir::assembly(bitcode)?;
        let directives: Vec<Directive> = assembly.iter().flat_map(|text| directives(text)).collect();
        let rewritable =
            Rewritable::of(bitcode).inspect_err(|cause| tracing::debug!(%cause, "cannot rewrite")).ok();
        let has_sample_profile = bitcode.contains_str("SampleProfile");
        let may_write_lines = directives.iter().any(|it| it.reads_assembly)
            || assembly.iter().any(|text| writes_debug_info(text));
        let needs_true_lines = has_sample_profile
            || may_write_lines
            || rewritable.as_ref().is_none_or(|it| it.survey.needs_true_lines);
        Ok(Self { directives, has_sample_profile, needs_true_lines, rewritable })
    }

    /// Relative names start at `directory`, where lld runs.
    pub(super) fn files(&self, directory: &Path, observer: &mut Observer) -> Result<Vec<Observed>, Failure> {
        let mut files = Vec::new();
        follow(&self.directives, directory, observer, &mut files).map(|()| files)
    }
}

fn follow(
    found: &[Directive],
    directory: &Path,
    observer: &mut Observer,
    files: &mut Vec<Observed>,
) -> Result<(), Failure> {
    for Directive { file, reads_assembly } in found {
        let file = file
            .as_ref()
            .ok_or_else(|| Failure::Unsupported("assembly computes the name of a file".into()))?;
        if file.contains_str(WAY_OUT) {
            return Err(Failure::Unsupported(format!("assembly reads {file}, which is too far up")));
        }
        let path = directory.join(OsStr::from_bytes(file));
        let is_new = files.iter().all(|known| known.path.as_path() != path);
        if is_new {
            files.push(observer.observe(&path));
        }
        if is_new && *reads_assembly && path.is_file() {
            follow(&directives(&fs::read(path)?), directory, observer, files)?;
        }
    }
    Ok(())
}

fn writes_debug_info(assembly: &[u8]) -> bool {
    let lower_case = assembly.to_ascii_lowercase();
    [".loc ", ".loc\t", ".debug_"].iter().any(|word| lower_case.contains_str(word))
}

/// Errs towards finding too much, such as a directive in a comment.
fn directives(assembly: &[u8]) -> Vec<Directive> {
    let lower_case = assembly.to_ascii_lowercase();
    let mut found = Vec::new();
    for (word, reads_assembly) in [(".incbin", false), (".include", true)] {
        for start in lower_case.find_iter(word) {
            let rest = &assembly[start + word.len()..];
            if rest.first().is_some_and(|&next| next.is_ascii_alphanumeric() || b"_.".contains(&next)) {
                continue;
            }
            let quoted = rest.trim_ascii_start().strip_prefix(b"\"").and_then(|it| it.split_once_str("\""));
            let file = quoted.map(|(name, _)| name).filter(|name| name.find_byteset("\\$").is_none());
            found.push(Directive { file: file.map(Into::into), reads_assembly });
        }
    }
    found
}
