//! Links that use the facts.

use serde_json::json;
use thindb_testkit::tools;

use crate::build::{Program, THIN};

/// Links for real through the compiler driver, runs the program, and returns its exit status.
fn link_and_run(program: &Program, applies: &str) -> Option<i32> {
    let mut driver = program.project.command(tools::CLANG_CXX);
    program.thindb.configure(&mut driver);
    let linker = concat!("--ld-path=", env!("CARGO_BIN_EXE_thindb-ld"));
    driver.args(["-O2", "-flto=thin", "-fuse-ld=lld", linker, "-o", "app"]).args(&program.objects);
    tools::run(driver.env("THINDB_APPLY_ATTRS", applies)).unwrap();
    tools::attempt(&mut program.project.command("./app")).unwrap().status.code()
}

fn calls(program: &Program, caller: &str, callee: &str) -> usize {
    let code = program.project.run("llvm-objdump-22", &format!("--disassemble-symbols={caller} app"));
    code.matches(&format!("<{callee}>")).count()
}

#[test]
fn a_repeated_call_goes_until_the_callee_starts_to_write() {
    let mut program = Program::with_files_of("copy-to-declaration");
    ["lib.c", "main.c", "use.c"].iter().for_each(|source| program.compile(source, THIN));
    for (applies, expected) in [("", 2), ("1", 1), ("0", 2), ("1", 1)] {
        assert_eq!(link_and_run(&program, applies), Some(0));
        assert_eq!(calls(&program, "twice", "weigh"), expected, "THINDB_APPLY_ATTRS={applies}");
    }

    // The two calls now return 4 and 6. One call, doubled, would give 8 and fail the program's check.
    let lib = String::from_utf8(program.project.read("lib.c")).unwrap();
    let writing = lib.replace("return p[0] * 3 + p[1];", "static int sum; return p[1] + (sum += 2 * p[0]);");
    program.set("lib.c", &writing, THIN);
    assert_eq!(link_and_run(&program, "1"), Some(0));
    assert_eq!(calls(&program, "twice", "weigh"), 2);
    tools::run(program.thindb.command().arg("verify").env("THINDB_APPLY_ATTRS", "1")).unwrap();
}

#[test]
fn a_warm_link_sees_that_a_callee_two_modules_away_starts_to_throw() {
    let mut program = Program::empty();
    let leaf = |body| format!("__attribute__((noinline)) int leaf(int n) {{ {body} return n - 1; }}");
    program.set("leaf.cpp", &leaf(""), THIN);
    program.set(
        "mid.cpp",
        "int leaf(int); __attribute__((noinline)) int mid(int n) { return leaf(n) * 2; }",
        THIN,
    );
    program.set(
        "main.cpp",
        "int mid(int); int main(int n, char **) { try { return mid(n); } catch (int) { return 42; } }",
        THIN,
    );
    assert_eq!(link_and_run(&program, "1"), Some(0));
    assert!(!program.project.run("llvm-objdump-22", "--disassemble-symbols=main app").contains("$0x2a"));

    program.set("leaf.cpp", &leaf("if (n == 1) throw n;"), THIN);
    assert_eq!(link_and_run(&program, "1"), Some(42));
}

#[test]
fn a_policy_imports_only_the_declarations_that_bring_something() {
    let program = Program::of(&[
        ("reads.c", "__attribute__((noinline)) int reads(int *p) { return *p; }"),
        ("counts.c", "int count; __attribute__((noinline)) void counts(void) { count++; }"),
        ("opaque.c", "void native(void); __attribute__((noinline)) void opaque(void) { native(); }"),
        (
            "main.c",
            "int reads(int *); void counts(void), opaque(void) __attribute__((nothrow)); int main(int n, char **v) { counts(); opaque(); return reads(&n); }",
        ),
    ]);
    let cost = |policy, count| json!({"policy": policy, "summaries": count, "source_modules": count});
    assert_eq!(
        program.json("")["declaration_imports"],
        json!([cost("narrow", 1), cost("wide", 2), cost("all", 3)])
    );

    let link = program.link("--thinlto-emit-imports-files");
    let index = || program.project.run(tools::LLVM_DIS, "main.o.thinlto.bc -o -");
    tools::run(&mut link.with(["-mllvm", "-import-declaration"]).for_lld()).unwrap();
    let lld_with_all = index();
    let policies = [
        ("", ""),
        ("narrow", "reads.o\n"),
        ("", ""),
        ("wide", "counts.o\nreads.o\n"),
        ("all", "counts.o\nopaque.o\nreads.o\n"),
    ];
    for (policy, sources) in policies {
        tools::run(program.thindb.ld(&link).env("THINDB_IMPORT_DECLARATIONS", policy)).unwrap();
        assert_eq!(String::from_utf8(program.project.read("main.o.imports")).unwrap(), sources);
        assert_eq!(index().matches("importType: declaration").count(), sources.lines().count());
    }
    assert_eq!(index(), lld_with_all);
}
