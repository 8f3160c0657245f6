//! A build folder whose programs are linked by clang, through thindb or through lld.

use std::cell::RefCell;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use thindb_testkit::{Producer, Project, Thindb, objects, tools};

pub const THINDB_LD: &str = env!("CARGO_BIN_EXE_thindb-ld");
/// Prints what `value` returns.
pub const MAIN: &str =
    r#"int printf(const char *, ...), value(void); int main(void) { printf("%d", value()); }"#;

pub struct Build {
    // The daemon has to stop before its folder goes.
    pub thindb: Thindb,
    project: Project,
    environment: RefCell<Vec<(&'static str, String)>>,
}

impl Build {
    /// The daemon runs nothing ahead, so that the counts of backends are certain.
    pub fn new() -> Self {
        let project = Project::new();
        let environment = vec![("THINDB_AHEAD_JOBS", "0".into())].into();
        Self { thindb: thindb_in(project.path().join("database")), project, environment }
    }

    /// `main.o` imports from `value.o`, and the program prints 1.
    pub fn simple() -> Self {
        let build = Self::new();
        build.source("main.c", MAIN);
        build.set_value(1);
        build
    }

    pub fn set_value(&self, value: u32) {
        self.source("value.c", &format!("int value(void) {{ return {value}; }}"));
    }

    /// Adds modules that stay in the link and have nothing to do with the others. Returns their objects.
    pub fn bystanders(&self, count: usize) -> String {
        let objects = (0..count).map(|number| {
            self.source(&format!("other{number}.c"), &format!("__attribute__((used)) int other{number} = 1;"))
        });
        objects.collect::<Vec<_>>().join(" ")
    }

    pub fn set(&self, variable: &'static str, value: impl Into<String>) {
        self.environment.borrow_mut().push((variable, value.into()));
    }

    pub fn source(&self, name: &str, text: &str) -> String {
        self.source_with(name, text, "-flto=thin")
    }

    pub fn source_with(&self, name: &str, text: &str, flags: &str) -> String {
        self.write(name, text);
        self.compile(Producer::Clang22, name, &format!("-O2 {flags}"))
    }

    /// Written by another process, because a file that this one has open cannot be run.
    pub fn script(&self, name: &str, body: &str) -> String {
        self.write("script.txt", format!("#!/bin/sh\n{body}\n"));
        self.run("install", &format!("-D script.txt {name}"));
        self.path().join(name).display().to_string()
    }

    /// A program that is, or starts, thindb.
    pub fn tool(&self, program: &str) -> Command {
        let mut command = self.command(program);
        self.thindb.configure(&mut command);
        command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").envs(self.environment.borrow().clone());
        command
    }

    /// Links `app`, unless the arguments name another output.
    pub fn linker(&self, arguments: &str) -> Command {
        self.driver(THINDB_LD, arguments)
    }

    pub fn lld_linker(&self, arguments: &str) -> Command {
        self.driver(tools::LLD, &format!("{arguments} -o by-lld"))
    }

    pub fn link(&self, arguments: &str) -> String {
        succeed(&mut self.linker(arguments))
    }

    /// Links, and checks the result against a cold link's bytes and against what lld's program prints.
    pub fn check(&self, arguments: &str, expected: &str) {
        self.link(arguments);
        assert_eq!(self.output_of("app"), expected);
        succeed(&mut self.lld_linker(arguments));
        assert_eq!(self.output_of("by-lld"), expected);
        assert!(self.read("app") == self.cold_link(arguments), "the warm binary differs from a cold link's");
    }

    /// Leaves lld's program as `by-lld`.
    pub fn assert_has_llds_code(&self, arguments: &str) {
        self.run("rm", "-rf theirs");
        succeed(&mut self.lld_linker(&format!("{arguments} -Wl,--thinlto-cache-dir=theirs")));
        let different = objects::with_other_code(&self.path().join("theirs"), &self.thindb.database);
        assert_eq!(different.unwrap(), [] as [PathBuf; 0]);
    }

    pub fn cold_link(&self, arguments: &str) -> Vec<u8> {
        let elsewhere = tempfile::tempdir().unwrap();
        let cold = thindb_in(elsewhere.path().join("a cold database"));
        succeed(self.linker(arguments).args(["-o", "cold"]).env("THINDB_DIR", &cold.database));
        self.read("cold")
    }

    pub fn output_of(&self, program: &str) -> String {
        tools::run(self.command(&format!("./{program}")).env("LD_LIBRARY_PATH", ".")).unwrap()
    }

    pub fn ask(&self, question: &str) -> Output {
        self.tool(env!("CARGO_BIN_EXE_thindb")).args(question.split_whitespace()).output().unwrap()
    }

    pub fn text(&self, question: &str) -> String {
        let answer = self.ask(question);
        assert!(answer.status.success(), "{answer:?}");
        String::from_utf8(answer.stdout).unwrap()
    }

    pub fn json(&self, question: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{question} --json"))).unwrap()
    }

    /// How many backends the latest link ran, and how many it reused.
    pub fn counts(&self) -> [u64; 2] {
        self.status_of(["backends_run", "backends_reused"])
    }

    /// How many backends the latest link ran, and how many objects it patched.
    pub fn work_done(&self) -> [u64; 2] {
        self.status_of(["backends_run", "backends_patched"])
    }

    fn status_of(&self, fields: [&str; 2]) -> [u64; 2] {
        let status = self.json("status");
        fields.map(|field| status["links"][0][field].as_u64().unwrap())
    }

    pub fn assert_rebuilt_because(&self, words: &str) {
        let answer = self.text("why-rebuilt");
        assert!(answer.contains(words), "{answer}");
    }

    pub fn cached_objects(&self) -> Vec<PathBuf> {
        let files = files_in(&self.thindb.database.join("objects")).into_iter();
        files.filter(|path| path.extension().is_some_and(|extension| extension == "o")).collect()
    }

    fn driver(&self, linker: &str, arguments: &str) -> Command {
        let mut clang = self.tool(tools::CLANG);
        clang.args(["-flto=thin", "-fuse-ld=lld", &format!("--ld-path={linker}"), "-o", "app"]);
        clang.args(arguments.split_whitespace());
        clang
    }
}

impl Deref for Build {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

/// Returns standard error.
pub fn succeed(command: &mut Command) -> String {
    finish(command, true)
}

/// Returns standard error.
pub fn fail(command: &mut Command) -> String {
    finish(command, false)
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().map(|file| file.unwrap().path()).collect()
}

fn finish(command: &mut Command, should_succeed: bool) -> String {
    let output = tools::attempt(command).unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.success(), should_succeed, "{command:?}\n{stderr}");
    stderr
}

fn thindb_in(database: PathBuf) -> Thindb {
    Thindb { binary: env!("CARGO_BIN_EXE_thindb").into(), database }
}
