//! Answers follow edits, equal cold ones, and cost only what an edit touches.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use fastrand::Rng;
use thindb_link::{Digest, ModuleKey};
use thindb_queries::debug_info::{DebugMerge, ModuleCode, ModuleTypes};

use crate::build::{Build, Reply, THIN};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn random_unit(random: &mut Rng, unit: &str) -> String {
    let mut source = String::new();
    for item in 0..4 {
        let member = ["int", "int", "long"][random.usize(..3)];
        source += &match random.u8(..5) {
            0 => String::new(),
            1 => format!("struct T{item}; T{item} *{unit}{item};"),
            2 => format!("class T{item} {{ {member} m; }} {unit}{item};"),
            _ => format!("struct T{item} {{ {member} m; }} {unit}{item};"),
        };
        source +=
            &format!("inline int f{item}(int n) {{ struct L {{ int l; }}; volatile L l{{n}}; return l.l; }}");
        source += &match random.u8(..3) {
            0 => String::new(),
            1 => format!("int {unit}_call{item}(int n) {{ return f{item}(n); }}"),
            _ => format!("auto {unit}_address{item} = f{item};"),
        };
        source += "\n";
    }
    source + &format!("int {unit}() {{ return 0; }}")
}

fn all_answers(build: &Build) -> [serde_json::Value; 3] {
    ["odr", "debug-info", "debug-info --all"].map(|question| build.json(question))
}

#[test]
fn incremental_equals_cold() {
    let (mut warm, mut random) = (Build::new(), Rng::with_seed(4));
    let mut units = ["a", "b", "c", "d"];
    let edit = |build: &Build, random: &mut Rng, unit: &str| {
        let flags =
            [THIN, THIN, "-O0 -g -flto=thin", "-O2 -g -emit-llvm", "-O2 -flto=thin"][random.usize(..5)];
        build.edit(&format!("{unit}.cpp"), &random_unit(random, unit), flags);
    };
    units.iter().for_each(|unit| edit(&warm, &mut random, unit));
    let mut linked = 0;
    for step in 0..12 {
        if step % 3 == 0 {
            random.shuffle(&mut units);
            linked = random.usize(3..=4);
        }
        let objects: Vec<_> = units[..linked].iter().map(|unit| format!("{unit}.o")).collect();
        let objects = objects.join(" ");
        if step % 3 == 0 {
            warm.link(&objects);
        } else {
            if step % 4 == 0 {
                warm.thindb.stop_daemon().unwrap();
            }
            let unit = units[random.usize(..linked)];
            edit(&warm, &mut random, unit);
        }
        let incremental = all_answers(&warm);
        warm.agreement_with_llvm_link(&objects);

        let cold_database = warm.project.path().join(format!("cold-{step}"));
        let database = std::mem::replace(&mut warm.thindb.database, cold_database);
        warm.link(&objects);
        let cold = all_answers(&warm);
        warm.thindb.stop_daemon().unwrap();
        warm.thindb.database = database;
        assert_eq!(incremental, cold, "step {step}");
    }
}

#[test]
fn watch_reports_a_conflict_as_it_comes_and_goes() {
    // lld makes the decisions of a link with split units, which must not silence the check.
    for flags in
        [THIN.to_owned(), format!("{THIN} -fsplit-lto-unit -fwhole-program-vtables -fvisibility=hidden")]
    {
        let build = Build::new();
        let edit = |unit: &str, member: &str| {
            build.edit(
                &format!("{unit}.cpp"),
                &format!("struct S {{ virtual ~S() {{}} {member} m; }} {unit};"),
                &flags,
            );
        };
        edit("a", "int");
        edit("b", "int");
        build.link("a.o b.o");
        let mut watch = build.command("watch").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(watch.stdout.take().unwrap());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let sees = |text: &str| {
            std::iter::from_fn(|| lines.recv_timeout(PATIENCE).ok()).any(|line| line.contains(text))
        };

        assert!(sees("watching"));
        edit("b", "float");
        assert!(sees("a.cpp:1: error: `S` has 2 different definitions"));
        edit("b", "int");
        assert!(sees("the ODR conflict in `S` is gone"));
        build.thindb.stop_daemon().unwrap();
        watch.wait().unwrap();
    }
}

