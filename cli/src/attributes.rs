//! The commands about attributes.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::session::Session;

#[derive(Subcommand)]
pub enum Command {}

pub fn run(command: Command, _: &Session) -> Result<ExitCode> {
    match command {}
}
