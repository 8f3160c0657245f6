//! The ways to name a symbol or a module.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use thindb_testkit::{Producer, guid, tools};

use crate::build::{Build, assert_says, strings};

fn cpp_build() -> Build {
    let build = Build::empty();
    let local = "__attribute__((noinline)) static int tally(int n) { static int sum; return sum += n; }";
    build.write("net/util.cpp", format!("{local} namespace net {{ int parse(int n) {{ return tally(n); }} int parse(char c) {{ return c; }} }}"));
    build.write(
        "disk/util.cpp",
        format!("{local} namespace disk {{ int flush(int n) {{ return tally(n); }} }}"),
    );
    build.write("spare.cpp", "int spare() { return 1; }");
    build.write(
        "main.cpp",
        "namespace net { int parse(int), parse(char); } namespace disk { int flush(int); }
         int main(int n, char **) { return net::parse(n) + net::parse('x') + disk::flush(n); }",
    );
    for source in ["main.cpp", "net/util.cpp", "disk/util.cpp", "spare.cpp"] {
        build.compile(Producer::Clang22, source, "-O2 -flto=thin");
    }
    build.archive("libdisk.a", &["disk/util.o", "spare.o"]);
    build.ok("ld --thinlto-index-only --entry=main main.o net/util.o libdisk.a");
    build
}

#[test]
fn a_symbol_is_found_by_any_of_its_names() {
    let build = cpp_build();
    let by_guid = guid("_ZN4disk5flushEi").to_string();
    for name in ["_ZN4disk5flushEi", "disk::flush(int)", "disk::flush", "flush", &by_guid] {
        assert_eq!(
            build.json(&format!("why-imported {name}"))["symbol"]["name"],
            "disk::flush(int)",
            "{name}"
        );
    }
    assert_eq!(build.json("why-imported parse(char)")["symbol"]["linker_name"], "_ZN3net5parseEc");
    assert_eq!(build.json("why-live net/util.cpp:tally")["chain"][2]["module"], "net/util.o");
}

#[test]
fn an_unclear_symbol_gets_candidates() {
    let build = cpp_build();
    assert_says(&build.refusal("why-imported net::parse"), &["net::parse(int)", "net::parse(char)"]);
    assert_says(&build.refusal("why-imported tally"), &["in net/util.o", "in libdisk.a(util.o at "]);
    assert_says(&build.refusal("why-imported flsuh"), &["did you mean", "disk::flush(int)"]);
}

#[test]
fn a_module_is_found_by_any_of_its_names() {
    let build = cpp_build();
    let module = |name: &str| build.json(&format!("exports {name}"))["module"].as_str().unwrap().to_owned();
    let absolute = build.path().join("net/util.o").display().to_string();
    for name in ["net/util.o", "./net/util.o", "net/util.cpp", "t/util.cpp", &absolute] {
        assert_eq!(module(name), "net/util.o", "{name}");
    }
    for name in ["libdisk.a(util.o)", "disk/util.cpp"] {
        assert!(module(name).starts_with("libdisk.a(util.o at "), "{name}");
    }
    let from_below =
        tools::run(build.thindb("exports util.o").current_dir(build.path().join("net"))).unwrap();
    assert_says(&from_below, &["net/util.o exports"]);
}

#[test]
fn an_unclear_module_gets_candidates() {
    let build = cpp_build();
    assert_says(&build.refusal("imports util.cpp"), &["net/util.o", "libdisk.a(util.o at "]);
    assert_says(&build.refusal("imports mian.o"), &["did you mean", "main.o"]);
    assert_says(&build.refusal("imports spare.o"), &["nothing needs it"]);
}

