//! Runs a case file: steps, one to a line, and then the sources that they use.
//!
//! `--- NAME FLAGS` starts a source. Before the first step, C, C++ and assembly are compiled with
//! `-O2 -flto=thin FLAGS`, and IR likewise at `-O0`. In C and C++, `PAD(n)` is `n` instructions. In IR, a
//! call weighted 1,000 or more is hot. The case runs once for each release of clang.
//!
//! | Step | Does |
//! |---|---|
//! | `producer: clang-22` | As the first step, runs the case with this release only |
//! | `compile: SOURCE FLAGS` | Compiles a source again, with these flags instead |
//! | `run: SCRIPT` | Runs a shell command, with the release of clang in `$CC`, and `$RUSTC` |
//! | `link: ARGUMENTS` | Compares the two linkers, adding index options and the entry point `main` |
//! | `drive: ARGUMENTS` | The same, with the command line that clang 22 makes of the arguments |
//! | `hand over: CAUSE,CAUSE: ARGUMENTS` | Checks that the link goes to lld, for a cause in these words |
//! | `fail: CULPRIT: ARGUMENTS` | Checks that both linkers refuse the link, and name the culprit |
//! | `restart:` | Stops the daemon |
//! | `execute: OUTPUT` | Compiles every object from thindb's index, and runs the program |
//! | `expect: MODULE holds SYMBOL [TEXT]` | lld's index has a summary of the symbol, with this text |
//! | `expect: MODULE lacks SYMBOL [TEXT]` | The opposite |
//! | `expect: FILE says TEXT` | lld's output, disassembled if it is an index, has this text |
//!
//! Expectations are of lld: they show that the case reaches the rule that it is about.

use std::path::Path;
use std::process::Command;

use thindb_testkit::{PROFILE_SUMMARY, Producer, Project, outputs, tools};

use crate::disassembly;
use crate::twins::{Link, Twins};

const PAD: &str = r#"#define PAD(n) _Pragma("unroll") for (int i = 0; i < n; i++) __asm__ volatile("")"#;
const INDEX_OPTIONS: [&str; 2] = ["--thinlto-index-only=objects.txt", "--thinlto-emit-imports-files"];

pub fn run(text: &str) {
    let mut sections = text.split("\n--- ");
    let script = sections.next().unwrap().lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut steps = script.map(|line| split(line, ':')).peekable();
    let only_producer = steps.next_if(|(verb, _)| *verb == "producer").map(|(_, name)| name);
    let is_wanted = |producer: &Producer| only_producer.is_none_or(|name| name == producer.program());
    let producers: Vec<_> = Producer::ALL.into_iter().filter(is_wanted).collect();
    assert!(!producers.is_empty(), "unknown producer {only_producer:?}");

    for producer in producers {
        let case = Case { twins: Twins::comparing_disassembly(), producer };
        case.add_sources(sections.clone());
        for (verb, argument) in steps.clone() {
            println!("[{}] {verb}: {argument}", producer.program());
            case.step(verb, argument);
        }
    }
}

struct Case {
    twins: Twins,
    producer: Producer,
}

impl Case {
    fn add_sources<'a>(&self, sections: impl Iterator<Item = &'a str>) {
        let project = &self.twins.project;
        project.write("pad.h", PAD);
        let mut compilations = Vec::new();
        for section in sections {
            let (header, text) = split(section, '\n');
            let (name, _) = split(header, ' ');
            let profile_summary = if text.contains("!prof") { PROFILE_SUMMARY } else { "" };
            project.write(name, format!("{text}\n{profile_summary}"));
            if matches!(split(name, '.').1, "c" | "cpp" | "s" | "ll") {
                compilations.push(header);
            }
        }
        compilations.into_iter().for_each(|header| self.compile(header));
    }

    fn step(&self, verb: &str, argument: &str) {
        match verb {
            "compile" => self.compile(argument),
            "run" => {
                let mut shell = self.twins.project.command("sh");
                shell.envs([("CC", self.producer.program()), ("RUSTC", tools::RUSTC)]);
                tools::run(shell.args(["-ec", argument])).unwrap();
            }
            "link" => self.twins.assert_same(direct_link(argument)),
            "drive" => self.twins.assert_same(driven_link(argument)),
            "hand over" => {
                let (causes, arguments) = split(argument, ':');
                self.twins.assert_handed_over(direct_link(arguments), &causes.split(',').collect::<Vec<_>>());
            }
            "fail" => {
                let (culprit, arguments) = split(argument, ':');
                self.twins.assert_both_fail(direct_link(arguments), culprit);
            }
            "restart" => self.twins.thindb.stop_daemon().unwrap(),
            "execute" => assert_eq!(execute(&self.twins.project).trim_end(), argument),
            "expect" => expect(self.twins.lld_outputs(), argument),
            _ => panic!("unknown step {verb}"),
        }
    }

    fn compile(&self, source_and_flags: &str) {
        let (source, flags) = split(source_and_flags, ' ');
        let defaults = if source.ends_with(".ll") { "-O0" } else { "-O2 -include pad.h" };
        self.twins.project.compile(self.producer, source, &format!("-flto=thin {defaults} {flags}"));
    }
}

fn direct_link(arguments: &str) -> impl Link {
    move |linker: &str| {
        let mut command = Command::new(linker);
        command.args(INDEX_OPTIONS).args(["-e", "main", "-o", "app"]).args(arguments.split_whitespace());
        command
    }
}

fn driven_link(arguments: &str) -> impl Link {
    move |linker: &str| {
        let mut command = Command::new(tools::CLANG_CXX);
        command.args(["-flto=thin", "-fuse-ld=lld", &format!("--ld-path={linker}"), "-o", "app"]);
        command.args(INDEX_OPTIONS.map(|option| format!("-Wl,{option}"))).args(arguments.split_whitespace());
        command
    }
}

fn execute(project: &Project) -> String {
    let objects = String::from_utf8(project.read("objects.txt")).unwrap();
    let mut native_objects = String::new();
    for object in objects.lines() {
        let index = format!("-fthinlto-index={object}.thinlto.bc");
        project.run(tools::CLANG, &format!("-c -O2 -fPIC -x ir {object} {index} -o {object}.native"));
        native_objects += &format!("{object}.native ");
    }
    project.run(tools::CLANG_CXX, &format!("-fuse-ld=lld {native_objects} -o program"));
    project.run(project.path().join("program").to_str().unwrap(), "")
}

fn expect(lld_outputs: &Project, expectation: &str) {
    let (subject, (verb, rest)) = [" holds ", " lacks ", " says "]
        .into_iter()
        .find_map(|verb| expectation.split_once(verb).map(|(subject, rest)| (subject, (verb.trim(), rest))))
        .expect("an expectation has a verb");
    let file = if verb == "says" { subject.to_owned() } else { format!("{subject}.thinlto.bc") };
    let text = match Path::new(&file) {
        index if outputs::is_index(index) => disassembly::of(lld_outputs, index),
        other => String::from_utf8(lld_outputs.read(other)).unwrap().replace('\n', " "),
    };
    let (symbol, detail) = split(rest, ' ');
    let holds = disassembly::summaries(&text, symbol).is_some_and(|line| line.contains(detail));
    let is_met = match verb {
        "holds" => holds,
        "lacks" => !holds,
        _ => text.contains(rest),
    };
    assert!(is_met, "expected that {expectation}, but lld wrote\n{text}");
}

/// The trimmed text before and after the first separator.
fn split(text: &str, separator: char) -> (&str, &str) {
    let (head, tail) = text.split_once(separator).unwrap_or((text, ""));
    (head.trim(), tail.trim())
}
