//! Runs lld and thindb side by side as whole commands, and checks after every link that they agree.

pub mod attributes;
mod contest;
mod cost;
pub mod debug_info;
pub mod editing;
pub mod latency;
pub mod linking;
mod table;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;

use self::contest::{Contest, Sample};
use crate::programs::Program;
use crate::synthetic::{EditKind, StagedEdit, SyntheticLink};
use crate::{Thindb, tools};

pub struct Benchmark {
    pub thindb: PathBuf,
    /// Holds the workloads between runs.
    pub work: PathBuf,
    pub workloads: Vec<Workload>,
    pub scenarios: Vec<Scenario>,
    pub repetitions: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Workload {
    Program(Program),
    Synthetic(SyntheticLink),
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
    /// The same link again, after the daemon was stopped.
    Restart,
    /// One file is edited while the daemon is stopped.
    EditWhileStopped,
    /// A question to a warm daemon.
    WhyImported,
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
        let (name, link, mut editor) = match workload {
            Workload::Program(program) => (program.name().to_owned(), program.build(&self.work)?, None),
            Workload::Synthetic(synthetic) => {
                let link = synthetic.build_copy(&self.work, &scratch.join("inputs"))?;
                let editor = Editor::new(synthetic, link.directory.clone());
                (format!("{} modules", synthetic.modules), link, Some(editor))
            }
        };
        let thindb = Thindb { binary: self.thindb.clone(), database: scratch.join("database") };
        let contest = Contest::index_only(thindb, &link, scratch);
        for &scenario in &self.scenarios {
            let samples: Option<Vec<_>> = (0..self.repetitions)
                .map(|repetition| sample(scenario, repetition, &contest, editor.as_mut()))
                .collect::<Result<_>>()
                .with_context(|| format!("{name}, {scenario:?}"))?;
            if let Some(samples) = samples {
                table::write_row(table, &name, scenario, &samples)?;
            }
        }
        Ok(())
    }
}

/// Returns nothing if the scenario does not apply to the workload.
fn sample(
    scenario: Scenario,
    repetition: usize,
    contest: &Contest,
    editor: Option<&mut Editor>,
) -> Result<Option<Sample>> {
    let sample = match (scenario, editor) {
        (Scenario::Cold, _) => contest.cold(),
        (Scenario::NoChange, _) => contest.warm(None),
        (Scenario::Restart, _) => contest.restarted(None),
        (_, None) => return Ok(None),
        (Scenario::EditConstant, Some(editor)) => contest.warm(Some(editor.stage(EditKind::Constant)?)),
        (Scenario::EditSize, Some(editor)) => contest.warm(Some(editor.stage(EditKind::Size)?)),
        (Scenario::EditCall, Some(editor)) => contest.warm(Some(editor.stage(EditKind::CallEdge)?)),
        (Scenario::EditSymbols, Some(editor)) => contest.warm(Some(editor.stage(EditKind::NewSymbol)?)),
        (Scenario::EditWhileStopped, Some(editor)) => {
            let kind = EditKind::ALL[repetition % EditKind::ALL.len()];
            contest.restarted(Some(editor.stage(kind)?))
        }
        (Scenario::WhyImported, Some(editor)) => why_imported(contest, &editor.imported_function()?),
    };
    sample.map(Some)
}

fn why_imported(contest: &Contest, symbol: &str) -> Result<Sample> {
    let question = || {
        let mut command = contest.thindb.command();
        command.args(["why-imported", symbol, "--json"]);
        command
    };
    let cost = contest.on_warm_daemon(|| cost::of_command(&question(), || Ok(())))?;
    let answer: serde_json::Value = serde_json::from_str(&tools::run(&mut question())?)?;
    ensure!(answer["imports"].get(0).is_some(), "{symbol} is imported, but thindb says {answer}");
    Ok(Sample { lld: None, thindb: cost })
}

/// Deals out the modules of a synthetic link in random order, so that each edit is to another file.
struct Editor {
    link: SyntheticLink,
    folder: PathBuf,
    untouched: Vec<usize>,
}

impl Editor {
    fn new(link: SyntheticLink, folder: PathBuf) -> Editor {
        let mut untouched: Vec<_> = (0..link.modules).collect();
        Rng::with_seed(link.seed).shuffle(&mut untouched);
        Editor { link, folder, untouched }
    }

    fn stage(&mut self, kind: EditKind) -> Result<StagedEdit> {
        let module = self.next_module()?;
        self.link.stage_edit(&self.folder, module, kind)
    }

    fn imported_function(&mut self) -> Result<String> {
        loop {
            let module = self.next_module()?;
            if let Some(name) = self.link.imported_function(module) {
                return Ok(name);
            }
        }
    }

    fn next_module(&mut self) -> Result<usize> {
        self.untouched.pop().context("too few modules for so many repetitions")
    }
}
