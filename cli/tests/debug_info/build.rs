//! A project with a thindb of its own.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use thindb_testkit::llvm_link::{Agreement, Oracle};
use thindb_testkit::{Producer, Project, Thindb, tools};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/debug_info/cases");

pub const THIN: &str = "-O2 -g -flto=thin";

pub struct Build {
    /// First, so that the daemon stops before its folder goes.
    pub thindb: Thindb,
    pub project: Project,
}

pub struct Reply {
    pub status: i32,
    pub output: String,
    pub errors: String,
}

impl Build {
    pub fn new() -> Self {
        let project = Project::new();
        let database = project.path().join(".thindb");
        Self { thindb: Thindb { binary: env!("CARGO_BIN_EXE_thindb").into(), database }, project }
    }

    /// With the case's files at the top of the project.
    pub fn of_case(case: &str) -> Self {
        let build = Self::new();
        let copy = tools::run(
            build.project.command("cp").arg("-R").arg(Path::new(CASES).join(case).join(".")).arg("."),
        );
        copy.expect("the case exists");
        build
    }

    pub fn compile(&self, sources: &str, flags: &str) {
        for source in sources.split(' ') {
            self.project.compile(Producer::Clang22, source, &format!("-fPIC {flags}"));
        }
    }

    pub fn edit(&self, source: &str, text: &str, flags: &str) {
        self.project.write(source, text);
        self.compile(source, flags);
    }

    /// lld performs the links that thindb cannot, such as those of full LTO.
    pub fn link(&self, objects: &str) {
        let mut link = self.command(&format!("ld -shared -o lib.so --thinlto-index-only {objects}"));
        tools::run(link.env_remove("THINDB_STRICT")).expect("the link succeeds");
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.thindb.command();
        command.args(arguments.split(' ')).current_dir(self.project.path());
        command
    }

    pub fn ask(&self, arguments: &str) -> Reply {
        Reply::of(&mut self.command(arguments))
    }

    pub fn json(&self, arguments: &str) -> Value {
        self.ask(&format!("{arguments} --json")).json()
    }

    pub fn conflicts(&self) -> Vec<String> {
        let reply = self.ask("odr --json");
        let names = column(&reply.json()["conflicts"], "name");
        assert_eq!(reply.status, i32::from(!names.is_empty()), "{}", reply.errors);
        names
    }

    pub fn agreement_with_llvm_link(&self, objects: &str) -> Agreement {
        let modules: Vec<String> = objects.split(' ').map(str::to_owned).collect();
        let path_parts = &["/thindb-test-", "/include/", "<unknown>"];
        let oracle = Oracle { directory: self.project.path(), modules: &modules, path_parts };
        oracle
            .ensure_agrees(&self.json("debug-info --all"))
            .unwrap_or_else(|error| panic!("{objects}: {error:#}"))
    }
}

impl Reply {
    pub fn of(command: &mut Command) -> Self {
        let reply = tools::attempt(command).expect("thindb starts");
        let [output, errors] =
            [reply.stdout, reply.stderr].map(|bytes| String::from_utf8(bytes).expect("UTF-8"));
        Self { status: reply.status.code().expect("no signal"), output, errors }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.output)
            .unwrap_or_else(|_| panic!("no JSON in {}{}", self.output, self.errors))
    }
}

/// One field of each object in a list, as text.
pub fn column(list: &Value, field: &str) -> Vec<String> {
    let text = |item: &Value| item[field].as_str().map_or_else(|| item[field].to_string(), str::to_owned);
    list.as_array().unwrap_or_else(|| panic!("{list} is no list")).iter().map(text).collect()
}