#[test]
fn summaries_are_read_once_and_only_for_questions() {
    let build = Build::of_case("macro-layout");
    build.compile("a.cpp b.cpp", THIN);
    let reads = |arguments: &str| {
        let reply = Reply::of(build.command(arguments).env("THINDB_LOG", "debug"));
        reply.errors.matches("read_debug_types").count()
    };
    assert_eq!(reads("ld -shared --thinlto-index-only a.o b.o"), 0);
    assert_eq!(reads("odr"), 2);
    build.thindb.stop_daemon().unwrap();
    assert_eq!(reads("odr"), 0);
    build.edit("b.cpp", "int edited;", THIN);
    assert_eq!(reads("odr"), 1);
}

/// A merge that counts the runs of its bucket queries.
struct CountingMerge {
    merge: DebugMerge,
    runs: Arc<[AtomicUsize; 3]>,
}

impl CountingMerge {
    const QUERIES: [&str; 3] = ["conflicts(", "merged_types(", "groups("];

    fn new() -> Self {
        let runs: Arc<[AtomicUsize; 3]> = Arc::default();
        let counters = runs.clone();
        let merge = DebugMerge::with_event_log(Box::new(move |event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                let query = format!("{database_key:?}");
                if let Some(position) = Self::QUERIES.iter().position(|name| query.starts_with(name)) {
                    counters[position].fetch_add(1, Ordering::Relaxed);
                }
            }
        }));
        Self { merge, runs }
    }

    /// Returns the modules that were read, and how often each query ran.
    fn update(&mut self, build: &Build, objects: [&str; 2]) -> (Vec<usize>, [usize; 3]) {
        let bytes = objects.map(|object| fs::read(build.project.path().join(object)).unwrap());
        let keys =
            objects.map(|object| ModuleKey { path: object.as_bytes().into(), member: None, occurrence: 0 });
        self.merge.arrange(keys.iter().zip(bytes.iter().map(|bytes| Digest::of(bytes))));
        let stale = self.merge.lacking_types();
        self.merge.set_types(stale.iter().map(|&it| (it, Arc::new(ModuleTypes::read(&bytes[it]).unwrap()))));
        self.merge.set_code(stale.iter().map(|&it| (it, Arc::new(ModuleCode::read(&bytes[it]).unwrap()))));
        assert!(self.merge.conflicts().len() < self.merge.types().count().min(self.merge.groups().count()));
        (stale, [0, 1, 2].map(|query| self.runs[query].swap(0, Ordering::Relaxed)))
    }
}

#[test]
fn an_edit_merges_again_only_what_it_touches() {
    let build = Build::new();
    let item = |n| {
        format!(
            "struct T{n} {{ int m; }}; inline int f{n}(T{n} it) {{ return it.m; }} static auto p{n} [[gnu::used]] = f{n};\n"
        )
    };
    build.project.write("many.h", (0..50).map(item).collect::<String>());
    let edit = |unit: &str, member: &str, variable: &str, constant: u32| {
        let own = format!(
            "struct S {{ {member} m; }} {unit}; int use_{unit}(int {variable}) {{ return {variable} + {constant}; }}"
        );
        build.edit(&format!("{unit}.cpp"), &format!("#include \"many.h\"\n{own}"), THIN);
    };
    edit("a", "int", "n", 1);
    edit("b", "int", "n", 1);
    let mut counting = CountingMerge::new();
    let mut update = || counting.update(&build, ["a.o", "b.o"]);
    assert_eq!(update().0, [0, 1]);
    assert_eq!(update(), (vec![], [0, 0, 0]));
    edit("b", "int", "n", 2);
    assert_eq!(update(), (vec![1], [0, 0, 0]));
    edit("b", "float", "n", 2);
    assert_eq!(update(), (vec![1], [1, 1, 0]));
    edit("a", "int", "renamed", 1);
    assert_eq!(update(), (vec![0], [0, 0, 1]));
}
