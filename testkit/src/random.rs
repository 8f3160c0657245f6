//! Seeded random links: a few small modules that draw on one pool of names, and an lld command line.

mod contents;
mod edit;
mod names;
mod options;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use fastrand::Rng;

pub use self::edit::Edit;
use self::names::Names;
use self::options::Options;
use crate::draw::Draw;
use crate::ir::{self, Binding, Body, Linkage};
use crate::{LinkCommand, Producer, Project};

pub struct RandomLink {
    rng: Rng,
    names: Names,
    inputs: Vec<Input>,
    archives: [Archive; 2],
    options: Options,
    inputs_created: usize,
    /// For each file built, a text that changes whenever the file has to.
    recipes: HashMap<String, String>,
}

struct Input {
    stem: String,
    producer: Producer,
    format: Format,
    placement: Placement,
    module: ir::Module,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Thin,
    Full,
    WithoutSummary,
    Native,
    Shared,
}

#[derive(Clone, Copy, PartialEq)]
enum Placement {
    Direct,
    StartLib,
    /// An index into [`RandomLink::archives`].
    Archive(usize),
}

struct Archive {
    is_thin: bool,
    is_whole: bool,
    is_searched_for: bool,
}

impl RandomLink {
    pub fn new(seed: u64) -> RandomLink {
        let mut rng = Rng::with_seed(seed);
        let names = Names::random(&mut rng);
        let options = Options::random(&mut rng, &names);
        let archives = [(); 2].map(|()| Archive {
            is_thin: rng.chance(30),
            is_whole: rng.chance(25),
            is_searched_for: rng.chance(30),
        });
        let (inputs, recipes) = Default::default();
        let mut link = RandomLink { rng, names, inputs, archives, options, inputs_created: 0, recipes };
        for _ in 0..link.rng.usize(3..=6) {
            let input = link.new_input();
            link.inputs.push(input);
        }
        link.make_acceptable();
        link
    }

    /// Builds the files that are missing or out of date, and returns a `--thinlto-index-only` link of them.
    ///
    /// Every call must pass the same project. All paths in the command are relative to it.
    pub fn build(&mut self, project: &Project) -> LinkCommand {
        let mut is_stale = |file: &str, recipe: &str| {
            self.recipes.insert(file.to_owned(), recipe.to_owned()).as_deref() != Some(recipe)
        };
        for (file, text) in &self.options.files {
            if is_stale(file, text) {
                project.write(file, text);
            }
        }
        for input in &self.inputs {
            if is_stale(&input.path(), &input.module.to_string()) {
                input.build(project);
            }
        }
        for (index, archive) in self.archives.iter().enumerate() {
            let members = self.inputs.iter().filter(|input| input.placement == Placement::Archive(index));
            let paths: Vec<_> = members.clone().map(Input::path).collect();
            let recipe: String = members.map(|input| format!("{}{}", input.stem, input.module)).collect();
            let path = archive_path(index);
            if !paths.is_empty() && is_stale(&path, &recipe) {
                if archive.is_thin {
                    project.thin_archive(&path, &paths)
                } else {
                    project.archive(&path, &paths)
                }
            }
        }
        let arguments = self.options.arguments.iter().cloned().chain(self.input_arguments()).collect();
        LinkCommand { directory: project.path().to_owned(), arguments }
    }