#[test]
fn text_names_an_archive_by_as_little_as_tells_it_apart() {
    let build = Build::compiled();
    let archives = ["one/libnet.a", "two/libnet.a"].map(|archive| build.path().join(archive));
    let link = || {
        for (archive, member) in archives.iter().zip(["request.o", "header.o"]) {
            fs::create_dir_all(archive.parent().unwrap()).unwrap();
            build.archive(archive.to_str().unwrap(), &[member]);
        }
        tools::run(build.thindb("ld --entry=main main.o").args(&archives)).unwrap();
    };
    link();
    build.sketch("request", &[("read_request", 21, &["parse_header"])]);
    link();

    let whole = strings(&build.json("why-imported read_request")["imports"], "from").remove(0);
    let short = whole.strip_prefix(&format!("{}/", build.path().display())).unwrap();
    assert!(short.starts_with("one/libnet.a(request.o at "), "{short}");
    assert_eq!(strings(&build.json("why-rebuilt")["rebuilt"], "module"), ["main.o", whole.as_str()]);
    assert_eq!(build.json(&format!("exports {}", short.replace(' ', "%")))["module"], whole);
    assert_says(&build.ok("why-rebuilt"), &[&format!("from {short}, "), &format!("\n{short} changed")]);
    for question in [
        "why-imported read_request",
        "why-not-imported parse_header",
        "why-live parse_header",
        "impact read_request",
    ] {
        let text = build.ok(question);
        assert!(!text.contains(&whole) && text.contains(short), "{text}");
    }
}

#[test]
fn rust_names_are_demangled() {
    let build = Build::empty();
    build.write("maths.rs", "#![no_std] #[inline(never)] pub fn triple(n: u32) -> u32 { n * 3 }");
    build.rustc("maths.rs", "-O --crate-type=lib -Clinker-plugin-lto");
    build.ok("index libmaths.rlib");
    assert_eq!(build.json("why-live triple")["symbol"]["name"], "maths::triple");
    assert_says(&build.ok("imports maths"), &["libmaths.rlib("]);
    build.ok("ld --thinlto-index-only -shared --whole-archive libmaths.rlib -o my_app-0123456789abcdef");
    assert_eq!(strings(&build.json("status --link my-app")["links"], "name"), ["my_app-0123456789abcdef"]);

    build.write("CACHEDIR.TAG", "created by cargo");
    for hash in ["ffffffffffffffff", "0000000000000000"] {
        build.write(format!("{hash}/out/my_app.d"), "");
        build.ok(&format!(
            "ld --thinlto-index-only -shared --whole-archive libmaths.rlib -o {hash}/out/my_app"
        ));
    }
    for name in ["my-app", "my_app"] {
        let links = &build.json(&format!("status --link {name}"))["links"];
        assert_eq!(strings(links, "name"), ["0000000000000000/out/my_app"]);
    }
}

#[test]
fn a_constructor_is_the_variant_that_other_modules_call() {
    let build = Build::empty();
    build.write("box.cpp", "struct Box { Box(); int size; }; Box::Box() : size(1) {}");
    build.write("main.cpp", "struct Box { Box(); int size; }; int main() { return Box().size; }");
    for source in ["main.cpp", "box.cpp"] {
        build.compile(Producer::Clang22, source, "-O2 -flto=thin");
    }
    build.ok("index main.o box.o");
    assert_eq!(build.json("why-imported Box::Box")["symbol"]["linker_name"], "_ZN3BoxC1Ev");
}

#[test]
fn odd_paths_work_and_names_cannot_steer_the_terminal() {
    let build = Build::empty();
    build.sketch("main", &[("main", 3, &["red\\1B[31m"])]);
    build.sketch("other", &[("red\\1B[31m", 3, &[])]);
    let odd = OsStr::from_bytes(b"caf\xC3\xA9 \xFF.o");
    fs::rename(build.path().join("other.o"), build.path().join(odd)).unwrap();
    tools::run(build.thindb("ld --thinlto-index-only --entry=main main.o").arg(odd)).unwrap();
    build.ok("daemon stop");

    let text = build.ok("imports main.o");
    assert_says(&text, &["from café \u{FFFD}.o", "red\\u{1b}[31m"]);
    assert!(!text.contains('\x1B'));
    assert_eq!(strings(&build.json("imports main.o")["imports"], "name"), ["red\x1B[31m"]);
    assert_says(&build.ok("verify"), &["equal"]);
}
