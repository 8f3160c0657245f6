//! Checks `attrs` against LLVM's passes on a real program, and times it beside them.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::cost::{self, Cost};
use super::debug_info::copy_modules;
use super::table::{median_cost, time};
use crate::function_attrs::{OPT, Oracle, visible_symbols};
use crate::llvm_link::LLVM_LINK;
use crate::programs::Program;
use crate::{Thindb, tools};

const REPETITIONS: usize = 5;
/// Beyond the oracle. The test `a_range_survives_a_loop_and_recursion` shows why it holds.
const REASONED: [&str; 1] = ["mark_tree_uninteresting: return value"];
const PROGRAM_RUNS: usize = 101;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// Soundness, and the share of the oracle's facts that is found
    Check,
    /// The first answer, and answers after an edit
    Time,
    /// Behaviour, size and speed with the facts applied
    Apply,
}

/// Writes Markdown. A fact that is stronger than the oracle's fails it.
pub fn run(
    thindb: &Path,
    work: &Path,
    program: Program,
    parts: &[Part],
    report: &mut impl Write,
) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let directory = scratch.path();
    let modules = copy_modules(program, work, directory)?;
    let thindb = Thindb { binary: thindb.to_owned(), database: directory.join("database") };
    let bench = Bench { thindb, directory, modules };
    writeln!(report, "{}, {} modules\n", program.name(), bench.modules.len())?;
    if parts.contains(&Part::Time) {
        bench.time(report)?;
    }
    if parts.contains(&Part::Check) {
        bench.check(program, work, report)?;
    }
    if parts.contains(&Part::Apply) {
        apply(&bench.thindb.binary, work, program, report)?;
    }
    Ok(())
}

/// The objects stay in `work`, since they take minutes to compile.
fn apply(thindb: &Path, work: &Path, program: Program, report: &mut impl Write) -> Result<()> {
    let folder = work.join(program.name()).with_extension("attributes");
    fs::create_dir_all(&folder)?;
    let thindb = Thindb { binary: thindb.to_owned(), database: folder.join("database") };
    let mut variants = ["0", "1"].map(|applies| (applies, folder.join(applies), Vec::new()));
    for (applies, binary, _) in &variants {
        tools::run(
            thindb.ld(&program.build(work)?).arg("-o").arg(binary).env("THINDB_APPLY_ATTRS", applies),
        )?;
    }
    for _ in 0..PROGRAM_RUNS {
        for (_, binary, times) in &mut variants {
            let start = Instant::now();
            program.check(binary)?;
            times.push(start.elapsed());
        }
    }
    writeln!(report, "| THINDB_APPLY_ATTRS | .text | .gcc_except_table | Run |\n|---|--:|--:|--:|")?;
    for (applies, binary, mut times) in variants {
        let sections = tools::run(Command::new("llvm-size-22").arg("-A").arg(binary))?;
        let size = |name| sections.split_whitespace().skip_while(|&word| word != name).nth(1).unwrap_or("0");
        times.sort_unstable();
        let run = times[PROGRAM_RUNS / 2];
        writeln!(report, "| {applies} | {} | {} | {run:.2?} |", size(".text"), size(".gcc_except_table"))?;
    }
    Ok(writeln!(report)?)
}

struct Bench<'a> {
    thindb: Thindb,
    directory: &'a Path,
    modules: Vec<String>,
}

