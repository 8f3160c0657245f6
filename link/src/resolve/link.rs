//! All that a replay establishes about a link.

use std::mem;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::discovery::{Discovery, FileId, Listing};
use super::exports::{ExportFiles, ExportRules};
use super::file::{FileKind, LinkFile};
use super::names::{NameId, Names};
use super::replay::{KnownMentions, Replay};
use super::state::{Kind, Source, State};
use super::timeline::{Event, Histories, Timeline};
use crate::error::Result;
use crate::glob::Glob;
use crate::{CommandLine, Files, OutputKind};

pub(super) struct Link {
    pub names: Names,
    pub listings: Vec<Listing>,
    /// The listings that each path feeds, as positions in `listings`.
    pub readers: HashMap<PathBuf, SmallVec<usize, 1>>,
    /// Indexed by [`FileId`].
    pub files: Vec<LinkFile>,
    pub timeline: Timeline,
    pub histories: Histories,

    pub output: OutputKind,
    /// `-shared`, or `-E` when the output has a dynamic symbol table.
    pub exports_everything: bool,
    pub allows_duplicates: bool,
    pub export_rules: ExportRules,
    pub file_pattern: Option<String>,
    pub undefined_globs: Vec<Glob>,
    /// The sections that a `__start_` or `__stop_` symbol names.
    pub bounded_sections: HashSet<BString>,
}

impl Link {
    pub fn replay(
        command: &CommandLine,
        mut names: Names,
        known: KnownMentions,
        source: &mut dyn Files,
    ) -> Result<Self> {
        let export_files = ExportFiles::read(command, source)?;
        let undefined_globs: Vec<_> =
            command.values("undefined-glob").map(Glob::new).collect::<Result<_>>()?;
        let mut replay = Replay::new(command, Discovery::run(command, source)?, &mut names, known);
        replay.drive(&undefined_globs)?;

        let output = command.output_kind();
        let bounded_sections = (replay.names.section_bounds())
            .filter(|&(name, _)| replay.state(name).kind != Kind::Placeholder)
            .map(|(_, section)| section.find_byte(b'@').map_or(section, |version| &section[..version]).into())
            .collect();
        let (Discovery { listings, files, script, .. }, timeline) = replay.finish();
        let is_dynamic = output == OutputKind::PositionIndependentExecutable
            || timeline.linked.iter().any(|file| files[file.index()].kind == FileKind::SharedLibrary);
        Ok(Self {
            readers: readers(&listings, &files),
            histories: Histories::new(&timeline, names.len()),
            exports_everything: output == OutputKind::SharedLibrary
                || (is_dynamic && command.flag("export-dynamic")),
            allows_duplicates: command.flag("allow-multiple-definition")
                || command.values("z").any(|it| it == b"muldefs"),
            export_rules: ExportRules::new(command, export_files, &script)?,
            file_pattern: script.iter().find_map(|command| match command {
                crate::script::Command::PickFile(pattern) => Some(pattern.to_string()),
                _ => None,
            }),
            names,
            listings,
            files,
            timeline,
            output,
            undefined_globs,
            bounded_sections,
        })
    }

    /// Gives up what the next replay can use.
    pub fn recycle(&mut self) -> (Names, KnownMentions) {
        self.histories = Histories::default();
        let files = self.files.iter().zip(&self.timeline.files);
        let known = files
            .map(|(file, progress)| ((file.unit.digest, file.kind), progress.mentions.clone()))
            .collect();
        (mem::take(&mut self.names), known)
    }

    pub fn file(&self, file: FileId) -> &LinkFile {
        &self.files[file.index()]
    }

    /// Takes a name's state past one event. Returns the file that this extracts.
    #[inline]
    pub fn step(&self, state: &mut State, event: &Event) -> Option<FileId> {
        let size_of = |source: Source| self.file(source.file).size(source.symbol);
        state.apply(event.fact, self.timeline.source(event), size_of)
    }

    /// The name must have a history.
    pub fn text(&self, name: NameId) -> &[u8] {
        self.names.own_text(name).unwrap_or_else(|| {
            let source = self.timeline.source(&self.histories.of(name)[0]);
            self.file(source.file).name(source.symbol)
        })
    }

    pub fn name(&self, source: Source) -> NameId {
        self.timeline.mentions(source.file)[source.symbol as usize].name
    }
}

fn readers(listings: &[Listing], files: &[LinkFile]) -> HashMap<PathBuf, SmallVec<usize, 1>> {
    let mut readers = HashMap::<_, SmallVec<_, _>>::with_capacity(listings.len());
    for (position, listing) in listings.iter().enumerate() {
        let is_thin_member =
            |file: &&LinkFile| file.member.as_ref().is_some_and(|member| member.data.is_none());
        let members = files[listing.files.clone()].iter().filter(is_thin_member).map(|file| &*file.path);
        for path in members.chain([&*listing.path]) {
            readers.entry(path.to_owned()).or_default().push(position);
        }
    }
    readers
}
