//! What is reused, what is skipped, and what is thrown away.

use std::fs;
use std::os::unix::fs::MetadataExt;

use thindb_testkit::{Producer, tools};

use crate::build::{Build, MAIN, THINDB_LD, succeed};

const OBJECTS: &str = "main.o value.o";

/// Returns how often lld has linked.
fn count_final_links(build: &Build) -> impl Fn() -> usize {
    let script = format!(
        "[ \"$1\" = --version ] || echo >> {}/links\nexec {} \"$@\"",
        build.path().display(),
        tools::LLD
    );
    build.set("THINDB_LLD", build.script("counting-lld", &script));
    || build.read("links").len()
}

#[test]
fn an_edit_rebuilds_its_module_and_the_importers() {
    let build = Build::simple();
    let objects = &format!("{OBJECTS} {}", build.bystanders(1));
    assert_eq!(build.link(objects), "");
    assert_eq!(build.counts(), [3, 0]);
    build.set_value(2);
    build.check(objects, "2");
    build.text("daemon stop");
    assert_eq!(build.counts(), [2, 1]);
    assert_eq!(
        build.text("why-rebuilt"),
        "main.o imports value from value.o, which changed\nvalue.o changed in value\n2 of 3 objects rebuilt for app\n"
    );
    assert_eq!(build.text("why-rebuilt other0.c"), "other0.o was not rebuilt\n");
    assert_eq!(build.json("why-rebuilt main.o")["rebuilt"][0]["reasons"][0]["part"], "import");
    build.set_value(1);
    build.check(objects, "1");
    assert_eq!(build.counts(), [0, 3]);
}

#[test]
fn a_link_without_a_change_only_touches_the_output() {
    let build = Build::simple();
    let links = count_final_links(&build);
    let output = || fs::metadata(build.path().join("app")).unwrap();
    build.link(OBJECTS);
    let before = output();
    build.set_value(1);
    build.text("daemon stop");
    build.link(OBJECTS);
    build.link(OBJECTS);
    assert_eq!((links(), build.counts(), output().ino()), (1, [0, 2], before.ino()));
    assert!(
        output().modified().unwrap()
            >= fs::metadata(build.path().join("value.o")).unwrap().modified().unwrap()
    );
}

#[test]
fn any_other_change_links_again() {
    let build = Build::simple();
    let links = count_final_links(&build);
    build.source_with("native.c", "int native = 1;", "");
    build.write("order", "main\n");
    let arguments = "main.o value.o native.o -Wl,--symbol-ordering-file=order,-Map=map -L. -lm";
    build.link(arguments);
    let changes: [&dyn Fn(); 8] = [
        &|| fs::remove_file(build.path().join("app")).unwrap(),
        &|| build.write("app", vec![0; build.read("app").len()]),
        &|| fs::remove_file(build.path().join("map")).unwrap(),
        &|| drop(build.source_with("native.c", "int native = 2;", "")),
        &|| build.write("order", "native\nmain\n"),
        &|| build.archive("libm.a", &["native.o"]),
        &|| build.set("LLD_VERSION", "another"),
        &|| drop(build.link(&format!("{arguments} -s"))),
    ];
    for change in changes {
        change();
        let before = links();
        build.link(arguments);
        assert_eq!((links(), build.counts()), (before + 1, [0, 2]));
    }
    build.check(arguments, "1");
}

#[test]
fn temporary_names_and_archive_offsets_cost_nothing() {
    let build = Build::new();
    let counter = |name| format!("static int count; int {name}(void) {{ return ++count; }}");
    build.write(
        "main.c",
        "int printf(const char *, ...), a(void), b(void); int main(void) { a(); printf(\"%d\", a() + b()); }",
    );
    build.write("a/util.c", counter("a"));
    build.write("b/util.c", counter("b"));
    let sources = "-O2 -g main.c a/util.c b/util.c";
    build.check(sources, "3");
    build.link(sources);
    assert_eq!(build.counts(), [0, 3]);
    assert!(build.text("verify").contains("the binary equals a cold link's"));

    let objects = ["main.c", "a/util.c", "b/util.c"]
        .map(|source| build.compile(Producer::Clang22, source, "-O2 -flto=thin"));
    for size in [1, 5000] {
        build.source_with("first.c", &format!("char unused[{size}] = {{1}};"), "");
        build.archive("lib.a", &["first.o", &objects[1], &objects[2]]);
        build.check("main.o lib.a", "3");
    }
    assert_eq!(build.counts(), [0, 3]);
}

#[test]
fn promoted_names_outlast_edits_and_tell_namesakes_apart() {
    let build = Build::new();
    build.source(
        "main.c",
        &format!("{MAIN} int a(void), b(void); int value(void) {{ return 10 * a() + b(); }}"),
    );
    let compile = |name: &str, start: u32| {
        // Both are called `util.c`, and only their other locals differ.
        let source = format!(
            "static volatile int same = {start}; __attribute__((noinline)) static int {name}_local(void) {{ return same; }} int {name}(void) {{ return {name}_local(); }}"
        );
        build.write(format!("{name}/util.c"), source);
        succeed(
            build
                .command(tools::CLANG)
                .args(["-O2", "-flto=thin", "-c", "util.c"])
                .current_dir(build.path().join(name)),
        );
    };
    let suffixes = || {
        let symbols = build.run("llvm-nm-22", "app");
        symbols.lines().filter_map(|line| Some(line.split_once(".llvm.")?.1.to_owned())).collect::<Vec<_>>()
    };
    compile("a", 1);
    compile("b", 2);
    build.check("main.o a/util.o b/util.o", "12");
    let before = suffixes();
    assert!(matches!(&before[..], [a, b] if a != b), "{before:?}");
    compile("a", 3);
    build.check("main.o a/util.o b/util.o", "32");
    assert_eq!(suffixes(), before);
}

