//! Runs lld and thindb side by side as whole commands, and checks after every link that they agree.

pub mod attributes;
mod contest;
mod cost;
pub mod debug_info;
pub mod editing;
pub mod endurance;
pub mod latency;
pub mod linking;
mod table;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use self::contest::{Contest, Sample};
use crate::programs::Program;
use crate::synthetic::{EditKind, Layout, SyntheticLink, Workbench};
use crate::{Thindb, tools};

const MANY_FILES: usize = 500;

pub struct Benchmark {
    pub thindb: PathBuf,
    /// Holds the workloads between runs.
    pub work: PathBuf,
    pub workloads: Vec<Workload>,
    pub scenarios: Vec<Scenario>,
    pub repetitions: usize,
    pub seed: u64,
    pub runs_lld: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Workload {
    Program(Program),
    Synthetic { modules: usize, layout: Layout },
}

/// Edits and questions apply to the synthetic link only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    /// No database, daemon or old outputs.
    Cold,
    /// The same link again, on a warm daemon.
    NoChange,
    /// A constant changes in one file.
    EditConstant,
    /// A function's size crosses the import limit.
    EditSize,
    /// A function gains a call to another module.
    EditCall,
    /// A module gains a function.
    EditSymbols,
    /// The module that most others import from changes.
    EditHottest,
    /// One copy of the template that every module has becomes the smallest.
    EditTemplate,
    /// 500 files change at once, or a quarter of a smaller link.
    EditMany,
    /// A new module joins the link, and another one calls it.
    AddModule,
    /// Such a module leaves again.
    RemoveModule,
    /// The same link again, after the daemon was stopped.
    Restart,
    /// One file is edited while the daemon is stopped.
    EditWhileStopped,
    /// A question to a warm daemon.
    WhyImported,
    /// Likewise, about a function that is too large.
    WhyNotImported,
    /// Likewise.
    WhyLive,
}

impl Benchmark {
    /// Writes a Markdown table of medians, row by row. A failure leaves the outputs behind.
    pub fn run(&self, table: &mut impl Write) -> Result<()> {
        table::write_header(table)?;
        for &workload in &self.workloads {
            fs::create_dir_all(&self.work)?;
            let scratch = tempfile::Builder::new().prefix("run-").tempdir_in(&self.work)?.keep();
            self.run_workload(workload, &scratch, table)?;
            fs::remove_dir_all(scratch)?;
        }
        Ok(())
    }

    fn run_workload(&self, workload: Workload, scratch: &Path, table: &mut impl Write) -> Result<()> {
        let (links, mut workbench) = match workload {
            Workload::Program(program) => (vec![program.build(&self.work)?], None),
            Workload::Synthetic { modules, layout } => {
                let link = SyntheticLink { modules, seed: self.seed };
                let workbench = Workbench::new(link, layout, &self.work, &scratch.join("inputs"))?;
                (workbench.links(), Some(workbench))
            }
        };
        let thindb = Thindb { binary: self.thindb.clone(), database: scratch.join("database") };
        let contest = Contest::index_only(thindb, &links, scratch, self.runs_lld);
        if self.scenarios.first() != Some(&Scenario::Cold) {
            contest.cold()?;
        }
        for &scenario in &self.scenarios {
            let samples: Option<Vec<_>> = (0..self.repetitions)
                .map(|repetition| sample(scenario, repetition, &contest, workbench.as_mut()))
                .collect::<Result<_>>()
                .with_context(|| format!("{workload}, {scenario:?}"))?;
            if let Some(samples) = samples {
                table::write_row(table, &workload.to_string(), scenario, &samples)?;
            }
        }
        Ok(())
    }
}

impl FromStr for Workload {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let (count, layout) = name.split_once('-').unwrap_or((name, "objects"));
        match (count.parse(), Layout::from_str(layout, true), Program::from_str(name, true)) {
            (Ok(modules @ 2..), Ok(layout), _) => Ok(Self::Synthetic { modules, layout }),
            (_, _, Ok(program)) => Ok(Self::Program(program)),
            _ => bail!("it is neither a program nor a module count of 2 or more"),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program(program) => formatter.write_str(program.name()),
            Self::Synthetic { modules, layout } => {
                let remark = match layout {
                    Layout::Objects => "",
                    Layout::Archives => " in archives",
                    Layout::Shared => " in twenty links",
                };
                write!(formatter, "{modules} modules{remark}")
            }
        }
    }
}

/// Returns nothing if the scenario does not apply to the workload.
fn sample(
    scenario: Scenario,
    repetition: usize,
    contest: &Contest,
    workbench: Option<&mut Workbench>,
) -> Result<Option<Sample>> {
    let any_kind = EditKind::COMMON[repetition % EditKind::COMMON.len()];
    let sample = match (scenario, workbench) {
        (Scenario::Cold, _) => contest.cold(),
        (Scenario::NoChange, _) => contest.warm(None),
        (Scenario::Restart, _) => contest.restarted(None),
        (_, None) => return Ok(None),
        (Scenario::EditConstant, Some(bench)) => contest.warm(Some(bench.edit(EditKind::Constant)?)),
        (Scenario::EditSize, Some(bench)) => contest.warm(Some(bench.edit(EditKind::Size)?)),
        (Scenario::EditCall, Some(bench)) => contest.warm(Some(bench.edit(EditKind::CallEdge)?)),
        (Scenario::EditSymbols, Some(bench)) => contest.warm(Some(bench.edit(EditKind::NewSymbol)?)),
        (Scenario::EditTemplate, Some(bench)) => contest.warm(Some(bench.edit(EditKind::Template)?)),
        (Scenario::EditHottest, Some(bench)) => contest.warm(Some(bench.edit_hottest(any_kind)?)),
        (Scenario::EditMany, Some(bench)) => contest.warm(Some(bench.edit_at_once(MANY_FILES)?)),
        (Scenario::AddModule, Some(bench)) => contest.warm(Some(bench.add_module()?)),
        (Scenario::RemoveModule, Some(bench)) => {
            if !bench.has_added_module() {
                contest.warm(Some(bench.add_module()?))?;
            }
            contest.warm(Some(bench.remove_module()?))
        }
        (Scenario::EditWhileStopped, Some(bench)) => contest.restarted(Some(bench.edit(any_kind)?)),
        (Scenario::WhyImported, Some(bench)) => {
            ask(contest, &["why-imported", &bench.call(true)?.0], "\"imports\":[{")
        }
        (Scenario::WhyNotImported, Some(bench)) => {
            let (callee, caller) = bench.call(false)?;
            ask(contest, &["why-not-imported", &callee, "--into", &caller], "TooLarge")
        }
        (Scenario::WhyLive, Some(bench)) => {
            ask(contest, &["why-live", &bench.call(true)?.0], "\"live\":true")
        }
    };
    sample.map(Some)
}

/// `expected` is part of the right answer's JSON.
fn ask(contest: &Contest, arguments: &[&str], expected: &str) -> Result<Sample> {
    let mut question = contest.thindb.command();
    question.args(arguments);
    let cost = contest.on_warm_daemon(|| cost::of_command(&question, || Ok(())))?;
    let answer: serde_json::Value = serde_json::from_str(&tools::run(question.arg("--json"))?)?;
    ensure!(answer.to_string().contains(expected), "to {arguments:?} thindb says {answer}");
    Ok(Sample { lld: None, thindb: cost })
}
