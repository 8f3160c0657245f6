//! From what users type to symbols and modules, and back.

mod archives;
mod modules;
pub mod spelling;
mod symbols;

use std::path::Path;

use bstr::ByteSlice;
use itertools::Itertools;
use thindb_bitcode::Guid;
use thindb_link::{LinkedModule, demangle};
use thindb_queries::{Decisions, ModuleId, Place};

pub use self::archives::Archives;
pub use self::modules::find_module;
pub use self::symbols::find_symbol;
use crate::protocol::Symbol;

/// More would bury the message.
const MOST_CANDIDATES: usize = 20;
const MOST_SUGGESTIONS: usize = 5;
/// Of [`similarity`].
const LEAST_SIMILARITY: f64 = 0.6;
const MOST_TYPOS: usize = 4;

/// lld's name for it.
pub fn module_name(module: &LinkedModule) -> String {
    module.identifier.to_str_lossy().into_owned()
}

/// By the last part of the path alone, since the compiler may have been given any spelling of the rest.
pub fn is_compiled_from(module: &LinkedModule, file: &Path) -> bool {
    module.module().source_name.to_path_lossy().file_name() == file.file_name()
}

/// The shortest end of `path` that no other of `all` has.
pub fn unique_end<'a>(path: &'a Path, all: impl Iterator<Item = &'a Path> + Clone) -> &'a Path {
    let mut ends = path.ancestors().skip(1).filter_map(|start| path.strip_prefix(start).ok());
    ends.find(|end| all.clone().all(|other| other == path || !other.ends_with(end))).unwrap_or(path)
}

/// A profile's call target may have only its GUID.
pub fn readable(name: Option<&[u8]>, guid: Guid) -> String {
    name.map_or_else(
        || guid.to_string(),
        |name| demangle(name).unwrap_or_else(|| name.to_str_lossy().into_owned()),
    )
}

/// Names for the things that decisions refer to.
pub trait Naming {
    fn module_name(&self, module: ModuleId) -> String;
    fn symbol_name(&self, guid: Guid) -> String;
    fn place_name(&self, place: Place) -> String;
    fn symbol(&self, guid: Guid) -> Symbol;
}

impl Naming for Decisions {
    fn module_name(&self, module: ModuleId) -> String {
        module_name(self.linked(module))
    }

    fn symbol_name(&self, guid: Guid) -> String {
        readable(self.name(guid), guid)
    }

    fn place_name(&self, place: Place) -> String {
        self.symbol_name(self.guid(place))
    }

    fn symbol(&self, guid: Guid) -> Symbol {
        let linker_name = self.name(guid).unwrap_or_default().to_str_lossy().into_owned();
        Symbol { name: self.symbol_name(guid), linker_name, guid: guid.to_string() }
    }
}

fn ambiguous(what: &str, query: &str, candidates: impl ExactSizeIterator<Item = String>) -> anyhow::Error {
    let count = candidates.len();
    let rest = (count > MOST_CANDIDATES).then(|| format!("and {} more", count - MOST_CANDIDATES));
    let lines = candidates.take(MOST_CANDIDATES).chain(rest).join("\n  ");
    anyhow::anyhow!("{query} could mean {count} {what}s:\n  {lines}")
}

/// From zero to one, for equal words. Cheap tests rule out nearly all of a large link's million names.
pub fn similarity(word: &str, wanted: &str) -> f64 {
    let letters = |text: &str| text.bytes().fold(0_u64, |letters, byte| letters | 1 << (byte % 64));
    let is_near = word.len().abs_diff(wanted.len()) <= MOST_TYPOS
        && (letters(wanted) & !letters(word)).count_ones() as usize <= MOST_TYPOS / 2;
    if is_near {
        1.0 - strsim::osa_distance(word, wanted) as f64 / word.len().max(wanted.len()).max(1) as f64
    } else {
        0.0
    }
}

/// `scored` holds names with their similarity to the query.
pub fn unknown(what: &str, query: &str, mut scored: Vec<(f64, String)>) -> anyhow::Error {
    scored.retain(|(similarity, _)| *similarity >= LEAST_SIMILARITY);
    scored.sort_by(|left, right| right.0.total_cmp(&left.0).then_with(|| left.1.cmp(&right.1)));
    let near = scored.into_iter().map(|(_, name)| name).unique().take(MOST_SUGGESTIONS).join("\n  ");
    let suggestions = if near.is_empty() { near } else { format!("; did you mean:\n  {near}") };
    anyhow::anyhow!("the link has no {what} called {query}{suggestions}")
}
