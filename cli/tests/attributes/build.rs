//! A project, its objects in link order, and a thindb to ask about them.

use std::process::Command;

use serde_json::Value;
use thindb_testkit::function_attrs::{Oracle, Verdict, visible_symbols};
use thindb_testkit::{LinkCommand, Producer, Project, Thindb, tools};

pub const THIN: &str = "-O2 -g -flto=thin";

pub struct Program {
    /// Dropped before the folder that holds its daemon's socket.
    pub thindb: Thindb,
    pub project: Project,
    pub objects: Vec<String>,
}

impl Program {
    pub fn empty() -> Self {
        let project = Project::new();
        Self { thindb: thindb_in(&project, ".thindb"), project, objects: Vec::new() }
    }

    pub fn with_files_of(case: &str) -> Self {
        let program = Self::empty();
        let files = format!("{}/tests/attributes/cases/{case}/.", env!("CARGO_MANIFEST_DIR"));
        tools::run(program.project.command("cp").args(["-R", &files, "."])).unwrap();
        program
    }

    /// Compiled and recorded as an executable.
    pub fn of_case(case: &str, sources: &str) -> Self {
        let mut program = Self::with_files_of(case);
        sources.split(' ').for_each(|source| program.compile(source, THIN));
        program.record("");
        program
    }

    /// The same for sources given as their names and texts.
    pub fn of(sources: &[(&str, &str)]) -> Self {
        let mut program = Self::empty();
        sources.iter().for_each(|(source, text)| program.set(source, text, THIN));
        program.record("");
        program
    }

    pub fn set(&mut self, source: &str, text: &str, flags: &str) {
        self.project.write(source, text);
        self.compile(source, flags);
    }

    pub fn compile(&mut self, source: &str, flags: &str) {
        let object = self.project.compile(Producer::Clang22, source, flags);
        if !self.objects.contains(&object) {
            self.objects.push(object);
        }
    }

    /// A link that stops at its index files.
    pub fn link(&self, options: &str) -> LinkCommand {
        let line = format!("--thinlto-index-only -e main -o app {options} {}", self.objects.join(" "));
        let arguments = line.split_whitespace().map(str::to_owned).collect();
        LinkCommand { directory: self.project.path().to_owned(), arguments }
    }

    pub fn record(&self, options: &str) {
        tools::run(self.thindb.ld(&self.link(options)).env_remove("THINDB_STRICT")).unwrap();
    }

    pub fn question(&self, arguments: &str) -> Command {
        question(&self.thindb, arguments)
    }

    pub fn text(&self, arguments: &str) -> String {
        tools::run(&mut self.question(arguments)).unwrap()
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    /// One list of attributes, such as `/function` or `/parameters/0`, with spaces between them.
    pub fn facts(&self, symbol: &str, list: &str) -> String {
        let answer = self.json(symbol);
        let list =
            answer.pointer(list).and_then(Value::as_array).unwrap_or_else(|| panic!("no {list} in {answer}"));
        list.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    }

    pub fn oracle(&self, options: &str) -> Oracle<'_> {
        let directory = self.project.path();
        let visible = visible_symbols(&self.link(options), &directory.join("app")).unwrap();
        Oracle { directory, modules: &self.objects, visible }
    }

    /// Fails if a fact is stronger than the oracle's.
    pub fn judged(&self, options: &str) -> Verdict {
        let verdict = self.oracle(options).judge(&self.json("--all")).unwrap();
        assert_eq!(verdict.too_strong, [""; 0]);
        verdict
    }
}

pub fn thindb_in(project: &Project, folder: &str) -> Thindb {
    Thindb { binary: env!("CARGO_BIN_EXE_thindb").into(), database: project.path().join(folder) }
}

pub fn question(thindb: &Thindb, arguments: &str) -> Command {
    let mut command = thindb.command();
    command.arg("attrs").args(arguments.split_whitespace());
    command
}
