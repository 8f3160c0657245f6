//! Runs each link twice: with thindb in the project, and with lld in a twin of its folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;
use thindb_testkit::{Project, Thindb, outputs, tools};

use crate::disassembly;

pub const THINDB: &str = env!("CARGO_BIN_EXE_thindb");
const THINDB_LD: &str = env!("CARGO_BIN_EXE_thindb-ld");

/// Both folders keep their outputs from link to link, as a build folder does.
pub struct Twins {
    // Dropped first, so that the daemon is gone before its folders are.
    pub thindb: Thindb,
    pub project: Project,
    /// Holds copies of the project's inputs only while a link is compared.
    oracle: Project,
    compares_disassembly: bool,
    _database_parent: TempDir,
}

/// Makes the command of a link, given the linker to use. Paths in it must be relative.
pub trait Link: Fn(&str) -> Command {}
impl<F: Fn(&str) -> Command> Link for F {}

impl Twins {
    pub fn new() -> Twins {
        let database_parent = TempDir::new().unwrap();
        Twins {
            thindb: Thindb { binary: THINDB.into(), database: database_parent.path().join(".thindb") },
            project: Project::new(),
            oracle: Project::new(),
            compares_disassembly: false,
            _database_parent: database_parent,
        }
    }

    /// Also compares indexes through `llvm-dis`, which shares no code with thindb.
    pub fn comparing_disassembly() -> Twins {
        Twins { compares_disassembly: true, ..Twins::new() }
    }

    /// Asserts that a strict thindb performs the link itself, and writes what lld writes.
    pub fn assert_same(&self, link: impl Link) {
        self.compare(&link, self.for_thindb(&link));
    }

    /// Asserts that a strict thindb refuses the link, and that by default it hands it to lld with a note.
    /// Both messages have to hold one of the lower-case `causes`.
    pub fn assert_handed_over(&self, link: impl Link, causes: &[&str]) {
        let names_cause = |message: &str| causes.iter().any(|cause| message.to_lowercase().contains(cause));

        let files_before = outputs::files(self.project.path()).unwrap();
        let refusal = tools::attempt(&mut self.for_thindb(&link)).unwrap();
        assert_eq!(refusal.status.code(), Some(1), "{refusal:?}");
        assert!(names_cause(&stderr(&refusal)), "the error names none of {causes:?}: {refusal:?}");
        assert_eq!(outputs::files(self.project.path()).unwrap(), files_before);

        let mut lenient = self.for_thindb(&link);
        lenient.env_remove("THINDB_STRICT");
        let note = self.compare(&link, lenient);
        assert!(note.lines().count() == 1 && names_cause(&note), "not one line on {causes:?}: {note}");
    }

    /// Asserts that both linkers fail, and that both name `culprit`.
    pub fn assert_both_fail(&self, link: impl Link, culprit: &str) {
        let mut lld = link(tools::LLD);
        lld.current_dir(self.project.path());
        for mut command in [lld, self.for_thindb(&link)] {
            let output = tools::attempt(&mut command).unwrap();
            assert_eq!(output.status.code(), Some(1), "{command:?}: {output:?}");
            assert!(stderr(&output).contains(culprit), "{command:?} does not name {culprit}: {output:?}");
        }
    }

    pub fn lld_outputs(&self) -> &Project {
        &self.oracle
    }

    fn for_thindb(&self, link: &impl Link) -> Command {
        let mut command = link(THINDB_LD);
        self.thindb.configure(command.current_dir(self.project.path()));
        command
    }

    /// Returns what thindb wrote to standard error.
    fn compare(&self, link: &impl Link, mut thindb: Command) -> String {
        let inputs = self.copy_inputs_to_oracle();
        // thindb goes first, so that its daemon has the least time to notice an edit.
        let output = tools::attempt(&mut thindb).unwrap();
        let mut lld = link(tools::LLD);
        tools::run(lld.current_dir(self.oracle.path())).expect("lld has to accept the link");
        assert!(output.status.success(), "{thindb:?} failed ({}):\n{}", output.status, stderr(&output));

        if let Err(error) = outputs::ensure_equal(self.project.path(), self.oracle.path()) {
            panic!("{error:#}\nafter {thindb:?}");
        }
        if self.compares_disassembly {
            disassembly::assert_same(&self.project, &self.oracle);
        }
        for input in inputs {
            fs::remove_file(self.oracle.path().join(input)).unwrap();
        }
        stderr(&output)
    }

    fn copy_inputs_to_oracle(&self) -> BTreeSet<PathBuf> {
        let files = |project: &Project| outputs::files(project.path()).unwrap();
        let inputs = &files(&self.project) - &files(&self.oracle);
        for input in &inputs {
            self.oracle.write(input, self.project.read(input));
        }
        inputs
    }
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}
