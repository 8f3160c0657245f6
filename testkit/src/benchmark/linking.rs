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

/// Writes a Markdown table. Each program has to have lld's code, and to print what it should.
pub fn time_links(thindb: &Path, work: &Path, programs: &[Program], table: &mut impl Write) -> Result<()> {
    let columns = "Cold: lld | thindb | Ratio | CPU: lld | thindb | No change: lld | thindb | `.debug_info`";
    writeln!(table, "| Program | {columns} |\n|---|{}", "--:|".repeat(8))?;
    for &program in programs {
        let (scratch, name) = (tempfile::tempdir()?, program.name());
        let race = Race::new(thindb, program.build(work)?, scratch.path());
        let (lld, ours) = race.run(None)?;
        program.check(&race.output())?;
        let different = objects::with_other_code(&race.scratch.join("cache"), &race.thindb.database)?.len();
        ensure!(different == 0, "{different} objects of {name} differ from lld's in their code");
        let growth = objects::debug_info_size(&race.output())?
            / objects::debug_info_size(&race.scratch.join("by-lld"))?;

        let daemon = Daemon::of(&race.thindb)?;
        let again: (Vec<_>, Vec<_>) =
            (0..NO_CHANGE_RUNS).map(|_| race.run(Some(&daemon))).collect::<Result<_>>()?;
        let again = median_cost(again.0).zip(median_cost(again.1)).context("nothing was run")?;
        let figures = [
            [lld.wall, ours.wall].map(time).join(" | "),
            format!("{:.2}", ours.wall.div_duration_f64(lld.wall)),
            [lld.usage.cpu, ours.usage.cpu].map(seconds).join(" | "),
            [again.0.wall, again.1.wall].map(time).join(" | "),
            format!("{:+.1}%", (growth - 1.0) * 100.0),
        ];
        writeln!(table, "| {name} | {} |", figures.join(" | "))?;
    }
    Ok(())
}

/// Fails unless, given lld's suffixes, every object equals that of lld's own backend.
pub fn compare_objects(
    thindb: &Path,
    work: &Path,
    programs: &[Program],
    report: &mut impl Write,
) -> Result<()> {
    for &program in programs {
        let scratch = tempfile::tempdir()?;
        let race = Race::new(thindb, program.build(work)?, scratch.path());
        tools::run(&mut race.by_lld())?;
        tools::run(race.by_thindb().env("THINDB_SUFFIXES", "lld"))?;
        program.check(&race.output())?;
        let (equal, all) = objects::count_equal(&race.scratch.join("cache"), &race.thindb.database)?;
        writeln!(report, "{}: {equal} of {all} objects equal lld's", program.name())?;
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
