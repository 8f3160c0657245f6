//! Facts that have to be found.

use serde_json::json;
use thindb_testkit::Producer;

use crate::build::{Program, THIN};

const ALL_PROMISES: &str = "nofree norecurse nosync nounwind willreturn";

#[test]
fn facts_cross_a_chain_of_modules_and_a_losing_weak_copy_does_not_count() {
    let program = Program::of_case("chain-and-weak", "leaf.c main.c mid.c strong.c");
    assert_eq!(program.facts("via_leaf", "/function"), format!("{ALL_PROMISES} memory(argmem: read)"));
    assert_eq!(program.facts("via_leaf", "/parameters/0"), "readonly captures(none)");
    for function in ["hook", "via_hook"] {
        assert!(program.facts(function, "/function").contains("memory(write, argmem: read"));
        assert_eq!(program.facts(function, "/parameters/0"), "");
    }
    assert_eq!(program.judged("").missed, [""; 0]);
}

#[test]
fn stated_facts_are_kept() {
    let program = Program::of_case("copy-to-declaration", "lib.c main.c use.c");
    assert_eq!(program.facts("fill", "/parameters/0"), "writeonly captures(none) initializes((0, 32))");
    assert_eq!(program.facts("low", "/return"), "range(i32 0, 16)");
    assert_eq!(program.facts("twice", "/function"), format!("{ALL_PROMISES} memory(argmem: read)"));
    assert_eq!(program.judged("").missed, [""; 0]);
    let totals = program.json("");
    assert_eq!((&totals["functions"], &totals["gaining_declarations"]), (&7.into(), &6.into()));
}

#[test]
fn a_fact_must_hold_in_every_odr_copy() {
    let mut program = Program::with_files_of("odr-copies-differ");
    program.compile("fast.cpp", THIN);
    program.compile("wrap.cpp", &format!("{THIN} -fwrapv"));
    for _ in 0..2 {
        program.record("");
        for function in ["bump", "fast"] {
            assert_eq!(program.facts(function, "/function"), format!("{ALL_PROMISES} memory(argmem: write)"));
            assert_eq!(program.facts(function, "/parameters/0"), "writeonly captures(none)");
        }
        assert_eq!(program.judged("").missed, [""; 0]);
        program.objects.reverse();
    }
}

#[test]
fn arguments_come_from_all_callers() {
    let program = Program::of_case("all-callers-known", "lib.c main.c other.c");
    let expected = json!([["nonnull"], ["range(i32 2, 6)"], ["range(i32 3, 4)"]]);
    assert_eq!(program.json("pick")["arguments"], expected);
    assert_eq!(program.facts("escaped", "/arguments/0"), "");
    program.judged("");
}

/// `ipsccp` misses this one. Neither a global nor a stack slot is at address zero, and there is no other call.
#[test]
fn a_global_and_a_stack_slot_are_both_nonnull() {
    let program = Program::of(&[
        ("get.c", "int get(int *p) { return p ? *p : 0; }"),
        ("main.c", "int get(int *), global; int main(int n, char **v) { return get(&global) + get(&n); }"),
    ]);
    assert_eq!(program.facts("get", "/arguments/0"), "nonnull");
}

#[test]
fn arguments_are_forwarded_through_cycles_and_dead_callers_do_not_count() {
    let program = Program::of(&[
        ("a.c", "int b(int, int); int a(int mode, int n) { return n ? b(mode, n - 1) + 1 : mode; }"),
        ("b.c", "int a(int, int); int b(int mode, int n) { return a(mode, n) * 2 + a(-1, n / 2); }"),
        ("main.c", "int a(int, int); int dead(void) { return a(99, 1); } int main() { return a(4, 9); }"),
    ]);
    for function in ["a", "b"] {
        assert_eq!(program.json(function)["arguments"], json!([["range(i32 -1, 5)"], []]));
    }
    program.judged("");
}

