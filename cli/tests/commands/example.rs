//! The README's first command.

use std::path::Path;

use thindb_testkit::tools;

use crate::build::{Build, THINDB, assert_says};

#[test]
fn the_example_prints_what_the_readme_shows() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let run = repository.join("example/run");
    let printed = tools::run(Build::empty().command(run.to_str().unwrap()).env("THINDB", THINDB)).unwrap();
    let readme = std::fs::read_to_string(repository.join("README.md")).unwrap();
    let shown = readme.split("```console\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert_says(&printed, &[shown, "parse_header is imported into http.o"]);
}
