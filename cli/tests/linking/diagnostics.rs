//! Warnings, errors and exit status.

use thindb_testkit::tools;

use crate::build::{Build, THINDB_LD, fail, succeed};

const OBJECTS: &str = "main.o value.o";

#[test]
fn a_backends_warning_comes_on_every_link() {
    let build = Build::simple();
    build.source(
        "value.c",
        "int value(void) { __asm__ volatile(\".warning \\\"mind the gap\\\"\"); return 1; }",
    );
    assert!(succeed(&mut build.lld_linker(OBJECTS)).contains("mind the gap"));
    let first = build.link(OBJECTS);
    assert!(first.contains("warning: mind the gap"), "{first}");
    assert_eq!((build.link(OBJECTS), build.counts()), (first, [0, 2]));
    assert_eq!(build.link("main.o value.o -Wl,--no-warnings"), "");
    let fatal = "main.o value.o -Wl,--fatal-warnings";
    fail(&mut build.lld_linker(fatal));
    assert!(fail(&mut build.linker(fatal)).contains("mind the gap"));
}

#[test]
fn remarks_come_on_every_link() {
    let build = Build::simple();
    for _ in 0..2 {
        assert!(build.link("main.o value.o -Rpass=inline").contains("'value' inlined into 'main'"));
    }
}

#[test]
fn the_final_links_warning_comes_on_every_link() {
    let build = Build::simple();
    build.write("order", "absent\n");
    let arguments = "main.o value.o -Wl,--symbol-ordering-file=order";
    let expected = succeed(&mut build.lld_linker(arguments)).replace(tools::LLD, "ld.lld");
    assert!(expected.contains("no such symbol: absent"));
    assert_eq!([build.link(arguments), build.link(arguments)], [expected.as_str(); 2]);
}

#[test]
fn an_undefined_symbol_is_reported_as_by_lld() {
    let build = Build::simple();
    let arguments = ["main.o", "-e", "main", "-o", "app"];
    let expected = build.command(tools::LLD).args(arguments).output().unwrap();
    for _ in 0..2 {
        let found = build.tool(THINDB_LD).args(arguments).output().unwrap();
        let sorted_lines = |text: &[u8]| {
            let mut lines: Vec<_> =
                String::from_utf8_lossy(text).lines().map(|it| it.replace(tools::LLD, "ld.lld")).collect();
            lines.sort();
            lines
        };
        assert_eq!(
            (found.status.code(), sorted_lines(&found.stderr)),
            (Some(1), sorted_lines(&expected.stderr))
        );
        assert!(!build.path().join("app").exists());
    }
}

#[test]
fn a_failed_backend_fails_the_link_and_is_not_cached() {
    let build = Build::new();
    build.source("main.c", "int main(void) { __asm__ volatile(\"nonsense\"); }");
    for _ in 0..2 {
        let message = fail(&mut build.linker("main.o"));
        assert!(
            message.contains("invalid instruction mnemonic 'nonsense'")
                && message.contains("the backend of main.o"),
            "{message}"
        );
        assert_eq!(build.cached_objects().len(), 0);
    }
}

#[test]
fn an_empty_or_damaged_object_is_not_cached() {
    let build = Build::simple();
    for (contents, complaint) in [("", "wrote no object"), ("rubbish", "wrote a damaged object")] {
        let script = format!(
            "[ \"$1\" = -cc1 ] || exec {} \"$@\"\nfor output; do :; done\nprintf '{contents}' > \"$output\"",
            tools::CLANG
        );
        build.set("THINDB_CLANG", build.script("clang", &script));
        assert!(fail(&mut build.linker(OBJECTS)).contains(complaint));
        assert_eq!(build.cached_objects().len(), 0);
    }
}
