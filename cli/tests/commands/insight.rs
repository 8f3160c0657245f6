//! `impact`, `what-if`, Graphviz output and completions.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use thindb_testkit::tools;

use crate::build::{Build, LINK, assert_says, strings};

fn backends(build: &Build, target: &str) -> Vec<String> {
    let answer = build.json(&format!("impact {target}"));
    let reasons = strings(&answer["backends"], "reason");
    strings(&answer["backends"], "module")
        .iter()
        .zip(reasons)
        .map(|(module, why)| format!("{module} {why}"))
        .collect()
}

#[test]
fn an_edit_reaches_its_module_and_those_that_import_the_code() {
    let build = Build::linked();
    assert_eq!(backends(&build, "read_request"), ["main.o imports", "request.o defines"]);
    assert_eq!(backends(&build, "log_request"), ["request.o defines"]);
    assert_eq!(backends(&build, "request.o"), ["main.o imports", "request.o defines"]);
    assert_eq!(backends(&build, "header.o"), ["header.o defines"]);
    build.set_header_size(10);
    assert_eq!(backends(&build, "header.o"), ["main.o imports", "request.o imports", "header.o defines"]);
    assert_says(&build.refusal("impact parse_heder"), &["no symbol", "parse_header"]);
    assert_says(&build.refusal("impact heder.o"), &["no module", "header.o"]);
}

#[test]
fn without_a_measurement_the_cost_is_in_instructions() {
    let build = Build::linked();
    // `main.o` compiles its own 3 and the imported 20, and `request.o` its live 20.
    let cost = json!({ "backends": 2, "seconds": null, "unmeasured": 2, "instructions": 43 });
    assert_eq!(build.json("impact read_request")["cost"], cost);
    assert_says(
        &build.ok("impact read_request"),
        &["2 of 3 backends: 43 of 177 instructions", "no time has been measured"],
    );
    let spots = build.json("impact");
    assert_eq!(strings(&spots["modules"], "module"), ["header.o", "request.o", "main.o"]);
    assert_eq!(strings(&spots["functions"], "name"), ["read_request"]);
}

#[test]
fn a_whole_link_measures_each_backend() {
    let build = Build::compiled();
    build.ok(&LINK.replace("--thinlto-index-only", ""));
    build.ok("daemon stop");
    let answer = build.json("impact read_request");
    let times: Vec<f64> =
        answer["backends"].as_array().unwrap().iter().flat_map(|it| it["seconds"].as_f64()).collect();
    assert!(times.len() == 2 && times.iter().all(|&time| time > 0.0), "{answer}");
    assert!((answer["cost"]["seconds"].as_f64().unwrap() - times.iter().sum::<f64>()).abs() < 1e-9);
    assert_says(&build.ok("impact"), &["the whole link runs about"]);
}

#[test]
fn it_foretells_the_backends_of_the_next_link() {
    let build = Build::empty();
    let link = "ld --entry=main main.o other.o lib.o";
    let library = "int inner(int n) { return n * 7; }\nstatic int helper(int n) { return n ^ 9; }\n\
        int outer(int n) { return inner(n) + 1; }\nint spare(int n) { return helper(n); }";
    build.source(
        "main.c",
        "int outer(int), far(int); int main(int n, char **_) { return far(outer(n)); }",
        "-g",
    );
    build.source(
        "other.c",
        "int spare(int); __attribute__((noinline)) int far(int n) { return spare(n); }",
        "-g",
    );
    // Both functions reach other modules only inside those that the compiler has inlined them into.
    for (function, old, new, importer) in
        [("inner", "* 7", "* 3", "main.o"), ("helper", "^ 9", "^ 5", "other.o")]
    {
        build.source("lib.c", library, "-g");
        build.ok(link);
        assert_eq!(
            strings(&build.json(&format!("impact {function}"))["backends"], "module"),
            [importer, "lib.o"]
        );
        build.source("lib.c", &library.replace(old, new), "-g");
        build.ok(link);
        assert_eq!(strings(&build.json("why-rebuilt")["rebuilt"], "module"), [importer, "lib.o"]);
    }
}

