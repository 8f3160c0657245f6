//! Each thing that a ThinLTO cache has been known to miss, changed there and back.

use std::fs;

use thindb_testkit::{Producer, tools};

use crate::build::{Build, MAIN, files_in, succeed};

/// `prepare` sets up one of two states, and returns the link's arguments and what the program prints.
/// `reason` has to explain the first change.
fn both_ways(build: &Build, reason: &str, prepare: impl Fn(bool) -> (&'static str, &'static str)) {
    build.link(prepare(false).0);
    let first = build.read("app");
    let (arguments, expected) = prepare(true);
    build.check(arguments, expected);
    build.assert_rebuilt_because(reason);
    let (arguments, expected) = prepare(false);
    build.link(arguments);
    succeed(&mut build.lld_linker(arguments));
    assert_eq!([build.output_of("app"), build.output_of("by-lld")], [expected; 2]);
    assert!(build.read("app") == first, "the warm binary differs from the first, cold one");
}

fn option_both_ways(build: &Build, reason: &str, [without, with]: [&'static str; 2], expected: &'static str) {
    both_ways(build, reason, |is_on| (if is_on { with } else { without }, expected));
}

fn with_main(value: &str) -> Build {
    let build = Build::new();
    build.source("main.c", &format!("{MAIN} {value}"));
    build
}

#[test]
fn incbin_in_module_assembly() {
    let build = with_main("extern const char blob[]; int value(void) { return blob[0]; }");
    build.write("data/blob", "A");
    build.write("blob.s", ".incbin \"data/blob\"\n");
    build.source("blob.c", r#"__asm__(".data\n.globl blob\nblob: .include \"blob.s\"\n.text");"#);
    both_ways(&build, "data/blob, which changed", |is_b| {
        build.write("data/blob", if is_b { "B" } else { "A" });
        ("main.o blob.o", if is_b { "66" } else { "65" })
    });
}

#[test]
fn incbin_in_an_imported_function() {
    let build = with_main("");
    build.write("code", [0xb8, 1, 0, 0, 0]);
    build.source(
        "value.c",
        r#"int value(void) { int result; __asm__(".incbin \"code\"" : "=a"(result)); return result; }"#,
    );
    both_ways(&build, "main.o reads", |is_two| {
        let move_into_eax = 0xb8;
        build.write("code", [move_into_eax, 1 + u8::from(is_two), 0, 0, 0]);
        ("main.o value.o", if is_two { "2" } else { "1" })
    });
}

#[test]
fn propagated_function_attributes() {
    let build = Build::new();
    build.source_with("thrower.cpp", "void raise() { throw 1; }", "");
    build.source("middle.cpp", "void leaf(); [[gnu::noinline]] void middle() { leaf(); }");
    build.source(
        "main.cpp",
        r#"extern "C" int printf(const char *, ...); void middle();
        [[gnu::noinline]] static void outer() { middle(); }
        int main() { try { outer(); printf("returned"); } catch (int) { printf("caught"); } }"#,
    );
    both_ways(&build, "with other function attributes", |throws| {
        let body = if throws { "raise();" } else { "" };
        build.source(
            "leaf.cpp",
            &format!(
                "void raise(); volatile int calls; [[gnu::noinline]] void leaf() {{ calls = 1; {body} }}"
            ),
        );
        let arguments =
            "main.o middle.o leaf.o thrower.o -lstdc++ -Wl,-mllvm,-disable-thinlto-funcattrs=false";
        (arguments, if throws { "caught" } else { "returned" })
    });
}

const BRANCHES: &str = "volatile int input = 1; __attribute__((noinline)) int value(void) {
    if (input > 5)
        return printf(\"big\");
    return input;
}";

#[test]
fn basic_block_sections_and_their_list() {
    let build = with_main(BRANCHES);
    let all = "main.o -Wl,--lto-basic-block-sections=all";
    option_both_ways(&build, "is now built with --lto-basic-block-sections=all", ["main.o", all], "1");
    both_ways(&build, "list, which changed", |lists_value| {
        build.write("list", if lists_value { "v1\nf value\nc 0\n" } else { "v1\nf main\nc 0\n" });
        ("main.o -Wl,--lto-basic-block-sections=list", "1")
    });
}

#[test]
fn context_sensitive_profiles() {
    let build = Build::new();
    let source = "int printf(const char *, ...); volatile int sink;
        int main(int count, char **arguments) { for (int i = 0; i < 100; i++) if (count > 1) sink = i; else printf(\"\\0\" + sink); printf(\"done\"); }";
    build.source_with("main.c", source, "-flto=thin -w -fcs-profile-generate");
    let generate = "main.o -fcs-profile-generate=raw";
    option_both_ways(&build, "cs-profile-generate", ["main.o", generate], "done");
    build.link(generate);
    for (profile, arguments) in [("one", ""), ("two", "argument")] {
        succeed(
            build.command("./app").args(arguments.split_whitespace()).env("LLVM_PROFILE_FILE", "run.profraw"),
        );
        build.run("llvm-profdata-22", &format!("merge run.profraw -o {profile}"));
    }
    build.source_with("main.c", source, "-flto=thin -w");
    let binaries = std::cell::RefCell::new(Vec::new());
    both_ways(&build, "profile, which changed", |is_second| {
        binaries.borrow_mut().push(build.read("app"));
        build.write("profile", build.read(if is_second { "two" } else { "one" }));
        ("main.o -Wl,--lto-cs-profile-file=profile", "done")
    });
    assert!(binaries.borrow()[1] != binaries.borrow()[2], "the profile has no effect");
}

#[test]
fn sample_profiles() {
    let build = Build::new();
    let profile = |hot_line| format!("value:9000:10\n 1: 4000\n {hot_line}: 4000\n");
    build.write("profile", profile(2));
    build.source_with("main.c", &format!("{MAIN} {BRANCHES}"), "-flto=thin -g -fprofile-sample-use=profile");
    both_ways(&build, "profile, which changed", |is_second| {
        build.write("profile", profile(if is_second { 3 } else { 2 }));
        ("main.o -fprofile-sample-use=profile", "1")
    });
}

#[test]
fn side_outputs_come_back_on_a_hit() {
    let build = Build::new();
    build.source_with("main.c", MAIN, "-flto=thin -g -gsplit-dwarf");
    build.source_with("value.c", "int value(void) { return 1; }", "-flto=thin -g -gsplit-dwarf");
    let arguments = "main.o value.o -Wl,-plugin-opt=dwo_dir=side,--opt-remarks-filename,side/remarks";
    let take_side_outputs = || {
        let mut files: Vec<_> =
            files_in(&build.path().join("side")).into_iter().map(|it| (build.read(&it), it)).collect();
        files.iter().for_each(|(_, path)| fs::remove_file(path).unwrap());
        files.sort();
        files
    };
    fs::create_dir(build.path().join("side")).unwrap();
    succeed(&mut build.lld_linker(arguments));
    let expected = take_side_outputs();
    assert_eq!(expected.len(), 5);
    for run in [2, 0] {
        build.link(arguments);
        assert_eq!(build.counts()[0], run);
        assert!(take_side_outputs() == expected);
    }
    build.check(arguments, "1");
}

#[test]
fn the_import_set() {
    let build = Build::simple();
    let none = "main.o value.o -Wl,-mllvm,-import-instr-limit=0";
    option_both_ways(&build, "main.o no longer imports value", ["main.o value.o", none], "1");
}

#[test]
fn the_module_that_supplies_a_copy_and_the_prevailing_one() {
    let build = with_main("");
    for (name, value) in [("one", 1), ("two", 2)] {
        let source = format!(
            "extern \"C\" {{ inline int value() {{ return {value}; }} [[gnu::used]] int (*{name})() = value; }}"
        );
        build.source(&format!("{name}.cpp"), &source);
    }
    let order =
        |is_swapped| if is_swapped { ("main.o two.o one.o", "2") } else { ("main.o one.o two.o", "1") };
    both_ways(&build, "main.o now imports value from two.o", order);
    for (name, value) in [("one", 1), ("two", 2)] {
        build.source(
            &format!("{name}.c"),
            &format!("__attribute__((weak)) int value(void) {{ return {value}; }}"),
        );
    }
    both_ways(&build, "two.o has value now prevailing", order);
}

#[test]
fn the_export_set_and_liveness() {
    let build = with_main("");
    build.source(
        "parts.c",
        "volatile int input = 1; __attribute__((noinline)) int inner(void) { return input; }
        __attribute__((noinline)) int outer(void) { return inner() + 1; } __attribute__((noinline)) int spare(void) { return input + 6; }",
    );
    for (callee, printed, reason) in
        [("inner", "3", "has inner now exported"), ("spare", "9", "has spare now live")]
    {
        both_ways(&build, reason, |calls| {
            let term = if calls { format!("{callee}()") } else { "0".into() };
            let declaration = format!("int outer(void), {callee}(void);");
            build.source("value.c", &format!("{declaration} int value(void) {{ return outer() + {term}; }}"));
            ("main.o value.o parts.o", if calls { printed } else { "2" })
        });
    }
}

#[test]
fn dso_local() {
    let build = with_main("");
    let source = |number| format!("__attribute__((noinline)) int value(void) {{ return {number}; }}");
    build.shared_library("libvalue.so", &[build.source_with("value.c", &source(4), "-fPIC")]);
    build.source("value.c", &source(5));
    both_ways(&build, "main.o no longer has value as dso_local", |is_shared| {
        if is_shared { ("main.o -L. -lvalue", "4") } else { ("main.o value.o", "5") }
    });
}

#[test]
fn read_only_and_write_only_variables() {
    let build =
        with_main("int get(void), poke(void); int value(void) { int first = poke(); return first + get(); }");
    build.source(
        "state.c",
        "int setting = 1, trace; __attribute__((noinline)) int get(void) { return setting; }
        __attribute__((noinline)) void note(void) { trace = 20; }",
    );
    for (body, printed, reason) in
        [("setting = 2; return 0;", "2", "setting"), ("return trace;", "21", "trace")]
    {
        both_ways(&build, reason, |is_used| {
            let body = if is_used { body } else { "return 0;" };
            let head = "extern int setting, trace; void note(void); __attribute__((noinline)) int poke(void)";
            build.source("poke.c", &format!("{head} {{ note(); {body} }}"));
            ("main.o state.o poke.o", if is_used { printed } else { "1" })
        });
    }
}

#[test]
fn devirtualisation() {
    let build = with_main("");
    let compile = |name, text: &str| {
        let source = format!("struct Base {{ virtual int get() = 0; }}; Base *one(), *pick(); {text}");
        build.source_with(
            name,
            &source,
            "-flto=thin -fno-rtti -fvisibility=hidden -fwhole-program-vtables -fno-split-lto-unit",
        );
    };
    compile("value.cpp", "extern \"C\" [[gnu::noinline]] int value() { return pick()->get(); }");
    compile(
        "one.cpp",
        "namespace { struct One : Base { [[gnu::noinline]] int get() { return 1; } } it; } [[gnu::noinline]] Base *one() { return &it; }",
    );
    both_ways(&build, "value.o", |has_second| {
        let second = "struct Two : Base { int get() { return 2; } } two; [[gnu::noinline]] Base *pick() { return one() ? &two : one(); }";
        compile(
            "pick.cpp",
            if has_second { second } else { "[[gnu::noinline]] Base *pick() { return one(); }" },
        );
        ("main.o value.o one.o pick.o", if has_second { "2" } else { "1" })
    });
}

#[test]
fn llvm_options_and_the_code_model() {
    let build = with_main(BRANCHES);
    option_both_ways(
        &build,
        "align-all-functions",
        ["main.o", "main.o -Wl,-mllvm,-align-all-functions=8"],
        "1",
    );
    option_both_ways(&build, "code-model", ["main.o", "main.o -Wl,-mllvm,-code-model=large"], "1");
}

#[test]
fn modules_without_a_hash() {
    let build = with_main("");
    both_ways(&build, "imports value from value.o, which changed", |is_two| {
        build.set_value(1 + u32::from(is_two));
        build.run("opt-22", "-module-summary value.o -o value.o");
        ("main.o value.o", if is_two { "2" } else { "1" })
    });
}

#[test]
fn a_hard_link_to_the_compiler_costs_nothing() {
    let build = Build::simple();
    build.set("THINDB_CLANG", build.script("clang", &format!("exec {} \"$@\"", tools::CLANG)));
    build.link("main.o value.o");
    build.run("ln", "clang kept-by-a-profiler");
    build.link("main.o value.o");
    assert_eq!(build.counts(), [0, 2]);
}

#[test]
fn the_compiler() {
    let build = with_main(BRANCHES);
    both_ways(&build, "was built by another compiler", |aligns| {
        let flag = if aligns { "-mllvm -align-all-functions=8" } else { "" };
        build.set("THINDB_CLANG", build.script("clang", &format!("exec {} \"$@\" {flag}", tools::CLANG)));
        ("main.o", "1")
    });
}

#[test]
fn full_lto_modules_and_what_the_link_needs_of_them() {
    let build = with_main("");
    let full = |number| format!("int one(void) {{ return {number}; }} int two(void) {{ return 20; }}");
    let value = |expression| format!("int one(void), two(void); int value(void) {{ return {expression}; }}");
    build.source("value.c", &value("one()"));
    both_ways(&build, "the full-LTO module includes full.o, which changed", |is_changed| {
        build.source_with("full.c", &full(1 + u8::from(is_changed)), "-flto");
        ("main.o value.o full.o", if is_changed { "2" } else { "1" })
    });
    both_ways(&build, "the full-LTO module", |needs_two| {
        build.source("value.c", &value(if needs_two { "one() + two()" } else { "one()" }));
        ("main.o value.o full.o", if needs_two { "21" } else { "1" })
    });
}

#[test]
fn the_block_count_of_old_bitcode_costs_nothing() {
    let build = Build::simple();
    for body in ["return 0;", "while (*next) next = *next; return 0;"] {
        build.write("old.c", format!("__attribute__((used)) int old(void **volatile next) {{ {body} }}"));
        build.compile(Producer::Clang16, "old.c", "-O2 -flto=thin");
        build.check("main.o value.o old.o", "1");
    }
    assert_eq!(build.counts(), [1, 2]);
}