impl Bench<'_> {
    fn check(&self, program: Program, work: &Path, report: &mut impl Write) -> Result<()> {
        let indexes = format!("--thinlto-prefix-replace=;{}/indexes/", self.directory.display());
        let link = program.build(work)?.with(["--thinlto-index-only", &indexes]);
        tools::run(&mut self.thindb.ld(&link))?;
        let listing = serde_json::from_str(&tools::run(&mut self.command(&["attrs", "--all", "--json"]))?)?;
        let visible = visible_symbols(&link, &self.directory.join("program"))?;
        let verdict =
            Oracle { directory: self.directory, modules: &self.modules, visible }.judge(&listing)?;

        let missed = work.join(program.name()).with_extension("missed-attributes.txt");
        fs::write(&missed, verdict.missed.join("\n"))?;
        let strong = verdict.too_strong.len();
        writeln!(
            report,
            "{} facts of {} functions; {strong} stronger than the oracle's.",
            verdict.reported, verdict.functions
        )?;
        for (share, what) in
            [(verdict.all, "function and parameter facts"), (verdict.new, "facts that no module states")]
        {
            writeln!(
                report,
                "Found {} of its {} {what}: {:.1}%.",
                share.found,
                share.total,
                share.percentage()
            )?;
        }
        writeln!(report, "The rest are listed in {}.\n", missed.display())?;
        let mut unproven = verdict.too_strong;
        unproven.retain(|fact| !REASONED.iter().any(|reasoned| fact.starts_with(reasoned)));
        ensure!(unproven.is_empty(), "stronger than the oracle:\n{}", unproven.join("\n"));
        Ok(())
    }

    fn time(&self, report: &mut impl Write) -> Result<()> {
        let mut passes = Command::new("sh");
        let script =
            format!("{LLVM_LINK} \"$@\" | {OPT} '-passes=cgscc(function-attrs),ipsccp' -o merged.bc");
        passes.args(["-c", &script, "sh"]).args(&self.modules).current_dir(self.directory);
        let baseline = cost::of_command(&passes, || Ok(()))?;
        writeln!(report, "| | Time | Speed-up |\n|---|--:|--:|")?;
        let mut row = |name: &str, costs: Vec<Cost>| {
            let wall = median_cost(costs).context("nothing was measured")?.wall;
            anyhow::Ok(writeln!(
                report,
                "| {name} | {} | {:.0}x |",
                time(wall),
                baseline.wall.div_duration_f64(wall)
            )?)
        };
        row("`llvm-link` and `opt`", vec![baseline])?;
        let repeated = |sample: &dyn Fn() -> Result<Cost>| {
            (0..REPETITIONS).map(|_| sample()).collect::<Result<Vec<_>>>()
        };
        row("first `attrs`", repeated(&|| self.first())?)?;
        row("`attrs` after a restart", repeated(&|| self.after_restart())?)?;
        let edits = self.edits()?;
        let after_edit =
            |name| edits.iter().map(move |(module, function)| self.after_edit(module, name, function));
        row("`attrs` after an edit", after_edit(false).collect::<Result<_>>()?)?;
        row("`attrs SYMBOL` after an edit", after_edit(true).collect::<Result<_>>()?)?;
        Ok(writeln!(report)?)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.thindb.command();
        command.args(arguments).current_dir(self.directory);
        command
    }

    /// The database holds the link, and no function bodies.
    fn first(&self) -> Result<Cost> {
        self.thindb.stop_daemon()?;
        fs::remove_dir_all(&self.thindb.database).ok();
        tools::run(self.command(&["index"]).args(&self.modules))?;
        self.after_restart()
    }

    fn after_restart(&self) -> Result<Cost> {
        self.thindb.stop_daemon()?;
        cost::of_command(&self.command(&["attrs"]), || Ok(()))
    }

    /// The largest modules, each with its first exported function.
    fn edits(&self) -> Result<Vec<(&String, String)>> {
        let mut modules: Vec<_> = self.modules.iter().collect();
        modules
            .sort_by_cached_key(|name| fs::metadata(self.directory.join(name)).map_or(0, |file| file.len()));
        let with_function = |module| {
            let mut names = Command::new("llvm-nm-22");
            let names = tools::run(names.arg(module).current_dir(self.directory))?;
            let function =
                names.lines().find_map(|line| line.split_once(" T ")).context("no exported function")?;
            Ok((module, function.1.to_owned()))
        };
        modules.into_iter().rev().take(REPETITIONS).map(with_function).collect()
    }

    /// The edit makes every function of the module call an unknown one, and withdraws what the module states.
    /// It lands inside the timed span, and is undone afterwards.
    fn after_edit(&self, module: &str, names_function: bool, function: &str) -> Result<Cost> {
        let [file, source, edited, original] =
            [module, "edited.ll", "edited", "original"].map(|it| self.directory.join(it));
        let text = tools::run(Command::new(tools::LLVM_DIS).arg(&file).args(["-o", "-"]))?;
        // A name of its own keeps the database from knowing the edit already.
        let unknown = format!("@unknown.{names_function}()");
        let text = text.replace("\n  ret ", &format!("\n  call void {unknown}\n  ret "));
        let lines = text.lines().filter(|line| !line.starts_with('^') && !line.starts_with("attributes #"));
        fs::write(&source, format!("{}\ndeclare void {unknown}\n", lines.collect::<Vec<_>>().join("\n")))?;
        tools::run(
            Command::new(OPT).args(["-module-summary", "-module-hash"]).arg(&source).arg("-o").arg(&edited),
        )?;
        fs::copy(&file, &original)?;
        let mut question = self.command(&["attrs"]);
        tools::run(question.args(names_function.then_some(function)))?;
        let cost = cost::of_command(&question, || Ok(fs::rename(&edited, &file)?))?;
        fs::rename(&original, &file)?;
        Ok(cost)
    }
}
