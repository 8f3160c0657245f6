//! A copy of a synthetic link, and edits to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use fastrand::Rng;

use super::{SyntheticLink, compile, create_parent, names, object_path, response_text, shape};
use crate::ir::{Body, Definition, Function, Linkage, Module, Step, Symbol};
use crate::{LinkCommand, tools};

/// The default of `-import-instr-limit`.
const IMPORT_LIMIT: u32 = 100;
/// Of archives, and of links that share modules.
const GROUPS: usize = 20;
/// The module that most others depend on.
const HOTTEST: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Layout {
    Objects,
    /// Twenty archives, whose members are extracted on demand.
    Archives,
    /// Twenty links, each with all the objects and one of its own.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EditKind {
    Constant,
    /// Takes a function across the import limit.
    Size,
    CallEdge,
    NewSymbol,
    /// Shrinks the module's copy of the template that every module has.
    Template,
}

impl EditKind {
    /// Each of these changes a function that another module calls.
    pub const COMMON: [Self; 4] = [Self::Constant, Self::Size, Self::CallEdge, Self::NewSymbol];
}

pub struct Workbench {
    link: SyntheticLink,
    layout: Layout,
    folder: PathBuf,
    /// The modules in link order, by archive.
    groups: Vec<Vec<usize>>,
    /// The modules that no edit has gone to since all of them last had one, in random order.
    untouched: Vec<usize>,
    /// Each added module, with its caller.
    added: Vec<(usize, usize)>,
    /// Makes every edit differ from all earlier ones.
    edit_count: usize,
    random: Rng,
}

/// New versions of files, ready to be renamed into place.
pub struct StagedEdit(Vec<(PathBuf, PathBuf)>);

impl StagedEdit {
    pub fn apply(self) -> Result<()> {
        Ok(self.0.into_iter().try_for_each(|(staged, file)| fs::rename(staged, file))?)
    }
}

impl Workbench {
    /// Builds the link under `work`, unless it is there, and copies it to `folder`.
    pub fn new(link: SyntheticLink, layout: Layout, work: &Path, folder: &Path) -> Result<Self> {
        let original = link.build(work)?.directory;
        let modules: Vec<usize> = (0..link.modules).collect();
        for object in modules.iter().copied().map(object_path) {
            create_parent(&folder.join(&object))?;
            // An edit replaces the file, so the original is safe.
            fs::hard_link(original.join(&object), folder.join(&object))?;
        }
        fs::create_dir(folder.join("staged"))?;
        let bench = Self {
            link,
            layout,
            folder: folder.to_owned(),
            groups: modules.chunks(link.modules.div_ceil(GROUPS)).map(Vec::from).collect(),
            untouched: Vec::new(),
            added: Vec::new(),
            edit_count: 0,
            random: Rng::with_seed(link.seed),
        };
        let mut files = bench.stage_command_lines()?;
        match layout {
            Layout::Objects => {}
            Layout::Archives => files.extend(bench.stage_archives(&modules)?),
            Layout::Shared => compile(GROUPS, |number| {
                (folder.join(object_path(link.modules + number)), link.module(link.modules + number))
            })?,
        }
        StagedEdit(files).apply()?;
        Ok(bench)
    }

    pub fn links(&self) -> Vec<LinkCommand> {
        let count = if self.layout == Layout::Shared { GROUPS } else { 1 };
        let arguments = (0..count).map(|number| vec![format!("@link{number}.rsp")]);
        arguments.map(|arguments| LinkCommand { directory: self.folder.clone(), arguments }).collect()
    }

    /// To a random module.
    pub fn edit(&mut self, kind: EditKind) -> Result<StagedEdit> {
        let index = self.next_module();
        let edited = self.edited(index, kind);
        self.stage(vec![edited])
    }

    pub fn edit_hottest(&mut self, kind: EditKind) -> Result<StagedEdit> {
        let edited = self.edited(HOTTEST, kind);
        self.stage(vec![edited])
    }

    /// At most a quarter of the modules.
    pub fn edit_at_once(&mut self, count: usize) -> Result<StagedEdit> {
        let indices = self.random.choose_multiple(0..self.link.modules, count.min(self.link.modules / 4));
        let edits = indices.into_iter().zip(EditKind::COMMON.into_iter().cycle());
        let edited = edits.map(|(index, kind)| self.edited(index, kind)).collect();
        self.stage(edited)
    }

    /// One-file edits to apply in this order, compiled together. Only for [`Layout::Objects`].
    pub fn edit_in_turn(&mut self, count: usize) -> Result<Vec<StagedEdit>> {
        let mut edited = Vec::new();
        for kind in EditKind::COMMON.into_iter().cycle().take(count) {
            let index = self.next_module();
            edited.push(self.edited(index, kind));
        }
        Ok(self.stage(edited)?.0.into_iter().map(|file| StagedEdit(vec![file])).collect())
    }

    pub fn add_module(&mut self) -> Result<StagedEdit> {
        let caller = self.next_module();
        let (_, mut calling) = self.edited(caller, EditKind::Constant);
        let index = self.link.modules + GROUPS + self.edit_count;
        called_function(&mut calling).steps.push(Step::call(names::function(index, 0)));
        self.groups.iter_mut().filter(|group| group.contains(&caller)).for_each(|group| group.push(index));
        self.added.push((index, caller));
        self.stage_with_command_lines(vec![(index, self.link.module(index)), (caller, calling)])
    }

    pub fn has_added_module(&self) -> bool {
        !self.added.is_empty()
    }

