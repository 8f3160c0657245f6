//! The LLVM tools that make test inputs and serve as oracles. A missing tool is an error, never a skip.

use std::io::ErrorKind;
use std::process::{Command, Output};

use anyhow::{Context, Result, bail, ensure};

pub const LLD: &str = "ld.lld-22";
pub const CLANG: &str = "clang-22";
pub const CLANG_CXX: &str = "clang++-22";
pub const CLANGD: &str = "clangd-22";
pub const LLVM_AR: &str = "llvm-ar-22";
pub const LLVM_DIS: &str = "llvm-dis-22";

macro_rules! from_conda {
    ($program:literal) => {
        concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools/bin/", $program)
    };
}

/// Debian's is too old for inlay hints.
pub const NEOVIM: &str = from_conda!("nvim");
/// A release with LLVM 22. The one that builds thindb writes bitcode that lld 22 cannot read.
pub const RUSTC: &str = from_conda!("rustc");
pub const CARGO: &str = from_conda!("cargo");

/// A release of clang that writes bitcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Producer {
    Clang16,
    Clang19,
    Clang22,
}

impl Producer {
    pub const ALL: [Producer; 3] = [Producer::Clang16, Producer::Clang19, Producer::Clang22];

    pub fn program(self) -> &'static str {
        match self {
            Producer::Clang16 => "clang-16",
            Producer::Clang19 => "clang-19",
            Producer::Clang22 => CLANG,
        }
    }
}

/// Runs a command that has to succeed, and returns its standard output.
pub fn run(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = attempt(command)?;
    ensure!(status.success(), "{command:?} failed ({status}):\n{}", String::from_utf8_lossy(&stderr));
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

/// Runs a command that may fail. Only failing to start it is an error.
pub fn attempt(command: &mut Command) -> Result<Output> {
    match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("{} is not installed; testkit/run-tests installs it", command.get_program().display())
        }
        output => output.with_context(|| format!("cannot start {command:?}")),
    }
}
