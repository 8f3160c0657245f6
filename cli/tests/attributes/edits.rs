//! After edits, the facts equal those of a cold run, and little is solved again.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use thindb_link::{CommandLine, DiskFiles, LinkedModule, Resolver};
use thindb_queries::attributes::{Attributes, LocalFacts};
use thindb_testkit::tools;

use crate::build::{Program, question, thindb_in};

const MODULES: usize = 4;
const FUNCTIONS: usize = 3;
const FLAGS: &str = "-O1 -fno-inline -flto=thin";

/// Any function may call any other, so cycles form and break. `shared` is an ODR function whose copies differ.
fn random_module(module: usize, random: &mut Rng) -> String {
    let name = |number: usize| format!("f{}_{}", number / FUNCTIONS, number % FUNCTIONS);
    let mut text = "extern \"C\" { extern int global, *kept; int native(int *);\n".to_owned();
    (0..MODULES * FUNCTIONS).for_each(|it| writeln!(text, "int {}(int *, int);", name(it)).unwrap());
    let mut define = |head: String, helpers: &[&str]| {
        let mut pick = |choices: &[&str]| random.choice(choices).unwrap().to_string();
        let deed =
            pick(&["", "", "", "", "", "r += *p;", "*p = n;", "global = n;", "kept = p;", "native(p);"]);
        let (pointer, number) = (pick(&["p", "p", "&local", "&global"]), pick(&["n", "n", "2", "7"]));
        let result = pick(&["r", "r", "n ? r : 3", "r & 7"]);
        let callee = match random.usize(..6) {
            0 | 1 => None,
            2 => random.choice(helpers).map(|it| it.to_string()),
            _ => Some(name(random.usize(..MODULES * FUNCTIONS))),
        };
        let call = callee.map(|it| format!("if (n) r = {it}({pointer}, {number});")).unwrap_or_default();
        writeln!(text, "{head}(int *p, int n) {{ int local = n, r = 1; {call} {deed} return {result}; }}")
            .unwrap();
    };
    define("inline int shared".into(), &[]);
    define(format!("static int own{module}"), &["shared"]);
    for function in 0..FUNCTIONS {
        define(format!("int {}", name(module * FUNCTIONS + function)), &["shared", &format!("own{module}")]);
    }
    text + "}"
}

#[test]
fn random_edits_give_what_a_cold_run_does() {
    let mut steps_with_cycles = 0;
    for seed in 0..3 {
        let (mut program, mut random) = (Program::empty(), Rng::with_seed(seed));
        let main = "int f0_0(int *, int), f1_1(int *, int), global, *kept; int main(int n, char **v) { return f0_0(&n, 5) + f1_1(&n, 4); }";
        program.set("main.c", main, FLAGS);
        (0..MODULES)
            .for_each(|it| program.set(&format!("m{it}.cpp"), &random_module(it, &mut random), FLAGS));
        program.record("");
        for step in 0..8 {
            let module = random.usize(..MODULES);
            program.set(&format!("m{module}.cpp"), &random_module(module, &mut random), FLAGS);
            match random.usize(..6) {
                0 => program.thindb.stop_daemon().unwrap(),
                1 => {
                    random.shuffle(&mut program.objects);
                    program.record("");
                }
                _ => {}
            }
            let cold = thindb_in(&program.project, &format!("cold{step}"));
            tools::run(&mut cold.ld(&program.link(""))).unwrap();
            let mut has_cycle = false;
            for arguments in ["--all", "", "f0_0", "f1_1", "f2_2", "f3_0"] {
                let warm = program.text(arguments);
                assert_eq!(
                    warm,
                    tools::run(&mut question(&cold, arguments)).unwrap(),
                    "seed {seed}, step {step}"
                );
                has_cycle |= warm.contains("recurses");
            }
            steps_with_cycles += usize::from(has_cycle);
        }
    }
    assert!((4..24).contains(&steps_with_cycles), "{steps_with_cycles}");
}

#[test]
fn random_programs_stay_within_the_oracle() {
    for seed in 10..16 {
        let (mut program, mut random) = (Program::empty(), Rng::with_seed(seed));
        for module in 0..MODULES {
            program.set(&format!("m{module}.cpp"), &random_module(module, &mut random), FLAGS);
        }
        program.record("-u f0_0 -u f1_1");
        assert!(program.judged("-u f0_0 -u f1_1").functions >= MODULES * FUNCTIONS);
    }
}

#[test]
fn solving_stops_where_facts_stop_changing() {
    let mut program = Program::empty();
    program.set("leaf.c", "int leaf(int *p) { return *p; }", FLAGS);
    program.set("mid.c", "int leaf(int *); int mid(int *p) { return leaf(p) ^ 1; }", FLAGS);
    program.set(
        "top.c",
        "int mid(int *); int seen; int top(int *p) { seen = *p; *p = 1; return mid(p) ^ 2; }",
        FLAGS,
    );
    program.set("main.c", "int top(int *); int main(int n, char **v) { return top(&n); }", FLAGS);

    let executed = Arc::new(AtomicUsize::new(0));
    let log = executed.clone();
    let mut attributes = Attributes::with_event_log(move |event| {
        log.fetch_add(matches!(event.kind, salsa::EventKind::WillExecute { .. }).into(), Ordering::Relaxed);
    });
    let mut solved_after = |leaf: &str| {
        program.set("leaf.c", leaf, &format!("-g {FLAGS}"));
        let arguments: Vec<_> = program.link("").arguments.into_iter().map(Into::into).collect();
        let command = Arc::new(CommandLine::parse(&arguments, program.project.path()).unwrap());
        let resolver = Resolver::new(command, &mut DiskFiles).unwrap();
        let read = |edited: &[&LinkedModule]| {
            edited.iter().map(|it| LocalFacts::read(&program.project.read(&it.path)).map(Arc::new)).collect()
        };
        attributes.update(resolver.modules(), read).unwrap();
        executed.swap(0, Ordering::Relaxed)
    };
    assert_eq!(solved_after("int leaf(int *p) { return *p; }"), 4);
    assert_eq!(solved_after("\n\nint leaf(int *p) { return *p; }"), 0, "only lines moved");
    assert_eq!(solved_after("int leaf(int *p) { return p[0] ^ p[1]; }"), 1, "the same facts");
    assert_eq!(solved_after("int leaf(int *p) { return p[1] ^= p[0]; }"), 3, "top writes through p anyway");
}
