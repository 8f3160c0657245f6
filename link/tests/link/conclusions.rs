//! The bits that LTO derives from lld's, and the reasons that we give for them.

use thindb_link::{Resolution, Resolver, demangle};
use thindb_testkit::Project;

use crate::fixture::{object_for, project};
use crate::oracle::{agree, line, resolve};

/// The first symbol of that name, as positions.
fn find(resolver: &Resolver, name: &str) -> (usize, usize) {
    let found = resolver.modules().iter().enumerate().find_map(|(module, linked)| {
        let table = &linked.module().symbols;
        Some((module, table.symbols.iter().position(|symbol| table.text(symbol.name) == name.as_bytes())?))
    });
    found.unwrap_or_else(|| panic!("no symbol is called {name}"))
}

#[track_caller]
fn check(resolver: &Resolver, expected: &[(&str, Resolution)]) {
    let conclusions = Resolution::PRESERVED
        | Resolution::CROSS_MODULE
        | Resolution::EXPORT_DYNAMIC
        | Resolution::PREVAILS_ELSEWHERE;
    for &(name, expected) in expected {
        let (module, symbol) = find(resolver, name);
        assert_eq!(resolver.modules()[module].resolutions[symbol] & conclusions, expected, "{name}");
    }
}

const NONE: Resolution = Resolution::empty();
const ROOT: Resolution = Resolution::PRESERVED.union(Resolution::CROSS_MODULE);

#[test]
fn partitions_and_visibility_outside_the_summaries() {
    let project = project(&[
        ("thin.o", "_start alone shared memcpy W:lost seen label from_asm asm:call~from_asm U:in_asm listed"),
        ("other.o", "U:shared U:\\01label asm:.globl~in_asm asm:in_asm:"),
        ("one.full.o", "merged"),
        ("two.full.o", "U:merged"),
        ("three.bare.o", "U:seen unsummarized"),
        ("four.native.o", "lost"),
    ]);
    let link =
        "thin.o other.o one.full.o two.full.o three.bare.o four.native.o --export-dynamic-symbol=listed";
    agree(&project, &[link]);
    check(
        &resolve(&line(&project, link)).unwrap(),
        &[
            ("_start", ROOT),
            ("alone", NONE),
            ("shared", Resolution::CROSS_MODULE),
            ("memcpy", ROOT),
            ("lost", Resolution::PREVAILS_ELSEWHERE),
            ("merged", NONE),
            ("seen", ROOT),
            ("unsummarized", Resolution::PRESERVED),
            ("label", ROOT),
            ("from_asm", ROOT),
            // The prevailing symbol has no IR name, so LTO has no GUID to say anything about.
            ("in_asm", NONE),
            ("listed", ROOT | Resolution::EXPORT_DYNAMIC),
        ],
    );
}

#[test]
fn a_default_version_is_another_name_to_lto() {
    let project = project(&[("user.o", "U:api"), ("api.o", "api@@V1")]);
    let resolver = resolve(&line(&project, "user.o api.o")).unwrap();
    check(&resolver, &[("api", Resolution::PREVAILS_ELSEWHERE), ("api@@V1", NONE)]);
}

#[test]
fn targets_without_elf_can_be_resolved() {
    let project = Project::new();
    for (triple, prefix) in [("wasm32-unknown-unknown", ""), ("arm64-apple-macosx14.0.0", "_")] {
        object_for(&project, triple, "main.o", "main memcpy alone");
        let resolver = resolve(&line(&project, &format!("main.o -e {prefix}main"))).unwrap();
        for (name, expected) in [("main", ROOT), ("memcpy", ROOT), ("alone", NONE)] {
            check(&resolver, &[(&format!("{prefix}{name}"), expected)]);
        }
    }
}

#[test]
fn reasons_name_what_keeps_a_symbol() {
    let project = project(&[
        (
            "main.o",
            "_start main forced __wrap_f U:f target callback memcpy item,section=list U:__stop_list U:g",
        ),
        ("crt1.native.o", "U:main f"),
        ("libdep.so", "U:callback g"),
    ]);
    let link = "crt1.native.o main.o libdep.so -u forced --wrap=f --defsym=alias=target";
    let resolver = resolve(&line(&project, link)).unwrap();
    let why = |resolver: &Resolver, name| {
        let (module, symbol) = find(resolver, name);
        resolver.why_preserved(module, symbol)
    };
    for (name, reason) in [
        ("_start", "it is the entry symbol"),
        ("main", "crt1.native.o refers to it"),
        ("forced", "-u or EXTERN names it"),
        ("__wrap_f", "--wrap redirects references to it"),
        ("target", "a linker script or --defsym refers to it"),
        ("callback", "libdep.so refers to it"),
        ("memcpy", "it is a runtime library call"),
        ("item", "a __start_ or __stop_ symbol names its section list"),
    ] {
        assert_eq!(why(&resolver, name), reason);
    }
    assert_eq!(why(&resolve(&line(&project, "main.o -shared")).unwrap(), "main"), "-shared exports it");

    let definers = [&b"f"[..], b"g", b"main", b"absent"].map(|name| resolver.defined_in(name));
    assert_eq!(definers, [Some("crt1.native.o".into()), Some("libdep.so".into()), None, None]);
}

#[test]
fn names_are_demangled() {
    for (mangled, expected) in [
        ("_ZN3api3getEPKc", Some("api::get(char const*)")),
        ("__ZN3api5countE", Some("api::count")),
        ("_ZN4core3fmt5write17h0123456789abcdefE", Some("core::fmt::write")),
        ("_RNvCs1234_5hello4main", Some("hello::main")),
        ("f", None),
    ] {
        assert_eq!(demangle(mangled.as_bytes()).as_deref(), expected);
    }
}
