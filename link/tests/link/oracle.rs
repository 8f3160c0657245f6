//! Runs a link through lld and through the resolver.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Output;
use std::sync::Arc;

use bstr::ByteSlice;
use thindb_link::{CommandLine, DiskFiles, FileKind, LinkError, Resolution, Resolver, has_bitcode};
use thindb_testkit::{LinkCommand, Project, outputs, tools};

pub fn line(project: &Project, arguments: &str) -> LinkCommand {
    LinkCommand {
        directory: project.path().into(),
        arguments: arguments.split_whitespace().map(Into::into).collect(),
    }
}

pub fn parse(link: &LinkCommand) -> Result<CommandLine, LinkError> {
    CommandLine::parse(&link.arguments.iter().map(OsString::from).collect::<Vec<_>>(), &link.directory)
}

pub fn resolve(link: &LinkCommand) -> Result<Resolver, LinkError> {
    Resolver::new(Arc::new(parse(link)?), &mut DiskFiles)
}

/// lld accepts each line, and we agree with it.
#[track_caller]
pub fn agree(project: &Project, lines: &[&str]) {
    for arguments in lines {
        assert!(compare(&line(project, arguments)), "lld rejects {arguments}");
    }
}

/// lld rejects the line, and so do we, with a message that holds `cause`.
#[track_caller]
pub fn both_reject(project: &Project, arguments: &str, cause: &str) {
    let link = line(project, arguments);
    assert!(!compare(&link), "lld accepts {arguments}");
    let message = resolve(&link).err().unwrap().to_string();
    assert!(message.contains(cause), "{arguments}: {message}");
}

/// lld accepts the line, and we hand it over with a message that holds `cause`.
#[track_caller]
pub fn handed_over(project: &Project, arguments: &str, cause: &str) {
    let link = line(project, arguments).with(["--thinlto-index-only"]);
    tools::run(&mut link.for_lld()).unwrap();
    match resolve(&link).err() {
        Some(LinkError::Unmodelled(message)) => assert!(message.contains(cause), "{arguments}: {message}"),
        other => panic!("{arguments}: {other:?}"),
    }
}

/// Compares link order, identifiers, resolutions and the set of index files. Returns whether lld accepts the
/// link.
#[track_caller]
pub fn compare(link: &LinkCommand) -> bool {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().display();
    let link = &link.with([
        "--thinlto-index-only".into(),
        format!("--thinlto-prefix-replace=;{folder}/index/"),
        format!("--output={folder}/out"),
    ]);
    let context = link.arguments.join(" ");
    let Output { status, stdout, stderr } =
        tools::attempt(link.for_lld().args(["--save-temps=resolution", "--trace"])).unwrap();
    let resolver = match (resolve(link), status.success()) {
        (Ok(resolver), true) => resolver,
        (Err(LinkError::Invalid(_) | LinkError::Damaged(_)), false) => return false,
        (ours, _) => panic!("{context}\nours: {:?}\nlld: {status}\n{}", ours.err(), stderr.as_bstr()),
    };

    let expected = fs::read(scratch.path().join("out.resolution.txt")).unwrap();
    assert_same_lines(&resolution_file(&resolver), &expected.to_str_lossy(), &context);

    // lld also traces the shared libraries that it skips.
    let objects = resolver.selected().filter(|file| file.kind != FileKind::SharedLibrary);
    let traced: Vec<_> =
        stdout.lines().filter(|file| !file.contains_str(".so")).map(|it| it.to_str_lossy()).collect();
    assert_same_lines(
        &objects.map(|file| format!("{file}\n")).collect::<String>(),
        &traced.join("\n"),
        &context,
    );

    let output = resolver.command().index_output().unwrap();
    let linked = resolver.modules().iter().map(|module| output.output_prefix(&module.identifier));
    let unextracted = resolver.unextracted();
    let prefixes = linked.chain(unextracted.iter().map(|identifier| output.placeholder_prefix(identifier)));
    let ours: BTreeSet<PathBuf> = prefixes.map(|prefix| prefix.with_added_extension("thinlto.bc")).collect();
    let written = outputs::files(scratch.path()).unwrap().into_iter().filter(|file| outputs::is_index(file));
    if !ours.iter().any(|path| path.components().any(|part| part.as_os_str() == "..")) {
        assert_eq!(ours, written.map(|file| scratch.path().join(file)).collect(), "{context}");
    }

    if !resolver.modules().is_empty() {
        assert!(has_bitcode(resolver.command()), "{context}");
    }
    true
}

#[track_caller]
fn assert_same_lines(ours: &str, expected: &str, context: &str) {
    for (number, (ours, expected)) in ours.lines().zip(expected.lines()).enumerate() {
        assert_eq!(ours, expected, "line {number} of {context}");
    }
    assert_eq!(ours.lines().count(), expected.lines().count(), "{context}");
}

fn resolution_file(resolver: &Resolver) -> String {
    let letters = [
        (Resolution::PREVAILING, 'p'),
        (Resolution::FINAL_DEFINITION, 'l'),
        (Resolution::VISIBLE_TO_REGULAR_OBJECT, 'x'),
        (Resolution::LINKER_REDEFINED, 'r'),
    ];
    let mut text = String::new();
    for module in resolver.modules() {
        let (identifier, table) = (module.identifier.as_bstr(), &module.module().symbols);
        writeln!(text, "{identifier}").unwrap();
        for (symbol, resolution) in table.symbols.iter().zip(&*module.resolutions) {
            let letters: String =
                letters.iter().filter(|(bit, _)| resolution.contains(*bit)).map(|it| it.1).collect();
            writeln!(text, "-r={identifier},{},{letters}", table.text(symbol.name).as_bstr()).unwrap();
        }
    }
    text
}
