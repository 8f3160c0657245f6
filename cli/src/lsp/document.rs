//! A source file as the editor has it, and the saved texts of it that a compiler may have seen.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use itertools::Itertools;
use lsp_types::Uri;
use md5::{Digest, Md5};
use thindb_daemon::insight::{CallMark, Compiled, DefinitionMark, MarkedVersion, Marks};
use thindb_daemon::protocol::Revision;

use super::drift::Drift;
use super::source::{BYTE_ORDER_MARK, Source, Token};

/// Besides those that were compiled.
const MOST_SAVES: usize = 32;

pub struct Document {
    pub uri: Uri,
    path: PathBuf,
    /// The editor's text while it is open, and otherwise the file's.
    pub buffer: Source,
    pub is_open: bool,
    /// The oldest first.
    saves: Vec<Save>,
    /// The daemon's latest answer, and the revision at which it still holds.
    pub marks: Option<(Marks, Revision)>,
}

struct Save {
    md5: String,
    /// In seconds since 1970.
    time: f64,
    source: Source,
    drift: OnceCell<Drift>,
}

/// A mark, on its token in the buffer.
pub type Placed<'a, Mark> = (Token, &'a Mark);

impl Document {
    pub fn new(uri: Uri, path: PathBuf) -> Self {
        Self { uri, path, buffer: Source::default(), is_open: false, saves: Vec::new(), marks: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn set_buffer(&mut self, text: &[u8]) {
        self.buffer = Source::new(text);
        self.saves.iter_mut().for_each(|save| save.drift = OnceCell::new());
    }

    /// Keeps what the file holds now, in case it gets compiled.
    pub fn read_file(&mut self) {
        // Reading a pipe or a device might never end.
        let Some(file) = self.path.metadata().ok().filter(fs::Metadata::is_file) else { return };
        let (Ok(bytes), Ok(modified)) = (fs::read(&self.path), file.modified()) else { return };
        if !self.is_open {
            // Editors do not count the mark.
            self.set_buffer(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes));
        }
        let md5 = format!("{:02x}", Md5::digest(&bytes).iter().format(""));
        if self.saves.last().is_none_or(|latest| latest.md5 != md5) {
            let time = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
            self.saves.push(Save { md5, time, source: Source::new(&bytes), drift: OnceCell::new() });
        }
        let compiled = self.versions().iter().filter_map(|version| self.save_for(&version.compiled));
        let needed: Vec<String> = compiled.map(|save| save.md5.clone()).collect();
        let excess = self.saves.len().saturating_sub(MOST_SAVES);
        self.saves.extract_if(..excess, |save| !needed.contains(&save.md5)).for_each(drop);
    }

    /// Whether the link knows the file, but only in a text that this server has never seen.
    pub fn is_unrecognised(&self) -> bool {
        !self.versions().is_empty() && self.versions().iter().all(|it| self.save_for(&it.compiled).is_none())
    }

    pub fn definitions(&self) -> impl Iterator<Item = Placed<'_, DefinitionMark>> {
        let marks =
            self.versions().iter().flat_map(|it| it.definitions.iter().map(move |mark| (&it.compiled, mark)));
        let placed = marks
            .filter_map(|(compiled, mark)| Some((self.defined_name(compiled, mark.line, &mark.name)?, mark)));
        placed.unique_by(|(token, _)| token.clone())
    }

    /// A call that does not spell its callee, as a macro's or an operator's, sits on the token at its column.
    pub fn calls(&self) -> impl Iterator<Item = Placed<'_, CallMark>> {
        let marks =
            self.versions().iter().flat_map(|it| it.calls.iter().map(move |mark| (&it.compiled, mark)));
        let placed = marks.filter_map(|(compiled, mark)| {
            let CallMark { line, column, name, .. } = mark;
            let at_column = |source: &Source| source.tokens_from(*line, *column).into_iter().next();
            let find =
                |source: &Source| source.called_name(*line, *column, name).or_else(|| at_column(source));
            Some((self.place(compiled, find)?, mark))
        });
        placed.unique_by(|(token, mark)| (token.clone(), &mark.symbol))
    }

    pub fn defined_name(&self, compiled: &Compiled, line: u32, name: &str) -> Option<Token> {
        self.place(compiled, |source| source.defined_name(line, name))
    }

    /// Finds a token in the text that was compiled, and follows it into the buffer.
    pub fn place(&self, compiled: &Compiled, find: impl FnOnce(&Source) -> Option<Token>) -> Option<Token> {
        let Save { source, drift, .. } = self.save_for(compiled)?;
        let token = find(source)?;
        drift.get_or_init(|| Drift::between(source, &self.buffer)).follow(token)
    }

    pub fn link_name(&self) -> &str {
        self.marks.as_ref().map_or("", |(marks, _)| &marks.link_name)
    }

    pub fn is_pending(&self) -> bool {
        self.marks.as_ref().is_some_and(|(marks, _)| marks.is_pending)
    }

    pub fn versions(&self) -> &[MarkedVersion] {
        self.marks.as_ref().map_or(&[], |(marks, _)| &marks.versions)
    }

    fn save_for(&self, compiled: &Compiled) -> Option<&Save> {
        self.saves.iter().rfind(|save| match compiled {
            Compiled { md5: Some(md5), .. } => *md5 == save.md5,
            Compiled { before, .. } => before.is_none_or(|before| save.time <= before),
        })
    }
}
