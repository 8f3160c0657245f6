//! Winners, surviving subprograms, retained nodes, hazards and receivers.

use serde_json::json;

use crate::build::{Build, THIN, column};

#[test]
fn the_first_definition_wins() {
    let build = Build::of_case("clean-lookalikes");
    build.compile("a.cpp b.cpp", THIN);
    for order in [["a.o", "b.o"], ["b.o", "a.o"]] {
        build.link(&order.join(" "));
        let shape = &build.json("debug-info Shape")["types"][0];
        assert_eq!((&shape["winner"], &shape["definitions"]), (&json!(order[0]), &json!(order)));
        let opaque = &build.json("debug-info Opaque")["types"][0];
        assert_eq!((&opaque["winner"], &opaque["declarations"]), (&json!("a.o"), &json!(["b.o"])));
        let helpers = build.json("debug-info Helper");
        assert_eq!(helpers["types"], json!([]));
        assert_eq!(column(&helpers["unmerged_types"], "bytes"), ["4", "16"]);
    }
}

#[test]
fn a_class_does_not_complete_a_struct() {
    let build = Build::new();
    build.edit("a.cpp", "struct K; K *a;", THIN);
    build.edit("b.cpp", "class K { int k; } b;", THIN);
    build.link("a.o b.o");
    let merged = &build.json("debug-info K")["types"][0];
    assert_eq!(merged["winner"], "a.o");
    assert_eq!((&merged["is_complete"], &merged["split_off"]), (&json!(false), &json!(["b.o"])));
    assert_eq!(build.agreement_with_llvm_link("a.o b.o").winners, 1);
}

#[test]
fn a_copy_that_only_dropped_code_needs_never_wins() {
    let build = Build::of_case("lazy-linking");
    build.compile("a.cpp b.cpp c.cpp", "-O0 -g -flto=thin");
    for (order, winner) in [("b.o a.o c.o", "b.o"), ("c.o b.o a.o", "c.o"), ("a.o b.o c.o", "c.o")] {
        build.link(order);
        assert_eq!(build.json("debug-info Scratch")["types"][0]["winner"], winner, "{order}");
        build.agreement_with_llvm_link(order);
    }
    assert_eq!(
        column(&build.json("debug-info hook")["subprograms"][0]["copies"], "survives"),
        ["false", "true"]
    );
    build.link("a.o b.o");
    assert_eq!(build.json("debug-info Scratch")["types"][0]["winner"], json!(null));
}

#[test]
fn a_function_without_debug_info_displaces_one_with() {
    let build = Build::of_case("lazy-linking");
    build.compile("a.cpp", "-O0 -flto=thin");
    build.compile("b.cpp", "-O0 -g -flto=thin");
    build.link("a.o b.o");
    assert_eq!(column(&build.json("debug-info outer")["subprograms"][0]["copies"], "survives"), ["false"]);
    build.agreement_with_llvm_link("a.o b.o");
}