    pub fn remove_module(&mut self) -> Result<StagedEdit> {
        let (index, caller) = self.added.pop().context("no module was added")?;
        self.groups.iter_mut().for_each(|group| group.retain(|&member| member != index));
        self.stage_with_command_lines(vec![(caller, self.link.module(caller))])
    }

    /// A function that is small enough to import, or too large, and the object that is sure to call it.
    pub fn call(&mut self, is_small: bool) -> Result<(String, String)> {
        for _ in 0..self.link.modules {
            let index = self.next_module();
            if (called_function(&mut self.link.module(index)).size() <= IMPORT_LIMIT) == is_small {
                let caller = (index + self.link.modules - 1) % self.link.modules;
                return Ok((names::function(index, shape::ALWAYS_CALLED).name, format!("unit{caller}.o")));
            }
        }
        bail!("no function has such a size")
    }

    fn next_module(&mut self) -> usize {
        if self.untouched.is_empty() {
            self.untouched.extend(0..self.link.modules);
            self.random.shuffle(&mut self.untouched);
        }
        self.untouched.pop().expect("a link has modules")
    }

    /// The original module with one edit.
    fn edited(&mut self, index: usize, kind: EditKind) -> (usize, Module) {
        self.edit_count += 1;
        self.untouched.retain(|&other| other != index);
        let (random, modules) = (&mut self.random, self.link.modules);
        let mut module = self.link.module(index);
        let function = called_function(&mut module);
        function.constant += self.edit_count as u32;
        match kind {
            EditKind::Constant => {}
            EditKind::Size if function.size() <= IMPORT_LIMIT => function.instructions = 2 * IMPORT_LIMIT,
            EditKind::Size => function.instructions = IMPORT_LIMIT / 2,
            EditKind::CallEdge => {
                let other = (index + random.usize(1..modules)) % modules;
                function.steps.push(Step::call(names::function(other, shape::public_function(random))));
            }
            EditKind::NewSymbol => {
                let symbol = Symbol::function(format!("added_by_edit_{}", self.edit_count));
                function.steps.push(Step::call(symbol.clone()));
                let body = Body::Function(shape::function(random));
                module.definitions.push(Definition::new(symbol, Linkage::External, body));
            }
            EditKind::Template => {
                let template = names::template_instance(shape::UBIQUITOUS_TEMPLATE);
                let copy = module.definitions.iter_mut().find(|definition| definition.symbol == template);
                if let Some(Definition { body: Body::Function(copy), .. }) = copy {
                    copy.instructions = copy.instructions.saturating_sub(self.edit_count as u32);
                }
            }
        }
        (index, module)
    }

    fn stage(&self, modules: Vec<(usize, Module)>) -> Result<StagedEdit> {
        let staged = |position: usize| self.folder.join(format!("staged/{position}.o"));
        compile(modules.len(), |position| (staged(position), modules[position].1.clone()))?;
        let indices: Vec<usize> = modules.iter().map(|&(index, _)| index).collect();
        let objects: Vec<_> = indices.iter().map(|&index| self.folder.join(object_path(index))).collect();
        objects.iter().try_for_each(|object| create_parent(object))?;
        let edit = StagedEdit((0..).map(staged).zip(objects).collect());
        if self.layout != Layout::Archives {
            return Ok(edit);
        }
        edit.apply()?;
        self.stage_archives(&indices).map(StagedEdit)
    }

    fn stage_with_command_lines(&self, modules: Vec<(usize, Module)>) -> Result<StagedEdit> {
        let StagedEdit(mut files) = self.stage(modules)?;
        files.extend(self.stage_command_lines()?);
        Ok(StagedEdit(files))
    }

    /// Those that hold any of `modules`.
    fn stage_archives(&self, modules: &[usize]) -> Result<Vec<(PathBuf, PathBuf)>> {
        let groups = self.groups.iter().enumerate();
        let stage = |(number, members): (usize, &Vec<usize>)| {
            let (staged, archive) = self.staged_and_final(&archive_name(number));
            let mut archiver = Command::new(tools::LLVM_AR);
            archiver.arg("qcs").arg(&staged).args(members.iter().copied().map(object_path));
            tools::run(archiver.current_dir(&self.folder)).map(|_| (staged, archive))
        };
        groups.filter(|(_, members)| members.iter().any(|it| modules.contains(it))).map(stage).collect()
    }

    fn stage_command_lines(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let stage = |number: usize| {
            let own = self.link.modules + number;
            let objects = self.groups.iter().flatten().copied().map(object_path);
            let inputs: Vec<String> = match self.layout {
                Layout::Objects => objects.collect(),
                Layout::Archives => (0..self.groups.len()).map(archive_name).collect(),
                Layout::Shared => {
                    objects.chain([object_path(own), "-u".into(), names::function(own, 0).name]).collect()
                }
            };
            let (staged, file) = self.staged_and_final(&format!("link{number}.rsp"));
            fs::write(&staged, response_text(&format!("app{number}"), inputs))?;
            Ok((staged, file))
        };
        (0..self.links().len()).map(stage).collect()
    }

    fn staged_and_final(&self, name: &str) -> (PathBuf, PathBuf) {
        (self.folder.join("staged").join(name), self.folder.join(name))
    }
}

fn called_function(module: &mut Module) -> &mut Function {
    module.functions_mut().nth(shape::ALWAYS_CALLED).expect("every module has it")
}

fn archive_name(number: usize) -> String {
    format!("lib{number}.a")
}
