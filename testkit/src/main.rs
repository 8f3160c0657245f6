//! Builds the benchmark's workloads, and runs it.

use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use thindb_testkit::benchmark::editing::Editing;
use thindb_testkit::benchmark::endurance::Endurance;
use thindb_testkit::benchmark::latency::Latency;
use thindb_testkit::benchmark::{Benchmark, Scenario, Workload, attributes, debug_info, linking};
use thindb_testkit::programs::Program;
use thindb_testkit::synthetic::SyntheticLink;
use thindb_testkit::tools;

#[derive(Parser)]
#[command(bin_name = "cargo testkit", about)]
struct Arguments {
    /// Where workloads are built and kept [default: target/testkit]
    #[arg(long, global = true)]
    work: Option<PathBuf>,
    /// Seeds the synthetic link, and all edits
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Builds workloads, and prints the response file of each link
    Build {
        #[command(flatten)]
        workloads: Workloads,
        /// Also links the real programs with lld, and checks what they print
        #[arg(long)]
        check: bool,
    },
    /// Times lld and thindb side by side, checks that their outputs are equal, and prints a table
    Bench {
        #[command(flatten)]
        workloads: Workloads,
        /// [default: all]
        #[arg(long, value_delimiter = ',')]
        scenarios: Vec<Scenario>,
        /// The table holds the median of this many runs
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
        repetitions: u16,
        /// Neither times lld nor compares with it, which suits profiling
        #[arg(long)]
        without_lld: bool,
        /// The binary to measure [default: a fresh release build]
        #[arg(long)]
        thindb: Option<PathBuf>,
    },
    /// Edits a synthetic link over and over, prints how memory and the database grow, and compares with lld
    Endure {
        #[arg(default_value_t = 1000)]
        modules: usize,
        #[arg(long, default_value_t = 5000)]
        edits: usize,
        /// The binary to measure [default: a fresh release build]
        #[arg(long)]
        thindb: Option<PathBuf>,
    },
    /// Checks `attrs` against LLVM's passes, and times it beside them
    Attributes {
        #[arg(default_values = ["libgit2", "highs"])]
        programs: Vec<Program>,
        #[arg(long, value_delimiter = ',', default_values = ["time", "check", "apply"])]
        parts: Vec<attributes::Part>,
        /// The binary to measure [default: a fresh release build]
        #[arg(long)]
        thindb: Option<PathBuf>,
    },
    /// Times whole links beside lld with its own cache, and checks that the programs work
    Link {
        #[arg(default_values = ["libgit2", "highs", "ripgrep"])]
        programs: Vec<Program>,
        /// Instead, checks that every backend's object equals lld's
        #[arg(long)]
        objects: bool,
        /// The binary to measure [default: a fresh release build]
        #[arg(long)]
        thindb: Option<PathBuf>,
    },
    /// Times hovers and `why-*` commands, and fails if one misses 10 ms at the median or 50 ms at p99
    Latency {
        #[arg(default_values = ["libgit2", "highs", "ripgrep"])]
        programs: Vec<Program>,
        /// Runs no backends, which leaves `why-rebuilt` nothing to say
        #[arg(long)]
        index_only: bool,
        /// The binary to measure [default: a fresh release build]
        #[arg(long)]
        thindb: Option<PathBuf>,
    },
    /// Edits the programs' sources, and totals the cost of linking again beside lld with its own cache
    Edit {
        #[arg(default_values = ["libgit2", "libgit2-g0", "highs", "highs-g0", "ripgrep"])]
        programs: Vec<Program>,
        /// For each program
        #[arg(long, default_value_t = 36)]
        edits: usize,
        /// Instead, checks after each edit that the binary equals a cold link's
        #[arg(long)]
        check: bool,
        /// The binary to measure [default: a fresh release build]
        #[arg(long)]
        thindb: Option<PathBuf>,
    },
    /// Times `odr` and `debug-info` beside llvm-link, and checks that they agree with it
    DebugInfo {
        #[arg(default_values = ["highs", "libgit2", "ripgrep"])]
        programs: Vec<Program>,
        /// The binary to measure [default: a fresh release build]
        #[arg(long)]
        thindb: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct Workloads {
    /// libgit2, highs, ripgrep, or a synthetic link's modules and layout: 1000, 1000-archives, 1000-shared
    #[arg(value_name = "WORKLOAD", default_values = ["libgit2", "highs", "ripgrep", "1000"])]
    list: Vec<Workload>,
}

fn main() -> Result<()> {
    let Arguments { work, seed, task } = Arguments::parse();
    let work = path::absolute(work.unwrap_or_else(|| workspace().join("target/testkit")))?;
    match task {
        Task::Build { workloads, check } => {
            workloads.list.into_iter().try_for_each(|workload| build(workload, seed, &work, check))
        }
        Task::Bench { workloads, scenarios, repetitions, without_lld, thindb } => {
            let benchmark = Benchmark {
                workloads: workloads.list,
                seed,
                runs_lld: !without_lld,
                thindb: given_or_built(thindb)?,
                work,
                scenarios: if scenarios.is_empty() { Scenario::value_variants().to_vec() } else { scenarios },
                repetitions: repetitions.into(),
            };
            benchmark.run(&mut std::io::stdout())
        }
        Task::Endure { modules, edits, thindb } => {
            let thindb = given_or_built(thindb)?;
            let endurance = Endurance { thindb, work: &work, link: SyntheticLink { modules, seed }, edits };
            endurance.run(&mut std::io::stdout()).map(drop)
        }
        Task::Attributes { programs, parts, thindb } => {
            let thindb = given_or_built(thindb)?;
            let run = |it| attributes::run(&thindb, &work, it, &parts, &mut std::io::stdout());
            programs.into_iter().try_for_each(run)
        }
        Task::Link { programs, objects, thindb } => {
            let thindb = given_or_built(thindb)?;
            let run = if objects { linking::compare_objects } else { linking::time_links };
            run(&thindb, &work, &programs, &mut std::io::stdout())
        }
        Task::Latency { programs, index_only, thindb } => {
            let thindb = &given_or_built(thindb)?;
            let latency = Latency { thindb, work: &work, seed, is_index_only: index_only };
            ensure!(latency.run(&programs, &mut std::io::stdout())?, "a question is slower than its target");
            Ok(())
        }
        Task::Edit { programs, edits, check, thindb } => {
            let thindb = &given_or_built(thindb)?;
            let run = if check { Editing::check } else { Editing::time };
            run(&Editing { thindb, work: &work, edits, seed }, &programs, &mut std::io::stdout())
        }
        Task::DebugInfo { programs, thindb } => {
            let thindb = given_or_built(thindb)?;
            programs
                .into_iter()
                .try_for_each(|it| debug_info::run(&thindb, &work, it, &mut std::io::stdout()))
        }
    }
}

fn build(workload: Workload, seed: u64, work: &Path, check: bool) -> Result<()> {
    let link = match workload {
        Workload::Program(program) => program.build(work)?,
        Workload::Synthetic { modules, .. } => SyntheticLink { modules, seed }.build(work)?,
    };
    if check && let Workload::Program(program) = workload {
        let binary = link.directory.join(program.name());
        tools::run(link.for_lld().arg("-o").arg(&binary))?;
        program.check(&binary)?;
    }
    println!("{}", link.directory.join("link.rsp").display());
    Ok(())
}

fn given_or_built(thindb: Option<PathBuf>) -> Result<PathBuf> {
    Ok(path::absolute(thindb.map_or_else(build_thindb, Ok)?)?)
}

fn build_thindb() -> Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--locked", "--target-dir", "target"]).current_dir(workspace());
    ensure!(cargo.status().context("cannot start cargo")?.success(), "cannot build thindb");
    Ok(workspace().join("target/release/thindb"))
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in a workspace")
}
