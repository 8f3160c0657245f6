//! Everything that a link has left to do, as plain data.

mod assembly;
mod contents;
pub(crate) mod files;
mod final_link;
mod index;
mod key;
mod merged;
mod naming;
mod planner;
mod recipe;
mod sheet;
mod thin;

use bstr::BString;
use serde::{Deserialize, Serialize};

pub use self::assembly::Scan;
pub use self::contents::{Form, Shelf, Slices};
pub use self::key::{Entry, KeyParts, Origin, Source};
pub(crate) use self::naming::file_name;
pub use self::naming::{Identity, identities};
pub use self::planner::{Keyed, Planner, Request};
pub(crate) use self::sheet::Sheet;
pub use crate::cache::SideOutput;
use crate::elf::Losses;
use crate::stamp::Stamp;
use crate::{Bytes, Fingerprint, OsText};

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Where the command line's relative paths start.
    pub directory: OsText,
    /// In the order of the final link.
    pub objects: Vec<Object>,
    /// One for each object that the cache lacks, the longest first.
    pub jobs: Vec<Job>,
    /// What the jobs read.
    pub bitcode: Vec<Bytes>,
    pub link: FinalLink,
    pub has_fatal_warnings: bool,
    pub writes_side_outputs: bool,
    pub hides_warnings: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Object {
    pub key: Fingerprint,
    /// That of the backend's own result, which has marks for lines and checksums. The same if there are none.
    pub backend_key: Fingerprint,
    /// What it is made from, for messages.
    pub module: String,
    /// What lld would call it.
    pub name: OsText,
    /// With absolute paths.
    pub side_outputs: Vec<(SideOutput, OsText)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    /// A position in [`Plan::objects`].
    pub object: usize,
    pub work: Work,
    /// The files that it reads in place. Its result counts only if they still have these stamps afterwards.
    pub reads: Vec<(OsText, Option<Stamp>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    /// clang compiles one module. `inputs` are positions in [`Plan::bitcode`], in the order of the index.
    Thin { inputs: Vec<usize>, steps: Vec<Step> },
    /// The backend's result is in the cache, and only needs its true lines and checksums.
    Patch,
    /// lld merges and compiles the full-LTO modules, and stops.
    Merged { arguments: Vec<OsText> },
}

/// One run of clang, in the job's own folder.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Step {
    pub arguments: Vec<OsText>,
    pub output: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FinalLink {
    pub arguments: Vec<Argument>,
    pub dependency_file: Option<DependencyFile>,
    pub map: Option<OsText>,
    /// lld writes the full-LTO module's remarks even if there is no such module.
    pub empty_files: Vec<OsText>,
    /// With `--thinlto-index-only` nothing is linked, and the only object goes here.
    pub merged_object: Option<OsText>,
    /// Whether linking again would only write the same files again.
    pub is_repeatable: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Argument {
    Text(OsText),
    /// All of [`Plan::objects`].
    Objects,
    Copy(CopiedFile),
    /// An object that hides these symbols.
    Hiding {
        names: Vec<BString>,
        triple: String,
    },
}

/// A native object, or some members of an archive, written anew for the final link.
#[derive(Debug, Serialize, Deserialize)]
pub struct CopiedFile {
    /// As lld spells the original.
    pub name: OsText,
    pub is_archive: bool,
    pub members: Vec<CopiedMember>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CopiedMember {
    pub name: OsText,
    pub bytes: Bytes,
    pub losses: Losses,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DependencyFile {
    pub path: OsText,
    /// The objects and archives, as lld spells them.
    pub inputs: Vec<OsText>,
}

impl Plan {
    /// Every argument that lld will get and that may name an input.
    pub fn lld_arguments_mut(&mut self) -> impl Iterator<Item = &mut OsText> {
        let linking = self.link.arguments.iter_mut().filter_map(|argument| match argument {
            Argument::Text(text) => Some(text),
            _ => None,
        });
        linking.chain(self.jobs.iter_mut().flat_map(|job| match &mut job.work {
            Work::Merged { arguments } => &mut arguments[..],
            Work::Thin { .. } | Work::Patch => &mut [],
        }))
    }
}
