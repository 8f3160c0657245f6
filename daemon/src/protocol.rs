//! What clients and the daemon say to each other: JSON-RPC 2.0, one message to a line.
//!
//! `docs/protocol.md` describes the part that other tools may rely on.

mod answers;
mod linking;

use serde::{Deserialize, Serialize};
pub use thindb_backend::OsText;

pub use self::answers::*;
pub use self::linking::*;
use crate::{attributes, debug_info};

/// Grows only when a documented method or field goes, or changes its meaning.
pub const PROTOCOL: u32 = 1;

pub(crate) const COULD_NOT_ANSWER: i32 = 1;
/// The client is another build of thindb, and the daemon exits to make way for it.
pub(crate) const SUPERSEDED: i32 = 2;
pub(crate) const OTHER_PROTOCOL: i32 = 3;
pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "method", content = "params", rename_all = "kebab-case")]
pub enum Request {
    /// The result is the [`Version`].
    Version,
    /// Records and performs a link. Response files are already expanded. The result is a [`Linked`].
    Link {
        directory: OsText,
        output: OsText,
        arguments: Vec<OsText>,
        #[serde(default)]
        tools: Tools,
        /// Which declarations go into index files, if not those of the command line.
        declarations: Option<attributes::DeclarationPolicy>,
    },
    /// Tells what became of a [`Linked::Planned`].
    Report {
        output: OsText,
        report: Report,
    },
    /// The result is a [`Rehearsal`], or null unless thindb has performed the link.
    Rehearse {
        context: Context,
        tools: Tools,
        cold_scratch: OsText,
    },
    /// The result is a [`RebuildAnswer`].
    WhyRebuilt {
        context: Context,
        module: Option<String>,
    },
    /// Reclaims space, and leaves no more objects than fit. The result is [`Collected`].
    Collect {
        capacity: thindb_backend::Capacity,
    },
    /// Records files and folders as a link. The result is a [`LinkStatus`].
    Index {
        directory: OsText,
        output: OsText,
        paths: Vec<OsText>,
    },
    Ask {
        context: Context,
        question: Question,
    },
    /// The result is a [`LinkReport`](crate::insight::LinkReport).
    Overview {
        context: Context,
    },
    /// The result is the [`Marks`](crate::insight::Marks) of a source file, without the accepted ODR conflicts.
    Marks {
        context: Context,
        file: OsText,
        #[serde(default)]
        accepted: Vec<String>,
        /// Takes a pending answer over a long wait.
        #[serde(default)]
        hurry: bool,
    },
    /// Looks at a link's files. The result is the [`Revision`].
    Revision {
        context: Context,
    },
    /// The result is the [`Revision`], and a [`Notification::Updated`] follows for each later one.
    Subscribe,
    /// The result is a [`LinkStatus`], and a [`Notification::Changed`] follows for each edit.
    Watch {
        context: Context,
    },
    /// The result is a [`Status`].
    Status {
        context: Context,
    },
    /// Loads the latest link. The result is the [`Daemon`].
    Start,
    /// Stores everything and exits. The result is the [`Daemon`].
    Stop,
}

impl Request {
    /// Whether it is about a process that stays.
    pub(crate) fn needs_daemon(&self) -> bool {
        matches!(self, Self::Start | Self::Subscribe | Self::Watch { .. } | Self::Revision { .. })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Version {
    pub protocol: u32,
    pub thindb: String,
}

impl Version {
    pub(crate) fn current() -> Self {
        Self { protocol: PROTOCOL, thindb: env!("CARGO_PKG_VERSION").into() }
    }
}

/// While it stays the same, so do all answers.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub revision: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Context {
    /// Where relative paths start.
    pub directory: OsText,
    /// The default is the latest.
    pub link: Option<String>,
    /// For an answer that people read: archives go without the folders that are not needed to tell them apart.
    #[serde(default)]
    pub short_names: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    WhyImported { symbol: String, into: Option<String> },
    WhyNotImported { symbol: String, into: Option<String> },
    WhyLive { symbol: String },
    Imports { module: String },
    Exports { module: String },
    Impact { target: String },
    HotSpots { most: usize },
    WhatIf { options: Vec<String> },
    Glance { symbol: String, into: Option<String> },
    Verify { lld: OsText },
    DebugInfo(debug_info::Question),
    Survey,
    Attributes(attributes::Question),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "method", content = "params", rename_all = "kebab-case")]
pub enum Notification {
    Progress(String),
    Log(String),
    Note(String),
    Changed(Box<Change>),
    /// These links, named by their outputs, were made again or have changed inputs.
    Updated {
        revision: String,
        links: Vec<String>,
    },
}

/// What one batch of edits did to a link.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub edited: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub imports_gained: Vec<ImportChange>,
    pub imports_lost: Vec<ImportChange>,
    pub now_live: Vec<String>,
    pub now_dead: Vec<String>,
    /// How many index files the next link has to look at.
    pub stale_indexes: usize,
    pub debug_info: debug_info::News,
    pub error: Option<String>,
    /// The error that was reported last is gone.
    pub has_recovered: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ImportChange {
    pub symbol: String,
    pub from: String,
    pub kind: ImportKind,
    pub into: String,
}

/// The members of a call besides its [`Request`].
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Envelope {
    /// A call without one is a notification, and gets no reply.
    pub id: Option<serde_json::Value>,
    /// The version of the protocol that the client speaks.
    pub protocol: Option<u32>,
    /// thindb's own commands say which build they are.
    pub build: Option<String>,
    /// A `tracing` filter for the log lines that the client wants to see.
    pub log: Option<String>,
    /// For the files that the call makes the daemon create.
    pub umask: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Result(serde_json::Value),
    Error { code: i32, message: String },
}

/// Two objects as one JSON-RPC message, with its line end.
pub(crate) fn line(first: impl Serialize, second: impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Message<A, B> {
        jsonrpc: &'static str,
        #[serde(flatten)]
        first: A,
        #[serde(flatten)]
        second: B,
    }
    let mut line =
        serde_json::to_vec(&Message { jsonrpc: "2.0", first, second }).expect("messages are plain data");
    line.push(b'\n');
    line
}
