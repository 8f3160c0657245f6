//! The final link selects, resolves and orders as the original one would.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::build::{Build, MAIN, succeed};

const PUTS: &str = "int printf(const char *, ...);";

fn announcing(name: &str, rest: &str) -> String {
    format!("{PUTS} __attribute__((constructor)) static void start(void) {{ printf(\"{name} \"); }} {rest}")
}

#[test]
fn constructors_of_extracted_members_run_in_llds_order() {
    let build = Build::new();
    build.source(
        "main.c",
        &announcing(
            "main",
            &format!("{MAIN} int thin(void), full(void); int value(void) {{ return thin() + full(); }}"),
        ),
    );
    // Optimisation removes the only reference to the native member.
    build.source(
        "thin.c",
        &announcing(
            "thin",
            "int native(void); int thin(void) { return 1; } int dead(void) { return native(); }",
        ),
    );
    build.source_with("native.c", &announcing("native", "int native(void) { return 0; }"), "");
    build.source_with("full.c", &announcing("full", "int full(void) { return 2; }"), "-flto");
    build.source_with("unused.c", &announcing("unused", "int unused;"), "");
    build.source("idle.c", &announcing("idle", "int idle;"));
    let members = ["unused.o", "idle.o", "full.o", "native.o", "thin.o"];
    build.archive("libmixed.a", &members);
    build.thin_archive("libthin.a", &members);
    build.write("libscript.so", "GROUP(libmixed.a)");
    build.write("objects", "INPUT(main.o -lthin)");
    let lazy = format!("main.o -Wl,--start-lib {} -Wl,--end-lib", members.join(" "));
    let lazy_script = "main.o -L. -Wl,--start-lib,members,--end-lib";
    build.write("members", format!("INPUT({})", members.join(" ")));
    for inputs in [
        "main.o -L. -lmixed",
        "main.o libthin.a -static",
        "main.o -L. -lscript",
        "-L. -Wl,objects",
        &lazy,
        lazy_script,
    ] {
        build.check(inputs, "native full main thin 3");
    }
    build.check(
        "main.o -Wl,--whole-archive libmixed.a -Wl,--no-whole-archive",
        "unused native full main idle thin 3",
    );
}

#[test]
fn code_generation_can_still_extract_a_library_call() {
    let build = Build::new();
    build.source("main.c", MAIN);
    build.source("value.c", "volatile __int128 big = 6; int value(void) { return big / big; }");
    build.source_with("divide.c", "__int128 __divti3(__int128 left, __int128 right) { return 42; }", "");
    build.archive("mixed.a", &["divide.o", "value.o"]);
    build.archive("native.a", &["divide.o"]);
    for inputs in
        ["main.o mixed.a", "native.a main.o value.o", "main.o value.o -Wl,--start-lib divide.o -Wl,--end-lib"]
    {
        build.check(&format!("{inputs} -static-libgcc"), "42");
    }
    // A shared library takes the place of a member that is still lazy.
    build.check("main.o mixed.a", "1");
}

#[test]
fn the_first_weak_definition_wins_whether_native_or_bitcode() {
    let build = Build::new();
    build.source("main.c", MAIN);
    let weak = |number| format!("__attribute__((weak)) int value(void) {{ return {number}; }}");
    build.source("thin.c", &weak(1));
    build.source_with("native.c", &weak(2), "");
    build.check("main.o thin.o native.o", "1");
    build.check("main.o native.o thin.o", "2");
    build.source("thin.c", "int value(void) { return 1; }");
    build.source_with("native.c", "int value(void) { return 2; }", "");
    build.check("main.o thin.o native.o -Wl,--allow-multiple-definition", "1");
}

#[test]
fn a_comdat_is_kept_once_whether_native_or_bitcode() {
    let build = Build::new();
    build.source("main.c", MAIN);
    let shared = |number| {
        format!(
            "extern \"C\" {PUTS} inline int once = printf(\"{number} \"); [[gnu::noinline]] inline int get() {{ static volatile int it = {number}; return it++; }}"
        )
    };
    build.source(
        "thin.cpp",
        &format!(
            "{} int other(); extern \"C\" int value() {{ int first = get(); return 10 * first + other(); }}",
            shared(1)
        ),
    );
    build.source_with("native.cpp", &format!("{} int other() {{ return get(); }}", shared(5)), "");
    build.check("main.o thin.o native.o -lstdc++", "1 12");
    build.check("main.o native.o thin.o -lstdc++", "5 56");
}