/// Pairs of importer and source.
fn lld_imports(build: &Build, option: &str) -> BTreeSet<(String, String)> {
    let link = LINK.strip_prefix("ld").unwrap();
    build.lld(&format!("{link} --thinlto-emit-imports-files --thinlto-prefix-replace=;lld/ -mllvm {option}"));
    let sources = |module: &'static str| {
        let list = String::from_utf8(build.read(format!("lld/{module}.imports"))).unwrap();
        list.lines().map(|source| (module.to_owned(), source.to_owned())).collect::<Vec<_>>()
    };
    ["main.o", "request.o", "header.o"].into_iter().flat_map(sources).collect()
}

#[test]
fn what_if_agrees_with_lld_and_leaves_the_link_alone() {
    let build = Build::linked();
    let state = || (build.json("status"), build.json("imports main.o"), build.read("main.o.thinlto.bc"));
    let before = state();
    for limit in [5, 100, 134, 192] {
        let option = format!("-import-instr-limit={limit}");
        let (answer, pairs) = (build.json(&format!("what-if {option}")), lld_imports(&build, &option));
        // No module imports more than one function from another.
        assert_eq!(answer["after"]["imports"], pairs.len(), "{limit}");
        let fan_out = |source: &str| 1 + pairs.iter().filter(|pair| pair.1 == source).count();
        assert_eq!(answer["after"]["largest_fan_out"], fan_out("request.o").max(fan_out("header.o")));
    }
    let raised = build.json("what-if -Wl,-mllvm,-import-instr-limit=134 --link app");
    assert_eq!(
        raised["gained"],
        json!([{ "name": "parse_header", "instructions": 134, "into": ["request.o"] }])
    );
    assert_eq!(raised["fan_out"], json!([{ "module": "header.o", "before": 1, "after": 2 }]));
    assert_says(
        &build.ok("what-if -import-instr-limit=5"),
        &["no longer imported:\n  read_request (20 instructions) into main.o"],
    );
    assert_eq!(state(), before);

    assert_says(
        &build.refusal("what-if -import-instr-limit=many"),
        &["-import-instr-limit=many", "unsigned integer"],
    );
    assert_says(&build.refusal("what-if -unroll-count=2"), &["-unroll-count=2", "not modelled"]);
}

/// Each line of text that Graphviz draws.
fn drawn(build: &Build, question: &str) -> Vec<String> {
    build.write("graph.dot", build.ok(&format!("{question} --dot")));
    let graph: Value = serde_json::from_str(&build.run("dot", "-Tjson graph.dot")).unwrap();
    let parts =
        ["objects", "edges"].into_iter().flat_map(|kind| graph[kind].as_array().into_iter().flatten());
    let operations = parts.flat_map(|part| part["_ldraw_"].as_array().into_iter().flatten());
    operations.filter_map(|operation| Some(operation["text"].as_str()?.to_owned())).collect()
}

#[test]
fn graphviz_draws_chains_with_names_as_they_are() {
    let build = Build::linked();
    build.sketch(
        "request",
        &[("read_request", 20, &[r"a\22]\5CN&lt;<b>"]), (r"a\22]\5CN&lt;<b>", 2, &["parse_header"])],
    );
    let odd = r#"a"]\N&lt;<b>"#;
    let live = drawn(&build, "why-live parse_header");
    assert!(
        ["main", "read_request", odd, "parse_header"].iter().all(|name| live.iter().any(|it| it == name)),
        "{live:?}"
    );
    let imported = drawn(&build, &format!("why-imported {odd}"));
    assert_says(&imported.join("\n"), &[odd, "main.o", "2 instructions\nlimit 70 (100 x 0.7)"]);
    assert_says(
        &drawn(&build, "why-not-imported parse_header").join("\n"),
        &["not imported: 134 instructions"],
    );
    assert_eq!(drawn(&build, "why-live format_line"), ["format_line", "dead"]);
}

#[test]
fn bash_completes_commands_and_options() {
    let build = Build::empty();
    build.write("completions", build.ok("completions bash"));
    let complete = |words: &[&str]| {
        let script = r#". ./completions; COMP_WORDS=(thindb "$@"); COMP_CWORD=$#
            _thindb thindb "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        tools::run(build.command("bash").args(["-c", script, "bash"]).args(words)).unwrap()
    };
    assert_eq!(complete(&["why-not"]), "why-not-imported\n");
    assert_eq!(complete(&["why-imported", "--in"]), "--into\n");
}
