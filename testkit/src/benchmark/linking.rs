//! Whole links of the real programs, beside lld with its own cache.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::cost::{self, Cost, Daemon};
use super::table::{median_cost, seconds, time};
use crate::programs::Program;
use crate::{LinkCommand, Thindb, objects, tools};

const NO_CHANGE_RUNS: usize = 11;

pub(super) struct Race {
    pub thindb: Thindb,
    pub link: LinkCommand,
    scratch: PathBuf,
}

/// Writes a Markdown table. Each program is run after every link, and has to print what it should.
pub fn time_links(thindb: &Path, work: &Path, programs: &[Program], table: &mut impl Write) -> Result<()> {
    writeln!(table, "| Program | Link | Backends | lld | thindb | Ratio | lld CPU | thindb CPU |")?;
    writeln!(table, "|---|---|--:|--:|--:|--:|--:|--:|")?;
    for &program in programs {
        let scratch = tempfile::tempdir()?;
        let race = Race::new(thindb, program.build(work)?, scratch.path());
        let mut row = |scenario: &str, runs: usize, daemon: Option<&Daemon>| {
            let (lld, thindb): (Vec<_>, Vec<_>) =
                (0..runs).map(|_| race.run(daemon)).collect::<Result<_>>()?;
            program.check(&race.output())?;
            let (lld, thindb) = median_cost(lld).zip(median_cost(thindb)).context("nothing was run")?;
            let figures = [
                race.thindb.status()?["links"][0]["backends_run"].to_string(),
                time(lld.wall),
                time(thindb.wall),
                format!("{:.2}", thindb.wall.div_duration_f64(lld.wall)),
                seconds(lld.usage.cpu),
                seconds(thindb.usage.cpu),
            ];
            anyhow::Ok(writeln!(table, "| {} | {scenario} | {} |", program.name(), figures.join(" | "))?)
        };
        row("cold", 1, None)?;
        row("no change", NO_CHANGE_RUNS, Some(&Daemon::of(&race.thindb)?))?;
    }
    Ok(())
}

/// Fails unless every object has the code of lld's, and given lld's suffixes also its bytes.
pub fn compare_objects(
    thindb: &Path,
    work: &Path,
    programs: &[Program],
    report: &mut impl Write,
) -> Result<()> {
    for &program in programs {
        let (scratch, name) = (tempfile::tempdir()?, program.name());
        let race = Race::new(thindb, program.build(work)?, scratch.path());
        let (cache, database) = (race.scratch.join("cache"), &race.thindb.database);
        tools::run(&mut race.by_lld())?;
        tools::run(&mut race.by_thindb())?;
        program.check(&race.output())?;
        let different = objects::with_other_code(&cache, database)?.len();
        ensure!(different == 0, "{different} objects of {name} differ from lld's in their code");
        tools::run(race.by_thindb().env("THINDB_SUFFIXES", "lld"))?;
        let (equal, all) = objects::count_equal(&cache, database)?;
        writeln!(
            report,
            "{name}: all {all} objects have lld's code, and {equal} its bytes with its suffixes"
        )?;
        ensure!(equal == all, "some objects differ");
    }
    Ok(())
}

impl Race {
    pub fn new(thindb: &Path, link: LinkCommand, scratch: &Path) -> Race {
        let thindb = Thindb { binary: thindb.to_owned(), database: scratch.join("database") };
        Race { thindb, link, scratch: scratch.to_owned() }
    }

    fn by_lld(&self) -> Command {
        let [output, cache] = ["by-lld", "cache"].map(|name| self.scratch.join(name).display().to_string());
        self.link.with([format!("--output={output}"), format!("--thinlto-cache-dir={cache}")]).for_lld()
    }

    pub fn by_thindb(&self) -> Command {
        let mut command = self.thindb.ld(&self.link);
        command.arg("-o").arg(self.output()).env("THINDB_AHEAD_JOBS", "0");
        command
    }

    pub fn output(&self) -> PathBuf {
        self.scratch.join("by-thindb")
    }

    pub fn count_lld_objects(&self) -> Result<usize> {
        Ok(objects::objects_in(&self.scratch.join("cache"))?.len())
    }

    /// Links with lld and then with thindb, whose CPU includes its daemon's. A paused daemon wakes for the link.
    pub fn run(&self, daemon: Option<&Daemon>) -> Result<(Cost, Cost)> {
        let lld = cost::of_command(&self.by_lld(), || Ok(()))?;
        let before = daemon.map(Daemon::usage_once_idle).transpose()?;
        let thindb = cost::of_command(&self.by_thindb(), || daemon.map_or(Ok(()), Daemon::resume))?;
        let after = Daemon::of(&self.thindb)?.usage_once_idle()?;
        Ok((lld, thindb.plus(before.map_or(after, |before| after.since(before)))))
    }

    /// As lld names them.
    pub fn modules(&self) -> Result<Vec<String>> {
        let [list, prefix] = ["list", "indexes/"].map(|name| self.scratch.join(name).display().to_string());
        let options = [
            format!("--thinlto-index-only={list}"),
            format!("--thinlto-prefix-replace=;{prefix}"),
            "--output=/dev/null".to_owned(),
        ];
        tools::run(&mut self.link.with(options).for_lld())?;
        Ok(fs::read_to_string(list)?
            .lines()
            .filter_map(|it| it.strip_prefix(&prefix))
            .map(Into::into)
            .collect())
    }
}
