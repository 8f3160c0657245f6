//! Finds libraries and scripts. Paths stay as lld spells them, because module identifiers are made of them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use crate::command::as_path;
use crate::error::{Result, invalid};
use crate::{CommandLine, Files, InputMode};

pub(crate) struct Search<'a> {
    command: &'a CommandLine,
    sysroot: &'a [u8],
    directories: Vec<BString>,
}

#[derive(Clone)]
pub(crate) struct Found {
    pub path: BString,
    /// A shared library without a soname then goes by its file name alone.
    pub searched: bool,
}

impl Found {
    pub fn direct(path: impl Into<BString>) -> Self {
        Self { path: path.into(), searched: false }
    }
}

impl<'a> Search<'a> {
    pub fn new(command: &'a CommandLine) -> Self {
        let directories = command.values("library-path").map(BString::from).collect();
        Self { command, sysroot: command.value("sysroot").unwrap_or_default(), directories }
    }

    pub fn absolute(&self, path: &[u8]) -> PathBuf {
        self.command.directory().join(as_path(path))
    }

    /// A script's `SEARCH_DIR`.
    pub fn add_directory(&mut self, directory: BString) {
        if !self.command.flag("nostdlib") {
            self.directories.push(directory);
        }
    }

    /// `-lname` or `-l:file`.
    pub fn library(&self, name: &[u8], mode: InputMode, files: &mut dyn Files) -> Result<Found> {
        let found = match name.strip_prefix(b":") {
            Some(file) => self.in_directories(&[file], files),
            None => self.by_base_name(name, mode, files),
        };
        found.ok_or_else(|| invalid!("cannot find the library -l{}", name.as_bstr()))
    }

    pub fn dependent_library(&self, name: &[u8], files: &mut dyn Files) -> Result<Found> {
        self.by_base_name(name, self.command.final_mode, files)
            .or_else(|| self.in_directories(&[name], files))
            .or_else(|| self.at(name.into(), files))
            .ok_or_else(|| invalid!("cannot find the dependent library {}", name.as_bstr()))
    }

    /// `-T`, `--version-script` or `INCLUDE`.
    pub fn script(&self, name: &[u8], files: &mut dyn Files) -> Result<BString> {
        let found = self.at(name.into(), files).or_else(|| self.in_directories(&[name], files));
        Ok(found.ok_or_else(|| invalid!("cannot find the script {}", name.as_bstr()))?.path)
    }

    /// An entry of `INPUT` or `GROUP` in the script at `script`.
    pub fn script_input(
        &self,
        name: &[u8],
        script: &[u8],
        mode: InputMode,
        files: &mut dyn Files,
    ) -> Result<Found> {
        match name {
            [b'/', ..] if self.is_under_sysroot(script, files) => {
                Ok(Found::direct([self.sysroot, name].concat()))
            }
            [b'/', ..] => Ok(Found::direct(name)),
            [b'=', path @ ..] if self.sysroot.is_empty() => Ok(Found::direct(path)),
            [b'=', path @ ..] => Ok(Found::direct([self.sysroot, b"/", path].concat())),
            [b'-', b'l', library @ ..] => self.library(library, mode, files),
            _ => (self.at(join(parent(script), name), files))
                .or_else(|| self.at(name.into(), files))
                .or_else(|| self.in_directories(&[name], files))
                .ok_or_else(|| invalid!("{}: cannot find {}", script.as_bstr(), name.as_bstr())),
        }
    }

    fn is_under_sysroot(&self, script: &[u8], files: &mut dyn Files) -> bool {
        let sysroot = self.absolute(self.sysroot);
        let ancestors = as_path(script).ancestors().map(Path::as_os_str).map(OsStrExt::as_bytes);
        !self.sysroot.is_empty()
            && ancestors
                .take_while(|path| !path.is_empty())
                .any(|path| files.same_directory(&sysroot, &self.absolute(path)))
    }

    fn by_base_name(&self, name: &[u8], mode: InputMode, files: &mut dyn Files) -> Option<Found> {
        let (shared, archive) = ([b"lib", name, b".so"].concat(), [b"lib", name, b".a"].concat());
        self.in_directories(&[&shared[..], &archive][usize::from(mode.static_only)..], files)
    }

    fn in_directories(&self, names: &[&[u8]], files: &mut dyn Files) -> Option<Found> {
        let found = self.directories.iter().find_map(|directory| {
            let directory =
                directory.strip_prefix(b"=").map_or(directory.clone(), |it| join(self.sysroot, it));
            names.iter().find_map(|name| self.at(join(&directory, name), files))
        });
        found.map(|found| Found { searched: true, ..found })
    }

    fn at(&self, path: BString, files: &mut dyn Files) -> Option<Found> {
        (!path.is_empty() && files.exists(&self.absolute(&path))).then(|| Found::direct(path))
    }
}

/// Unlike [`Path::join`], LLVM appends even an absolute path.
fn join(directory: &[u8], name: &[u8]) -> BString {
    let parts: [&[u8]; 3] = if directory.ends_with(b"/") {
        [directory, b"", &name[name.iter().take_while(|&&byte| byte == b'/').count()..]]
    } else if directory.is_empty() || name.starts_with(b"/") {
        [directory, b"", name]
    } else {
        [directory, b"/", name]
    };
    parts.concat().into()
}

/// Unlike [`Path::parent`], this keeps a final `.` component.
fn parent(path: &[u8]) -> &[u8] {
    let directory = &path[..path.len() - file_name(path).len()];
    let end =
        directory.iter().rposition(|&byte| byte != b'/').map_or(directory.len().min(1), |last| last + 1);
    &directory[..end]
}

pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    path.rfind_byte(b'/').map_or(path, |slash| &path[slash + 1..])
}

/// Where a member of the thin archive at `archive` lies.
pub(crate) fn thin_member_path(archive: &Path, member: &[u8]) -> PathBuf {
    archive.parent().unwrap_or(archive).join(as_path(member))
}
