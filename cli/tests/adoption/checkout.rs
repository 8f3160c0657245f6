//! A copy of `example/`, and a shell in which thindb is installed.

use std::env;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use thindb_testkit::{Project, tools};

pub const THINDB: &str = env!("CARGO_BIN_EXE_thindb");
pub const COMPILE: &str = "clang-22 -O2 -flto=thin -c http.c request.c header.c";
pub const LINK: &str =
    "clang-22 -O2 -flto=thin -fuse-ld=lld --ld-path=thindb-ld http.o request.o header.o -o server";

pub struct Checkout(Project);

impl Checkout {
    pub fn new() -> Self {
        let checkout = Self(Project::new());
        let copy = "tar -c --exclude=bitcode --exclude=target -C \"$0\" . | tar -x --no-same-permissions";
        tools::run(checkout.shell(copy).arg(repository().join("example"))).unwrap();
        checkout
    }

    pub fn linked() -> Self {
        let checkout = Self::new();
        checkout.sh(&format!("{COMPILE} && {LINK}"));
        checkout
    }

    /// The daemon runs nothing ahead, so that the counts of backends are certain.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = self.command("sh");
        let inherited = env::var_os("PATH").unwrap();
        let ours = [THINDB, tools::CARGO].map(|program| Path::new(program).parent().unwrap().to_owned());
        let folders = ours.into_iter().chain(env::split_paths(&inherited));
        let is_about_this_build =
            |name: &str| name.starts_with("THINDB_") || name.ends_with("FLAGS") || name.ends_with("_DIR");
        for (name, _) in env::vars_os().filter(|(name, _)| is_about_this_build(&name.to_string_lossy())) {
            shell.env_remove(name);
        }
        shell.env("PATH", env::join_paths(folders).unwrap()).env("XDG_CONFIG_HOME", self.path().join("own"));
        shell.envs([("THINDB_STRICT", "1"), ("THINDB_AHEAD_JOBS", "0"), ("THINDB_LLD", tools::LLD)]);
        shell.args(["-c", script]);
        shell
    }

    /// Returns the exit status, and all that was printed.
    pub fn attempt(&self, script: &str) -> (i32, String) {
        let output = self.shell(&format!("exec 2>&1\n{script}")).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8_lossy(&output.stdout).into_owned())
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.expect(script, 0, &[])
    }

    #[track_caller]
    pub fn expect(&self, script: &str, status: i32, parts: &[&str]) -> String {
        let (found, printed) = self.attempt(script);
        assert!(
            found == status && parts.iter().all(|it| printed.contains(it)),
            "{script} gave {found}:\n{printed}"
        );
        printed
    }

    pub fn json(&self, question: &str) -> Value {
        serde_json::from_str(&tools::run(&mut self.shell(&format!("thindb {question} --json"))).unwrap())
            .unwrap()
    }

    /// The modules whose backends the latest link ran.
    pub fn rebuilt(&self, options: &str) -> Vec<String> {
        let answer = self.json(&format!("why-rebuilt {options}"));
        answer["rebuilt"].as_array().unwrap().iter().map(|it| it["module"].as_str().unwrap().into()).collect()
    }

    pub fn databases(&self) -> String {
        self.sh("find . -name .thindb")
    }
}

impl Deref for Checkout {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        self.attempt("find . -name .thindb -exec env -C / THINDB_DIR=\"$PWD\"/{} thindb daemon stop ';'");
    }
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Each of `expected` is in the name of one module, and there is no other.
#[track_caller]
pub fn assert_modules(modules: &[String], expected: &[&str]) {
    let is_there = |part: &&str| modules.iter().any(|module| module.contains(part));
    assert!(
        modules.len() == expected.len() && expected.iter().all(is_there),
        "{modules:?} is not {expected:?}"
    );
}
