//! The link lines that clang and rustc really write.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use thindb_testkit::{LinkCommand, Producer, Project, tools};

use crate::oracle::{compare, parse};

/// Stands in for lld, and keeps the arguments.
fn recorder(project: &Project) -> String {
    project.write("record", "#!/bin/sh\nprintf '%s\\n' \"$@\" > arguments\n");
    let path = project.path().join("record");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    format!("--ld-path={}", path.display())
}

#[track_caller]
fn check_recorded(project: &Project) {
    let arguments = String::from_utf8(project.read("arguments")).unwrap();
    let link = LinkCommand {
        directory: project.path().into(),
        arguments: arguments.lines().map(Into::into).collect(),
    };
    let command = parse(&link).unwrap();
    assert_eq!((command.unmodelled(), command.needs_lld()), (None, None));
    assert!(compare(&link), "lld rejects {arguments}");
}

fn check_clang(driver: &str, source: &str, text: &str, variants: &[&str]) {
    let project = Project::new();
    project.write(source, text);
    let recorder = recorder(&project);
    for flags in variants {
        let object = project.compile(Producer::Clang22, source, &format!("-flto=thin -O2 -fPIC {flags}"));
        project.run(driver, &format!("-flto=thin -O2 -fuse-ld=lld {recorder} {object} {flags}"));
        check_recorded(&project);
    }
}

#[test]
fn c() {
    let text = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n
                void *malloc(size_t size) { return calloc(1, size); }
                int main(int count, char **words) { return printf(\"%f %s\", sin(count), *words); }";
    let variants = [
        "-lm -pthread -rdynamic -Wl,--dependency-file=link.d,-rpath,/lib,--gc-sections",
        "-no-pie -g -gsplit-dwarf -ffunction-sections -fdata-sections -march=x86-64-v3",
        "-shared -Wl,-soname,libmain.so",
        "-r",
        "-static -lm -Wl,-z,muldefs",
        "-static-pie -Wl,-z,muldefs",
        "-fsanitize=address,undefined -Wl,-z,muldefs",
        "-fprofile-generate",
        "-fprofile-instr-generate -fcoverage-mapping",
    ];
    check_clang(tools::CLANG, "main.c", text, &variants);
}

#[test]
fn cpp() {
    let text = "#include <stdexcept>\n#include <vector>\n
                int main(int count, char **) { std::vector<int> all(count); throw std::range_error(\"\"); }";
    check_clang(tools::CLANG_CXX, "main.cpp", text, &["", "-static"]);
}

#[test]
fn rust() {
    let project = Project::new();
    project.write("helper.rs", "pub fn twice(n: u32) -> u32 { std::hint::black_box(n) * 2 }");
    project.write(
        "main.rs",
        "#[unsafe(no_mangle)] pub extern \"C\" fn api() -> u32 { helper::twice(1) } pub fn main() { api(); }",
    );
    project.rustc("helper.rs", "-O -Clinker-plugin-lto --crate-type=rlib");
    let recorder = recorder(&project);
    for kind in ["bin", "cdylib"] {
        let linker = format!("-Clinker={} -Clink-arg=-fuse-ld=lld -Clink-arg={recorder}", tools::CLANG);
        let flags =
            format!("-O -Clinker-plugin-lto -Csave-temps --crate-type={kind} --extern helper=libhelper.rlib");
        project.rustc("main.rs", &format!("{flags} {linker}"));
        check_recorded(&project);
    }
}
