//! `thindb distribute`: a DTLTO distributor. GNU parallel does the scheduling, the copying and the retries.
//!
//! Each job is a numbered folder with a script, so no name of the user's passes through parallel, ssh or rsync.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};
use thindb_backend::{Batch, Compilation};

/// It gets the job's number. parallel copies nothing for this machine, and ssh does not pass the variable on.
const JOB_COMMAND: &str = r#"cd "${THINDB_JOBS:-.}" && sh {}/run {}"#;

#[derive(clap::Args)]
pub struct Arguments {
    /// The command that logs in to a worker
    #[arg(long, value_name = "COMMAND", default_value = "ssh -o BatchMode=yes")]
    ssh: String,
    /// How often a job is started before the link fails, each time on another worker if there is one
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    attempts: u8,
    /// [JOBS/][USER@]HOST, or : for this machine
    #[arg(required = true, value_name = "WORKER")]
    workers: Vec<String>,
    /// The backends, as the linker describes them; it adds this argument itself
    #[arg(value_name = "JSON")]
    batch: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let cannot_read = || format!("cannot read the jobs in {}", arguments.batch.display());
    let text = fs::read(&arguments.batch).with_context(cannot_read)?;
    let batch: Batch = serde_json::from_slice(&text).with_context(cannot_read)?;
    let version = version(batch.common.args.first().context("the jobs name no compiler")?);

    // Beside the linker's file, so that whatever cleans up after a killed link takes this too.
    let stage = tempfile::tempdir_in(std::path::absolute(&arguments.batch)?.with_file_name(""))?;
    let folder = |number: usize| stage.path().join(number.to_string());
    for (number, job) in batch.jobs.iter().enumerate() {
        prepare(&batch, job, version.as_deref(), &folder(number))?;
    }
    let numbers: String = (0..batch.jobs.len()).map(|number| format!("{number}\n")).collect();
    fs::write(stage.path().join("numbers"), numbers)?;

    let mut parallel = Command::new("parallel");
    parallel.args(["--plain", "--arg-file", "numbers", "--halt", "soon,fail=1", "--ssh", &arguments.ssh]);
    parallel.args(["--retries", &arguments.attempts.to_string(), "--workdir", "...", "--cleanup"]);
    parallel.args(["--rsync-opts", "-rLzR", "--transferfile", "{}", "--return", "{}/out"]);
    parallel.args(arguments.workers.iter().flat_map(|worker| ["--sshlogin", worker]));
    parallel.env("THINDB_JOBS", stage.path());
    let status = parallel.arg(JOB_COMMAND).current_dir(stage.path()).stdin(Stdio::null()).status();
    let status = status.context("cannot run GNU parallel; install the package `parallel`")?;
    ensure!(status.success(), "a backend failed on every attempt, or no worker could be reached");

    for (number, job) in batch.jobs.iter().enumerate() {
        for (position, output) in job.outputs.iter().enumerate() {
            fs::copy(folder(number).join(format!("out/{position}")), output)
                .with_context(|| format!("cannot bring back {output}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Links the job's inputs into its folder, and writes its script.
fn prepare(batch: &Batch, job: &Compilation, version: Option<&str>, folder: &Path) -> Result<()> {
    let inputs = || batch.common.inputs.iter().chain(&job.inputs);
    let mut depth = 0;
    for path in inputs().chain(&job.outputs).map(Path::new) {
        if path.is_absolute() {
            bail!("{} is an absolute path, which a worker does not have", path.display());
        }
        depth = depth.max(path.components().filter(|&part| part == Component::ParentDir).count());
    }
    // Deep enough that no `..` leads out of the job's folder.
    let directory = format!("in{}", "/thindb".repeat(depth));
    let make_room = |path: &str| {
        let place = folder.join(&directory).join(path);
        fs::create_dir_all(place.parent().unwrap_or(folder)).map(|()| place)
    };
    for input in inputs() {
        let (place, real) = (make_room(input)?, Path::new(input).canonicalize());
        if !place.exists() {
            symlink(real.with_context(|| format!("cannot find {input}"))?, place)?;
        }
    }
    fs::create_dir_all(folder.join("out"))?;

    let mut script = format!("set -e\ncd \"$1\"\nout=$PWD/out\ncd {directory}\n");
    if let Some(version) = version {
        let (compiler, version) = (shell_words::quote(&batch.common.args[0]), shell_words::quote(version));
        script += &format!(
            "found=$({compiler} --version | head -n 1)\n\
             [ \"$found\" = {version} ] || {{\n\
             printf '%s has \"%s\", and the link needs \"%s\"\\n' \"$(uname -n)\" \"$found\" {version} >&2\n\
             exit 1\n}}\n"
        );
    }
    script += &shell_words::join(batch.common.args.iter().chain(&job.args));
    for (position, output) in job.outputs.iter().enumerate() {
        make_room(output)?;
        script += &format!("\nmv -- {} \"$out/{position}\"", shell_words::quote(output));
    }
    Ok(fs::write(folder.join("run"), script + "\n")?)
}

/// What each worker's compiler has to say too. `None` if only the workers have it.
fn version(compiler: &str) -> Option<String> {
    let banner = Command::new(compiler).arg("--version").stdin(Stdio::null()).output().ok()?.stdout;
    String::from_utf8(banner).ok()?.lines().next().map(str::to_owned)
}
