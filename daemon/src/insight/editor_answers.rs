//! What an editor shows. Lines count from one, in the text that the compiler saw.

use std::path::PathBuf;

use bstr::BString;
use serde::{Deserialize, Serialize};
use thindb_bitcode::Guid;

use super::Cost;
use crate::attributes::SourcedFact;
use crate::debug_info::Conflict;
use crate::protocol::{ImportAnswer, LivenessAnswer, Refusal};

/// What one link has to say about one source file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Marks {
    /// The link's output.
    pub link: String,
    /// As much of that as tells it from the other links.
    #[serde(default)]
    pub link_name: String,
    /// The daemon is still reading bitcode, so the rest is empty. A new revision follows.
    #[serde(default)]
    pub is_pending: bool,
    /// Empty if the link knows nothing of the file. Several if its modules saw different texts.
    pub versions: Vec<MarkedVersion>,
    /// What to do if the file is in the link, but without debug info.
    pub advice: Option<String>,
    /// Those of the whole link.
    pub conflicts: Vec<LocatedConflict>,
}

/// Identifies the text that a compiler saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compiled {
    pub md5: Option<String>,
    /// Without a checksum: when the oldest object was written, in seconds since 1970.
    pub before: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MarkedVersion {
    pub compiled: Compiled,
    pub definitions: Vec<DefinitionMark>,
    pub calls: Vec<CallMark>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DefinitionMark {
    pub line: u32,
    /// As written, without scopes and template arguments.
    pub name: String,
    pub is_function: bool,
    /// GUIDs, the most imported first. A template has several, and a function that is always inlined has none.
    pub symbols: Vec<String>,
    /// How many functions the compiler has inlined it into.
    pub inlined_into: usize,
    /// Whether any of its code is, also where it is inlined.
    pub live: bool,
    /// For a dead function, the name of another link in which it is live.
    pub live_in: Option<String>,
    /// For a dead function, the symbols that hold its code, each with the file that its module was compiled from.
    #[serde(skip)]
    pub(crate) dead_holders: Vec<(Guid, BString)>,
    /// How many modules import any of its code.
    pub importers: usize,
    pub cost: Cost,
}

/// A header's call is in several modules, which may fare differently.
#[derive(Debug, Serialize, Deserialize)]
pub struct CallMark {
    pub line: u32,
    /// In bytes, from one. Zero if unknown.
    pub column: u32,
    /// The callee, without scopes and template arguments.
    pub name: String,
    /// Its GUID.
    pub symbol: String,
    /// How many modules make the call to another module's bitcode, and how many of those import the callee.
    pub crossing: usize,
    pub imported: usize,
    /// The first module that is refused, or else one that makes the call.
    pub module: String,
    pub refusal: Option<BriefRefusal>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BriefRefusal {
    pub reason: Refusal,
    pub instructions: u32,
    pub threshold: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LocatedConflict {
    #[serde(flatten)]
    pub conflict: Conflict,
    /// One for each of `definitions`. Null if its file cannot be found.
    pub files: Vec<Option<(PathBuf, Compiled)>>,
}

/// The gist of `why-imported`, `why-not-imported`, `why-live` and `attrs`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Glance {
    /// With the first few imports and refusals, and without positions.
    #[serde(flatten)]
    pub explained: ImportAnswer,
    pub instructions: Option<u32>,
    pub defined_in: Option<String>,
    pub importers: Vec<String>,
    /// How many modules use it with neither a copy nor an import.
    pub other_users: usize,
    pub liveness: LivenessAnswer,
    pub attributes: Vec<SourcedFact>,
}
