//! What `thindb-ld` and the daemon tell each other about backends, and the answers about them.

use serde::{Deserialize, Serialize};
use thindb_backend::stamp::Stamp;
use thindb_backend::{Capacity, Fingerprint, OsText, Plan, Reclaimed, Toolchain};

/// What the caller has to perform a link with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tools {
    /// For index files, and without having looked at lld, which takes longer than a small thin link.
    Unchecked,
    /// Enough for index files.
    #[default]
    None,
    Ready(Box<Setup>),
    /// lld has to perform the link. It may be of another major version than the modelled one.
    Unfit {
        cause: String,
        other_lld: Option<u32>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub toolchain: Toolchain,
    /// The caller's folder, in which the daemon leaves the backends' indexes.
    pub scratch: OsText,
    pub settings: Settings,
}

/// From the caller's environment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub cache_capacity: Capacity,
    /// How many backends the daemon may run ahead of the next link.
    pub ahead_jobs: usize,
    pub uses_lld_suffixes: bool,
    pub applies_attributes: bool,
    /// `LLD_VERSION`, which lld writes into its output.
    pub lld_banner: Option<OsText>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Linked {
    /// The index files are written. The objects list and any `--lto-obj-path` are left to the client.
    Indexed {
        objects_list: Option<OsText>,
        plan: Option<Box<Plan>>,
    },
    /// The client performs the plan, and then sends a [`Report`] with the ticket.
    Planned {
        plan: Box<Plan>,
        ticket: Fingerprint,
    },
    /// The bitcode may be meant for an older lld. The client asks again, with other tools than [`Tools::Unchecked`].
    CheckLld,
    /// The output is what the link would give, and has been touched.
    Current,
    /// An input changed during the request.
    Changed {
        path: String,
    },
    ForLld {
        cause: String,
        has_thin_modules: bool,
    },
    Failed {
        message: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub ticket: Fingerprint,
    /// The keys of the backends that the client ran.
    pub ran: Vec<Fingerprint>,
    pub has_all_objects: bool,
    pub handed_over: Option<String>,
    /// The output, and then the other files written. Empty unless the same link again may be skipped.
    pub outputs: Vec<(OsText, Stamp)>,
}

/// The link twice over, for `thindb verify`. The plans name no output, and write nothing else.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rehearsal {
    pub warm: Warm,
    /// For a cache in the scratch folder that was named for it.
    pub cold: Plan,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Warm {
    /// The latest `ld` call's output, which is still current.
    Output(OsText),
    Plan(Box<Plan>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RebuildAnswer {
    pub link: String,
    /// The module that was asked about.
    pub module: Option<String>,
    pub rebuilt: Vec<Rebuilt>,
    /// How many objects the link has.
    pub objects: usize,
    pub handed_over: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rebuilt {
    pub module: String,
    /// The daemon ran the backend, ahead of the link.
    pub ahead: bool,
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reason {
    /// The part of the key that differs.
    pub part: KeyPart,
    /// A clause about the module, such as "imports grow from str.o, which changed".
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeyPart {
    /// The key is new, or its object was gone.
    None,
    Module,
    Import,
    Decision,
    File,
    Options,
    Compiler,
    Lines,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Collected {
    /// The outputs of the links that were forgotten.
    pub forgotten: Vec<String>,
    #[serde(flatten)]
    pub cache: Reclaimed,
}
