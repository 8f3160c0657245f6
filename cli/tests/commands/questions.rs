//! What the answers say. The numbers follow from LLVM's rules: a limit of 100, times 0.7 for each call.

use serde_json::json;
use thindb_testkit::{PROFILE_SUMMARY, Producer};

use crate::build::{Build, LINK, assert_says, attempt, strings};

#[test]
fn why_imported_gives_the_chain_with_its_numbers() {
    let build = Build::linked();
    build.set_header_size(70);
    let answer = build.json("why-imported parse_header --into main.o");
    assert_eq!(strings(&answer["imports"], "into"), ["main.o"]);
    let import = &answer["imports"][0];
    assert_eq!((&import["from"], &import["kind"]), (&json!("header.o"), &json!("definition")));
    let edges = import["chain"].as_array().unwrap().iter();
    let fields = ["caller", "callee", "hotness", "threshold", "instructions"];
    assert_eq!(
        json!(edges.map(|edge| fields.map(|field| &edge[field])).collect::<Vec<_>>()),
        json!([
            ["main", "read_request", "unknown", 100, 20],
            ["read_request", "parse_header", "unknown", 70, 70]
        ])
    );
    assert_eq!(build.importers(), ["main.o", "request.o"]);
}

#[test]
fn why_not_imported_names_the_limit_that_lld_needs() {
    let build = Build::linked();
    assert_says(
        &build.ok("why-not-imported parse_header --into main.o"),
        &[
            "parse_header is not imported into main.o: 134 instructions, limit 70 (100 x 0.7, reached through \
           read_request); -import-instr-limit=192 would import it",
        ],
    );
    let refusals = &build.json("why-not-imported parse_header")["refusals"];
    let fields = ["into", "reason", "threshold", "instructions"];
    assert_eq!(
        json!(
            refusals.as_array().unwrap().iter().map(|it| fields.map(|field| &it[field])).collect::<Vec<_>>()
        ),
        json!([["main.o", "TooLarge", 70, 134], ["request.o", "TooLarge", 100, 134]])
    );
    for (limit, sources) in [(191, "request.o\n"), (192, "header.o\nrequest.o\n")] {
        build.lld(&format!("{} --thinlto-emit-imports-files -mllvm -import-instr-limit={limit}", &LINK[3..]));
        assert_eq!(build.read("main.o.imports"), sources.as_bytes());
    }
}

