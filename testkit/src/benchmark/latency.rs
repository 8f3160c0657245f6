//! Times hovers and `why-*` commands on a real program.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::Value;

use super::table::time;
use crate::programs::Program;
use crate::{Editor, Thindb, tools};

const SAMPLES: usize = 500;
const MOST_FILES: usize = 40;
const TARGET_MEDIAN: Duration = Duration::from_millis(10);
const TARGET_P99: Duration = Duration::from_millis(50);

pub struct Latency<'a> {
    pub thindb: &'a Path,
    pub work: &'a Path,
    pub seed: u64,
    /// Spares the backends, and leaves `why-rebuilt` nothing to say.
    pub is_index_only: bool,
}

impl Latency<'_> {
    /// Writes a Markdown table. Returns whether every row meets the targets.
    pub fn run(&self, programs: &[Program], table: &mut impl Write) -> Result<bool> {
        writeln!(table, "| Program | Question | Median | p99 | Slowest |\n|---|---|--:|--:|--:|")?;
        let mut is_on_target = true;
        for &program in programs {
            for (question, mut times) in self.measure(program)? {
                times.sort_unstable();
                let [median, p99, slowest] =
                    [50, 99, 100].map(|rank| times[(times.len() * rank).div_ceil(100) - 1]);
                is_on_target &= median <= TARGET_MEDIAN && p99 <= TARGET_P99;
                let figures = [median, p99, slowest].map(time).join(" | ");
                writeln!(table, "| {} | `{question}` | {figures} |", program.name())?;
            }
        }
        Ok(is_on_target)
    }

    fn measure(&self, program: Program) -> Result<Vec<(&'static str, Vec<Duration>)>> {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path().display();
        let thindb = Thindb { binary: self.thindb.to_owned(), database: scratch.path().join("database") };
        let index_only = ["--thinlto-index-only".to_owned(), format!("--thinlto-prefix-replace=;{folder}/")];
        let link = program.build(self.work)?.with(["-o".to_owned(), format!("{folder}/app")]);
        tools::run(&mut thindb.ld(&link.with(index_only.into_iter().filter(|_| self.is_index_only))))?;

        // The report names everything.
        let report: Value = serde_json::from_str(&tools::run(thindb.command().args(["report", "--json"]))?)?;
        let mut rng = Rng::with_seed(self.seed);
        let (modules, symbols) = (list(&report["modules"]), &report["symbols"]);
        let name = |module: &Value| text(&modules[module.as_u64().unwrap_or(0) as usize]["name"]).to_owned();
        let mut ask = |question: &'static str, is_wanted: &dyn Fn(usize) -> bool| {
            let wanted: Vec<usize> = (0..list(&symbols["names"]).len()).filter(|&it| is_wanted(it)).collect();
            let subject = |symbol: usize| match [
                text(&symbols["linker_names"][symbol]),
                text(&symbols["names"][symbol]),
            ] {
                _ if question == "why-rebuilt" => name(&symbols["modules"][symbol]),
                ["", name] | [name, _] => name.to_owned(),
            };
            let subjects = std::iter::from_fn(|| rng.choice(&wanted).map(|&symbol| subject(symbol)));
            anyhow::Ok((question, time_commands(&thindb, question, subjects)?))
        };
        let too_large: HashSet<&str> =
            list(&report["near_misses"]).iter().map(|miss| text(&miss["name"])).collect();
        let mut rows = vec![
            ask("why-imported", &|symbol| !list(&symbols["importers"][symbol]).is_empty())?,
            ask("why-not-imported", &|symbol| too_large.contains(text(&symbols["names"][symbol])))?,
            ask("why-live", &|_| true)?,
            ask("why-rebuilt", &|_| true)?,
        ];
        rows.push(("hover", time_hovers(&thindb, &link.directory, &mut rng)?));
        Ok(rows)
    }
}

/// A name that several statics share is refused, and does not count.
fn time_commands(
    thindb: &Thindb,
    question: &str,
    subjects: impl Iterator<Item = String>,
) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for subject in subjects.take(4 * SAMPLES) {
        let started = Instant::now();
        let output = tools::attempt(thindb.command().args([question, "--", &subject]))?;
        times.extend(output.status.success().then(|| started.elapsed()));
        if times.len() == SAMPLES {
            break;
        }
    }
    ensure!(times.len() == SAMPLES, "{question} answered only {} times", times.len());
    Ok(times)
}

/// On the definitions and the hinted calls of some files, headers among them.
fn time_hovers(thindb: &Thindb, root: &Path, rng: &mut Rng) -> Result<Vec<Duration>> {
    let answer: Value =
        serde_json::from_str(&tools::run(thindb.command().args(["debug-info", "--all", "--json"]))?)?;
    let mut files: Vec<&str> = list(&answer["subprograms"]).iter().map(|it| text(&it["file"])).collect();
    files.sort_unstable();
    files.dedup();
    rng.shuffle(&mut files);

    // The server has the daemon solve attributes at its first pause, and this benchmark makes none.
    tools::run(thindb.command().arg("attrs"))?;
    let mut server = thindb.command();
    server.arg("lsp");
    let mut editor = Editor::start(server, root)?;
    let mut spots: Vec<(&str, Value)> = Vec::new();
    let readable = files.into_iter().filter_map(|file| Some((file, fs::read_to_string(file).ok()?)));
    for (file, source) in readable.take(MOST_FILES) {
        editor.open(file, &source)?;
        spots.extend(editor.lenses(file)?.into_iter().map(|lens| (file, lens["range"]["start"].clone())));
        spots.extend(
            editor.hints(file)?.iter().filter_map(|hint| Some((file, start_of_call(&source, hint)?))),
        );
    }
    let mut hover = || {
        let (file, position) = rng.choice(&spots).context("no source file has debug info")?;
        let started = Instant::now();
        let is_answered = editor.hover(file, position)?["range"].is_object();
        anyhow::Ok(is_answered.then(|| started.elapsed()))
    };
    let times: Vec<Duration> =
        (0..4 * SAMPLES).filter_map(|_| hover().transpose()).take(SAMPLES).collect::<Result<_>>()?;
    ensure!(times.len() == SAMPLES, "only {} hovers had an answer", times.len());
    Ok(times)
}

/// A hint stands behind its call. The word before the line's first parenthesis is usually the callee.
fn start_of_call(source: &str, hint: &Value) -> Option<Value> {
    let line = hint["position"]["line"].as_u64()?;
    let character = source.lines().nth(line as usize)?.find('(')?.checked_sub(1)?;
    Some(serde_json::json!({ "line": line, "character": character }))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
