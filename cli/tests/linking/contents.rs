//! A key covers what its backend imports, and nothing else of the sources.

use thindb_testkit::objects;

use crate::build::{Build, MAIN, THINDB_LD, succeed};

const MUTATED: &str = include_str!("mutated.ll");
const MUTATIONS: [(&str, &str, &str); 16] = [
    ("opcode", "%d = sub i32", "%d = add i32"),
    ("flag", "add nsw i32 %count", "add i32 %count"),
    ("constant", "store i32 5", "store i32 6"),
    ("initialiser", "constant i32 77", "constant i32 78"),
    ("callee attribute", "@helper(i32) nounwind", "@helper(i32) nounwind willreturn memory(none)"),
    ("callee visibility", "declare i32 @helper", "declare extern_weak i32 @helper"),
    ("variable's storage", "external global", "external thread_local global"),
    ("type layout", "type { i32, i32 }", "type { i64, i32 }"),
    ("alignment", "%vectors, align 16", "%vectors, align 1"),
    ("TBAA", "!24 = !{!22, !22,", "!24 = !{!21, !21,"),
    ("inline assembly", "\"nop\"", "\"pause\""),
    ("debug type", "DW_ATE_signed", "DW_ATE_unsigned"),
    ("debug name", "name: \"first\"", "name: \"initial\""),
    ("column", "column: 9", "column: 10"),
    ("module flag", "\"Dwarf Version\", i32 4", "\"Dwarf Version\", i32 5"),
    ("named metadata", "one compiler", "another compiler"),
];

#[test]
fn the_key_changes_whenever_the_object_does() {
    let build = Build::new();
    let user = "int imported(void *, void *, void *, int), bystander(int);
                int user(void *a, void *b, void *c, int n) { return imported(a, b, c, n) + bystander(n); }";
    build.source_with("user.c", user, "-flto=thin -gdwarf-4 -fPIC");
    build.write("exports", "{ global: user; local: *; };");
    let arguments = "-shared user.o mutated.o --version-script=exports -o library";
    // Returns lld's object for the importer, and whether thindb ran its backend.
    let link = |text: &str| {
        build.write("mutated.ll", text);
        build.run("opt-22", "--module-summary --module-hash mutated.ll -o mutated.o");
        build.run("rm", "-rf theirs");
        build.lld(&format!("{arguments} --thinlto-cache-dir=theirs"));
        build.lld(&format!("{arguments} --save-temps=prelink"));
        succeed(build.tool(THINDB_LD).args(arguments.split_whitespace()));
        let different = objects::with_other_code(&build.path().join("theirs"), &build.thindb.database);
        assert_eq!(different.unwrap().len(), 0);
        (build.read("library.lto.user.o"), build.text("why-rebuilt user.o") != "user.o was not rebuilt\n")
    };
    let (original, _) = link(MUTATED);
    for (what, old, new) in MUTATIONS {
        let (object, has_run) = link(&MUTATED.replace(old, new));
        assert!(object != original, "another {what} should change lld's object");
        assert!(has_run, "the key misses the {what}");
    }
    let (object, has_run) = link(&MUTATED.replace("udiv", "sdiv"));
    assert!(object == original && !has_run);
}

