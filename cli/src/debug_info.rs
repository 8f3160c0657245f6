//! The commands about debug info.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use thindb_daemon::debug_info::News;

use crate::session::Session;

#[derive(Subcommand)]
pub enum Command {}

pub fn run(command: Command, _: &Session) -> Result<ExitCode> {
    match command {}
}

/// Its lines in the output of `thindb watch`.
pub fn render_news(_: &mut crate::render::Text, _: &News) {}