#[test]
fn wrap_and_defsym() {
    let build = Build::simple();
    build.source("wrap.c", "int __real_value(void); int __wrap_value(void) { return __real_value() + 10; } int other(void) { return 7; }");
    build.archive("wrap.a", &["wrap.o"]);
    build.check("main.o value.o wrap.a -Wl,--wrap=value", "11");
    build.check("main.o value.o wrap.a -Wl,--defsym=value=other", "7");
}

#[test]
fn dependent_libraries() {
    let build = Build::new();
    build.source("main.c", &format!("#pragma comment(lib, \"parts\")\n#pragma comment(lib, \"m\")\n{MAIN}"));
    build.source(
        "value.c",
        "double cbrt(double); volatile double cube = 8; int value(void) { return cbrt(cube); }",
    );
    build.archive("libparts.a", &["value.o"]);
    build.check("main.o -L.", "2");
}

#[test]
fn a_shared_library_exports_what_llds_does() {
    let build = Build::new();
    let compile = |name, text| build.source_with(name, text, "-flto=thin -fPIC -fcf-protection");
    compile(
        "value.c",
        "int inner(void), secret(void) __attribute__((visibility(\"hidden\"))); int value(void) { return inner() + secret(); } int listed;",
    );
    compile("secret.c", "int secret(void) { return 2; }");
    compile("inner.c", "volatile int state = 1; __attribute__((noinline)) int inner(void) { return state; }");
    build.source_with("main.c", MAIN, "");
    build.archive("inner.a", &["inner.o"]);
    build.write("versions", "ONE { global: value; inner; local: listed; };");
    let interface = |file: &str| {
        let symbols = build.run("llvm-nm-22", &format!("--dynamic --format=just-symbols {file}"));
        (symbols, build.run("llvm-readelf-22", &format!("--notes {file}")))
    };
    for options in ["", "-Wl,--exclude-libs=inner.a", "-Wl,--version-script=versions"] {
        let arguments = &format!("-shared -nostdlib -Wl,--build-id=none value.o secret.o inner.a {options}");
        build.link(&format!("{arguments} -o libvalue.so"));
        succeed(&mut build.lld_linker(arguments));
        assert_eq!(interface("libvalue.so"), interface("by-lld"), "with {options}");
        build.link("main.o -L. -lvalue");
        assert_eq!(build.output_of("app"), "3");
    }
}

#[test]
fn the_dependency_file_and_the_map_name_the_real_inputs() {
    let build = Build::simple();
    build.source_with("native.c", "int native;", "");
    build.archive("lib.a", &["value.o", "native.o"]);
    build.write("versions", "{ local: *; };");
    let arguments = "main.o lib.a -u native -Wl,--version-script=versions,--dependency-file=needs,-Map=map";
    let needs = || {
        let text = String::from_utf8(build.read("needs")).unwrap();
        let files = text.lines().skip(1).filter_map(|line| line.strip_suffix(':'));
        let mut files: Vec<_> = files.map(|file| build.path().join(file).canonicalize().unwrap()).collect();
        files.sort();
        files.dedup();
        files
    };
    succeed(&mut build.lld_linker(arguments));
    let expected = needs();
    for _ in 0..2 {
        fs::remove_file(build.path().join("needs")).unwrap();
        build.link(arguments);
        assert!(build.read("needs").starts_with(b"app: \\\n"));
        assert_eq!(needs(), expected);
    }
    let map = String::from_utf8(build.read("map")).unwrap();
    assert!(map.contains(" app.lto.main.o:(.text.main)") && map.contains(" lib.a(native.o):(.bss)"), "{map}");
}

#[test]
fn paths_may_hold_any_bytes() {
    let build = Build::simple();
    let folder = OsStr::from_bytes(b"d\xc3\xa9j\xe0 \"vu\"");
    let path = |name: &str| std::path::Path::new(folder).join(name);
    build.source_with("native.c", "int native;", "");
    build.archive("lib.a", &["value.o", "native.o"]);
    ["main.o", "lib.a"].into_iter().for_each(|name| build.write(path(name), build.read(name)));
    // Enough to need a response file.
    let padding = "-Wl,-unative,-unative,-unative,-unative ".repeat(1500);
    succeed(build.linker(&padding).args([path("main.o"), path("lib.a"), "-o".into(), path("app")]));
    assert_eq!(build.command("env").arg(path("app")).output().unwrap().stdout, b"1");
    assert_eq!(build.counts(), [2, 0]);
}