#[test]
fn the_rest_of_a_source_may_change_and_renumber() {
    let imported = "struct span { long from, to; } spans[4];
                    static int calls;
                    int puts(const char *);
                    int value(void) {
                        for (int i = 0; i < 4; i++) spans[(i + calls) & 3].to++;
                        return puts(calls++ ? \"again\" : \"once\") > 0;
                    }";
    let before = "struct other { char a; double b[3]; } others[9];
                  __attribute__((cold)) int printf(const char *, ...);
                  __attribute__((used, noinline, section(\".text.other\"))) void other(int n) {
                      for (int i = 0; i < 9; i++) others[i].b[n] = printf(\"%d\", n + i) + printf(\"%x\", 4);
                      asm(\"nop\");
                  }";
    for flags in ["-flto=thin", "-flto=thin -g"] {
        let build = Build::new();
        build.source_with("main.c", MAIN, flags);
        build.source_with("value.c", imported, flags);
        build.link("main.o value.o");
        build.source_with("value.c", &format!("{before}\n{imported}"), flags);
        build.text("daemon stop");
        build.check("main.o value.o", "once\n1");
        assert_eq!(build.work_done(), [1, u64::from(flags.ends_with("-g"))], "{}", build.text("why-rebuilt"));
        build.assert_rebuilt_because("value.o changed in other and others\n");
    }
}

#[test]
fn why_rebuilt_names_the_function_that_changed() {
    let build = Build::new();
    build.source(
        "main.c",
        "int one(void), two(void), three(void); int main(void) { return one() + two() + three(); }",
    );
    for (two, name) in [(2, "number"), (0, "number"), (0, "renamed")] {
        let text = format!("int one(void) {{ return 1; }} int two(void) {{ return {two}; }}");
        build.source_with(
            "parts.c",
            &format!("{text} int three(void) {{ int {name} = 3; return {name}; }}"),
            "-flto=thin -g",
        );
        build.link("main.o parts.o");
        match (two, name) {
            (2, _) => {}
            (_, "number") => build.assert_rebuilt_because("main.o imports two from parts.o, which changed\n"),
            _ => build.assert_rebuilt_because("imports one, three and two from parts.o, whose metadata or"),
        }
    }
}

#[test]
fn an_importer_outlasts_other_struct_numbers_and_assembly_offsets() {
    let build = Build::new();
    let pair = "template <class T> struct Pair { T a, b, c; };";
    let main = "long pick(Pair<long> *, int); int main(int n, char **v) { return pick((Pair<long> *)v, n); }";
    build.source("main.cpp", &format!("{pair} {main}"));
    for earlier in ["int", "int char"] {
        let users =
            earlier.split(' ').map(|it| format!("{it} pick(Pair<{it}> *p, int i) {{ return p[i].b; }}"));
        let imported = "long pick(Pair<long> *p, int i) { asm volatile(\"nop\"); return p[i].b; }";
        build.source("pick.cpp", &format!("{pair} {} {imported}", users.collect::<String>()));
        build.link("main.o pick.o");
    }
    assert_eq!(build.counts(), [1, 1], "{}", build.text("why-rebuilt"));
    build.assert_has_llds_code("main.o pick.o");
}

/// A constructor for complete objects is an alias of the one for base classes.
#[test]
fn an_alias_follows_its_function_across_the_import_limit() {
    let build = Build::new();
    let head = "extern \"C\" int rand(); struct Sum { int total = 0; Sum(); };";
    build.source("main.cpp", &format!("{head} int main() {{ return Sum().total < 0; }}"));
    for terms in [60, 1, 60] {
        build.source("sum.cpp", &format!("{head} Sum::Sum() {{ {} }}", "total += rand() & 1;".repeat(terms)));
        build.check("main.o sum.o", "");
        assert_eq!(build.text("imports main.o").contains("Sum::Sum"), terms == 1);
    }
}

#[test]
fn strings_of_two_files_with_one_name_are_both_imported() {
    let build = Build::new();
    let main = "const char *a(void), *b(void); int main(void) { return __builtin_strlen(a()) - __builtin_strlen(b()); }";
    build.source("main.c", main);
    for (function, string) in [("a", "alpha"), ("b", "be")] {
        build.source("util.c", &format!("const char *{function}(void) {{ return \"{string}\"; }}"));
        build.run("mv", &format!("util.o {function}.o"));
    }
    build.link("main.o a.o b.o");
    build.assert_has_llds_code("main.o a.o b.o");
}

/// Each case needs more of the source than the imported function leads to.
#[test]
fn imports_of_unusual_things_have_llds_code() {
    for (main, source) in [
        // LLVM moves the importer's variables into the order in which the source names them.
        (
            "int first = 1, second[2] = {2}, third = 3; void bump(void); int value(void); int main(int n) { bump(); return value() + first + second[n] + third; }",
            "extern int first, second[2]; __attribute__((noinline)) void bump(void) { second[1]++; first++; } int value(void) { return 1; }",
        ),
        (MAIN, "static int real(void) { return 1; } int value(void) __attribute__((alias(\"real\")));"),
        (
            MAIN,
            "static int one(void) { return 1; } static void *choose(void) { return one; }
             int chosen(void) __attribute__((ifunc(\"choose\"))); int value(void) { return chosen(); }",
        ),
        (MAIN, "asm(\".symver memcpy, memcpy@GLIBC_2.2.5\"); char a[9], b[9]; volatile long n; void *memcpy(void *, const void *, unsigned long);
                int value(void) { return !memcpy(a, b, n); }"),
    ] {
        let build = Build::new();
        build.source_with("main.c", main, "-flto=thin -std=gnu89 -w");
        build.source("value.c", source);
        build.link("main.o value.o");
        build.assert_has_llds_code("main.o value.o");
    }
}
