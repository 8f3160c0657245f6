//! Damaged bitcode gives an error or some answer, and never a panic or an endless loop.

use std::sync::Arc;

use fastrand::Rng;
use thindb_bitcode::Error;
use thindb_bitcode::ir::Ir;
use thindb_link::{Digest, ModuleKey};
use thindb_queries::debug_info::{DebugMerge, ModuleCode, ModuleTypes, Sources};

use crate::build::{Build, THIN};

fn count_definitions(bytes: &[u8]) -> Result<usize, Error> {
    let Some(sources) = Sources::open(bytes)? else { return Ok(0) };
    Ok(Ir::parse(bytes)?.globals.iter().filter_map(|global| sources.definition(global.name)).count())
}

#[test]
fn flipped_bits_never_panic() {
    let build = Build::of_case("every-difference");
    build.compile("a.cpp", THIN);
    let (sound, mut random) = (build.project.read("a.o"), Rng::with_seed(1));
    let (mut readable, mut refused) = (Vec::new(), 0);
    for _ in 0..600 {
        let mut bytes = sound.clone();
        for _ in 0..2 {
            bytes[random.usize(..sound.len())] ^= 1 << random.u8(..8);
        }
        match (ModuleTypes::read(&bytes), ModuleCode::read(&bytes), count_definitions(&bytes)) {
            (Ok(types), Ok(code), Ok(_)) => readable.push((Arc::new(types), Arc::new(code))),
            _ => refused += 1,
        }
    }
    assert!(refused > 0 && !readable.is_empty());

    let key = |occurrence| ModuleKey { path: b"a.o"[..].into(), member: None, occurrence };
    let keys: Vec<_> = (0..readable.len() as u32).map(key).collect();
    let (types, code): (Vec<_>, Vec<_>) = readable.into_iter().unzip();
    let mut merge = DebugMerge::default();
    merge.arrange(keys.iter().map(|key| (key, Digest(0))));
    merge.set_types(types.into_iter().enumerate());
    merge.set_code(code.into_iter().enumerate());
    assert!(!merge.conflicts().is_empty());
    assert!(merge.hazards().iter().all(|hazard| merge.types().any(|it| it.key() == hazard.local_type)));
}

#[test]
fn damaged_metadata_is_an_error_that_names_the_module() {
    let build = Build::of_case("macro-layout");
    build.compile("a.cpp b.cpp", THIN);
    build.link("a.o b.o");
    let sound = build.project.read("a.o");
    // The records follow the strings, of which the compiler's version is one.
    let strings = sound.windows(13).position(|window| window == b"clang version").unwrap();
    let mut bytes = sound.clone();
    bytes[strings..strings + 400].fill(0xff);
    build.project.write("a.o", bytes);
    for question in ["odr", "debug-info"] {
        let reply = build.ask(question);
        assert_eq!(reply.status, 2);
        assert!(reply.errors.contains("a.o: damaged bitcode"), "{}", reply.errors);
    }
    build.project.write("a.o", sound);
    assert_eq!(build.conflicts(), ["Conn", "Level"]);
}

#[test]
fn cycles_of_typedefs_and_scopes_end() {
    let build = Build::new();
    let module = r#"
        target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
        target triple = "x86_64-unknown-linux-gnu"
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!9}
        !0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, emissionKind: FullDebug, retainedTypes: !{!2})
        !1 = !DIFile(filename: "loop.cpp", directory: "/")
        !2 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "S", scope: !2, elements: !{!3, !5}, identifier: "_ZTS1S")
        !3 = !DIDerivedType(tag: DW_TAG_member, name: "alias", baseType: !4)
        !4 = distinct !DIDerivedType(tag: DW_TAG_typedef, name: "T", baseType: !4)
        !5 = !DIDerivedType(tag: DW_TAG_member, name: "call", baseType: !6)
        !6 = distinct !DISubroutineType(types: !{!6, !6, !6})
        !9 = !{i32 2, !"Debug Info Version", i32 3}"#;
    build.project.write("loop.ll", module);
    build.project.run("llvm-as-22", "loop.ll -o loop.o");
    assert_eq!(build.ask("index loop.o").status, 0);
    assert_eq!(build.json("debug-info")["totals"]["types"], 1);
}
