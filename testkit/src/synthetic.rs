//! A seeded link of any size, shaped like a large C++ program.

mod names;
mod shape;
mod workbench;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use rayon::prelude::*;

pub use self::workbench::{EditKind, Layout, StagedEdit, Workbench};
use crate::ir::Module;
use crate::{LinkCommand, tools};

/// Starting clang costs more than compiling a module, so each process takes this many.
const MODULES_PER_PROCESS: usize = 50;

#[derive(Clone, Copy, Debug)]
pub struct SyntheticLink {
    pub modules: usize,
    pub seed: u64,
}

impl SyntheticLink {
    /// Generates the objects under `work`, unless they are there, and returns their link.
    pub fn build(self, work: &Path) -> Result<LinkCommand> {
        let folder = work.join(format!("synthetic-{}-seed{}", self.modules, self.seed));
        let response_file = folder.join("link.rsp");
        // Written last, so it also marks a finished build.
        if !response_file.exists() {
            compile(self.modules, |index| (folder.join(object_path(index)), self.module(index)))?;
            fs::write(response_file, response_text("app", (0..self.modules).map(object_path)))?;
        }
        Ok(LinkCommand { directory: folder, arguments: vec!["@link.rsp".to_owned()] })
    }
}

fn response_text(output: &str, inputs: impl IntoIterator<Item = String>) -> String {
    let options = ["-pie", "-o", output, "-e", &names::function(0, 0).name].map(str::to_owned);
    let arguments = options.into_iter().chain(inputs).collect();
    LinkCommand { directory: PathBuf::new(), arguments }.response_file()
}

fn object_path(index: usize) -> String {
    format!("obj/component{}/unit{index}.o", index / names::MODULES_PER_COMPONENT)
}

/// Compiles `count` modules, each to the object named with it.
fn compile(count: usize, module: impl Fn(usize) -> (PathBuf, Module) + Sync) -> Result<()> {
    let progress = ProgressBar::new(count as u64);
    (0..count).into_par_iter().chunks(MODULES_PER_PROCESS).try_for_each(|chunk| {
        compile_together(chunk.iter().copied().map(&module)).map(|()| progress.inc(chunk.len() as u64))
    })?;
    progress.finish_and_clear();
    Ok(())
}

fn compile_together(modules: impl IntoIterator<Item = (PathBuf, Module)>) -> Result<()> {
    // The driver would start a process for each file.
    let mut clang = Command::new(tools::CLANG);
    clang.args(["-cc1", "-triple", "x86_64-pc-linux-gnu", "-flto=thin", "-emit-llvm-bc", "-x", "ir"]);
    let mut objects = Vec::new();
    for (object, module) in modules {
        create_parent(&object)?;
        fs::write(object.with_extension("ll"), module.to_string())?;
        clang.arg(object.with_extension("ll"));
        objects.push(object);
    }
    tools::run(&mut clang)?;
    for object in objects {
        fs::remove_file(object.with_extension("ll"))?;
        fs::rename(object.with_extension("bc"), object)?;
    }
    Ok(())
}

fn create_parent(file: &Path) -> Result<()> {
    Ok(fs::create_dir_all(file.parent().context("a file has a parent")?)?)
}
