//! Which types are in conflict. Each case lists them in its `conflicts.txt`.

use thindb_testkit::{Producer, tools};

use crate::build::{Build, THIN, column};

fn expected(build: &Build) -> Vec<String> {
    String::from_utf8(build.project.read("conflicts.txt")).unwrap().lines().map(str::to_owned).collect()
}

/// `containers` holds the types that GCC may name as well, each with the root cause that explains it.
fn check(case: &str, containers: &[(&str, &str)]) {
    let build = Build::of_case(case);
    let expected = expected(&build);
    for flags in
        ["-O2 -flto=thin", "-O0 -flto", "-O2 -flto -fstandalone-debug", "-O0 -flto=thin -fstandalone-debug"]
    {
        build.compile("a.cpp b.cpp", &format!("-g {flags}"));
        for order in ["a.o b.o", "b.o a.o"] {
            build.link(order);
            assert_eq!(build.conflicts(), expected, "{flags}, {order}");
            build.agreement_with_llvm_link(order);
        }
    }

    let warned = types_that_gcc_warns_of(&build);
    assert_eq!(warned.is_empty(), expected.is_empty(), "GCC warns of {warned:?}");
    for name in &warned {
        let cause =
            containers.iter().find(|(container, _)| container == name).map_or(&**name, |&(_, cause)| cause);
        // GCC leaves out scopes.
        assert!(expected.iter().any(|it| it.rsplit("::").next() == Some(cause)), "only GCC warns of {name}");
    }
}

fn types_that_gcc_warns_of(build: &Build) -> Vec<String> {
    let mut gcc = build.project.command("g++");
    let output = tools::attempt(gcc.args(["-flto", "-Wodr", "a.cpp", "b.cpp"]).env("LC_ALL", "C")).unwrap();
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{warnings}");
    let name =
        |line: &str| Some(line.split_once("type '")?.1.split('\'').next()?.rsplit(' ').next()?.to_owned());
    warnings.lines().filter(|line| line.ends_with("[-Wodr]")).filter_map(name).collect()
}

#[test]
fn a_macro_changes_a_layout() {
    check("macro-layout", &[]);
}

#[test]
fn equal_sizes_hide_nothing() {
    check("same-size", &[]);
}

#[test]
fn every_kind_of_difference_is_found() {
    check("every-difference", &[("HoldsRenamed", "Renamed"), ("Box", "Lid")]);
}

#[test]
fn lookalikes_are_clean() {
    check("clean-lookalikes", &[]);
}

#[test]
fn harmless_differences_are_clean() {
    check("harmless-differences", &[]);
}

#[test]
fn a_local_type_in_two_modules_is_clean() {
    check("local-type-hazard", &[]);
}

#[test]
fn releases_of_clang_are_compared_with_each_other() {
    for case in ["every-difference", "harmless-differences"] {
        let build = Build::of_case(case);
        for (first, second) in
            [(Producer::Clang16, Producer::Clang22), (Producer::Clang19, Producer::Clang16)]
        {
            build.project.compile(first, "a.cpp", &format!("{THIN} -fPIC"));
            build.project.compile(second, "b.cpp", &format!("{THIN} -fPIC"));
            build.link("a.o b.o");
            assert_eq!(build.conflicts(), expected(&build), "{first:?} and {second:?}");
            build.agreement_with_llvm_link("a.o b.o");
        }
    }
}

#[test]
fn mixed_standards_and_compilers_raise_no_alarm() {
    let build = Build::of_case("mixed-standards");
    let units = [
        (Producer::Clang16, "-std=c++11 -O0 -fstandalone-debug"),
        (Producer::Clang19, "-std=c++17 -O1 -gomit-unreferenced-methods -gdwarf-4"),
        (Producer::Clang22, "-std=c++20 -O0 -fstandalone-debug -gsimple-template-names"),
    ];
    for (unit, (producer, flags)) in units.into_iter().enumerate() {
        let arguments = format!("-c library.cpp -o {unit}.o -DUNIT=unit{unit} -g -fPIC -flto=thin {flags}");
        build.project.run(producer.program(), &arguments);
    }
    build.link("0.o 1.o 2.o");
    assert_eq!(build.conflicts(), [""; 0]);
    assert_eq!(
        build.json("debug-info Shape")["types"][0]["definitions"],
        serde_json::json!(["0.o", "1.o", "2.o"])
    );
    assert!(build.agreement_with_llvm_link("0.o 1.o 2.o").winners > 100);
}

#[test]
fn c_and_rust_have_no_one_definition_rule() {
    let build = Build::new();
    build.edit("a.c", "struct state { int a; } a;", THIN);
    build.edit("b.c", "struct state { double b[2]; } b;", THIN);
    build.edit("c.cpp", "struct state { char c; } c;", THIN);
    for (unit, field) in [("d", "u8"), ("e", "u64")] {
        let source = format!(
            "pub struct State({field}); #[unsafe(no_mangle)] pub fn {unit}(it: Option<&State>) -> {field} {{ it.map_or(0, |it| it.0) }}"
        );
        build.project.write(format!("{unit}.rs"), source);
        let flags = format!(
            "--crate-type=lib --crate-name=same -Cmetadata={unit} -g -Clinker-plugin-lto --emit=obj={unit}.o"
        );
        build.project.rustc(&format!("{unit}.rs"), &flags);
    }
    build.link("a.o b.o c.o d.o e.o");
    assert_eq!(build.conflicts(), [""; 0]);
    // Namesakes come in the order of rustc's hashes.
    let mut types = build.json("debug-info same::State")["types"].take();
    types.as_array_mut().unwrap().sort_by_key(|it| it["definitions"].to_string());
    assert_eq!(column(&types, "bytes"), ["1", "8"]);
    assert_eq!(column(&build.json("debug-info state")["unmerged_types"], "bytes"), ["4", "16"]);
    build.agreement_with_llvm_link("a.o b.o c.o d.o e.o");
}

#[test]
fn a_module_without_a_summary_counts() {
    let build = Build::of_case("macro-layout");
    build.compile("a.cpp", THIN);
    build.project.run(tools::CLANG, "-g -fPIC -S -emit-llvm b.cpp");
    build.project.run("llvm-as-22", "b.ll -o b.o");
    build.link("a.o b.o");
    assert_eq!(build.conflicts(), expected(&build));
}

/// As with a class of a native library, whose key function no module holds.
#[test]
fn declarations_alone_can_conflict_in_size() {
    let build = Build::new();
    let source = |unit, member| {
        format!(
            "struct Keyed {{ virtual void key(); {member} m; }}; int {unit}(Keyed *it) {{ return it->m; }}"
        )
    };
    for flags in [THIN, "-O0 -g -flto=thin"] {
        build.edit("a.cpp", &source("a", "int"), flags);
        build.edit("b.cpp", &source("b", "long double"), "-O0 -g -flto=thin");
        build.link("a.o b.o");
        let conflict = &build.json("odr")["conflicts"][0];
        assert_eq!(conflict["difference"], "the size is 16 bytes in a.o but 32 bytes in b.o");
        assert_eq!(column(&conflict["definitions"], "is_declaration"), ["true", "true"]);
    }
}
