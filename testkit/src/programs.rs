//! Real programs, built by cargo up to their final link, which is recorded so that it can be replayed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{LinkCommand, tools};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs");
const RIPGREP: &str = "ripgrep@15.2.0";
const C_FLAGS: &str = "-flto=thin -O2 -g";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Program {
    Libgit2,
    /// With `-fPIE`, where the others have `-fPIC`.
    Libgit2Pie,
    Highs,
    Ripgrep,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Program::Libgit2 => "libgit2",
            Program::Libgit2Pie => "libgit2-pie",
            Program::Highs => "highs",
            Program::Ripgrep => "ripgrep",
        }
    }

    /// Builds the program's objects under `work`, unless they are there, and returns its final link.
    pub fn build(self, work: &Path) -> Result<LinkCommand> {
        let folder = work.join(self.name());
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
            Program::Libgit2 | Program::Libgit2Pie => {
                (&[], "first blob: ce013625030ba8dba906f756967f9e9ca394464a\ncommits: 2\ninsertions: 1\n")
            }
            Program::Highs => (&[], "x = 4, y = 0\n"),
            Program::Ripgrep => (&["--line-number", r"^th\w+k$", "words"], "1:thick\n4:think\n"),
        };
        let output = tools::run(Command::new(binary).args(arguments).current_dir(&folder))?;
        ensure!(output.ends_with(expected), "{} printed\n{output}\ninstead of\n{expected}", self.name());
        Ok(())
    }

    fn cargo(self, folder: &Path) -> Result<Command> {
        let recorder = folder.join("record-link");
        fs::copy(Path::new(SOURCES).join("record-link"), &recorder)?;
        let mut rust_flags = vec![
            format!("-Clinker={}", tools::CLANG),
            "-Clink-arg=-fuse-ld=lld".to_owned(),
            format!("-Clink-arg=--ld-path={}", recorder.display()),
            // Keeps the link's temporary inputs.
            "-Csave-temps".to_owned(),
        ];

        let mut cargo = Command::new("cargo");
        if self == Program::Ripgrep {
            rust_flags.push("-Clinker-plugin-lto".to_owned());
            cargo.args(["install", RIPGREP, "--force", "--root"]).arg(folder);
        } else {
            cargo.args(["build", "--release", "--manifest-path"]).arg(self.manifest());
        }
        let c_flags = &*if self == Program::Libgit2Pie { format!("{C_FLAGS} -fPIE") } else { C_FLAGS.into() };
        // Naming the target keeps the flags, and so the recorder, away from build scripts.
        cargo.args(["--locked", "--target", "host-tuple", "--target-dir", "target"]).current_dir(folder);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", rust_flags.join("\x1f")).envs([
            ("CC", tools::CLANG),
            ("CXX", tools::CLANG_CXX),
            ("AR", tools::LLVM_AR),
            ("CFLAGS", c_flags),
            ("CXXFLAGS", c_flags),
            ("LDFLAGS", "-fuse-ld=lld"),
        ]);
        Ok(cargo)
    }

    fn manifest(self) -> PathBuf {
        Path::new(SOURCES).join(self.name().trim_end_matches("-pie")).join("Cargo.toml")
    }
}

/// Cargo passes only absolute paths, so the link can be replayed in any directory.
fn recorded_link(folder: &Path) -> Result<LinkCommand> {
    let record = fs::read_to_string(folder.join("arguments"))
        .with_context(|| format!("no link is recorded in {}", folder.display()))?;
    let arguments = record.split_terminator('\0').map(str::to_owned).collect();
    Ok(LinkCommand { directory: folder.to_owned(), arguments })
}