#[test]
fn a_static_function_of_a_header_survives_in_each_unit() {
    let build = Build::of_case("static-in-header");
    for flags in ["-flto=thin", "-flto", "-flto=thin -fstandalone-debug", "-flto -fstandalone-debug"] {
        build.compile("a.cpp", &format!("-O0 -g {flags}"));
        build.compile("b.cpp", &format!("-O2 -g {flags}"));
        for order in ["a.o b.o", "b.o a.o"] {
            build.link(order);
            let groups = &build.json("debug-info clamp")["subprograms"];
            assert_eq!(column(groups, "name"), ["clamp(int)"]);
            assert_eq!(column(&groups[0]["copies"], "module").join(" "), order);
            assert_eq!(column(&groups[0]["copies"], "survives"), ["true", "true"]);
            assert_eq!(groups[0]["retained"], json!(["value", "limit", "limit"]));
            assert_eq!(column(&groups[0]["retained_nodes"], "modules"), [r#"["b.o"]"#; 3]);
            // These two share a linkage name and a line, and nothing else.
            assert_eq!(column(&build.json("debug-info helper")["subprograms"], "name"), ["helper(int)"; 2]);
            build.agreement_with_llvm_link(order);
        }
    }
}

#[test]
fn retained_nodes_are_the_union_over_all_copies() {
    let build = Build::new();
    let header = "inline int f(int n) {\n int shared = n * n;\n int NAME = shared + n;\n return NAME; }\n";
    build.project.write("f.h", header);
    build.edit("a.cpp", "#define NAME left\n#include \"f.h\"\nint a(int n) { return f(n); }", THIN);
    build.edit("b.cpp", "#define NAME right\n#include \"f.h\"\nint b(int n) { return f(n); }", THIN);
    build.link("a.o b.o");
    let group = &build.json("debug-info _Z1fi")["subprograms"][0];
    assert_eq!(group["retained"], json!(["n", "shared", "left", "right"]));
    let both = r#"["a.o","b.o"]"#;
    assert_eq!(column(&group["retained_nodes"], "modules"), [both, both, r#"["a.o"]"#, r#"["b.o"]"#]);
}

#[test]
fn a_local_type_is_displaced_when_its_first_module_only_inlines() {
    let build = Build::of_case("local-type-hazard");
    for flags in [THIN, "-O2 -g -flto -fstandalone-debug"] {
        build.compile("a.cpp b.cpp", flags);
        for (first, second, displaced_by) in [("a.o", "b.o", Some("b.o")), ("b.o", "a.o", None)] {
            build.link(&format!("{first} {second}"));
            let answer = build.json("debug-info tally(int)");
            assert_eq!(column(&answer["subprograms"][0]["copies"], "survives"), ["true", "true"]);
            let hazard = json!({
                "name": "tally(int)::Acc", "function": "tally(int)", "scope": first, "users": [second],
                "displaced": displaced_by.is_some(), "displaced_by": displaced_by,
            });
            assert_eq!(answer["hazards"], json!([hazard]));
        }
    }
}

/// The oracle is the module that lld's backend has once it has imported.
#[test]
fn an_import_carries_subprograms_and_cuts_types_down() {
    let build = Build::new();
    let library = "struct Part { int weight; }; struct Whole { Part part; };\n\
        static int twice(int n) { return 2 * n; }\n\
        int weigh(void *it) { Whole *whole = (Whole *)it; return twice(whole->part.weight); }";
    build.edit("library.cpp", library, &format!("{THIN} -fvisibility=hidden"));
    build.edit("user.cpp", "int weigh(void *); int use(void *it) { return weigh(it); }", THIN);
    build.link("user.o library.o");
    let receiver =
        |kind| json!([{ "into": "user.o", "from": "library.o", "through": "weigh(void*)", "kind": kind }]);
    assert_eq!(build.json("debug-info twice")["subprograms"][0]["receivers"], receiver("definition"));
    assert_eq!(build.json("debug-info Whole")["types"][0]["receivers"], receiver("declaration"));
    assert_eq!(build.json("debug-info Part")["types"][0]["receivers"], json!([]));

    build.project.lld("-shared user.o library.o -o lld.so --save-temps=import");
    let imported = build.project.run(thindb_testkit::tools::LLVM_DIS, "user.o.3.import.bc -o -");
    let node = |name: &str| imported.lines().find(|line| line.contains(&format!("name: \"{name}\"")));
    assert!(node("twice").is_some_and(|it| it.contains("DISPFlagDefinition")));
    assert!(node("Whole").is_some_and(|it| it.contains("DIFlagFwdDecl")));
    assert_eq!(node("Part"), None);
}

#[test]
fn the_overview_counts_duplicates_by_type_and_header() {
    let build = Build::of_case("macro-layout");
    build.compile("a.cpp b.cpp", THIN);
    build.edit("c.cpp", "#include \"conn.h\"\nPoint pc; struct Own { int o; } own;", THIN);
    build.link("a.o b.o c.o");
    let overview = build.json("debug-info");
    let totals =
        ["types", "type_definitions", "conflicts", "subprograms"].map(|name| &overview["totals"][name]);
    assert_eq!(totals, [4, 8, 2, 1]);
    assert_eq!(column(&overview["most_duplicated"], "name"), ["Point", "Conn", "Level"]);
    let header = build.project.path().join("conn.h");
    assert_eq!(overview["headers"], json!([{ "file": header, "types": 3, "duplicates": 4 }]));
    assert!(build.ask("debug-info").output.contains("       3  Point at conn.h:13\n"));
}

#[test]
fn an_unknown_name_suggests_near_ones() {
    let build = Build::of_case("same-size");
    build.compile("a.cpp b.cpp", THIN);
    build.link("a.o b.o");
    let reply = build.ask("debug-info Spann");
    assert_eq!(reply.status, 2);
    assert!(reply.errors.contains("did you mean:\n  geo::Span"), "{}", reply.errors);
}
