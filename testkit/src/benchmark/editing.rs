//! Seeded source edits to the real programs, each followed by a link.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;

use super::cost::{Cost, Daemon};
use super::linking::Race;
use super::table::seconds;
use crate::editable::Editable;
use crate::programs::Program;
use crate::source_edit::{SourceEdit, Text};
use crate::{Thindb, objects, tools};

/// Every third round of edits goes to one of this many files, those that most modules import from.
const HOT_FILES: usize = 10;
/// Compiling a header's includers is not what is measured, and would take most of the time.
const MOST_INCLUDERS: usize = 16;
const MOST_TRIES: usize = 200;

pub struct Editing<'a> {
    pub thindb: &'a Path,
    pub work: &'a Path,
    pub edits: usize,
    pub seed: u64,
}

/// A program under edit, which thindb has linked.
struct Session {
    race: Race,
    editable: Editable,
    /// For each compile, how many modules import from it, and the names of what they import.
    exports: Vec<(usize, Vec<String>)>,
    random: Rng,
}

struct Made {
    kind: SourceEdit,
    file: PathBuf,
}

/// One tool's share of all the edits.
#[derive(Default)]
struct Total {
    backends: usize,
    cpu: Duration,
    wall: Duration,
}

impl Editing<'_> {
    /// Writes a Markdown table, and each edit's figures to standard error.
    pub fn time(&self, programs: &[Program], table: &mut impl Write) -> Result<()> {
        let columns = "Backends: lld | thindb | limit | Patched | CPU: lld | thindb | limit | Ratio | Wall: lld | thindb | Ratio";
        writeln!(table, "| Program | {columns} |\n|---|{}", "--:|".repeat(11))?;
        for &program in programs {
            let scratch = tempfile::tempdir()?;
            let editable = Editable::open(program, self.work)?;
            let race = Race::new(self.thindb, editable.link.clone(), scratch.path());
            race.run(None)?;
            let mut session = Session::new(race, editable, self.seed)?;
            let (mut lld, mut thindb, mut limit) = (Total::default(), Total::default(), Total::default());
            let (mut patched, mut novelty) = (0, objects::Novelty::default());
            novelty.take(&session.race.thindb.database)?;
            for number in 0..self.edits {
                let cached = session.race.count_lld_objects()?;
                // Stopped, it can do nothing about the new bitcode until the link starts.
                let daemon = Daemon::of(&session.race.thindb)?;
                daemon.pause()?;
                let made = session.edit(number)?;
                let (theirs, ours) = session.race.run(Some(&daemon))?;
                let status = &session.race.thindb.status()?["links"][0];
                let count = |field: &str| status[field].as_u64().map(|it| it as usize).context("no count");
                let counts = [session.race.count_lld_objects()? - cached, count("backends_run")?];
                let needed = novelty.take(&session.race.thindb.database)?;
                let cpu = [theirs, ours].map(|cost| seconds(cost.usage.cpu));
                eprintln!("{made}: {counts:?} backends, {} with new code, {cpu:?}", needed.len());
                print_reasons(&session.race.thindb)?;
                lld.add(counts[0], theirs);
                thindb.add(counts[1], ours);
                (limit.backends, limit.cpu) =
                    (limit.backends + needed.len(), limit.cpu + needed.iter().sum());
                patched += count("backends_patched")?;
            }
            let figures = [
                format!("{} | {} | {} | {patched}", lld.backends, thindb.backends, limit.backends),
                [lld.cpu, thindb.cpu, limit.cpu].map(seconds).join(" | "),
                format!("{:.2}", thindb.cpu.div_duration_f64(lld.cpu)),
                [lld.wall, thindb.wall].map(seconds).join(" | "),
                format!("{:.2}", thindb.wall.div_duration_f64(lld.wall)),
            ];
            writeln!(table, "| {} | {} |", program.name(), figures.join(" | "))?;
        }
        Ok(())
    }

    /// Fails unless the binary equals a cold link's after every edit.
    ///
    /// The cold link starts from an empty database and an empty cache. To save hours, its clang repeats its earlier
    /// result for the very same bytes and arguments. The last cold link does without that too.
    pub fn check(&self, programs: &[Program], report: &mut impl Write) -> Result<()> {
        for &program in programs {
            let scratch = tempfile::tempdir()?;
            let clang = crate::programs::install("remember-backend", &scratch.path().join("backends/clang"))?;
            let editable = Editable::open(program, self.work)?;
            let race = Race::new(self.thindb, editable.link.clone(), scratch.path());
            tools::run(&mut race.by_thindb())?;
            let mut session = Session::new(race, editable, self.seed)?;
            for number in 0..self.edits {
                let made = session.edit(number)?;
                tools::run(&mut session.race.by_thindb())?;
                let elsewhere = tempfile::tempdir()?;
                let cold = Race::new(self.thindb, session.race.link.clone(), elsewhere.path());
                let clang = if number + 1 < self.edits { &clang } else { Path::new(tools::CLANG) };
                tools::run(cold.by_thindb().env("THINDB_CLANG", clang))?;
                let is_equal = fs::read(session.race.output())? == fs::read(cold.output())?;
                ensure!(is_equal, "after edit {number}, {made}, the binary differs from a cold link's");
                eprintln!("{number} {made}");
            }
            writeln!(
                report,
                "{}: the binary equals a cold link's after each of {} edits",
                program.name(),
                self.edits
            )?;
        }
        Ok(())
    }
}

