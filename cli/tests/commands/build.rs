//! A build folder, with thindb's default settings.

use std::ops::Deref;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use thindb_testkit::{Producer, Project, tools};

pub const THINDB: &str = env!("CARGO_BIN_EXE_thindb");
pub const LINK: &str = "ld --thinlto-index-only --entry=main -o app main.o request.o header.o";
/// Only a hung test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Build(Project);

pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Build {
    pub fn empty() -> Self {
        Self(Project::new())
    }

    /// `main` calls `read_request`, which calls `parse_header`. That is too large for `main.o` and `request.o`.
    pub fn compiled() -> Self {
        let build = Self::empty();
        build.sketch("main", &[("main", 3, &["read_request"])]);
        build.sketch(
            "request",
            &[("read_request", 20, &["parse_header"]), ("log_request", 4, &["format_line"])],
        );
        build.set_header_size(134);
        build
    }

    pub fn linked() -> Self {
        let build = Self::compiled();
        build.ok(LINK);
        build
    }

    pub fn set_header_size(&self, size: usize) {
        self.sketch("header", &[("parse_header", size, &[]), ("format_line", 4, &[])]);
    }

    /// Writes a C or C++ file, and compiles it for ThinLTO.
    pub fn source(&self, file: &str, text: &str, flags: &str) {
        self.write(file, text);
        self.compile(Producer::Clang22, file, &format!("-O2 -flto=thin {flags}"));
    }

    /// With debug info, and more bitcode than the daemon reads while an editor waits.
    pub fn large_source(&self, file: &str, text: &str) {
        self.write("bulk", vec![0xAB; 17 << 20]);
        self.source(file, &format!("{text}unsigned char bulk[] = {{\n#embed \"bulk\"\n}};\n"), "-g -std=c23");
    }

    /// The modules that import `parse_header`.
    pub fn importers(&self) -> Vec<String> {
        strings(&self.json("why-imported parse_header")["imports"], "into")
    }

    /// Arguments are split at spaces, and `%` stands for a space within one.
    pub fn thindb(&self, arguments: &str) -> Command {
        self.using(THINDB, arguments)
    }

    pub fn using(&self, program: &str, arguments: &str) -> Command {
        let mut command = self.command(program);
        command.args(arguments.split_whitespace().map(|argument| argument.replace('%', " ")));
        command.env_remove("THINDB_DIR").env("THINDB_STRICT", "1").env("THINDB_LLD", tools::LLD);
        command
    }

    pub fn ok(&self, arguments: &str) -> String {
        tools::run(&mut self.thindb(arguments)).unwrap()
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    /// What a question that cannot be answered prints.
    pub fn refusal(&self, arguments: &str) -> String {
        let outcome = attempt(&mut self.thindb(arguments));
        assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(2), ""), "{}", outcome.stderr);
        outcome.stderr
    }

    pub fn daemon(&self) -> Option<u64> {
        self.json("status")["daemon"]["pid"].as_u64()
    }
}

impl Deref for Build {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Drop for Build {
    fn drop(&mut self) {
        self.thindb("daemon stop").output().ok();
    }
}

pub fn attempt(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// One field of each object in an array.
pub fn strings(array: &Value, field: &str) -> Vec<String> {
    array.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

pub fn is_running(pid: u64) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| !status.contains("State:\tZ"))
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}
