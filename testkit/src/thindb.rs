//! The `thindb` binary, seen from outside.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::{LinkCommand, tools};

/// A strict thindb with a database of its own. Dropping it stops its daemon.
pub struct Thindb {
    pub binary: PathBuf,
    pub database: PathBuf,
}

impl Thindb {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        self.configure(&mut command);
        command
    }

    /// Sets the environment of a command that is, or starts, thindb.
    pub fn configure(&self, command: &mut Command) {
        command.env("THINDB_DIR", &self.database).env("THINDB_STRICT", "1").env("THINDB_LLD", tools::LLD);
    }

    pub fn ld(&self, link: &LinkCommand) -> Command {
        let mut command = self.command();
        command.arg("ld");
        link.for_linker(command)
    }

    pub fn status(&self) -> Result<Value> {
        Ok(serde_json::from_str(&tools::run(self.command().args(["status", "--json"]))?)?)
    }

    pub fn stop_daemon(&self) -> Result<()> {
        if self.database.exists() {
            tools::run(self.command().args(["daemon", "stop"]))?;
        }
        Ok(())
    }
}

impl Drop for Thindb {
    fn drop(&mut self) {
        if let Err(error) = self.stop_daemon() {
            eprintln!("cannot stop the daemon: {error:#}");
        }
    }
}
