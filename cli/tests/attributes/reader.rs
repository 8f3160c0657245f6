//! The function-body reader, against `llvm-bcanalyzer` and against damage.

use fastrand::Rng;
use thindb_bitcode::ir::Ir;
use thindb_queries::attributes::LocalFacts;
use thindb_testkit::{Producer, tools};

use crate::build::{Program, THIN};

/// The instructions that were read, beside the records that LLVM lists.
fn assert_decodes(program: &Program, object: &str) {
    let bytes = program.project.read(object);
    let ir = Ir::parse(&bytes).unwrap();
    let bodies: Vec<_> = (0..ir.globals.len()).filter_map(|function| ir.body(function).unwrap()).collect();
    let mut callees = Vec::new();
    for body in &bodies {
        let named =
            body.instructions().filter_map(|it| body.direct_callee(&it)).map(|it| ir.globals[it].name);
        callees.extend(named.filter(|name| !name.starts_with(b"llvm.")));
    }
    let dump = program.project.run("llvm-bcanalyzer-22", &format!("-dump {object}"));
    let functions =
        dump.split("<FUNCTION_BLOCK").skip(1).filter_map(|rest| rest.split("</FUNCTION_BLOCK").next());
    let is_instruction = |line: &&str| {
        let others = ["DECLAREBLOCKS", "DEBUG_", "OPERAND_BUNDLE", "BLOCKADDR_USERS"];
        line.strip_prefix("    <")
            .is_some_and(|it| it.contains("/>") && !others.iter().any(|other| it.starts_with(other)))
    };
    let expected: Vec<_> = functions.map(|records| records.lines().filter(is_instruction).count()).collect();
    assert_eq!(bodies.iter().map(|body| body.instruction_count()).collect::<Vec<_>>(), expected, "{object}");

    // A value that is numbered wrongly shows as another callee.
    let text = program.project.run(tools::LLVM_DIS, &format!("{object} -o -"));
    let calls = text
        .lines()
        .filter(|it| it.starts_with("  ") && it.split(' ').any(|word| word == "call" || word == "invoke"));
    let named = calls.filter_map(|line| {
        line.split(' ').find(|it| it.starts_with(['@', '%']) && it.contains('('))?.strip_prefix('@')
    });
    let named = named
        .map(|word| word.split('(').next().unwrap().trim_matches('"'))
        .filter(|it| !it.starts_with("llvm."));
    assert_eq!(callees, named.map(str::as_bytes).collect::<Vec<_>>(), "{object}");
    assert!(!callees.is_empty() && LocalFacts::read(&bytes).unwrap() != LocalFacts::default());
}

#[test]
fn every_producer_decodes() {
    let program = Program::with_files_of("many-kinds");
    for producer in Producer::ALL {
        for (source, level) in [("instructions.c", "-O0"), ("instructions.c", "-O2"), ("user.cpp", "-O2")] {
            assert_decodes(
                &program,
                &program.project.compile(producer, source, &format!("{level} -g -flto=thin")),
            );
        }
    }
    program.project.rustc("words.rs", "--crate-type=lib --emit=obj -O -g -Clinker-plugin-lto -o words.o");
    assert_decodes(&program, "words.o");
}

#[test]
fn flipped_bits_never_panic() {
    let program = Program::with_files_of("many-kinds");
    let mut random = Rng::with_seed(1);
    for source in ["instructions.c", "user.cpp"] {
        let sound =
            program.project.read(program.project.compile(Producer::Clang22, source, "-O2 -flto=thin"));
        let is_refused = |_: &usize| {
            let mut bytes = sound.clone();
            bytes[random.usize(..sound.len())] ^= 1 << random.u8(..8);
            LocalFacts::read(&bytes).is_err()
        };
        assert!((100..1900).contains(&(0..2000).filter(is_refused).count()));
    }
}

#[test]
fn a_damaged_body_is_an_error_that_names_the_module() {
    let mut program = Program::with_files_of("many-kinds");
    program.compile("user.cpp", THIN);
    program.record("");
    let sound = program.project.read("user.o");
    let damaged = (0..sound.len() - 4).step_by(4).rev().find_map(|start| {
        let mut bytes = sound.clone();
        bytes[start..start + 4].fill(0xff);
        let is_inside_body = thindb_bitcode::Module::parse(&bytes).is_ok() && Ir::parse(&bytes).is_ok();
        (is_inside_body && LocalFacts::read(&bytes).is_err()).then_some(bytes)
    });
    program.project.write("user.o", damaged.unwrap());
    let reply = tools::attempt(&mut program.question("main")).unwrap();
    assert_eq!(reply.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&reply.stderr).contains("user.o: damaged bitcode"));
    program.project.write("user.o", sound);
    assert_eq!(program.facts("main", "/return"), "range(i32 0, 1)");
}
