//! The backends' objects are lld's.

use std::fs;

use thindb_testkit::{objects, tools};

use crate::build::{Build, THINDB_LD, succeed};

const MAIN: &str = "
int scale(int), far(int), sum(const int *, int);
extern int shared, table[];
extern __thread int local;
int main(int count, char **arguments) {
    return scale(count) + far(shared) + sum(table, count) + local;
}";
const PARTS: &str = "
int shared = 3, table[64];
__thread int local;
static int calls;
int scale(int factor) {
    int scaled = factor * shared;
    calls += scaled;
    return scaled + calls;
}
__attribute__((noinline)) int far(int number) { local = shared++; return table[number]++ ? number / 3 : far(number - 1) * 2; }
int sum(const int *numbers, int count) { int total = 0; while (count--) total += numbers[count]; return total; }
";

fn compiled(flags: &str) -> Build {
    let build = Build::new();
    build.set("THINDB_SUFFIXES", "lld");
    let flags = &format!("-flto=thin -g {flags}");
    build.source_with("main.c", MAIN, flags);
    build.source_with("parts.c", PARTS, flags);
    build
}

fn assert_objects_equal(build: &Build, options: &str) {
    let arguments = format!("main.o parts.o -e main -o app --thinlto-cache-dir=theirs {options}");
    build.lld(&arguments);
    assert_eq!(succeed(build.tool(THINDB_LD).args(arguments.split_whitespace())), "");
    let (equal, all) = objects::count_equal(&build.path().join("theirs"), &build.thindb.database).unwrap();
    assert_eq!(equal, all, "with {options}");
    fs::remove_dir_all(build.path().join("theirs")).unwrap();
}

#[test]
fn for_each_kind_of_output() {
    for (flags, outputs) in
        [("-fPIE", ["-pie", ""]), ("-fPIC", ["-pie", "-shared"]), ("-fno-pic", ["", "-static"])]
    {
        let build = compiled(flags);
        outputs.into_iter().for_each(|output| assert_objects_equal(&build, output));
    }
}

#[test]
fn for_each_level() {
    let build = compiled("");
    for level in
        ["--lto-O0", "--lto-O1", "--lto-O3", "--lto-O0 --lto-CGO0", "--lto-O1 --lto-CGO1", "--lto-CGO3"]
    {
        assert_objects_equal(&build, &format!("-pie {level}"));
    }
}

#[test]
fn for_each_code_generation_option() {
    let build = compiled("-fPIC");
    for option in [
        "-plugin-opt=mcpu=znver3 -mllvm -mattr=avx512f,-bmi",
        "-mllvm -unique-section-names=0 -mllvm -stack-size-section -mllvm -crel -mllvm -function-sections=0",
        "-mllvm -debugger-tune=lldb -mllvm -strict-dwarf -mllvm -generate-arange-section",
        "-mllvm -emulated-tls",
        "-mllvm -enable-tlsdesc -mllvm -code-model=medium -mllvm -inline-threshold=0",
        "--lto-basic-block-sections=all --lto-unique-basic-block-section-names",
        "--lto-basic-block-address-map",
        "--lto-cs-profile-generate --lto-cs-profile-file=raw",
        "-plugin-opt=dwo_dir=dwo",
    ] {
        assert_objects_equal(&build, &format!("-shared {option}"));
    }
}

#[test]
fn for_aarch64() {
    assert_objects_equal(&compiled("--target=aarch64-linux-gnu"), "-pie");
}

#[test]
fn for_templates_and_exceptions() {
    let build = Build::new();
    build.set("THINDB_SUFFIXES", "lld");
    let shared = "#include <vector>\ninline int &counter() { static int it; return it; } int fill(std::vector<int> &);";
    let flags = "-flto=thin -g -fPIC";
    build.source_with(
        "parts.cpp",
        &format!("{shared} int fill(std::vector<int> &it) {{ it.push_back(counter()++); return it.at(3); }}"),
        flags,
    );
    build.source_with("main.cpp", &format!("{shared} int main() {{ std::vector<int> it; it.push_back(counter()); try {{ return fill(it); }} catch (...) {{}} }}"), flags);
    assert_objects_equal(&build, "-shared");
}

#[test]
fn gdb_sees_into_a_function_that_was_inlined_across_modules() {
    let build = compiled("");
    build.set("THINDB_SUFFIXES", "stable");
    build.link("main.o parts.o");
    let commands =
        ["break parts.c:7", "run", "backtrace", "print scaled", "info frame"].map(|command| ["-ex", command]);
    let session =
        tools::run(build.command("gdb").args(["-batch", "-nx", "app"]).args(commands.concat())).unwrap();
    for expected in [
        "#0  scale (factor=1) at",
        "parts.c:7\n#1  main (count=1",
        "at main.c:6",
        "$1 = 3",
        "inlined into frame 1",
    ] {
        assert!(session.contains(expected), "{session}");
    }
}

#[test]
fn the_merged_object_of_an_index_only_link() {
    let build = compiled("");
    build.source_with("full.c", "__attribute__((used)) int whole(void) { return 1; }", "-flto");
    for inputs in ["main.o parts.o", "main.o parts.o full.o"] {
        let arguments = format!("{inputs} -e main --thinlto-index-only=list --lto-obj-path=merged");
        build.lld(&arguments);
        let expected = [build.read("merged"), build.read("list")];
        build.run("rm", "merged list");
        assert_eq!(succeed(build.tool(THINDB_LD).args(arguments.split_whitespace())), "");
        assert!([build.read("merged"), build.read("list")] == expected, "with {inputs}");
    }
}
