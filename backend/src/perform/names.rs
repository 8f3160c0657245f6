//! What the files of the final link are called in the scratch folder, and what users are told instead.
//!
//! Each path ends in the name that lld would use, because linker scripts and `--exclude-libs` match on that.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::ByteSlice;

use crate::plan::{Argument, file_name};
use crate::{OsText, Runner};

/// Leaves room for a number within the 255 bytes of a file name.
const LONGEST_NAME: usize = 230;

pub fn object(runner: &Runner, position: usize) -> PathBuf {
    let name = file_name(runner.plan.objects[position].name.0.as_bytes());
    let name =
        [format!("o{position}-").as_bytes(), &name[name.len().saturating_sub(LONGEST_NAME)..]].concat();
    runner.scratch.path().join(OsStr::from_bytes(&name))
}

/// For a position among the final link's arguments.
pub fn copy(runner: &Runner, position: usize, original: &OsText) -> PathBuf {
    runner
        .scratch
        .path()
        .join(format!("c{position}"))
        .join(OsStr::from_bytes(file_name(original.0.as_bytes())))
}

/// Replaces the scratch files' paths in a message or a map.
pub fn restore(runner: &Runner, text: &[u8]) -> Vec<u8> {
    let folder = runner.scratch.path().as_os_str().as_bytes();
    let mut pieces = text.split_str(folder);
    let mut restored = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let found = original(runner, piece).and_then(|(path, name)| {
            Some([name.0.as_bytes(), piece.strip_prefix(&path.as_os_str().as_bytes()[folder.len()..])?])
        });
        restored.extend(found.unwrap_or([folder, piece]).concat());
    }
    restored
}

/// `rest` is what follows the scratch folder in a path.
fn original<'a>(runner: &'a Runner, rest: &[u8]) -> Option<(PathBuf, &'a OsText)> {
    let [b'/', kind, rest @ ..] = rest else { return None };
    let position: usize = rest[..rest.find_not_byteset("0123456789")?].to_str().ok()?.parse().ok()?;
    match (kind, runner.plan.link.arguments.get(position)) {
        (b'c', Some(Argument::Copy(file))) => Some((copy(runner, position, &file.name), &file.name)),
        (b'o', _) => runner.plan.objects.get(position).map(|it| (object(runner, position), &it.name)),
        _ => None,
    }
}
