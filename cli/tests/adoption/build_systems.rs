//! The example through CMake, Meson and Make, each with the file that `thindb recipe` prints.

use crate::checkout::{Checkout, assert_modules};

/// `main` imports `read_request`. Nobody imports from `http.c`, and `header.c` imports nothing.
fn edit_and_ask(checkout: &Checkout, build: &str, server: &str) {
    checkout.sh(build);
    assert_modules(&checkout.rebuilt(""), &["http", "request", "header"]);
    checkout.expect(&format!("{server} 'Age: 7' && {server} Age"), 1, &[]);

    checkout.sh(&format!("sed -i 's/0 : 1/0 : 3/' http.c && {build}"));
    assert_modules(&checkout.rebuilt(""), &["http"]);
    checkout.expect(&format!("{server} Age"), 3, &[]);

    checkout.sh(&format!("sed -i 's/return 0;/return *line == 65;/' request.c && {build}"));
    assert_modules(&checkout.rebuilt(""), &["http", "request"]);
    checkout.sh(&format!("{server} Age"));

    let imports = &checkout.json("why-imported read_request")["imports"];
    assert_eq!(imports[0]["chain"][0]["caller"], "main", "{imports}");
    assert_eq!(checkout.json("status")["links"].as_array().unwrap().len(), 1, "a probe was recorded");
}

#[test]
fn cmake_with_ninja() {
    let checkout = Checkout::new();
    let probes = "include(CheckIPOSupported)\ncheck_ipo_supported()\n\
                  include(CheckCSourceRuns)\nset(CMAKE_REQUIRED_FLAGS -flto=thin)\n\
                  check_c_source_runs(\"int main(void) { return 0; }\" RUNS)\n";
    checkout.write("CMakeLists.txt", [&checkout.read("CMakeLists.txt"), probes.as_bytes()].concat());
    checkout.expect(
        "thindb recipe cmake > thindb.cmake &&
        cmake -B 'the build' -G Ninja --toolchain thindb.cmake -DCMAKE_BUILD_TYPE=RelWithDebInfo --debug-trycompile",
        0,
        &["Test RUNS - Success"],
    );
    // The probes' folders have been kept, and every daemon has a database.
    assert_eq!(checkout.databases(), "");
    edit_and_ask(&checkout, "cmake --build 'the build'", "'the build/server'");
    assert_eq!(checkout.databases(), "./the build/.thindb\n");
}

#[test]
fn meson_with_its_own_thinlto_cache() {
    let checkout = Checkout::new();
    checkout.sh("thindb recipe meson > thindb.ini &&
        meson setup build --native-file thindb.ini --buildtype release -Db_thinlto_cache=true");
    checkout.sh("grep -e --thinlto-cache-dir build/build.ninja");
    assert_eq!(checkout.databases(), "");
    edit_and_ask(&checkout, "ninja -C build", "build/server");
    assert_eq!(checkout.databases(), "./build/.thindb\n");
}

#[test]
fn make() {
    let checkout = Checkout::new();
    checkout.sh("thindb recipe make > thindb.mk");
    let cache = "-Wl,--thinlto-cache-dir=lto-cache,--thinlto-cache-policy=cache_size=5%";
    edit_and_ask(&checkout, &format!("make -j2 -f Makefile -f thindb.mk LDFLAGS={cache}"), "./server");
}

#[test]
fn a_trial_link_among_the_sources_leaves_nothing() {
    let checkout = Checkout::new();
    for output in ["/dev/null", "conftest"] {
        checkout.sh(&format!("clang-22 -flto=thin -fuse-ld=lld --ld-path=thindb-ld *.c -o {output}"));
    }
    checkout.sh("./conftest 'Age: 7'");
    assert_eq!(checkout.databases(), "");
}

#[test]
fn recipes_name_the_clang_that_is_installed() {
    let checkout = Checkout::new();
    let script = "mkdir bin && ln -s $(command -v clang-22) bin/clang && ln -s $(command -v thindb) bin &&
        PATH=$PWD/bin thindb recipe make";
    checkout.expect(script, 0, &["CC := clang\nCXX := clang++\nAR := llvm-ar\n"]);
}
