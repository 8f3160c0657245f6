//! The examples in the README and `docs/`, their links, and the man pages.
//!
//! A `console` block opts in with a comment on the line before it:
//!
//! | Comment | Its commands run in |
//! |---|---|
//! | `<!-- test: . -->` | That folder of a fresh copy of `example/` |
//! | `<!-- test: linked -->` | Such a copy, once that script in `scenes/` has run there |
//! | `<!-- test: continued -->` | The folder of the page's previous block |
//!
//! A command must succeed, or else show what it prints. In what it shows, `...` stands for any text.

use std::fs;
use std::path::PathBuf;

use itertools::Itertools;
use thindb_testkit::tools;

use crate::checkout::{Checkout, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = repository().join("docs").read_dir().unwrap().map(|file| file.unwrap().path());
    let others = ["README.md", "CHANGELOG.md", "testkit/README.md"].map(|name| repository().join(name));
    let pages = docs.chain(others).filter(|path| path.extension().is_some_and(|it| it == "md")).sorted();
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...") else { return shown == printed };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).any(|skipped| printed.get(skipped..).is_some_and(|printed| matches(rest, printed)))
}

#[test]
fn dots_stand_for_any_text() {
    assert!(matches("a...c\n...", "ab\nbc\nd"));
    assert!(!matches("a...c", "abcd") && !matches("...b", "a") && !matches("a", "ab"));
}

#[test]
fn examples_print_what_they_show() {
    let (scenes, mut commands) = (repository().join("cli/tests/adoption/scenes"), 0);
    for (page, text) in pages() {
        let mut place = None;
        for marked in text.split("\n<!-- test: ").skip(1) {
            let (start, rest) = marked.split_once(" -->\n```console\n$ ").expect("a console block follows");
            match start {
                "continued" => {}
                scene if scenes.join(scene).is_file() => {
                    let (checkout, _) = place.insert((Checkout::new(), "."));
                    tools::run(checkout.shell("\"$0\"").arg(scenes.join(scene))).unwrap();
                }
                folder => place = Some((Checkout::new(), folder)),
            }
            let (checkout, folder) = place.as_ref().expect("a page's first block continues nothing");
            for example in rest.split_once("\n```").unwrap().0.split("\n$ ") {
                let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                let (status, printed) = checkout.attempt(&format!("cd {folder} && {command}"));
                let is_right =
                    if shown.is_empty() { status == 0 } else { matches(shown, printed.trim_end()) };
                assert!(is_right, "{}: `{command}` gave {status}:\n{printed}", page.display());
                commands += 1;
            }
        }
    }
    assert!(commands > 0);
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && it != '-', "")
    };
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, wanted) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let other = fs::read_to_string(&file).unwrap_or_default();
            let mut headings =
                other.lines().filter(|it| it.starts_with('#')).filter_map(|it| it.split_once(' '));
            let has_heading = wanted.is_empty() || headings.any(|(_, heading)| anchor(heading) == wanted);
            assert!(file.exists() && has_heading, "{} links to {target}", page.display());
        }
    }
}

#[test]
fn each_command_has_a_man_page() {
    let checkout = Checkout::new();
    let help = checkout.sh("thindb man pages/man1 && thindb -h");
    let commands = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    for command in commands.filter_map(|line| line.split_whitespace().next()).filter(|&it| it != "help") {
        checkout.expect(&format!("man --warnings -M pages thindb-{command}"), 0, &["SYNOPSIS"]);
    }
    checkout.expect("man -M pages thindb-distribute", 0, &["--attempts"]);
    let linker = checkout.expect("man -M pages thindb-ld", 0, &["ld.lld", "THINDB_STRICT"]);
    assert!(!linker.contains("--json"), "{linker}");
}
