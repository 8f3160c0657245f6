//! Where facts come from, and what blocks the others.

use serde_json::json;
use thindb_testkit::tools;

use crate::build::Program;

fn logging() -> Program {
    Program::of(&[
        ("log.c", "int lines;\nvoid log_write(void) {\n  lines = 1;\n}"),
        ("work.c", "void log_write(void);\nint work(int *p) {\n  log_write();\n  return *p;\n}"),
        ("main.c", "int work(int *), say(void);\nint main(int n, char **v) { return work(&n) + say(); }"),
    ])
}

#[test]
fn a_blocker_leads_to_the_line_that_is_to_blame() {
    let program = logging();
    let text = program.text("work");
    assert!(text.contains("not readonly, argmemonly: calls log_write, which stores at log.c:3"), "{text}");
    assert!(text.contains("nounwind: stated by the compiler"), "{text}");
    assert!(text.contains("willreturn memory(write, argmem: readwrite"), "{text}");
    assert!(text.contains("solved from its body and the facts of log_write"), "{text}");
    let blocker = &program.json("work")["missing"][0]["blocker"];
    assert_eq!(blocker[0]["position"], json!({"file": "work.c", "line": 3}));
    assert_eq!(blocker[1]["module"], "log.o");
    assert!(program.text("main").contains("calls say at main.c:2, which is not defined in bitcode"));
}

#[test]
fn totals_rank_the_functions_that_block_most() {
    let program = Program::of(&[
        ("a.c", "void native(void), b(void); int main() { b(); return 0; } void c(void) { native(); }"),
        ("b.c", "void c(void); int seen; void b(void) { c(); } void d(void) { seen = 1; }"),
    ]);
    let blockers = &program.json("")["blockers"];
    // main, b and c each lack all function facts but nounwind. d lacks the three about memory.
    assert_eq!(
        blockers[0],
        json!({"name": "native", "blocks": 3 * 7, "reason": "is not defined in bitcode"})
    );
    assert_eq!(blockers[1], json!({"name": "d", "blocks": 3, "reason": "stores"}));
    assert!(program.text("").contains("native, which is not defined in bitcode"));
}

#[test]
fn every_missing_fact_has_a_blocker() {
    let program = Program::of_case("many-kinds", "base.cpp user.cpp");
    let expected = [
        ("odd", "not norecurse: recurses through even(int const*, int) at user.cpp:5"),
        ("synchronised", "calls count_up(int*), which makes an atomic access at base.cpp:10"),
        ("leak", "captures(none): calls keep(int*), which stores the pointer at base.cpp:14"),
        ("device", "makes a volatile access at user.cpp:16"),
        ("indirect", "calls through a pointer at user.cpp:17"),
        ("drop", "calls release(void*), which calls free at base.cpp:13, which is not defined in bitcode"),
        ("unguarded", "calls checked(long), which calls __cxa_throw at base.cpp:6"),
    ];
    for (function, sentence) in expected {
        let text = program.text(function);
        assert!(text.contains(sentence), "{text}");
    }
    for function in program.json("--all")["functions"].as_array().unwrap() {
        let answer = program.json(function["linker_name"].as_str().unwrap());
        assert!(
            answer["missing"].as_array().unwrap().iter().all(|it| it["blocker"] != json!([])),
            "{answer}"
        );
    }
}

#[test]
fn an_argument_is_blocked_by_the_call_that_passes_anything() {
    let program = Program::of(&[
        ("leaf.c", "int leaf(int n) { return n * n; }"),
        (
            "main.c",
            "int leaf(int);\nint main(int n, char **v) {\n  int first = leaf(1);\n  return first + leaf(n);\n}",
        ),
    ]);
    assert!(program.text("leaf").contains("no range: main passes an unknown value at main.c:4"));
}

#[test]
fn only_functions_have_attributes() {
    let program = logging();
    let reply = tools::attempt(&mut program.question("lines")).unwrap();
    assert_eq!(reply.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&reply.stderr).contains("lines is not a function"));
}
