//! Where `--thinlto-index-only` puts its files.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use super::{CommandLine, CommandOption};
use crate::error::{Result, invalid};

/// All paths are as lld spells them, so relative ones start at [`CommandLine::directory`].
#[derive(Clone, Debug, PartialEq)]
pub struct IndexOutput {
    /// The file that lists the linked thin modules.
    pub objects_list: Option<PathBuf>,
    pub emit_imports_files: bool,
    old_prefix: BString,
    new_prefix: BString,
    object_prefix: BString,
    old_suffix: BString,
    new_suffix: BString,
}

impl IndexOutput {
    pub(super) fn parse(command: &CommandLine) -> Result<Option<Self>> {
        let (old_suffix, new_suffix) = replacement(command, "thinlto-object-suffix-replace")?;
        let (old_prefix, prefixes) = replacement(command, "thinlto-prefix-replace")?;
        let (new_prefix, object_prefix) = prefixes.split_once_str(";").unwrap_or((prefixes, b""));
        let is_bare =
            |option: &CommandOption| option.value.is_empty() && !command.quote(option).ends_with('=');
        let list = command.all("thinlto-index-only").rfind(|option| !is_bare(option));
        let list = list.filter(|option| !option.value.is_empty());
        if !object_prefix.is_empty() && list.is_none() {
            return Err(invalid!("--thinlto-prefix-replace=old;new;objects needs --thinlto-index-only=FILE"));
        }
        Ok(command.flag("thinlto-index-only").then(|| Self {
            objects_list: list.map(|option| option.value.clone().into()),
            emit_imports_files: command.flag("thinlto-emit-imports-files"),
            old_prefix: old_prefix.into(),
            new_prefix: new_prefix.into(),
            object_prefix: if object_prefix.is_empty() { new_prefix } else { object_prefix }.into(),
            old_suffix: old_suffix.into(),
            new_suffix: new_suffix.into(),
        }))
    }

    /// The path to which `.thinlto.bc` and `.imports` are appended for a linked module.
    pub fn output_prefix(&self, identifier: &[u8]) -> PathBuf {
        OsString::from_vec(self.replace_prefix(identifier, &self.new_prefix)).into()
    }

    /// The same for a module that stayed lazy, whose suffix lld replaces a second time.
    pub fn placeholder_prefix(&self, identifier: &[u8]) -> PathBuf {
        OsString::from_vec(self.replace_suffix(&self.replace_prefix(identifier, &self.new_prefix))).into()
    }

    /// A module's line in the objects list, without the line end.
    pub fn listed_object(&self, identifier: &[u8]) -> Vec<u8> {
        self.replace_prefix(identifier, &self.object_prefix)
    }

    pub(crate) fn replace_suffix(&self, path: &[u8]) -> Vec<u8> {
        path.strip_suffix(&**self.old_suffix).map_or(path.into(), |stem| [stem, &self.new_suffix].concat())
    }

    fn replace_prefix(&self, path: &[u8], new: &[u8]) -> Vec<u8> {
        path.strip_prefix(&**self.old_prefix).map_or(path.into(), |rest| [new, rest].concat())
    }
}

fn replacement<'a>(command: &'a CommandLine, name: &'static str) -> Result<(&'a [u8], &'a [u8])> {
    let Some(value) = command.value(name) else { return Ok((b"", b"")) };
    let halves = value.split_once_str(";").filter(|(_, new)| !new.is_empty());
    halves.ok_or_else(|| invalid!("--{name}={}: expected old;new", value.as_bstr()))
}
