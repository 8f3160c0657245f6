//! Tells cheaply whether a link involves bitcode at all.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use hashbrown::HashSet;
use object::read::archive::ArchiveFile;
use object::{ReadCache, ReadRef};

use crate::input::{Format, has_embedded_bitcode};
use crate::script::{self, Command};
use crate::search::{Search, thin_member_path};
use crate::{CommandLine, DiskFiles, InputKind, InputMode};

/// Reads only magic numbers, member headers and scripts, and stops at the first bitcode.
///
/// What cannot be found or read counts as native, since lld will say what is wrong with it. So does a library
/// that only a native object's `#pragma comment(lib, …)` names.
pub fn has_bitcode(command: &CommandLine) -> bool {
    let fat_objects = command.flag("fat-lto-objects");
    let mut sniffer = Sniffer { search: Search::new(command), fat_objects, seen: HashSet::new() };
    // Plain files come first: they need no search, and are the likeliest to be bitcode.
    let (files, others): (Vec<_>, Vec<_>) =
        command.inputs().iter().partition(|it| it.kind == InputKind::File);
    files.into_iter().chain(others).any(|input| {
        let name = input.value.as_bytes();
        let path = match input.kind {
            InputKind::File => Some(name.into()),
            InputKind::Library => {
                sniffer.search.library(name, input.mode, &mut DiskFiles).ok().map(|it| it.path)
            }
            InputKind::Script => sniffer.search.script(name, &mut DiskFiles).ok(),
            InputKind::Assignment => None,
        };
        path.is_some_and(|path| sniffer.reaches_bitcode(path, input.mode))
    })
}

struct Sniffer<'a> {
    search: Search<'a>,
    fat_objects: bool,
    seen: HashSet<PathBuf>,
}

impl Sniffer<'_> {
    fn reaches_bitcode(&mut self, path: BString, mode: InputMode) -> bool {
        let mut pending = vec![path];
        while let Some(path) = pending.pop() {
            let absolute = self.search.absolute(&path);
            let Some(data) = self.seen.insert(absolute.clone()).then(|| open(&absolute)).flatten() else {
                continue;
            };
            match format(&data) {
                Some(Format::Text) => pending.extend(self.script_inputs(&path, mode)),
                Some(Format::Archive) if self.archive_has_bitcode(&absolute, &data) => return true,
                _ if self.is_bitcode(&data) => return true,
                _ => {}
            }
        }
        false
    }

    fn script_inputs(&mut self, path: &[u8], mode: InputMode) -> Vec<BString> {
        let text = fs::read(self.search.absolute(path)).unwrap_or_default();
        let input = |command| match command {
            Command::Input(name) => {
                Some(self.search.script_input(&name, path, mode, &mut DiskFiles).ok()?.path)
            }
            Command::Include(name) => self.search.script(&name, &mut DiskFiles).ok(),
            Command::SearchDirectory(directory) => {
                self.search.add_directory(directory);
                None
            }
            _ => None,
        };
        script::parse(&text).into_iter().flatten().filter_map(input).collect()
    }

    fn archive_has_bitcode(&self, path: &Path, data: &ReadCache<File>) -> bool {
        let Ok(archive) = ArchiveFile::parse(data) else { return false };
        archive.members().map_while(Result::ok).any(|member| {
            if archive.is_thin() {
                open(&thin_member_path(path, member.name())).is_some_and(|data| self.is_bitcode(&data))
            } else {
                let (offset, size) = member.file_range();
                self.is_bitcode(data.range(offset, size))
            }
        })
    }

    fn is_bitcode<'data>(&self, data: impl ReadRef<'data>) -> bool {
        match format(data) {
            Some(Format::Bitcode) => true,
            Some(Format::Elf) => self.fat_objects && has_embedded_bitcode(data),
            _ => false,
        }
    }
}

/// Passes over pipes and devices, whose bytes lld could not read a second time.
fn open(path: &Path) -> Option<ReadCache<File>> {
    path.is_file().then(|| File::open(path).ok().map(ReadCache::new))?
}

fn format<'data>(data: impl ReadRef<'data>) -> Option<Format> {
    data.read_bytes_at(0, data.len().ok()?.min(Format::PREFIX as u64)).ok().map(Format::of)
}
