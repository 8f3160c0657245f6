//! Sound inputs, compiled from the sources in `seeds`.

use std::process::Command;
use std::sync::LazyLock;

/// Calls into `shapes.cpp` and shares its types, so that a link with it imports, devirtualises and merges.
pub static PARTNER: LazyLock<Vec<u8>> =
    LazyLock::new(|| compile(22, "shapes.cpp", &format!("-DPARTNER -g {DEVIRTUALISING}")));

const INSTRUCTIONS: &str = "../../../cli/tests/attributes/cases/many-kinds/instructions.c";
const DEVIRTUALISING: &str = "-flto=thin -fwhole-program-vtables -fno-split-lto-unit -fvisibility=hidden";

pub fn compile(clang: u32, source: &str, flags: &str) -> Vec<u8> {
    let output = Command::new(format!("clang-{clang}"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds"))
        .args(["--target=x86_64-pc-linux-gnu", "-O2", "-fPIC", "-ffile-compilation-dir=."])
        .args(["-c", source, "-o", "-"])
        .args(flags.split_whitespace())
        .output()
        .expect("testkit/run-tests installs clang");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub fn code() -> Vec<Vec<u8>> {
    static CODE: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        vec![
            compile(22, "shapes.cpp", DEVIRTUALISING),
            compile(22, "pointers.c", "-flto=thin"),
            compile(16, "pointers.c", "-flto=thin"),
            compile(22, INSTRUCTIONS, "-flto=thin"),
        ]
    });
    CODE.clone()
}

pub fn debug_info() -> Vec<Vec<u8>> {
    static DEBUG_INFO: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        vec![
            compile(22, "shapes.cpp", "-flto=thin -g"),
            compile(16, "shapes.cpp", "-flto=thin -g"),
            compile(22, "pointers.c", "-flto=thin -g"),
        ]
    });
    DEBUG_INFO.clone()
}

pub fn objects() -> Vec<Vec<u8>> {
    vec![
        compile(22, "pointers.c", "-g"),
        compile(22, "pointers.c", "-g -gdwarf64 -ffunction-sections"),
        compile(22, "shapes.cpp", "-gdwarf-4 -fdebug-types-section"),
    ]
}

/// The paragraphs of a text file.
pub fn paragraphs(text: &str) -> Vec<Vec<u8>> {
    text.split("\n\n").map(Vec::from).collect()
}
