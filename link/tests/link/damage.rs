//! Parsing of single files, whole and damaged.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use thindb_link::{InputFile, LinkError};

use crate::fixture::{object, project};
use crate::oracle::{line, resolve};

fn parse(bytes: &[u8]) -> Result<InputFile, LinkError> {
    InputFile::parse(Path::new("input"), bytes, &|_| None)
}

#[test]
fn known_members_are_not_parsed_again() {
    let project = project(&[("a.o", "a"), ("b.o", "b")]);
    project.archive("lib.a", &["a.o", "b.o"]);
    let old = parse(&project.read("lib.a")).unwrap();
    object(&project, "a.o", "a more");
    project.archive("lib.a", &["a.o", "b.o"]);
    let known = |digest| old.units().find(|unit| unit.digest == digest).cloned();
    let new = InputFile::parse(Path::new("lib.a"), &project.read("lib.a"), &known).unwrap();
    let reused: Vec<_> = old.units().zip(new.units()).map(|(old, new)| Arc::ptr_eq(old, new)).collect();
    assert_eq!(reused, [false, true]);

    let Ok(stored) = old.try_map(|unit| Ok::<_, Infallible>(unit.digest));
    assert_eq!(stored.try_map(|&digest| known(digest).ok_or(())).as_ref(), Ok(&old));
}

#[test]
fn a_cut_file_is_named() {
    let project = project(&[("a.o", "a"), ("b.native.o", "b"), ("libc.so", "c")]);
    project.archive("lib.a", &["a.o", "b.native.o"]);
    for file in ["a.o", "b.native.o", "libc.so", "lib.a"] {
        let bytes = project.read(file);
        project.write("cut", &bytes[..bytes.len() - 40]);
        let error = resolve(&line(&project, "cut")).err();
        assert!(
            matches!(&error, Some(LinkError::Damaged(message)) if message.contains("cut: ")),
            "{file}: {error:?}"
        );
    }
}

#[test]
fn corrupt_input_gives_an_answer_or_an_error() {
    let project = project(&[
        ("main.o", "_start U:a U:b"),
        ("a.native.o", "a O:b C4:c U:d lib:x"),
        ("liba.so", "a U:b"),
    ]);
    project.archive("lib.a", &["a.native.o"]);
    project.write(
        "script",
        "INPUT(lib.a) SECTIONS { .a (1) : { x = (a ? 1 : b); } >r =0 } VERSION { V { a*; }; }",
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for file in ["a.native.o", "liba.so", "lib.a", "script"] {
        let original = project.read(file);
        for _ in 0..150 {
            let mut bytes = original.clone();
            (0..3).for_each(|_| bytes[rng.usize(..original.len())] = rng.u8(..));
            project.write("corrupt", bytes);
            refused +=
                usize::from(resolve(&line(&project, "main.o corrupt --no-dependent-libraries")).is_err());
        }
    }
    assert!((1..600).contains(&refused), "{refused} of 600 were refused");
}