fn print_reasons(thindb: &Thindb) -> Result<()> {
    let reasons = tools::run(thindb.command().arg("why-rebuilt"))?;
    reasons.lines().for_each(|line| eprintln!("    {line}"));
    Ok(())
}

impl Session {
    fn new(race: Race, mut editable: Editable, seed: u64) -> Result<Self> {
        let modules = race.modules()?;
        editable
            .compiles
            .retain(|it| it.is_rust() || modules.iter().any(|module| module.contains(&it.module)));
        let mut exports = Vec::new();
        for compile in &editable.compiles {
            let (mut importers, mut names) = (HashSet::new(), Vec::new());
            for module in modules.iter().filter(|module| module.contains(&compile.module)) {
                let answer = tools::run(race.thindb.command().args(["exports", "--json", module]))?;
                let answer: serde_json::Value = serde_json::from_str(&answer)?;
                for export in answer["exports"].as_array().context("no exports")? {
                    let into = export["importers"].as_array().context("no importers")?;
                    importers.extend(into.iter().map(ToString::to_string));
                    let name = export["name"].as_str().context("no name")?.split('(').next();
                    names.extend(
                        name.and_then(|it| it.rsplit("::").next())
                            .filter(|_| !into.is_empty())
                            .map(Into::into),
                    );
                }
            }
            exports.push((importers.len(), names));
        }
        Ok(Self { race, editable, exports, random: Rng::with_seed(seed) })
    }

    /// The kinds take turns.
    fn edit(&mut self, number: usize) -> Result<Made> {
        let (round, turn) = (number / SourceEdit::ALL.len(), number % SourceEdit::ALL.len());
        let mut candidates: Vec<usize> = (0..self.exports.len()).collect();
        if round % 3 == 1 {
            candidates.sort_by_key(|&compile| std::cmp::Reverse(self.exports[compile].0));
            candidates.truncate(HOT_FILES);
        }
        for _ in 0..MOST_TRIES {
            let position = *self.random.choice(&candidates).context("nothing was compiled to bitcode")?;
            let (compiles, kind) = (&self.editable.compiles, SourceEdit::ALL[turn]);
            let compile = &compiles[position];
            let includers = |header| compiles.iter().filter(|it| it.headers.contains(header)).count();
            let files: Vec<&PathBuf> = match kind {
                SourceEdit::Header if !compile.is_rust() => {
                    compile.headers.iter().filter(|&header| includers(header) <= MOST_INCLUDERS).collect()
                }
                _ => compile.sources.iter().collect(),
            };
            let Some(file) = self.random.choice(files).cloned() else { continue };
            let Ok(contents) = fs::read_to_string(&file) else { continue };
            let text =
                Text { contents: &contents, is_rust: compile.is_rust(), imported: &self.exports[position].1 };
            let Some(edited) = kind.apply(&text, &mut self.random) else { continue };
            // Many lines are for other platforms.
            let before = compile.preprocessed().filter(|_| kind.changes_code());
            fs::write(&file, edited)?;
            if (before.is_none() || before != compile.preprocessed()) && self.editable.rebuild(&file)? {
                self.race.link = self.editable.link.clone();
                return Ok(Made { kind, file });
            }
            fs::write(&file, contents)?;
        }
        bail!("no file takes an edit of the kind {:?}", SourceEdit::ALL[turn])
    }
}

impl Total {
    fn add(&mut self, backends: usize, cost: Cost) {
        self.backends += backends;
        self.cpu += cost.usage.cpu;
        self.wall += cost.wall;
    }
}

impl fmt::Display for Made {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} in {}", self.kind, self.file.file_name().unwrap_or_default().display())
    }
}
