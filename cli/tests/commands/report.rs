//! The report, as Chromium shows it.

use std::collections::HashMap;

use thindb_testkit::tools;

use crate::build::{Build, LINK, assert_says};

/// The text of each part, after choosing a module and searching for a symbol.
fn browse(build: &Build, module: &str, symbol: &str) -> HashMap<String, String> {
    assert_eq!(build.ok("report"), "wrote thindb-report.html\n");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/browse.mjs");
    let shown = tools::run(build.command("node").args([script, "thindb-report.html", module, symbol]));
    serde_json::from_str(&shown.unwrap()).unwrap()
}

#[test]
fn each_section_shows_its_facts() {
    let build = Build::compiled();
    build.source("a.cpp", "struct Point { int x; }; Point a;", "-g");
    build.source("b.cpp", "struct Point { long x; }; Point b;", "-g");
    let link = format!("{} a.o b.o", LINK.replace("--thinlto-index-only", ""));
    build.ok(&link);
    build.sketch("request", &[("read_request", 21, &["parse_header"])]);
    build.ok(&link);
    build.ok("daemon stop");

    let shown = browse(&build, "requ", "PARSE head");
    assert_says(&shown["caption"], &["1 pair "]);
    assert_says(
        &shown["module"],
        &["request.ll", "Imported by 1 module", "main.ll\t1", "Imports from 0 modules"],
    );
    assert_eq!(shown["clicked"], "a.cpp");
    assert_says(&shown["hot-spots"], &["read_request", "CPU time"]);
    // It is 34 over the limit in `request.o`, and both callers refuse it.
    assert_says(&shown["near-misses"], &["parse_header", "header.ll\t134\t100\t34\t2"]);
    let rebuilds =
        ["2 of 5 objects rebuilt", "main.ll\timports read_request from request.o", "5 of 5 objects rebuilt"];
    assert_says(&shown["links"], &rebuilds);
    assert_says(&shown["odr"], &["1 conflict", "Point", "a.cpp:1", "b.cpp:1"]);
    assert_says(&shown["found"], &["1 of 6 symbols", "parse_header", "134\tlive, not imported"]);
}

#[test]
fn names_stay_text() {
    let build = Build::empty();
    let name = "</script><!--<img/src=x/onerror=document.body.remove()>";
    build.sketch("main", &[("main", 2, &[name])]);
    build.sketch("<i>", &[(name, 200, &[])]);
    build.ok("ld --thinlto-index-only --entry=main -o <b>app main.o <i>.o");

    let shown = browse(&build, "main", "img");
    assert_eq!((&*shown["title"], &*shown["clicked"]), ("ThinLTO in <b>app", "<i>.ll"));
    assert_says(&shown["near-misses"], &[name, "<i>.ll"]);
    assert_says(&shown["found"], &[name, "<i>.ll"]);
}

#[test]
fn it_does_not_write_through_a_link_that_came_with_a_checkout() {
    let build = Build::linked();
    build.write("notes", "mine");
    std::os::unix::fs::symlink("notes", build.path().join("thindb-report.html")).unwrap();
    assert_says(&build.refusal("report"), &["thindb-report.html is a symbolic link"]);
    assert_eq!(build.read("notes"), b"mine");
}
