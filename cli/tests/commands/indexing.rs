//! `thindb index`, for users without a link line.

use thindb_testkit::Producer;

use crate::build::{Build, assert_says};

#[test]
fn a_folder_with_main_is_a_program() {
    let build = Build::compiled();
    build.write("teapot.obj", "v 0 0 0");
    build.run("ln", "-s nowhere dangling.o");
    assert_says(&build.ok("index ."), &["3 ThinLTO modules", "main is the root"]);
    assert_eq!(build.json("why-live format_line")["live"], false);
    assert_says(&build.ok("verify"), &["equal"]);
}

#[test]
fn archives_without_main_are_a_library() {
    let build = Build::compiled();
    build.archive("libhttp.a", &["request.o", "header.o"]);
    assert_says(&build.ok("index libhttp.a"), &["2 ThinLTO modules", "shared library"]);
    assert_eq!(build.json("why-imported format_line")["imports"].as_array().unwrap().len(), 1);
}

#[test]
fn an_indexed_folder_takes_in_new_files() {
    let build = Build::compiled();
    build.run("mv", "header.o header.later");
    build.ok("index .");
    assert_says(&build.ok("why-imported parse_header"), &["no ThinLTO module defines parse_header"]);
    build.ok("daemon stop");
    build.sketch("more/header", &[("parse_header", 10, &[])]);
    assert_eq!(build.importers(), ["main.o", "request.o"]);
}

#[test]
fn any_target_can_be_indexed() {
    for target in [
        "wasm32-unknown-unknown",
        "arm64-apple-macos",
        "x86_64-pc-windows-msvc",
        "nvptx64",
        "avr",
        "s390x-linux-gnu",
    ] {
        let build = Build::empty();
        build.write("main.c", "int parse_header(void); int main() { return parse_header(); }");
        build.write("header.c", "int parse_header(void) { return 1; }");
        for source in ["main.c", "header.c"] {
            build.compile(Producer::Clang22, source, &format!("-O2 -flto=thin --target={target} -w"));
        }
        build.ok("index main.o header.o");
        assert_eq!(build.importers(), ["main.o"], "{target}");
    }
}

#[test]
fn paths_without_bitcode_are_refused_with_the_cause() {
    let build = Build::empty();
    build.write("main.c", "int main(void) { return 0; }");
    build.compile(Producer::Clang22, "main.c", "-O2");
    assert_says(&build.refusal("index main.o"), &["-flto=thin"]);
    assert_says(&build.refusal("index missing.o"), &["missing.o"]);
}
