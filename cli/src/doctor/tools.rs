//! The programs that a link needs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use thindb_backend::{Lld, MODELLED_VERSION, Tool, executables_named};

use super::Check;

pub fn check() -> Result<Vec<Check>> {
    let notes = tempfile::tempdir().context("cannot create a temporary folder")?;
    let lld = Lld::find().and_then(|lld| Tool::of_lld(&lld, notes.path()));
    let clang = Tool::find_clang(lld.as_ref().ok(), notes.path());
    let lld = lld.and_then(|lld| lld.check_version("lld").map(|()| lld));
    Ok(vec![describe("lld", lld), describe("clang", clang), check_rustc(), check_linker()])
}

fn describe(name: &str, tool: Result<Tool>) -> Check {
    match tool {
        Ok(tool) => {
            Check::ok(name, format!("version {}, {}", tool.major_version, tool.path.as_path().display()))
        }
        Err(error) => {
            let package = format!("{name}-{MODELLED_VERSION}");
            let remedy = format!("install {package}, or name it in THINDB_{}", name.to_uppercase());
            Check::problem(name, format!("{error:#}"), remedy)
        }
    }
}

fn check_rustc() -> Check {
    // In the project's folder, its rust-toolchain.toml could name any program.
    let output = Command::new("rustc").arg("-vV").current_dir("/").stdin(Stdio::null()).output();
    let banner =
        output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let field = |name: &str| banner.lines().find_map(|line| line.strip_prefix(name));
    let (Some(release), Some(llvm)) = (field("release: "), field("LLVM version: ")) else {
        return Check::ok("rustc", "none, which matters only for Rust");
    };
    let finding = format!("{release}, with LLVM {llvm}");
    match is_too_new(llvm) {
        true => Check::warning(
            "rustc",
            finding,
            format!(
                "its bitcode goes to its own lld; to link it here, use a Rust with LLVM {MODELLED_VERSION}, such as 1.96"
            ),
        ),
        false => Check::ok("rustc", finding),
    }
}

/// LLVM reads no bitcode from a later major version.
pub fn is_too_new(version: &str) -> bool {
    version.split('.').next().and_then(|major| major.parse::<u32>().ok()) > Some(MODELLED_VERSION)
}

fn check_linker() -> Check {
    match executables_named("thindb-ld".as_ref()).next() {
        Some(path) => Check::ok("thindb-ld", path.display().to_string()),
        None => Check::warning(
            "thindb-ld",
            "not on PATH",
            "add its folder to PATH, or give --ld-path its whole path",
        ),
    }
}
