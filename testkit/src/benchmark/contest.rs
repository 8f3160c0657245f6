//! One link, run by both linkers from a given state.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::cost::{self, Cost, Daemon};
use crate::synthetic::StagedEdit;
use crate::{LinkCommand, Thindb, outputs, tools};

pub struct Contest {
    pub thindb: Thindb,
    ours: Side,
    theirs: Side,
    check: fn(thindb_outputs: &Path, lld_outputs: &Path) -> Result<()>,
}

struct Side {
    link: LinkCommand,
    outputs: PathBuf,
}

pub struct Sample {
    /// Absent where lld has no counterpart.
    pub lld: Option<Cost>,
    pub thindb: Cost,
}

impl Contest {
    pub fn index_only(thindb: Thindb, link: &LinkCommand, scratch: &Path) -> Contest {
        let [ours, theirs] = ["thindb", "lld"].map(|linker| {
            let outputs = scratch.join(linker);
            let link = link.with([
                format!("--thinlto-index-only={}/objects.txt", outputs.display()),
                format!("--thinlto-prefix-replace=;{}/;native/", outputs.display()),
                "--thinlto-emit-imports-files".to_owned(),
            ]);
            Side { link, outputs }
        });
        Contest { thindb, ours, theirs, check: ensure_same_indexes }
    }

    pub fn cold(&self) -> Result<Sample> {
        self.thindb.stop_daemon()?;
        for folder in [&self.thindb.database, &self.ours.outputs, &self.theirs.outputs] {
            if folder.exists() {
                fs::remove_dir_all(folder)?;
            }
        }
        self.beside_lld(self.with_new_daemon()?)
    }

    /// The edit lands inside the timed span, so the daemon has no head start.
    pub fn warm(&self, edit: Option<StagedEdit>) -> Result<Sample> {
        let link = self.thindb.ld(&self.ours.link);
        let apply_edit = || edit.map_or(Ok(()), StagedEdit::apply);
        self.beside_lld(self.on_warm_daemon(|| cost::of_command(&link, apply_edit))?)
    }

    pub fn restarted(&self, edit: Option<StagedEdit>) -> Result<Sample> {
        self.warm_up()?;
        self.thindb.stop_daemon()?;
        edit.map_or(Ok(()), StagedEdit::apply)?;
        self.beside_lld(self.with_new_daemon()?)
    }

    /// Adds to a client's cost what the daemon spends, from idle to idle.
    pub fn on_warm_daemon(&self, client: impl FnOnce() -> Result<Cost>) -> Result<Cost> {
        self.warm_up()?;
        let daemon = Daemon::of(&self.thindb)?;
        let before = daemon.usage_once_idle()?;
        let client = client()?;
        Ok(client.plus(daemon.usage_once_idle()?.since(before)))
    }

    /// Links, and adds what the daemon spends in its whole life, so that storing its results counts too.
    fn with_new_daemon(&self) -> Result<Cost> {
        fs::create_dir_all(&self.ours.outputs)?;
        let client = cost::of_command(&self.thindb.ld(&self.ours.link), || Ok(()))?;
        Ok(client.plus(Daemon::of(&self.thindb)?.usage_until(|| self.thindb.stop_daemon())?))
    }

    fn warm_up(&self) -> Result<()> {
        fs::create_dir_all(&self.ours.outputs)?;
        tools::run(&mut self.thindb.ld(&self.ours.link)).map(drop)
    }

    fn beside_lld(&self, thindb: Cost) -> Result<Sample> {
        fs::create_dir_all(&self.theirs.outputs)?;
        let lld = cost::of_command(&self.theirs.link.for_lld(), || Ok(()))?;
        (self.check)(&self.ours.outputs, &self.theirs.outputs)?;
        Ok(Sample { lld: Some(lld), thindb })
    }
}

fn ensure_same_indexes(thindb_outputs: &Path, lld_outputs: &Path) -> Result<()> {
    ensure!(outputs::files(lld_outputs)?.iter().any(|file| outputs::is_index(file)), "lld wrote no index");
    outputs::ensure_equal(thindb_outputs, lld_outputs)
}
