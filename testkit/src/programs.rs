//! Real programs, built by cargo up to their final link, which is recorded so that it can be replayed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{LinkCommand, editable, tools};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs");
const RIPGREP: &str = "ripgrep = '=15.2.0'";
const FETCHER: &str = "workspace = {}\npackage.name = 'fetcher'\nlib.path = 'none'\n[dependencies]\n";
const C_FLAGS: &str = "-flto=thin -O2";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Program {
    Libgit2,
    /// With `-fPIE`, where the others have `-fPIC`.
    Libgit2Pie,
    /// Without debug info.
    Libgit2G0,
    Highs,
    /// Without debug info.
    HighsG0,
    Ripgrep,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Program::Libgit2 => "libgit2",
            Program::Libgit2Pie => "libgit2-pie",
            Program::Libgit2G0 => "libgit2-g0",
            Program::Highs => "highs",
            Program::HighsG0 => "highs-g0",
            Program::Ripgrep => "ripgrep",
        }
    }

    /// Builds the program's objects under `work`, unless they are there, and returns its final link.
    pub fn build(self, work: &Path) -> Result<LinkCommand> {
        let folder = work.join(self.name());
        editable::restore(&folder)?;
        // Written last, so it also marks a finished build.
        let response_file = folder.join("link.rsp");
        if !response_file.exists() {
            fs::create_dir_all(&folder)?;
            let status = self.cargo(&folder)?.status().context("cannot start cargo")?;
            ensure!(status.success(), "cannot build {}", self.name());
            fs::write(&response_file, recorded_link(&folder)?.response_file())?;
        }
        recorded_link(&folder)
    }

    /// Runs a linked copy of the program and checks what it prints.
    pub fn check(self, binary: &Path) -> Result<()> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("words"), "thick\nthin\nlink\nthink\n")?;
        let (arguments, expected): (&[&str], _) = match self {
            Program::Libgit2 | Program::Libgit2G0 | Program::Libgit2Pie => {
                (&[], "first blob: ce013625030ba8dba906f756967f9e9ca394464a\ncommits: 2\ninsertions: 1\n")
            }
            Program::Highs | Program::HighsG0 => (&[], "x = 4, y = 0\n"),
            Program::Ripgrep => (&["--line-number", r"^th\w+k$", "words"], "1:thick\n4:think\n"),
        };
        let output = tools::run(Command::new(binary).args(arguments).current_dir(&folder))?;
        ensure!(output.ends_with(expected), "{} printed\n{output}\ninstead of\n{expected}", self.name());
        Ok(())
    }

    fn cargo(self, folder: &Path) -> Result<Command> {
        let install = |script, name| install(script, &folder.join("recorders").join(name));
        fs::create_dir_all(folder.join("compiles"))?;
        let mut rust_flags = vec![
            format!("-Clinker={}", tools::CLANG),
            "-Clink-arg=-fuse-ld=lld".to_owned(),
            format!("-Clink-arg=--ld-path={}", install("record-link", "ld")?.display()),
            // Keeps the link's temporary inputs.
            "-Csave-temps".to_owned(),
        ];
        if self == Program::Ripgrep {
            rust_flags.push("-Clinker-plugin-lto".to_owned());
        }
        let manifest = self.manifest(folder)?;
        fs::write(folder.join("sources.toml"), vendor(&manifest, &folder.join("sources"), true)?)?;

        let c_flags = &*if self == Program::Libgit2Pie { format!("{C_FLAGS} -fPIE") } else { C_FLAGS.into() };
        let debug_flag =
            if matches!(self, Program::Libgit2G0 | Program::HighsG0) { "-g0" } else { "-gdwarf-5" };
        let mut cargo = Command::new(tools::CARGO);
        cargo.args(["build", "--release", "--config", "sources.toml", "--manifest-path"]).arg(manifest);
        // Naming the target keeps the flags, and so the recorder, away from build scripts.
        cargo.args(["--locked", "--target", "host-tuple", "--target-dir", "target"]).current_dir(folder);
        for (variable, tool) in [("CC", tools::CLANG), ("CXX", tools::CLANG_CXX), ("RUSTC_WRAPPER", "env")] {
            cargo.env(variable, install("record-compile", tool)?);
        }
        cargo.env("CARGO_ENCODED_RUSTFLAGS", rust_flags.join("\x1f")).envs([
            ("RUSTC", tools::RUSTC),
            ("AR", tools::LLVM_AR),
            ("CFLAGS", c_flags),
            ("CXXFLAGS", c_flags),
            ("DEBUG_FLAG", debug_flag),
            ("LDFLAGS", "-fuse-ld=lld"),
        ]);
        Ok(cargo)
    }

    fn manifest(self, folder: &Path) -> Result<PathBuf> {
        let package = match self {
            Program::Libgit2 | Program::Libgit2G0 | Program::Libgit2Pie => Path::new(SOURCES).join("libgit2"),
            Program::Highs | Program::HighsG0 => Path::new(SOURCES).join("highs"),
            Program::Ripgrep => {
                // Cargo fetches a package's source only for one that depends on it.
                let manifest = folder.join("Cargo.toml");
                fs::write(&manifest, format!("{FETCHER}{RIPGREP}\n"))?;
                vendor(&manifest, &folder.join("fetched"), false)?;
                fs::remove_file(manifest)?;
                let package = folder.join("fetched/ripgrep");
                // Otherwise it would count as a stray member of any workspace above it.
                let text = fs::read_to_string(package.join("Cargo.toml"))?;
                fs::write(package.join("Cargo.toml"), text + "\n[workspace]\n")?;
                package
            }
        };
        Ok(package.join("Cargo.toml"))
    }
}

/// Copies one of our scripts.
pub(crate) fn install(script: &str, path: &Path) -> Result<PathBuf> {
    fs::create_dir_all(path.parent().context("a script goes into a folder")?)?;
    fs::copy(Path::new(SOURCES).join(script), path)?;
    Ok(path.to_owned())
}

/// Copies the dependencies' sources to where they can be edited. Returns the settings that make cargo use them.
fn vendor(manifest: &Path, destination: &Path, is_locked: bool) -> Result<String> {
    let mut cargo = Command::new("cargo");
    cargo.args(["vendor", "--respect-source-config"]).args(is_locked.then_some("--locked"));
    tools::run(cargo.arg("--manifest-path").arg(manifest).arg(destination))
}

/// Cargo passes only absolute paths, so the link can be replayed in any directory.
pub(crate) fn recorded_link(folder: &Path) -> Result<LinkCommand> {
    let record = fs::read_to_string(folder.join("arguments"))
        .with_context(|| format!("no link is recorded in {}", folder.display()))?;
    let arguments = record.split_terminator('\0').map(str::to_owned).collect();
    Ok(LinkCommand { directory: folder.to_owned(), arguments })
}
