//! From bitcode to summaries.

mod code;
mod graph;
mod layout;
mod names;
mod outline;
mod sources;
mod spelling;
mod types;
mod uses;

use std::sync::Arc;

use bstr::ByteSlice;
use hashbrown::HashMap;
use thindb_bitcode::metadata::File;

pub(super) use self::names::plain_name;
pub use self::outline::{CallSite, FileOutline, Item, Outline};
pub use self::sources::{SourceLine, Sources};
use super::summary::Position;

/// Chains of scopes and of typedefs are cut here, since damaged metadata may form a cycle.
const LONGEST_CHAIN: usize = 1024;
/// A name or a spelling takes no further part once it has this many bytes. Parts can repeat without bound.
const LONGEST_TEXT: usize = 1 << 16;

/// Normalises each path once.
#[derive(Default)]
struct Paths<'a>(HashMap<Option<File<'a>>, Arc<str>>);

impl<'a> Paths<'a> {
    fn position(&mut self, file: Option<File<'a>>, line: u32) -> Position {
        let normalised = || file.map(File::path).unwrap_or_default().to_string_lossy().into();
        Position { file: self.0.entry(file).or_insert_with(normalised).clone(), line }
    }
}

fn text(bytes: &[u8]) -> Box<str> {
    bytes.to_str_lossy().into()
}
