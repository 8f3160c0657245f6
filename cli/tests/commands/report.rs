//! The report, as Chromium shows it.

use thindb_testkit::tools;

use crate::build::{Build, LINK, assert_says};

/// The part of the document with this id once the script has run, at an address that ends in `fragment`.
fn page(build: &Build, fragment: &str) -> impl Fn(&str) -> String + use<> {
    let mut chromium = build.command(tools::CHROMIUM);
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--dump-dom",
    ]);
    chromium.args([
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--user-data-dir=profile",
    ]);
    // Chromium refuses to sandbox itself as root.
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let address = format!("file://{}/thindb-report.html#{fragment}", build.path().display());
    let document = tools::run(chromium.arg(address)).unwrap();
    move |id| {
        let (_, rest) = document.split_once(&format!("id=\"{id}\"")).unwrap();
        rest.split("</section>").next().unwrap().to_owned()
    }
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
    assert_eq!(build.ok("report"), "wrote thindb-report.html\n");

    let part = page(&build, "module=1&search=PARSE+head");
    assert_says(
        &part("module"),
        &["request.ll", "Imported by 1 module", "Imports from 0 modules", "#module=0"],
    );
    assert_says(&part("hot-spots"), &["read_request", "CPU time"]);
    // It is 34 over the limit of `request.o`, and both callers refuse it.
    assert_says(&part("near-misses"), &["parse_header", ">134<", ">100<", ">34<", ">2<"]);
    assert_says(
        &part("links"),
        &["2 of 5 objects rebuilt", "imports read_request from request.o", "5 of 5 objects rebuilt"],
    );
    assert_says(&part("odr"), &["1 conflict", "Point", "a.cpp:1", "b.cpp:1"]);
    assert_says(&part("found"), &["1 of 6 symbols", "parse_header", "live, not imported"]);
}

#[test]
fn names_stay_text() {
    let build = Build::empty();
    let name = "</script><!--<img/src=x/onerror=document.body.remove()>";
    build.sketch("main", &[("main", 2, &[name])]);
    build.sketch("<i>", &[(name, 200, &[])]);
    build.ok("ld --thinlto-index-only --entry=main -o <b>app main.o <i>.o");
    build.ok("report");

    let part = page(&build, "search=img");
    let escaped = name.replace('<', "&lt;").replace('>', "&gt;");
    assert_says(&part("title"), &["ThinLTO in &lt;b&gt;app"]);
    assert_says(&part("graph-caption"), &["0 pairs"]);
    for section in ["near-misses", "found"] {
        assert_says(&part(section), &[&format!(">{escaped}</code>"), ">&lt;i&gt;.ll</a>"]);
    }
}