#[test]
fn each_kind_of_fact_is_solved() {
    let program = Program::of_case("many-kinds", "base.cpp user.cpp");
    assert_eq!(program.judged("").missed, [""; 0]);
    assert_eq!(program.facts("relabel", "/return"), "nonnull");
    assert_eq!(program.facts("signed_or_five", "/return"), "range(i32 -1, 6)");
    assert_eq!(program.facts("on_stack", "/function"), format!("{ALL_PROMISES} memory(none)"));
    assert_eq!(
        program.facts("clear_second", "/parameters/0"),
        "writeonly captures(none) initializes((64, 128))"
    );
    assert_eq!(
        program.facts("Point::Point", "/parameters/0"),
        "writeonly captures(none) initializes((0, 16))"
    );
    assert_eq!(program.facts("Point::pick", "/parameters/0"), "readnone captures(ret: address, provenance)");
    assert_eq!(program.facts("odd", "/parameters/0"), "readonly captures(none)");
    assert!(!program.facts("odd", "/function").contains("norecurse"));
    assert!(!program.facts("unguarded", "/function").contains("nounwind"));
}

#[test]
fn older_bitcode_and_full_lto_agree_with_the_oracle() {
    let variants =
        [(Producer::Clang16, THIN), (Producer::Clang19, THIN), (Producer::Clang22, "-O2 -flto=full")];
    for (producer, flags) in variants {
        let mut program = Program::with_files_of("many-kinds");
        program.objects =
            ["base.cpp", "user.cpp"].map(|it| program.project.compile(producer, it, flags)).into();
        program.record("");
        let verdict = program.judged("");
        assert!(verdict.all.percentage() >= 90.0, "{producer:?}: {:#?}", verdict.missed);
        assert_eq!(program.facts("on_stack", "/function"), format!("{ALL_PROMISES} memory(none)"));
    }
}

#[test]
fn a_module_without_a_summary_is_read_too() {
    let mut program = Program::empty();
    program.project.write("bare.ll", "target triple = \"x86_64-pc-linux-gnu\"\ntarget datalayout = \"e\"\ndefine i32 @get(ptr %p) {\n%v = load i32, ptr %p\nret i32 %v\n}");
    program.project.run("llvm-as-22", "bare.ll -o bare.o");
    program.objects.push("bare.o".into());
    program.record("-u get");
    assert_eq!(program.facts("get", "/function"), format!("{ALL_PROMISES} memory(argmem: read)"));
}

#[test]
fn the_oracle_refuses_false_facts() {
    let program = Program::of_case("all-callers-known", "lib.c main.c other.c");
    let mut listing = program.json("--all");
    let [pick, escaped, ..] = &mut listing["functions"].as_array_mut().unwrap()[..] else {
        panic!("too few functions")
    };
    pick["function"] = json!(["memory(none)"]);
    pick["return"] = json!(["range(i32 -1, 9)"]);
    pick["parameters"][0] = json!(["captures(none)"]);
    pick["arguments"][1] = json!(["range(i32 2, 5)"]);
    escaped["arguments"][0] = json!(["range(i32 1, 2)"]);
    assert_eq!(program.oracle("").judge(&listing).unwrap().too_strong.len(), 5);
}

/// The shape of libgit2's `mark_tree_uninteresting`, whose range LLVM loses in the loop. `error` only ever holds
/// -1, 0, what `open_tree` returns, or what `walk` itself does, so it stays within [-7, 0].
#[test]
fn a_range_survives_a_loop_and_recursion() {
    let walk = "int open_tree(int), more(void);
        int walk(int n) {
          int error = open_tree(n);
          for (int kind; (kind = more());) {
            if (kind == 1 && (error = walk(n + 1)) < 0) break;
            if (kind == 2) { if (more()) return -1; error = 0; }
          }
          return error;
        }";
    let program = Program::of(&[("open.c", "int open_tree(int n) { return n ? -7 : 0; }"), ("walk.c", walk)]);
    assert_eq!(program.facts("walk", "/return"), "range(i32 -7, 1)");
}

/// The only call passes on the caller's own parameter, which is 0 or -513.
#[test]
fn a_forwarded_range_survives_a_comparison() {
    let program = Program::of(&[
        ("inner.c", "int inner(int flags) { return flags & 4; }"),
        ("outer.c", "int inner(int); int outer(int flags) { return flags ? inner(flags) + 1 : 0; }"),
        ("main.c", "int outer(int); int main() { return outer(0) + outer(-513); }"),
    ]);
    assert_eq!(program.facts("inner", "/arguments/0"), "range(i32 -513, 1)");
}
