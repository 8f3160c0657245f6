//! Times `odr` and `debug-info` beside `llvm-link` on a real program, and checks that they agree.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::cost::{self, Cost, Daemon};
use super::table::{median_cost, memory, seconds, time};
use crate::llvm_link::{Agreement, LLVM_LINK, Oracle};
use crate::programs::Program;
use crate::{Thindb, tools};

/// Between them they are in every source path of the three programs. The last is the file of Rust's types.
const PATH_PARTS: [&str; 4] = ["/include/", "/registry/", "/rustc/", "<unknown>"];
const REPETITIONS: usize = 5;

/// Writes a Markdown table. An ODR conflict fails it, since the programs have none.
pub fn run(thindb: &Path, work: &Path, program: Program, table: &mut impl Write) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let directory = scratch.path();
    let modules = copy_modules(program, work, directory)?;
    let thindb = Thindb { binary: thindb.to_owned(), database: directory.join("database") };
    let bench = Bench { thindb, oracle: Oracle { directory, modules: &modules, path_parts: &PATH_PARTS } };

    let mut llvm_link = Command::new(LLVM_LINK);
    llvm_link.args(&modules).args(["-o", "linked.bc"]).current_dir(directory);
    let baseline = cost::of_command(&llvm_link, || Ok(()))?;
    writeln!(table, "| {}, {} modules | Time | Speed-up | CPU | Memory |", program.name(), modules.len())?;
    writeln!(table, "|---|--:|--:|--:|--:|")?;
    let mut row = |name: &str, costs: Vec<Cost>| {
        let cost = median_cost(costs).context("nothing was measured")?;
        let (wall, cpu) = (time(cost.wall), seconds(cost.usage.cpu));
        let speed_up = baseline.wall.div_duration_f64(cost.wall);
        anyhow::Ok(writeln!(table, "| {name} | {wall} | {speed_up:.0}x | {cpu} | {} |", memory(cost))?)
    };
    row("`llvm-link`", vec![baseline])?;
    for question in ["odr", "debug-info"] {
        row(&format!("first `{question}`"), repeated(|_| bench.first(question))?)?;
        row(&format!("`{question}` after a restart"), repeated(|_| bench.on_new_daemon(question))?)?;
        let largest = bench.largest_modules();
        row(&format!("`{question}` after an edit"), repeated(|turn| bench.edited(question, largest[turn]))?)?;
    }

    let answer: Value =
        serde_json::from_str(&tools::run(bench.ask("debug-info").args(["--all", "--json"]))?)?;
    let Agreement { winners, groups, subprograms } = bench.oracle.ensure_agrees(&answer)?;
    writeln!(
        table,
        "\nNo conflict; {} modules unchecked.",
        answer["unchecked"].as_array().map_or(0, Vec::len)
    )?;
    writeln!(
        table,
        "Equal to llvm-link: {winners} winners, and {subprograms} subprograms in {groups} groups.\n"
    )?;
    Ok(())
}

fn repeated(sample: impl FnMut(usize) -> Result<Cost>) -> Result<Vec<Cost>> {
    (0..REPETITIONS).map(sample).collect()
}

struct Bench<'a> {
    thindb: Thindb,
    oracle: Oracle<'a>,
}

impl Bench<'_> {
    fn ask(&self, question: &str) -> Command {
        let mut command = self.thindb.command();
        command.arg(question).current_dir(self.oracle.directory);
        command
    }

    /// The database holds the link, and no debug info.
    fn first(&self, question: &str) -> Result<Cost> {
        self.thindb.stop_daemon()?;
        if self.thindb.database.exists() {
            fs::remove_dir_all(&self.thindb.database)?;
        }
        tools::run(self.ask("index").args(self.oracle.modules))?;
        self.on_new_daemon(question)
    }

    /// Counts the daemon's whole life, so that starting it and storing its results count too.
    fn on_new_daemon(&self, question: &str) -> Result<Cost> {
        self.thindb.stop_daemon()?;
        let client = cost::of_command(&self.ask(question), || Ok(()))?;
        Ok(client.plus(Daemon::of(&self.thindb)?.usage_until(|| self.thindb.stop_daemon())?))
    }

    /// The edit moves every source file of the module, and so changes each of its types and subprograms. It
    /// lands inside the timed span, and is undone afterwards.
    fn edited(&self, question: &str, module: usize) -> Result<Cost> {
        let [file, edited, original] =
            [&self.oracle.modules[module], "edited", "original"].map(|name| self.oracle.directory.join(name));
        fs::write(&edited, self.oracle.marked(module)?)?;
        fs::copy(&file, &original)?;
        tools::run(&mut self.ask(question))?;
        let daemon = Daemon::of(&self.thindb)?;
        let before = daemon.usage_once_idle()?;
        let client = cost::of_command(&self.ask(question), || Ok(fs::rename(&edited, &file)?))?;
        let cost = client.plus(daemon.usage_once_idle()?.since(before));
        fs::rename(&original, &file)?;
        Ok(cost)
    }

    fn largest_modules(&self) -> Vec<usize> {
        let size = |name| fs::metadata(self.oracle.directory.join(name)).map_or(0, |file| file.len());
        let mut modules: Vec<_> = (0..self.oracle.modules.len()).collect();
        modules.sort_by_cached_key(|&module| Reverse(size(&self.oracle.modules[module])));
        modules
    }
}

/// Copies the bitcode that lld links into files whose names sort in link order.
pub(super) fn copy_modules(program: Program, work: &Path, directory: &Path) -> Result<Vec<String>> {
    let list = directory.join("objects.txt");
    let link = program.build(work)?.with([
        format!("--thinlto-index-only={}", list.display()),
        format!("--thinlto-prefix-replace=;{}/indexes/;", directory.display()),
    ]);
    tools::run(&mut link.for_lld())?;
    let prefix = format!("{}/indexes/", directory.display());
    let copy = |(rank, module): (usize, &str)| {
        let name = format!("{rank:04}.o");
        let bytes = bytes_of(module.strip_prefix(&prefix).unwrap_or(module));
        fs::write(directory.join(&name), bytes.with_context(|| format!("cannot read {module}"))?)?;
        Ok(name)
    };
    fs::read_to_string(&list)?.lines().enumerate().map(copy).collect()
}

/// lld names a member `archive(member at offset)`, by the offset of its header.
fn bytes_of(module: &str) -> Result<Vec<u8>> {
    let Some((archive, member)) = module.strip_suffix(')').and_then(|name| name.rsplit_once('(')) else {
        return Ok(fs::read(module)?);
    };
    let offset: u64 = member.rsplit(' ').next().unwrap_or_default().parse()?;
    let (archive, mut header) = (File::open(archive)?, [0; 60]);
    archive.read_exact_at(&mut header, offset)?;
    let mut bytes = vec![0; str::from_utf8(&header[48..58])?.trim().parse()?];
    archive.read_exact_at(&mut bytes, offset + header.len() as u64)?;
    Ok(bytes)
}
