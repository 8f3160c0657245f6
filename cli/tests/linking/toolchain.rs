//! Finding the tools, and handing over what they cannot do.

use std::env;
use std::os::unix::fs::symlink;

use crate::build::{Build, THINDB_LD, fail, succeed};
use thindb_testkit::{Producer, tools};

/// Strictly it is an error, and otherwise lld links it after one line that names the cause.
fn assert_handed_over(build: &Build, arguments: &str, cause: &str) {
    let error = fail(&mut build.linker(arguments));
    assert!(error.contains(cause), "{error}");
    let note = succeed(build.linker(arguments).env_remove("THINDB_STRICT"));
    assert!(
        note.lines().next().is_some_and(|line| line.starts_with("thindb: note:") && line.contains(cause)),
        "{note}"
    );
    assert!(build.json("status")["links"][0]["handed_over"].as_str().unwrap().contains(cause));
    assert_eq!((build.output_of("app"), build.counts()), ("1".into(), [0, 0]));
}

#[test]
fn an_older_lld_links_for_itself_and_its_decisions_are_unknown() {
    let build = Build::simple();
    for source in ["main.c", "value.c"] {
        build.compile(Producer::Clang19, source, "-O2 -flto=thin");
    }
    build.set("THINDB_LLD", "ld.lld-19");
    assert_handed_over(&build, "main.o value.o", "is lld 19, and thindb needs version 22");
    build.text("daemon stop");
    let answer = build.ask("why-imported value");
    assert_eq!(answer.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&answer.stderr).contains("lld 19"), "{answer:?}");
    assert_eq!(build.json("status")["links"][0]["modules"], 0);

    build.set("THINDB_LLD", tools::LLD);
    build.check("main.o value.o", "1");
    assert_eq!(build.json("why-imported value")["imports"][0]["into"], "main.o");
}

#[test]
fn an_older_clang() {
    let build = Build::simple();
    build.set("THINDB_CLANG", "clang-19");
    assert_handed_over(&build, "main.o value.o", "is clang 19, and thindb needs version 22");
}

#[test]
fn thindb_does_not_take_itself_for_lld() {
    let build = Build::simple();
    build.script("wrapper/ld.lld", &format!("exec {THINDB_LD} \"$@\""));
    build.write("alias/empty", "");
    symlink(THINDB_LD, build.path().join("alias/ld.lld")).unwrap();
    build.script("real/ld.lld", &format!("exec {} \"$@\"", tools::LLD));
    let path =
        format!("{0}/alias:{0}/wrapper:{0}/real:{1}", build.path().display(), env::var("PATH").unwrap());
    assert_eq!(succeed(build.linker("main.o value.o").env_remove("THINDB_LLD").env("PATH", path)), "");
    assert_eq!((build.output_of("app"), build.counts()), ("1".into(), [2, 0]));
}

#[test]
fn options_that_clang_cannot_honour() {
    let build = Build::simple();
    build.link("main.o value.o");
    assert_handed_over(&build, "main.o value.o -Wl,--lto-newpm-passes=default<O1>", "--lto-newpm-passes");
    assert_handed_over(&build, "main.o value.o -Wl,-mllvm,-emit-call-site-info", "-emit-call-site-info");
    assert_handed_over(&build, "main.o value.o -Wl,-mllvm,-dwarf-version=4", "-dwarf-version");
    assert_handed_over(&build, "main.o value.o -Wl,--lto-obj-path=objects", "--lto-obj-path");
    build.source("computed.c", r#"__asm__(".macro embed name\n.incbin \"\\name\"\n.endm");"#);
    assert_handed_over(&build, "main.o value.o computed.o", "assembly computes the name of a file");
    build.set("LLD_REPRODUCE", "case.tar");
    assert_handed_over(&build, "main.o value.o", "LLD_REPRODUCE");
    assert!(build.path().join("case.tar").exists());
}

#[test]
fn a_pass_plugin_goes_to_lld_and_so_is_never_stale() {
    let build = Build::simple();
    for word in ["first", "second"] {
        let source = format!(
            r#"int dprintf(int, const char *, ...); static void enter(void *builder) {{ dprintf(2, "{word}\n"); }}
            struct Info {{ int api; const char *name, *version; void (*enter)(void *), *before_code; }};
            struct Info llvmGetPassPluginInfo(void) {{ return (struct Info) {{ 2, "plugin", "1", enter }}; }}"#
        );
        build.shared_library("plugin.so", &[build.source_with("plugin.c", &source, "-fPIC")]);
        let messages = succeed(
            build.linker("main.o value.o -Wl,--load-pass-plugin=./plugin.so").env_remove("THINDB_STRICT"),
        );
        assert!(messages.contains("handing this link to lld") && messages.contains(word), "{messages}");
    }
}

#[test]
fn a_bad_setting_is_an_error() {
    let build = Build::simple();
    build.set("THINDB_CACHE_SIZE", "plenty");
    assert!(fail(&mut build.linker("main.o value.o")).contains("THINDB_CACHE_SIZE is plenty"));
}

#[test]
fn a_script_that_picks_files_by_path_goes_to_lld() {
    let build = Build::simple();
    let script = |pattern: &str| {
        format!("SECTIONS {{ .fast : {{ KEEP({pattern}(.text.fast)) }} }} INSERT AFTER .text;")
    };
    build.write("layout.ld", script("libfast.a:*"));
    assert_handed_over(&build, "main.o value.o -Wl,-T,layout.ld", "libfast.a:*");
    build.write("layout.ld", script("*libfast.a:*"));
    build.check("main.o value.o -Wl,-T,layout.ld", "1");
}

#[test]
fn lld_gets_assembly_that_reads_a_file_below_o2() {
    let build = Build::simple();
    build.write("blob.bin", "data");
    build.source("blob.c", r#"__asm__(".section .rodata\n.incbin \"blob.bin\"");"#);
    build.set("THINDB_STRICT", "0");
    assert!(build.link("-O1 main.o value.o blob.o").contains("handing this link to lld"));
    assert_eq!(build.output_of("app"), "1");
}