    fn input_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        let mut archives_named = BTreeSet::new();
        for input in &self.inputs {
            match input.placement {
                Placement::Direct => arguments.push(input.path()),
                Placement::StartLib => arguments.push(format!("--start-lib {} --end-lib", input.path())),
                Placement::Archive(index) if archives_named.insert(index) => {
                    arguments.push(self.archives[index].arguments(index));
                }
                Placement::Archive(_) => {}
            }
        }
        arguments.iter().flat_map(|words| words.split(' ')).map(str::to_owned).collect()
    }

    fn new_input(&mut self) -> Input {
        let rng = &mut self.rng;
        let is_first = self.inputs_created == 0;
        let stem = format!("obj/{}{}", rng.lowercase(), self.inputs_created);
        self.inputs_created += 1;

        let mut format = rng.weighted(&[
            (78, Format::Thin),
            (4, Format::Full),
            (3, Format::WithoutSummary),
            (10, Format::Native),
            (5, Format::Shared),
        ]);
        let archive = Placement::Archive(rng.usize(..self.archives.len()));
        let mut placement = rng.weighted(&[(65, Placement::Direct), (8, Placement::StartLib), (27, archive)]);
        if is_first {
            format = Format::Thin;
        }
        if is_first || format == Format::Shared {
            placement = Placement::Direct;
        }

        let source_filename = if rng.chance(25) { "util.c".to_owned() } else { format!("{stem}.c") };
        let mut module = contents::module(rng, &self.names, source_filename);
        if is_first {
            module.definitions.push(contents::entry_point(rng, &self.names));
        }
        Input { stem, producer: rng.pick(&Producer::ALL), format, placement, module }
    }

    /// Removes what clang or lld would refuse, so that generation and edits need not care.
    fn make_acceptable(&mut self) {
        let mut strongly_defined = BTreeSet::new();
        for Input { module, format, .. } in &mut self.inputs {
            let mut defined = BTreeSet::new();
            module.definitions.retain(|definition| defined.insert(definition.symbol.clone()));
            if matches!(format, Format::Native | Format::Shared) {
                module.definitions.retain(|definition| self.names.may_be_native(&definition.symbol));
            }
            for definition in &mut module.definitions {
                let needs_storage = match definition.body {
                    Body::Function(_) => definition.linkage == Linkage::Common,
                    Body::Variable(_) => false,
                    Body::Alias(_) => !definition.linkage.has_own_storage(),
                };
                let is_duplicate = definition.linkage == Linkage::External
                    && *format != Format::Shared
                    && !strongly_defined.insert(definition.symbol.clone());
                if needs_storage || is_duplicate {
                    definition.linkage = self.names.weak_linkage(&definition.symbol);
                }
            }
            remove_dangling_aliases(module);
            if *format == Format::Shared {
                module.declarations.iter_mut().for_each(|it| it.binding = Binding::Preemptible);
                module.definitions.iter_mut().for_each(|it| it.binding = Binding::Preemptible);
            }
        }
    }
}

fn remove_dangling_aliases(module: &mut ir::Module) {
    let aliasees: BTreeSet<_> = (module.definitions.iter())
        .filter(|it| it.linkage.has_own_storage() && !matches!(it.body, Body::Alias(_)))
        .map(|it| it.symbol.clone())
        .collect();
    module.definitions.retain(|definition| match &definition.body {
        Body::Alias(aliasee) => aliasees.contains(aliasee),
        _ => true,
    });
}

impl Input {
    fn path(&self) -> String {
        format!("{}.{}", self.stem, if self.format == Format::Shared { "so" } else { "o" })
    }

    fn build(&self, project: &Project) {
        let source = format!("{}.ll", self.stem);
        project.write(&source, self.module.to_string());
        let flag = match self.format {
            Format::Thin => "-flto=thin",
            Format::Full => "-flto=full",
            Format::WithoutSummary => "-emit-llvm",
            Format::Native | Format::Shared => "-fPIC",
        };
        let object = project.compile(self.producer, &source, flag);
        if self.format == Format::Shared {
            project.shared_library(&self.path(), &[object]);
        }
    }
}

impl Archive {
    fn arguments(&self, index: usize) -> String {
        let name = if self.is_searched_for { format!("-Lobj -lgroup{index}") } else { archive_path(index) };
        if self.is_whole { format!("--whole-archive {name} --no-whole-archive") } else { name }
    }
}

fn archive_path(index: usize) -> String {
    format!("obj/libgroup{index}.a")
}

/// The seeds that `THINDB_TEST_SEEDS` names, as `17` or `1000..2000`, or else `default`.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("THINDB_TEST_SEEDS") else { return default };
    let number = |text: &str| text.parse::<u64>().expect("THINDB_TEST_SEEDS is SEED or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}
