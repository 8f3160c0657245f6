//! Links that share a database, run by both linkers from a given state.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::cost::{self, Cost, Daemon};
use crate::synthetic::StagedEdit;
use crate::{LinkCommand, Thindb, outputs};

pub struct Contest {
    pub thindb: Thindb,
    ours: Side,
    theirs: Option<Side>,
}

struct Side {
    links: Vec<LinkCommand>,
    outputs: PathBuf,
}

pub struct Sample {
    /// Absent where lld has no counterpart.
    pub lld: Option<Cost>,
    pub thindb: Cost,
}

impl Side {
    fn new(links: &[LinkCommand], outputs: PathBuf) -> Side {
        let index_only = |(number, link): (usize, &LinkCommand)| {
            link.with([
                format!("--thinlto-index-only={}/objects{number}.txt", outputs.display()),
                format!("--thinlto-prefix-replace=;{}/{number}/;native/", outputs.display()),
                "--thinlto-emit-imports-files".to_owned(),
            ])
        };
        Side { links: links.iter().enumerate().map(index_only).collect(), outputs }
    }

    /// Applies the edit, and runs one link after the other.
    fn run(&self, linker: impl Fn(&LinkCommand) -> Command, mut edit: Option<StagedEdit>) -> Result<Cost> {
        fs::create_dir_all(&self.outputs)?;
        let run = |link| cost::of_command(&linker(link), || edit.take().map_or(Ok(()), StagedEdit::apply));
        let costs: Vec<Cost> = self.links.iter().map(run).collect::<Result<_>>()?;
        costs.into_iter().reduce(Cost::then).context("there is no link")
    }
}

impl Contest {
    pub fn index_only(thindb: Thindb, links: &[LinkCommand], scratch: &Path, runs_lld: bool) -> Contest {
        let side = |linker| Side::new(links, scratch.join(linker));
        Contest { thindb, ours: side("thindb"), theirs: runs_lld.then(|| side("lld")) }
    }

    pub fn cold(&self) -> Result<Sample> {
        self.thindb.stop_daemon()?;
        let outputs = self.theirs.iter().chain([&self.ours]).map(|side| &side.outputs);
        outputs.chain([&self.thindb.database]).filter(|it| it.exists()).try_for_each(fs::remove_dir_all)?;
        self.beside_lld(self.with_new_daemon()?)
    }

    /// The edit lands inside the timed span, so the daemon has no head start.
    pub fn warm(&self, edit: Option<StagedEdit>) -> Result<Sample> {
        self.beside_lld(self.on_warm_daemon(|| self.link(edit))?)
    }

    /// With thindb alone.
    pub fn link(&self, edit: Option<StagedEdit>) -> Result<Cost> {
        self.ours.run(|link| self.thindb.ld(link), edit)
    }

    pub fn restarted(&self, edit: Option<StagedEdit>) -> Result<Sample> {
        self.link(None)?;
        self.thindb.stop_daemon()?;
        edit.map_or(Ok(()), StagedEdit::apply)?;
        self.beside_lld(self.with_new_daemon()?)
    }

    /// Adds to a client's cost what the daemon spends, from idle to idle.
    pub fn on_warm_daemon(&self, client: impl FnOnce() -> Result<Cost>) -> Result<Cost> {
        self.link(None)?;
        let daemon = Daemon::of(&self.thindb)?;
        let before = daemon.usage_once_idle()?;
        let client = client()?;
        Ok(client.plus(daemon.usage_once_idle()?.since(before)))
    }

    /// Links, and adds what the daemon spends in its whole life, so that storing its results counts too.
    fn with_new_daemon(&self) -> Result<Cost> {
        let client = self.link(None)?;
        Ok(client.plus(Daemon::of(&self.thindb)?.usage_until(|| self.thindb.stop_daemon())?))
    }

    pub fn beside_lld(&self, thindb: Cost) -> Result<Sample> {
        let run = |theirs: &Side| {
            let cost = theirs.run(LinkCommand::for_lld, None)?;
            ensure_same_indexes(&self.ours.outputs, &theirs.outputs).map(|()| cost)
        };
        Ok(Sample { lld: self.theirs.as_ref().map(run).transpose()?, thindb })
    }
}

fn ensure_same_indexes(thindb_outputs: &Path, lld_outputs: &Path) -> Result<()> {
    ensure!(outputs::files(lld_outputs)?.iter().any(|file| outputs::is_index(file)), "lld wrote no index");
    outputs::ensure_equal(thindb_outputs, lld_outputs)
}
