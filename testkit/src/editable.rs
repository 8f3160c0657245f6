//! A real program whose sources can be edited and compiled again, by the commands that its build recorded.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::programs::{Program, recorded_link};
use crate::{LinkCommand, tools};

/// Dropping it undoes all edits.
pub struct Editable {
    folder: PathBuf,
    pub link: LinkCommand,
    /// Those whose results are linked as bitcode, in the order of the build.
    pub compiles: Vec<Compile>,
}

pub struct Compile {
    /// The file that is compiled, or all those of a crate.
    pub sources: Vec<PathBuf>,
    /// The program's own.
    pub headers: BTreeSet<PathBuf>,
    /// Part of the name of each module that it yields.
    pub module: String,
    directory: PathBuf,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    /// The archive that holds its object, and that object. rustc writes archives itself.
    member: Option<(String, PathBuf)>,
}

impl Editable {
    pub fn open(program: Program, work: &Path) -> Result<Self> {
        let folder = work.join(program.name());
        let link = program.build(work)?;
        let partial = folder.with_added_extension("partial");
        tools::run(Command::new("cp").arg("-aT").args([&folder, &partial]))?;
        fs::rename(partial, unedited(&folder))?;

        let mut members = Vec::new();
        for archive in
            link.arguments.iter().filter(|it| it.ends_with(".rlib") && Path::new(it).starts_with(&folder))
        {
            let listed = tools::run(Command::new(tools::LLVM_AR).args(["t", archive]))?;
            members.extend(listed.lines().map(|member| (archive.clone(), member.to_owned())));
        }
        let mut records = Vec::new();
        for file in folder.join("compiles").read_dir()? {
            let file = file?;
            records.extend(
                file.path().extension().is_none().then_some((file.metadata()?.modified()?, file.path())),
            );
        }
        records.sort_unstable();
        let read = |(_, record): &(_, PathBuf)| Compile::read(record, &folder, &members).transpose();
        Ok(Self { compiles: records.iter().filter_map(read).collect::<Result<_>>()?, folder, link })
    }

    /// Compiles what depends on the file. Returns whether that worked.
    pub fn rebuild(&mut self, file: &Path) -> Result<bool> {
        let reads =
            |it: &Compile| it.headers.contains(file) || it.sources.iter().any(|source| source == file);
        let mut stale: Vec<&Compile> = Vec::new();
        for compile in &self.compiles {
            if reads(compile) || stale.iter().any(|earlier| compile.uses_crate(earlier)) {
                stale.push(compile);
            }
        }
        let works = |compile: &&Compile| tools::run(&mut compile.command()).is_ok();
        if !(if stale.iter().any(|it| it.is_rust()) {
            stale.iter().all(works)
        } else {
            stale.par_iter().all(works)
        }) {
            return Ok(false);
        }
        for (archive, object) in stale.iter().filter_map(|compile| compile.member.as_ref()) {
            tools::run(Command::new(tools::LLVM_AR).args(["r", archive]).arg(object))?;
        }
        self.link = recorded_link(&self.folder)?;
        Ok(true)
    }
}

impl Drop for Editable {
    fn drop(&mut self) {
        if let Err(error) = restore(&self.folder) {
            eprintln!("cannot undo the edits: {error:#}");
        }
    }
}

impl Compile {
    pub fn is_rust(&self) -> bool {
        self.member.is_none()
    }

    /// Its C or C++ without comments, and without what conditions leave out. `None` for Rust.
    pub fn preprocessed(&self) -> Option<String> {
        self.member.as_ref().and_then(|_| tools::run(self.command().args(["-E", "-P", "-o", "-"])).ok())
    }

    /// `members` has each archive of the link with each of its members.
    fn read(record: &Path, folder: &Path, members: &[(String, String)]) -> Result<Option<Self>> {
        let text = fs::read_to_string(record)?;
        let mut words = text.split_terminator('\0').map(str::to_owned);
        let directory = PathBuf::from(words.next().context("an empty record")?);
        let arguments: Vec<String> = words.collect();
        let after = |flag: &str| arguments.iter().skip_while(|it| *it != flag).nth(1);
        let own = |paths: &mut dyn Iterator<Item = &str>| -> BTreeSet<PathBuf> {
            let real = paths.filter_map(|path| directory.join(path).canonicalize().ok());
            real.filter(|path| path.starts_with(folder) && !path.starts_with(folder.join("target"))).collect()
        };
        let (sources, headers, module, member);
        if arguments.iter().any(|argument| argument == "-Clinker-plugin-lto") {
            let suffix = arguments.iter().find_map(|it| it.strip_prefix("extra-filename="));
            let Some(((name, suffix), output)) = after("--crate-name").zip(suffix).zip(after("--out-dir"))
            else {
                return Ok(None);
            };
            (module, member, headers) = (format!("{name}{suffix}"), None, BTreeSet::new());
            let rules = fs::read_to_string(Path::new(output).join(format!("{module}.d")))?;
            sources = own(&mut rules
                .lines()
                .filter_map(|it| it.strip_suffix(':'))
                .filter(|it| it.ends_with(".rs")));
        } else {
            let Some((source, object)) = after("-c").zip(after("-o")) else { return Ok(None) };
            let Some((archive, name)) = members.iter().find(|(_, name)| Path::new(object).ends_with(name))
            else {
                return Ok(None);
            };
            (module, member) = (format!("({name} at"), Some((archive.clone(), directory.join(object))));
            sources = own(&mut [source.as_str()].into_iter());
            headers =
                own(&mut fs::read_to_string(record.with_extension("headers")).unwrap_or_default().lines());
        }
        let variables = fs::read_to_string(record.with_extension("environment"))?;
        let pairs = variables.split_terminator('\0').filter_map(|pair| pair.split_once('='));
        let environment = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Some(Self {
            sources: Vec::from_iter(sources),
            headers,
            module,
            directory,
            arguments,
            environment,
            member,
        }))
    }

    fn uses_crate(&self, other: &Compile) -> bool {
        other.is_rust()
            && self.arguments.iter().any(|argument| argument.contains(&format!("/lib{}.", other.module)))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.arguments[0]);
        command
            .args(&self.arguments[1..])
            .current_dir(&self.directory)
            .envs(self.environment.iter().cloned());
        command
    }
}

fn unedited(folder: &Path) -> PathBuf {
    folder.with_added_extension("unedited")
}

/// Also mends a folder after a run that was killed.
pub(crate) fn restore(folder: &Path) -> Result<()> {
    if unedited(folder).exists() {
        fs::remove_dir_all(folder).ok();
        fs::rename(unedited(folder), folder)?;
    }
    Ok(())
}
