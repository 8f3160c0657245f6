//! The commands as users run them: questions, the daemon's life, restarts and watching.

mod build;
mod daemon;
mod example;
mod formats;
mod indexing;
mod insight;
mod large;
mod lsp;
mod names;
mod persistence;
mod protocol;
mod questions;
mod report;
mod watch;
