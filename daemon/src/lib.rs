//! Keeps links current and answers questions about them.
//!
//! One thread owns all state, in `workspace`, and handles one event at a time. File events only let it get
//! ahead: every request checks the files itself.

pub mod attributes;
mod backends;
mod client;
pub mod debug_info;
mod extract;
mod folder;
mod indexing;
mod inputs;
pub mod insight;
mod link;
mod outputs;
mod positions;
pub mod protocol;
mod questions;
mod sentry;
mod server;
mod subject;
mod survey;
mod units;
mod verify;
mod workspace;

pub use client::{Client, run_if_spawned_as_daemon};
pub use folder::Folder;
pub use outputs::write_if_different;
pub use server::{Launch, run};
pub use survey::Survey;
use thindb_backend::stamp;