#[test]
fn each_reason_is_the_one_that_llvm_prints() {
    let build = Build::empty();
    build.write(
        "library.c",
        "__attribute__((noinline)) int outlined(void) { return 1; }
         __attribute__((weak)) int replaceable(void) { return 2; }
         __attribute__((used, section(\"pinned\"))) static int pinned;
         int tied(void) { return pinned++; }
         int confused = 4;",
    );
    build.write(
        "main.c",
        "int outlined(void), replaceable(void), tied(void), confused(void);
         int main(void) { return outlined() + replaceable() + tied() + confused(); }",
    );
    for source in ["main.c", "library.c"] {
        build.compile(Producer::Clang22, source, "-O2 -flto=thin");
    }
    build.ok("ld --thinlto-index-only --entry=main main.o library.o");
    let options = "--thinlto-index-only --entry=main main.o library.o -mllvm -print-import-failures";
    let printed = attempt(&mut build.using(thindb_testkit::tools::LLD, options)).stderr;
    for (symbol, reason) in [
        ("outlined", "NoInline"),
        ("replaceable", "InterposableLinkage"),
        ("tied", "NotEligible"),
        ("confused", "GlobalVar"),
    ] {
        assert_says(&printed, &[&format!("({symbol}): Reason = {reason}")]);
        assert_eq!(
            strings(&build.json(&format!("why-not-imported {symbol}"))["refusals"], "reason"),
            [reason]
        );
    }
}

#[test]
fn a_hot_call_shows_its_multiplier() {
    let build = Build::compiled();
    let main = "target triple = \"x86_64-pc-linux-gnu\"
        declare void @parse_header()
        define void @main() !prof !{!\"function_entry_count\", i64 1} {
          call void @parse_header(), !prof !{!\"branch_weights\", i32 5000}
          ret void
        }";
    build.write("main.ll", format!("{main}\n{PROFILE_SUMMARY}"));
    build.compile(Producer::Clang22, "main.ll", "-O0 -flto=thin");
    build.ok(LINK);
    assert_says(
        &build.ok("why-imported parse_header"),
        &["134 instructions, limit 1000 (100 x 10, a hot call)"],
    );
    assert_eq!(build.json("why-imported parse_header")["imports"][0]["chain"][0]["hotness"], "hot");
}

#[test]
fn declarations_are_marked() {
    let build = Build::compiled();
    build.ok(&format!("{LINK} -mllvm -import-declaration"));
    assert_eq!(strings(&build.json("why-imported parse_header")["imports"], "kind"), ["declaration"; 2]);
    assert_eq!(strings(&build.json("why-not-imported parse_header")["refusals"], "reason"), ["TooLarge"; 2]);
    assert_says(
        &build.ok("imports main.o"),
        &["parse_header (134 instructions) [declaration]", "read_request (20 instructions)\n"],
    );
    assert_says(
        &build.ok("exports header.o"),
        &["parse_header: imported by main.o and request.o [declaration]"],
    );
}

#[test]
fn exports_include_what_imported_code_refers_to() {
    let build = Build::compiled();
    build.sketch("request", &[("read_request", 20, &["helper"]), ("internal helper", 200, &[])]);
    build.ok(LINK);
    let exports = &build.json("exports request.o")["exports"];
    assert_eq!(strings(exports, "name"), ["helper", "read_request"]);
    assert_eq!((&exports[0]["promoted"], &exports[0]["importers"]), (&json!(true), &json!([])));
    assert_eq!(exports[1]["importers"], json!(["main.o"]));
}

#[test]
fn why_live_gives_the_chain_from_a_root_or_the_dead_users() {
    let build = Build::linked();
    let answer = build.json("why-live parse_header");
    assert_eq!(strings(&answer["chain"], "name"), ["main", "read_request", "parse_header"]);
    assert_says(answer["root"].as_str().unwrap(), &["entry"]);
    assert_eq!(build.json("why-live format_line")["live"], false);
    assert_says(&build.ok("why-live format_line"), &["format_line is dead", "log_request"]);
    assert_says(
        &build.ok("why-not-imported format_line"),
        &["log_request in request.o uses format_line, but is dead"],
    );
}

#[test]
fn an_unreached_symbol_is_explained() {
    let build = Build::linked();
    assert_says(&build.ok("why-imported parse_header --into header.o"), &["header.o has its own definition"]);
    assert_says(
        &build.ok("why-imported read_request --into header.o"),
        &["neither the live code of header.o"],
    );
}

#[test]
fn builds_that_cannot_import_get_the_flags_named() {
    let build = Build::empty();
    build.write("main.c", "int answer(void); int main(void) { return answer(); }");
    build.write("answer.c", "int answer(void) { return 42; }");
    build.compile(Producer::Clang22, "main.c", "-O2 -flto=thin");
    for (flags, link_flags, advice) in [
        ("-O0 -flto=thin", "", ["-O0", "-O2"]),
        ("-O2", "", ["answer.o, which is native", "-flto=thin"]),
        ("-O2 -flto", "", ["full LTO", "-flto=thin"]),
        ("-O2 -flto=thin", "--lto-O0", ["--lto-O0", "-O2"]),
    ] {
        build.compile(Producer::Clang22, "answer.c", flags);
        build.ok(&format!("ld --thinlto-index-only --entry=main main.o answer.o {link_flags}"));
        assert_says(&build.ok("why-imported answer"), &advice);
        assert_says(&build.ok("why-not-imported answer --into main.c"), &advice);
    }
}

#[test]
fn a_link_without_bitcode_leaves_nothing_behind() {
    let build = Build::empty();
    build.write("main.c", "int main(void) { return 0; }");
    build.compile(Producer::Clang22, "main.c", "-O2");
    build.ok("ld --entry=main main.o -o app");
    assert!(build.path().join("app").exists() && !build.path().join(".thindb").exists());
    assert_says(
        &attempt(build.thindb("why-imported main").env("THINDB_DIR", ".thindb")).stderr,
        &["-flto=thin"],
    );
}

#[test]
fn a_link_that_lld_decides_says_why_it_has_no_answer() {
    let build = Build::compiled();
    let outcome =
        attempt(build.thindb(&format!("{LINK} -mllvm -import-cutoff=1")).env_remove("THINDB_STRICT"));
    assert_eq!((outcome.status, outcome.stderr.lines().count()), (Some(0), 1), "{}", outcome.stderr);
    assert_says(&build.refusal("why-imported parse_header"), &["-import-cutoff"]);
    assert_eq!(build.json("status")["links"][0]["modules"], 0);
}

#[test]
fn links_are_picked_by_name_and_the_latest_is_the_default() {
    let build = Build::linked();
    build.ok(&format!("{LINK} -o eager -mllvm -import-instr-limit=500"));
    assert_eq!(strings(&build.json("status")["links"], "name"), ["eager", "app"]);
    assert_eq!(build.importers(), ["main.o", "request.o"]);
    assert_eq!(build.json("why-imported parse_header --link app")["imports"], json!([]));
    assert_says(&build.refusal("imports main.o --link other"), &["app, eager"]);
}

#[test]
fn verify_agrees_after_edits() {
    let build = Build::linked();
    build.set_header_size(10);
    assert_eq!(build.json("verify")["differences"], json!([]));
}

#[test]
fn verify_reports_an_lld_that_decides_otherwise() {
    let build = Build::linked();
    build.write("eager-lld", "#!/bin/sh\nexec ld.lld-22 \"$@\" -mllvm -import-instr-limit=500\n");
    build.run("chmod", "+x eager-lld");
    let outcome = attempt(build.thindb("verify").env("THINDB_LLD", "./eager-lld"));
    assert_eq!(outcome.status, Some(1), "{}", outcome.stderr);
    assert_says(&outcome.stdout, &["main.o differs from lld", "request.o differs from lld"]);
}

#[test]
fn a_caller_that_cannot_import_gets_the_flag_named() {
    let build = Build::empty();
    build.write("main.c", "int answer(void); int main(void) { return answer(); }");
    build.sketch("answer", &[("answer", 2, &[])]);
    for flags in ["-O2", "-O2 -flto"] {
        build.compile(Producer::Clang22, "main.c", flags);
        build.ok("ld --thinlto-index-only --entry=main main.o answer.o");
        assert_says(&build.ok("why-not-imported answer"), &["main.o", "-flto=thin"]);
    }
}

#[test]
fn an_older_lld_gets_the_index_files_of_its_own_bitcode() {
    let build = Build::empty();
    build.write("main.c", "int main(void) { return 0; }");
    build.compile(Producer::Clang19, "main.c", "-O2 -flto=thin");
    let mut link = build.thindb("ld --thinlto-index-only --entry=main main.o");
    let link = attempt(link.env("THINDB_LLD", "ld.lld-19").env_remove("THINDB_STRICT"));
    assert_says(&link.stderr, &["lld 19", "22"]);
    build.run(Producer::Clang19.program(), "-c -x ir main.o -fthinlto-index=main.o.thinlto.bc -o native.o");
    assert_says(&build.refusal("imports main.o"), &["lld 19"]);
}

#[test]
fn a_refusal_names_the_first_of_the_smallest_among_many_copies() {
    let build = Build::empty();
    build.sketch("main", &[("main", 3, &["shared"])]);
    let copy = |module, size| build.sketch(&format!("m{module}"), &[("weak_odr shared", size, &[])]);
    [150, 130, 120, 150, 120, 120, 130].into_iter().enumerate().for_each(|(module, size)| copy(module, size));
    build.ok("ld --thinlto-index-only --entry=main -o app main.o m0.o m1.o m2.o m3.o m4.o m5.o m6.o");
    let nearest = || {
        let refusal = &build.json("why-not-imported shared")["refusals"][0];
        json!([refusal["from"], refusal["instructions"], refusal["sufficient_limit"]])
    };
    assert_eq!(nearest(), json!(["m2.o", 120, 120]));
    copy(2, 140);
    assert_eq!(nearest(), json!(["m4.o", 120, 120]));
    copy(6, 101);
    assert_eq!(nearest(), json!(["m6.o", 101, 101]));
}
