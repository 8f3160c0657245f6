//! What the commands print, and how they exit.

use serde_json::json;
use thindb_testkit::tools;

use crate::build::{Build, Reply, THIN, column};

fn linked(case: &str) -> Build {
    let build = Build::of_case(case);
    build.compile("a.cpp b.cpp", THIN);
    build.link("a.o b.o");
    build
}

#[test]
fn a_conflict_reads_like_a_diagnostic() {
    let reply = linked("macro-layout").ask("odr");
    let expected = "\
conn.h:1: error: `Conn` has 2 different definitions
  first difference: member 2 is `long bytes` at an offset of 8 bytes in a.o but `int state` at an offset of 4 \
bytes in b.o (24 bytes against 8 bytes)
conn.h:1: note: definition 1, 24 bytes, in a.o (from a.cpp)
conn.h:1: note: definition 2, 8 bytes, in b.o (from b.cpp)

conn.h:8: error: `Level` has 2 different definitions
  first difference: enumerator 2 is `Stats = 1` in a.o but `Loud = 1` in b.o
conn.h:8: note: definition 1, 4 bytes, in a.o (from a.cpp)
conn.h:8: note: definition 2, 4 bytes, in b.o (from b.cpp)

2 ODR conflicts in 2 modules with debug info
";
    assert_eq!((reply.status, reply.output.as_str()), (1, expected));
}

#[test]
fn the_first_difference_names_the_cause() {
    let conflicts = &linked("every-difference").json("odr")["conflicts"];
    let found: Vec<_> = column(conflicts, "name").into_iter().zip(column(conflicts, "difference")).collect();
    for (name, subject, first, second) in [
        ("Aligned", "the alignment", "8 bytes", "16 bytes"),
        ("Bits", "member 1", "`unsigned int low : 3`", "`unsigned int low : 4`"),
        ("Bounds", "member 1", "`int[2][3] grid`", "`int[3][2] grid`"),
        ("Callback", "member 1", "`void(int, int)* call`", "`void(int, float)* call`"),
        ("Huge", "enumerator 1", "`Top = 18446744073709551615`", "`Top = 9223372036854775807`"),
        ("Kind", "the kind", "struct or class", "union"),
        ("MemberPointer", "member 1", "`int Base::* member`", "`int Other::* member`"),
        ("Negative", "enumerator 1", "`Low = -1`", "`Low = -2`"),
        ("Passed", "the type", "passed by reference", "passed by value"),
        ("Slots", "virtual method 1", "`open` in slot 0", "`close` in slot 0"),
        ("Underlying", "the underlying type", "`int`", "`unsigned int`"),
    ] {
        let expected = (name.to_owned(), format!("{subject} is {first} in a.o but {second} in b.o"));
        assert!(found.contains(&expected), "{expected:?} is not in {found:#?}");
    }
}

#[test]
fn modules_that_agree_share_a_variant() {
    let build = Build::new();
    for (unit, member) in [("a", "int"), ("b", "float"), ("c", "int"), ("d", "char")] {
        build.edit(&format!("{unit}.cpp"), &format!("struct S {{ {member} m; }} {unit};"), THIN);
    }
    build.link("a.o b.o c.o d.o");
    let conflict = &build.json("odr")["conflicts"][0];
    assert_eq!(column(&conflict["definitions"], "module"), ["a.o", "c.o", "b.o", "d.o"]);
    assert_eq!(column(&conflict["definitions"], "variant"), ["1", "1", "2", "3"]);
    assert!(conflict["further_differences"][0].as_str().unwrap().contains("`char m` in d.o"));
}

#[test]
fn accepted_names_are_silenced_however_the_file_was_saved() {
    let build = linked("same-size");
    build.project.write("some.txt", "# Known.\ngeo::Span\nCell  # since 2.0\n\nGone\n");
    build.project.write("saved on windows é.txt", "\u{feff}geo::Span\r\n# Known.\r\nCell\r\nGone\r\n");
    let answer = build.json("odr --accept some.txt");
    assert_eq!(column(&answer["conflicts"], "name"), ["Node"]);
    assert_eq!(answer["accepted"], json!(["Cell", "geo::Span"]));
    assert_eq!(answer["needlessly_accepted"], json!(["Gone"]));
    assert_eq!(Reply::of(build.command("odr --json --accept").arg("saved on windows é.txt")).json(), answer);

    build.project.write("rest.txt", "Node");
    assert_eq!(build.ask("odr --accept some.txt").status, 1);
    assert_eq!(build.ask("odr --accept some.txt --accept rest.txt").status, 0);
    assert_eq!(build.ask("odr --accept missing.txt").status, 2);
}

#[test]
fn modules_without_types_are_never_passed_as_clean() {
    let build = Build::of_case("macro-layout");
    build.compile("a.cpp", "-O2 -flto=thin");
    build.compile("b.cpp", "-O2 -flto=thin -gline-tables-only");
    build.edit("c.cpp", "struct Own { int o; } own;", THIN);
    build.link("a.o b.o c.o");
    let answer = build.json("odr");
    assert_eq!(answer["checked"], 1);
    assert_eq!(column(&answer["unchecked"], "reason"), ["no-debug-info", "line-tables-only"]);
    for question in ["odr", "debug-info", "debug-info Own"] {
        let reply = build.ask(question);
        assert_eq!(reply.status, 0);
        assert!(reply.output.contains("1 module unchecked, built without -g: a.o"), "{}", reply.output);
    }
    assert_eq!(build.ask("odr --deny-unchecked").status, 1);

    build.link("a.o b.o");
    let reply = build.ask("odr");
    assert_eq!(reply.status, 2);
    assert!(!reply.output.contains("no ODR conflict"), "{}", reply.output);
}

#[test]
fn paths_may_hold_spaces_and_accents() {
    let build = Build::new();
    for (unit, member) in [("é a", "int"), ("é b", "long")] {
        let source = format!("mes sources/{unit}.cpp");
        build.project.write(&source, format!("\u{feff}\r\nstruct Größe {{ {member} m; }} {member}_one;\r\n"));
        let mut clang = build.project.command(tools::CLANG);
        tools::run(clang.args(["-c", "-g", "-flto=thin", &source, "-o", &format!("{member}.o")])).unwrap();
    }
    build.link("int.o long.o");
    let output = build.ask("odr").output;
    assert!(output.starts_with("mes sources/é a.cpp:2: error: `Größe` has 2 different"), "{output}");
}

#[test]
fn a_function_shows_what_becomes_of_each_copy() {
    let expected = "\
function tally(int) at tally.h:1
  survives with its function in 1 module: b.o
  survives without a function, as inlined code or as a scope, in 1 module: a.o
  retains argument n (line 1)
  retains variable acc (line 3)
  imported into b.o from a.o, with first(int)

local types that another copy of their function uses:
  tally(int)::Acc
    lies in the copy from a.o
    and is used by the copy in b.o
    its scope is displaced: the function that prevails is from b.o
";
    assert_eq!(linked("local-type-hazard").ask("debug-info tally").output, expected);
}
