//! The final link, in which lld sees native code only.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use bstr::ByteSlice;
use itertools::Itertools;
use rayon::prelude::*;
use tracing::instrument;

use super::archive::Archive;
use super::{Performance, Performed, names, write_side_output};
use crate::plan::{Argument, CopiedFile, DependencyFile};
use crate::process::Exit;
use crate::{Failure, Runner, elf, pass_arguments};

/// Writes the files that they name, except for the backends' objects.
#[instrument(name = "copy native members", level = "debug", skip_all)]
pub fn arguments(runner: &Runner) -> Result<Vec<OsString>, Failure> {
    let (link, scratch) = (&runner.plan.link, runner.scratch.path());
    let expand = |(position, argument): (usize, &Argument)| -> Result<Vec<OsString>, Failure> {
        Ok(match argument {
            Argument::Text(text) => vec![text.0.clone()],
            Argument::Objects => {
                (0..runner.plan.objects.len()).map(|it| names::object(runner, it).into()).collect()
            }
            Argument::Copy(file) => vec![write_copy(file, names::copy(runner, position, &file.name))?.into()],
            Argument::Hiding { names, triple } => {
                let path = scratch.join("visibility.o");
                fs::write(&path, elf::hiding(names, triple)?)?;
                vec![path.into()]
            }
        })
    };
    Ok(link.arguments.par_iter().enumerate().map(expand).collect::<Result<Vec<_>, _>>()?.concat())
}

#[instrument(name = "final link", level = "debug", skip_all)]
pub fn run(
    performance: &Performance<'_>,
    mut arguments: Vec<OsString>,
    performed: &mut Performed,
) -> Result<(), Failure> {
    let &Performance { runner, stop, wants_colour, .. } = performance;
    let (link, scratch) = (&runner.plan.link, runner.scratch.path());
    if wants_colour {
        arguments.insert(0, "--color-diagnostics".into());
    }
    let listed = scratch.join("dependencies");
    if link.dependency_file.is_some() {
        arguments.extend(["--dependency-file".into(), listed.clone().into()]);
    }

    let mut lld = runner.toolchain.lld.as_lld();
    pass_arguments(&mut lld, &arguments, &scratch.join("arguments"))?;
    let Exit { status, stderr, .. } = stop.run(lld.current_dir(runner.plan.directory.as_path()))?;
    Failure::check_space("lld", status, &stderr)?;
    performed.diagnostics.extend(names::restore(runner, &stderr));
    match status.code() {
        Some(0) => {}
        Some(code) => return Err(Failure::Lld(code as u8)),
        None => return Err(Failure::Rejected(format!("lld failed ({status})"))),
    }
    if let Some(file) = &link.dependency_file {
        write_side_output(file.path.as_path(), &dependencies(runner, file, &fs::read(listed)?))?;
        performed.side_outputs.push(file.path.clone());
    }
    if let Some(map) = link.map.as_ref().filter(|map| map.as_path().is_file()) {
        write_side_output(map.as_path(), &names::restore(runner, &fs::read(map.as_path())?))?;
        performed.side_outputs.push(map.clone());
    }
    Ok(())
}

fn write_copy(file: &CopiedFile, path: PathBuf) -> Result<PathBuf, Failure> {
    fs::create_dir(path.parent().unwrap_or(Path::new("")))?;
    let mut archive = file.is_archive.then(|| File::create(&path).and_then(Archive::new)).transpose()?;
    for member in &file.members {
        let mut object = member.bytes.read()?;
        member.losses.apply(&mut object).with_context(|| format!("cannot edit {}", file.name.0.display()))?;
        match &mut archive {
            Some(archive) => archive.add(member.name.0.as_bytes(), &object)?,
            None => fs::write(&path, object)?,
        }
    }
    Ok(path)
}

/// lld's rule has the scripts and lists that it has read. Its objects give way to the real inputs.
fn dependencies(runner: &Runner, file: &DependencyFile, from_lld: &[u8]) -> Vec<u8> {
    let (rule, _) = from_lld.split_once_str("\n\n").unwrap_or((from_lld.trim_ascii_end(), b""));
    let mut listed = rule.split_str(" \\\n ");
    let mut text = listed.next().unwrap_or_default().to_vec();
    let scratch = runner.scratch.path().file_name().unwrap_or_default();
    let scratch = [b"/", scratch.as_bytes(), b"/"].concat();
    let others =
        listed.filter(|path| !path.contains_str(&scratch) && path != b"/dev/null").map(<[u8]>::to_vec);
    let escaped = file
        .inputs
        .iter()
        .map(|it| it.0.as_bytes().replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$"));
    let paths: Vec<Vec<u8>> = escaped.chain(others).unique().collect();
    paths.iter().for_each(|path| text.extend([b" \\\n ", &path[..]].concat()));
    text.push(b'\n');
    paths.iter().for_each(|path| text.extend([b"\n", &path[..], b":\n"].concat()));
    text
}
