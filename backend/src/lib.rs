//! From a thin link's decisions to the linked program. It knows no sockets and no SQL.
//!
//! | Step | Module | Process |
//! |---|---|---|
//! | Key each backend, and describe the missing ones and the final link | `plan` | The daemon |
//! | Run backends into the cache | `runner` | `thindb-ld`, or the daemon to get ahead of it |
//! | Write true lines and checksums into their objects | `rebase` | The same |
//! | Or send them to other machines | `distributor` | `thindb-ld` |
//! | Link the objects | `perform` | `thindb-ld` |
//!
//! A [`Plan`] is plain data, and all that passes between the steps.

mod bytes;
mod cache;
mod distributor;
mod elf;
mod failure;
mod fingerprint;
mod lld;
mod observed;
mod perform;
pub mod plan;
mod process;
mod rebase;
mod runner;
mod scratch;
pub mod stamp;
mod text;
mod toolchain;

pub use bytes::Bytes;
pub use cache::{Cache, Capacity, Reclaimed};
pub use distributor::Distributor;
pub use distributor::batch::{Batch, Compilation};
pub use elf::{Losses, keep_all_groups};
pub use failure::Failure;
pub use fingerprint::Fingerprint;
pub use lld::{Lld, MODELLED_VERSION, executables_named};
pub use observed::{Observed, Observer};
pub use perform::{Performance, Performed, Slots};
pub use plan::{Plan, Planner};
pub use process::{BACKGROUND_NICENESS, Stop, pass_arguments};
pub use rebase::{Truth, with_true_lines};
pub use runner::{Attempt, Runner};
pub use scratch::Scratch;
pub use stamp::touch;
pub use text::OsText;
pub use toolchain::{Tool, Toolchain};
