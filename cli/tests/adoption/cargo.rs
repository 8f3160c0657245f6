//! Cargo, with the file that `thindb recipe cargo` prints.

use crate::checkout::{Checkout, assert_modules};

const CONFIGURE: &str = "mkdir .cargo && thindb recipe cargo > .cargo/config.toml";
/// Links something where it runs, which is among the sources.
const BUILD_SCRIPT: &str = r#"fn main() {
    let flags = "-flto=thin -fuse-ld=lld --ld-path=thindb-ld ../http.c ../request.c ../header.c -o /dev/null";
    assert!(std::process::Command::new("clang-22").args(flags.split(' ')).status().unwrap().success());
    println!("cargo::rerun-if-changed=build.rs");
}"#;
const MACRO: &str = "#[proc_macro]
    pub fn four(_: proc_macro::TokenStream) -> proc_macro::TokenStream { \"4\".parse().unwrap() }";

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n{rest}")
}

#[test]
fn rust_alone_with_a_build_script_and_a_macro() {
    let checkout = Checkout::new();
    let dependencies = "[dependencies]\nfour.path = \"../four\"\nscale.path = \"../scale\"\n\
                        [profile.release]\nincremental = true\n";
    checkout.write("app/Cargo.toml", manifest("app", dependencies));
    checkout.write("app/build.rs", BUILD_SCRIPT);
    checkout.write("app/src/main.rs", "fn main() { std::process::exit(scale::scale(four::four!()) + 1) }");
    checkout.write("four/Cargo.toml", manifest("four", "[lib]\nproc-macro = true\n"));
    checkout.write("four/src/lib.rs", MACRO);
    checkout.write("scale/Cargo.toml", manifest("scale", ""));
    // The call keeps rustc from inlining it by itself.
    checkout.write(
        "scale/src/lib.rs",
        "pub fn scale(it: i32) -> i32 { it * 10 + std::env::args().len() as i32 }",
    );
    // Cargo does not tag a target folder that it finds.
    checkout.sh(&format!("{CONFIGURE} && mkdir app/target && cd app && cargo generate-lockfile --offline"));
    let sources = || checkout.sh("find . -path ./app/target -prune -o -print | sort");
    let (before, run) = (sources(), "cd app && cargo run --release --offline");

    checkout.expect(run, 42, &[]);
    assert_eq!((sources(), checkout.databases()), (before, "./app/target/.thindb\n".into()));
    assert_eq!(checkout.json("why-imported scale::scale")["imports"].as_array().unwrap().len(), 1);

    // With incremental compilation, each run of rustc gives every object another name.
    let objects = || checkout.json("status")["links"][0]["gone"].clone();
    let first_objects = objects();
    checkout.expect(&format!("touch */src/*.rs && {run}"), 42, &["Compiling four", "Compiling scale"]);
    assert_ne!(objects(), first_objects);
    for link in checkout.json("status")["links"].as_array().unwrap() {
        assert!(link["backends_run"] == 0 && link["backends_reused"] != 0, "{link}");
    }

    checkout.expect(&format!("sed -i 's/+ 1/+ 2/' app/src/main.rs && {run}"), 43, &[]);
    assert_modules(&checkout.rebuilt("--link app"), &["/app-"]);
}

#[test]
fn rust_with_c() {
    let checkout = Checkout::new();
    let run = "cd rust && cargo run --release --locked Age";
    checkout.expect(&format!("{CONFIGURE} && {run}"), 1, &["Running"]);
    let imports = &checkout.json("why-imported read_request")["imports"];
    assert_eq!(imports[0]["chain"][0]["caller"], "server::main", "{imports}");

    checkout.expect(&format!("sed -i 's/return 0;/return *line == 65;/' request.c && {run}"), 0, &[]);
    assert_modules(&checkout.rebuilt(""), &["request.o", "cgu.0.rcgu.o"]);
    assert_eq!(checkout.databases(), "./rust/target/.thindb\n");
}

/// The toolchain that builds these tests has a later LLVM than 22.
#[test]
fn a_newer_rustc_has_its_own_lld_link_its_bitcode() {
    let checkout = Checkout::new();
    let run = format!(
        "cd rust && unset THINDB_LLD THINDB_STRICT && PATH=$(dirname '{}'):$PATH cargo run --release --locked Age",
        env!("CARGO")
    );
    checkout.expect(&format!("{CONFIGURE} && {run}"), 1, &["Running"]);
    checkout.expect("cd rust && thindb status", 0, &["from an LLVM newer than 22"]);
    checkout.expect("cd rust && thindb doctor", 1, &["from an LLVM newer than 22"]);

    checkout.expect(&format!("sed -i /linker-plugin-lto/d .cargo/config.toml && {run}"), 1, &["Running"]);
    assert_modules(&checkout.rebuilt("--link server"), &["header.o", "request.o"]);
}
