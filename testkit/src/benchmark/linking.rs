//! Whole links of the real programs, beside lld with its own cache.

use std::collections::HashMap;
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
/// Where the edited modules stand when all are sorted by how many import from them.
const EDITED_PERCENTILES: [(&str, usize); 2] = [("edit, few importers", 10), ("edit, more importers", 70)];

struct Race {
    thindb: Thindb,
    link: LinkCommand,
    scratch: PathBuf,
}

/// Writes a Markdown table. Each program is run after every link, and has to print what it should.
pub fn time_links(thindb: &Path, work: &Path, programs: &[Program], table: &mut impl Write) -> Result<()> {
    writeln!(table, "| Program | Link | Backends | lld | thindb | Ratio | lld CPU | thindb CPU |")?;
    writeln!(table, "|---|---|--:|--:|--:|--:|--:|--:|")?;
    for &program in programs {
        let scratch = tempfile::tempdir()?;
        let mut race = Race::new(thindb, program.build(work)?, scratch.path());
        let mut row = |race: &Race, scenario: &str, runs: usize| {
            let (lld, thindb): (Vec<_>, Vec<_>) = (0..runs).map(|_| race.run()).collect::<Result<_>>()?;
            program.check(&race.scratch.join("by-thindb"))?;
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
        row(&race, "cold", 1)?;
        row(&race, "no change", NO_CHANGE_RUNS)?;
        for (scenario, percentile) in EDITED_PERCENTILES {
            race.edit(percentile)?;
            row(&race, scenario, 1)?;
        }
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
        program.check(&race.scratch.join("by-thindb"))?;
        let (equal, all) = objects::count_equal(&race.scratch.join("cache"), &race.thindb.database)?;
        writeln!(report, "{}: {equal} of {all} objects equal lld's", program.name())?;
        ensure!(equal == all, "some objects differ");
    }
    Ok(())
}

impl Race {
    fn new(thindb: &Path, link: LinkCommand, scratch: &Path) -> Race {
        let thindb = Thindb { binary: thindb.to_owned(), database: scratch.join("database") };
        Race { thindb, link, scratch: scratch.to_owned() }
    }

    fn by_lld(&self) -> Command {
        let [output, cache] = ["by-lld", "cache"].map(|name| self.scratch.join(name).display().to_string());
        self.link.with([format!("--output={output}"), format!("--thinlto-cache-dir={cache}")]).for_lld()
    }

    fn by_thindb(&self) -> Command {
        let mut command = self.thindb.ld(&self.link);
        command.arg("-o").arg(self.scratch.join("by-thindb")).env("THINDB_AHEAD_JOBS", "0");
        command
    }

    /// thindb's CPU includes its daemon's.
    fn run(&self) -> Result<(Cost, Cost)> {
        let lld = cost::of_command(&self.by_lld(), || Ok(()))?;
        let daemon_usage = || Daemon::of(&self.thindb)?.usage_once_idle();
        let before = self.thindb.database.exists().then(daemon_usage).transpose()?;
        let thindb = cost::of_command(&self.by_thindb(), || Ok(()))?;
        let after = daemon_usage()?;
        Ok((lld, thindb.plus(before.map_or(after, |before| after.since(before)))))
    }

    /// Changes one archive member's hash, in a copy of its archive. Both tools then rebuild it and its importers.
    fn edit(&mut self, percentile: usize) -> Result<()> {
        let members = self.members_by_importers()?;
        let (archive, member) =
            members.get(members.len() * percentile / 100).context("no member is bitcode")?;
        let copy = self.scratch.join(Path::new(archive).file_name().context("an archive has a name")?);
        if copy != Path::new(archive) {
            fs::copy(archive, &copy)?;
            let argument = self.link.arguments.iter_mut().find(|argument| *argument == archive);
            *argument.with_context(|| format!("{archive} is not on the link line"))? =
                copy.display().to_string();
            // Its new path changes the order of imports.
            self.run()?;
        }
        let run = |program: &str, arguments: &[&str]| {
            tools::run(Command::new(program).args(arguments).current_dir(&self.scratch))
        };
        let copy = copy.display().to_string();
        run(tools::LLVM_AR, &["x", &copy, member])?;
        let text = run(tools::LLVM_DIS, &[member, "-o", "-"])?;
        let code: Vec<&str> = text.lines().filter(|line| !line.starts_with('^')).collect();
        fs::write(
            self.scratch.join("edited.ll"),
            format!("{}\n!edit.{percentile} = !{{}}\n", code.join("\n")),
        )?;
        run("opt-22", &["--module-summary", "--module-hash", "edited.ll", "-o", member])?;
        run(tools::LLVM_AR, &["r", &copy, member]).map(drop)
    }

    /// Each linked bitcode member with its archive, those with the fewest importers first.
    fn members_by_importers(&self) -> Result<Vec<(String, String)>> {
        let [list, prefix] = ["list", "indexes/"].map(|name| self.scratch.join(name).display().to_string());
        let options = [
            format!("--thinlto-index-only={list}"),
            format!("--thinlto-prefix-replace=;{prefix}"),
            "--thinlto-emit-imports-files".to_owned(),
            "--output=/dev/null".to_owned(),
        ];
        tools::run(&mut self.link.with(options).for_lld())?;
        let list = fs::read_to_string(list)?;
        let mut importers: HashMap<String, usize> = HashMap::new();
        for module in list.lines() {
            for source in fs::read_to_string(format!("{module}.imports"))?.lines() {
                *importers.entry(source.to_owned()).or_default() += 1;
            }
        }
        let mut modules: Vec<&str> = list.lines().filter_map(|module| module.strip_prefix(&prefix)).collect();
        modules.sort_by_key(|&module| importers.get(module));
        let split = |module: &str| {
            let (archive, member) = module.rsplit_once(" at ")?.0.rsplit_once('(')?;
            Some((archive.to_owned(), member.to_owned()))
        };
        Ok(modules.into_iter().filter_map(split).collect())
    }
}
