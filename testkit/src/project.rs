//! A scratch folder in which a test builds its inputs.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::tools::{self, Producer};

/// Every method panics on failure. A panic keeps the folder, and prints where it is.
///
/// Paths are relative to the folder, and flags are split at white space.
pub struct Project {
    folder: TempDir,
}

impl Project {
    pub fn new() -> Project {
        let folder = TempDir::with_prefix("thindb-test-").expect("cannot create a temporary folder");
        Project { folder }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, file: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path().join(file);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))
            .and_then(|()| fs::write(&path, contents))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    }

    pub fn read(&self, file: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path().join(file);
        fs::read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Compiles C, C++, assembly or IR, by its extension, and returns the object's path.
    pub fn compile(&self, producer: Producer, source: &str, flags: &str) -> String {
        let object = Path::new(source).with_extension("o").display().to_string();
        self.run(producer.program(), &format!("-c {source} -o {object} {flags}"));
        object
    }

    pub fn rustc(&self, source: &str, flags: &str) {
        self.run(tools::RUSTC, &format!("--edition=2024 {source} {flags}"));
    }

    pub fn archive(&self, archive: &str, members: &[impl AsRef<str>]) {
        self.replace_archive("rcs", archive, members);
    }

    pub fn thin_archive(&self, archive: &str, members: &[impl AsRef<str>]) {
        self.replace_archive("rcsT", archive, members);
    }

    pub fn shared_library(&self, library: &str, objects: &[impl AsRef<str>]) {
        self.lld(&format!("-shared -o {library} {}", join(objects)));
    }

    pub fn lld(&self, arguments: &str) {
        self.run(tools::LLD, arguments);
    }

    /// Runs a program in the folder, and returns its standard output.
    pub fn run(&self, program: &str, arguments: &str) -> String {
        tools::run(self.command(program).args(arguments.split_whitespace()))
            .unwrap_or_else(|error| panic!("{error:#}"))
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path());
        command
    }

    fn replace_archive(&self, operation: &str, archive: &str, members: &[impl AsRef<str>]) {
        // llvm-ar would keep the old members.
        self.run("rm", &format!("-f {archive}"));
        self.run(tools::LLVM_AR, &format!("{operation} {archive} {}", join(members)));
    }
}

impl Default for Project {
    fn default() -> Project {
        Project::new()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("kept {}", self.path().display());
        }
    }
}

fn join(paths: &[impl AsRef<str>]) -> String {
    paths.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" ")
}