#[test]
fn rustc_links_through_the_cache() {
    let build = Build::new();
    let library = |value: u32| {
        build.write("part.rs", format!("pub fn value() -> u32 {{ std::hint::black_box({value}) }}"));
        build.rustc("part.rs", "--crate-type=rlib -O -Clinker-plugin-lto");
    };
    build.source("twice.c", "int twice(int number) { return 2 * number; }");
    build.write("app.rs", r#"unsafe extern "C" { safe fn twice(number: u32) -> u32; } fn main() { print!("{}", twice(part::value())); }"#);
    let flags = format!(
        "--edition=2024 app.rs --extern=part=libpart.rlib -O -Clinker-plugin-lto -Cincremental=state -Clinker={} \
         -Clink-arg=-fuse-ld=lld -Clink-arg=--ld-path={THINDB_LD} -Clink-arg=twice.o",
        tools::CLANG
    );
    let link = || succeed(build.tool(tools::RUSTC).args(flags.split_whitespace()));
    for (value, printed) in [(1, "2"), (4, "8")] {
        library(value);
        link();
        assert_eq!(build.output_of("app"), printed);
    }
    let before = build.read("app");
    link();
    assert_eq!(build.counts()[0], 0);
    assert!(build.read("app") == before);
    assert!(build.text("verify").contains("the binary equals a cold link's"));
}

#[test]
fn a_damaged_or_missing_object_is_made_again() {
    let build = Build::simple();
    build.link(OBJECTS);
    let damages: [fn(&mut Vec<u8>); 3] = [Vec::clear, |entry| entry.truncate(100), |entry| entry[70] ^= 1];
    for damage in damages {
        let path = &build.cached_objects()[0];
        let mut entry = build.read(path);
        damage(&mut entry);
        build.write(path, entry);
        fs::remove_file(build.path().join("app")).unwrap();
        build.link(OBJECTS);
        assert_eq!(build.counts(), [1, 1]);
        build.assert_rebuilt_because("was no longer in the cache");
    }
    build.check(OBJECTS, "1");
}

#[test]
fn verify_finds_a_wrong_object() {
    let build = Build::simple();
    build.link(OBJECTS);
    assert_eq!(build.json("verify")["compared_binary"], true);
    let old: Vec<_> = build.cached_objects().iter().map(|path| build.read(path)).collect();
    build.text("gc --all");
    build.set_value(2);
    build.link(OBJECTS);
    let size = |path: &std::path::PathBuf| build.read(path).len();
    build.write(
        build.cached_objects().into_iter().max_by_key(size).unwrap(),
        old.iter().max_by_key(|it| it.len()).unwrap(),
    );
    fs::remove_file(build.path().join("app")).unwrap();
    let answer = build.ask("verify");
    assert_eq!(answer.status.code(), Some(1), "{answer:?}");
    assert!(String::from_utf8_lossy(&answer.stdout).contains("the binary differs from a cold run"));
}

#[test]
fn the_cache_keeps_to_its_size_and_evicts_the_least_recently_used() {
    let build = Build::simple();
    let size = || build.cached_objects().iter().map(|path| build.read(path).len()).sum::<usize>();
    let link = |value| {
        build.set_value(value);
        build.link(OBJECTS);
        assert_eq!(build.output_of("app"), value.to_string());
        build.counts()[0]
    };
    link(1);
    let capacity = 2 * size() + 100;
    build.set("THINDB_CACHE_SIZE", capacity.to_string());
    assert_eq!([2, 1, 3, 1, 2].map(link), [2, 0, 2, 0, 2]);
    assert!(size() <= capacity);
    build.set("THINDB_CACHE_SIZE", "0");
    assert_eq!((link(4), size()), (2, 0));
}

#[test]
fn by_default_what_links_use_is_kept_however_much_there_is() {
    let build = Build::simple();
    build.link(OBJECTS);
    let sparse = build.thindb.database.join("objects/later.o");
    fs::File::create(&sparse).unwrap().set_len(6 << 30).unwrap();
    build.link("-shared -O3 value.o -o other.so");
    assert!(!sparse.exists());
    build.link("main.o value.o -s");
    assert_eq!(build.counts(), [0, 2]);
}

#[test]
fn gc_keeps_what_the_links_last_used() {
    let build = Build::simple();
    build.link("-shared -O3 value.o -o gone.so");
    fs::remove_file(build.path().join("gone.so")).unwrap();
    build.link(OBJECTS);
    build.set_value(2);
    build.link(OBJECTS);
    let collected = build.json("gc");
    assert_eq!([&collected["removed_objects"], &collected["objects"]], [3, 2]);
    assert!(collected["forgotten"][0].as_str().unwrap().ends_with("gone.so"));
    build.text("daemon stop");
    assert_eq!(build.json("status")["links"].as_array().unwrap().len(), 1);
    build.link("main.o value.o -s");
    assert_eq!(build.counts(), [0, 2]);
    build.text("gc --all");
    assert_eq!(build.cached_objects().len(), 0);
}

#[test]
fn a_cache_directory_of_llds_is_left_alone() {
    let build = Build::simple();
    build.link("main.o value.o -Wl,--thinlto-cache-dir=theirs,--thinlto-cache-policy=cache_size=1%");
    assert_eq!(build.output_of("app"), "1");
    assert!(!build.path().join("theirs").exists());
}
