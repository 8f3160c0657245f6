//! A seeded link of any size, shaped like a large C++ program, and one-file edits to it.

mod names;
mod shape;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use fastrand::Rng;
use indicatif::ProgressBar;
use rayon::prelude::*;

use crate::ir::{Body, Definition, Linkage, Module, Step, Symbol};
use crate::{LinkCommand, tools};

/// Starting clang costs more than compiling a module, so each process takes this many.
const MODULES_PER_PROCESS: usize = 50;

/// The default of `-import-instr-limit`.
const IMPORT_LIMIT: u32 = 100;

#[derive(Clone, Copy, Debug)]
pub struct SyntheticLink {
    pub modules: usize,
    pub seed: u64,
}

/// Each edit changes a function that another module calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EditKind {
    Constant,
    /// Takes the function across the import limit.
    Size,
    CallEdge,
    NewSymbol,
}

impl EditKind {
    pub const ALL: [EditKind; 4] =
        [EditKind::Constant, EditKind::Size, EditKind::CallEdge, EditKind::NewSymbol];
}

/// A new version of an object, compiled and ready to be renamed into place.
pub struct StagedEdit {
    staged: PathBuf,
    object: PathBuf,
}

impl SyntheticLink {
    fn name(self) -> String {
        format!("synthetic-{}-seed{}", self.modules, self.seed)
    }

    /// Generates the objects under `work`, unless they are there, and returns their link.
    pub fn build(self, work: &Path) -> Result<LinkCommand> {
        let folder = work.join(self.name());
        // Written last, so it also marks a finished build.
        if !folder.join("link.rsp").exists() {
            let indices: Vec<_> = (0..self.modules).collect();
            let progress = ProgressBar::new(self.modules as u64);
            indices.par_chunks(MODULES_PER_PROCESS).try_for_each(|chunk| {
                compile(chunk.iter().map(|&index| (folder.join(object_path(index)), self.module(index))))
                    .map(|()| progress.inc(chunk.len() as u64))
            })?;
            progress.finish_and_clear();
        }
        self.link_in(&folder)
    }

    /// Like [`SyntheticLink::build`], but the link is of a copy in `folder`, which edits may change.
    pub fn build_copy(self, work: &Path, folder: &Path) -> Result<LinkCommand> {
        let original = self.build(work)?.directory;
        for object in (0..self.modules).map(object_path) {
            create_parent(&folder.join(&object))?;
            // An edit replaces the file, so the original is safe.
            fs::hard_link(original.join(&object), folder.join(&object))?;
        }
        self.link_in(folder)
    }

    /// Compiles an edited version of the original module `index`, for the copy in `folder`.
    pub fn stage_edit(self, folder: &Path, index: usize, kind: EditKind) -> Result<StagedEdit> {
        let mut rng = Rng::with_seed(self.seed ^ index as u64);
        let mut module = self.module(index);
        let function = module.functions_mut().nth(shape::ALWAYS_CALLED).context("the module is too small")?;
        match kind {
            EditKind::Constant => function.constant += 1,
            EditKind::Size if function.size() <= IMPORT_LIMIT => function.instructions = 2 * IMPORT_LIMIT,
            EditKind::Size => function.instructions = IMPORT_LIMIT / 2,
            EditKind::CallEdge => {
                let other = (index + rng.usize(1..self.modules)) % self.modules;
                function.steps.push(Step::call(names::function(other, shape::public_function(&mut rng))));
            }
            EditKind::NewSymbol => {
                let symbol = Symbol::function(format!("added_to_module_{index}"));
                function.steps.push(Step::call(symbol.clone()));
                let body = Body::Function(shape::function(&mut rng));
                module.definitions.push(Definition::new(symbol, Linkage::External, body));
            }
        }
        let staged = folder.join("staged/edit.o");
        compile([(staged.clone(), module)])?;
        Ok(StagedEdit { staged, object: folder.join(object_path(index)) })
    }

    /// A function of the original module `index` that another module is sure to import, if there is one.
    pub fn imported_function(self, index: usize) -> Option<String> {
        let size = self.module(index).functions_mut().nth(shape::ALWAYS_CALLED)?.size();
        (size <= IMPORT_LIMIT).then(|| names::function(index, shape::ALWAYS_CALLED).name)
    }

    fn link_in(self, folder: &Path) -> Result<LinkCommand> {
        let options = ["-pie", "-o", "app", "-e", &names::function(0, 0).name].map(str::to_owned);
        let arguments = options.into_iter().chain((0..self.modules).map(object_path)).collect();
        let link = LinkCommand { directory: folder.to_owned(), arguments };
        fs::write(folder.join("link.rsp"), link.response_file())?;
        Ok(LinkCommand { arguments: vec!["@link.rsp".to_owned()], ..link })
    }
}

impl StagedEdit {
    pub fn apply(self) -> Result<()> {
        Ok(fs::rename(self.staged, self.object)?)
    }
}

fn object_path(index: usize) -> String {
    format!("obj/component{}/unit{index}.o", index / names::MODULES_PER_COMPONENT)
}

/// Compiles each module to the object named with it.
fn compile(modules: impl IntoIterator<Item = (PathBuf, Module)>) -> Result<()> {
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
