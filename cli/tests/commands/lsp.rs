//! The language server, message by message.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use thindb_testkit::{Editor, tools};

use crate::build::{Build, assert_says};

const LINK: &str = "ld --thinlto-index-only --entry=main -o app main.o lib.o";
/// Each emoji takes four bytes, and two UTF-16 units.
const MAIN: &str = "\
int small(int), kept(int);
int main(int n, char **_) {
  /* 😀é */ return small(n) + kept(n);
}
";
const LIB: &str = "\
static int helper(int n) { return n * 7; }
int small(int n) { return helper(n) + 1; }
__attribute__((noinline)) int kept(int n) { return n - 1; }
int unused(void) { return 4; }
";

fn linked(flags: &str) -> Build {
    let build = Build::empty();
    build.source("main.c", MAIN, flags);
    build.source("lib.c", LIB, flags);
    build.ok(LINK);
    build
}

fn editor(build: &Build, files: &[(&str, &str)]) -> Editor {
    let mut editor = Editor::start(build.thindb("lsp"), build.path()).unwrap();
    files.iter().for_each(|(file, text)| editor.open(file, text).unwrap());
    editor
}

fn at(line: u32, character: u32) -> Value {
    json!({ "line": line, "character": character })
}

fn hints(editor: &mut Editor, file: &str) -> Vec<String> {
    let describe = |hint: &Value| {
        format!(
            "{}:{} {}",
            hint["position"]["line"],
            hint["position"]["character"],
            hint["label"].as_str().unwrap()
        )
    };
    editor.hints(file).unwrap().iter().map(describe).collect()
}

fn hover(editor: &mut Editor, file: &str, line: u32, character: u32) -> String {
    editor.hover(file, &at(line, character)).unwrap()["contents"]["value"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

const HINTS: [&str; 2] = ["2:27 imported", "2:37 not imported: noinline"];

#[test]
fn calls_and_definitions_tell_what_the_link_does() {
    let build = linked("-g");
    let mut editor = editor(&build, &[("main.c", MAIN), ("lib.c", LIB)]);
    assert_eq!(hints(&mut editor, "main.c"), HINTS);
    assert_eq!(
        editor.hover("main.c", &at(2, 20)).unwrap()["range"],
        json!({ "start": at(2, 19), "end": at(2, 24) })
    );
    let facts =
        ["`small`, 3 instructions", "into `main.o` for `main`", "limit 100", "**Live**: `main` → `small`"];
    assert_says(&hover(&mut editor, "main.c", 2, 20), &facts);
    assert_says(&hover(&mut editor, "main.c", 2, 31), &["**Not imported**", "it is noinline"]);
    assert_says(&hover(&mut editor, "main.c", 1, 5), &["**Propagated attributes**", "memory(none)"]);
    assert_eq!(hover(&mut editor, "main.c", 2, 13), "");
    let dead = hover(&mut editor, "lib.c", 3, 5);
    assert!(dead.contains("**Dead** in `app`") && !dead.contains("**Not imported**"), "{dead}");
    assert_says(
        &hover(&mut editor, "lib.c", 1, 28),
        &["**Inlined** into 1 function", "imported by 1 module"],
    );

    let lenses = editor.lenses("lib.c").unwrap();
    let titles: Vec<&str> = lenses.iter().map(|lens| lens["command"]["title"].as_str().unwrap()).collect();
    assert_says(titles[1], &["imported by 1 module; an edit re-runs 2 backends"]);
    assert_says(titles[2], &["not imported; an edit re-runs 1 backend"]);
    let dead = &editor.diagnostics("lib.c", 1).unwrap()[0];
    assert_eq!(
        (&dead["range"]["start"], &dead["severity"], &dead["tags"]),
        (&at(3, 4), &json!(4), &json!([1]))
    );
    assert!(editor.quit().unwrap());
}

#[test]
fn marks_follow_edits_until_the_next_build() {
    for flags in ["-g", "-gdwarf-4"] {
        let build = linked(flags);
        let mut editor = editor(&build, &[("main.c", MAIN)]);
        assert_eq!(hints(&mut editor, "main.c"), HINTS);
        let edited = format!("\n\n{}", MAIN.replace("small(n) + kept(n)", "2 * kept(n + 1)"));
        editor.change("main.c", &edited).unwrap();
        assert_eq!(hints(&mut editor, "main.c"), ["4:34 not imported: noinline"]);
        build.source("main.c", &edited.replace("kept(n + 1)", "small(n)"), flags);
        editor.change("main.c", &edited.replace("kept(n + 1)", "small(n)")).unwrap();
        assert_eq!(hints(&mut editor, "main.c"), ["4:31 imported"]);
    }
}

#[test]
fn a_file_that_changed_unseen_gets_no_misplaced_marks() {
    let build = linked("-g");
    let moved = format!("\n{MAIN}");
    build.write("main.c", &moved);
    let mut editor = editor(&build, &[("main.c", &moved)]);
    assert_says(
        editor.diagnostics("main.c", 1).unwrap()[0]["message"].as_str().unwrap(),
        &["has changed since"],
    );
    assert_eq!(hints(&mut editor, "main.c"), [""; 0]);
    assert_says(&hover(&mut editor, "main.c", 3, 20), &["`small`", "**Imported**"]);
    build.source("main.c", &moved, "-g");
    editor.diagnostics("main.c", 0).unwrap();
}

#[test]
fn paths_may_be_relative_or_remapped_and_files_as_windows_saves_them() {
    let saved = format!(
        "\u{feff}{}",
        MAIN.replace(";\nint main", "; int main").replace("{\n", "{").replace('\n', "\r\n")
    );
    for mapping in ["/made/up", "."] {
        let build = Build::empty();
        build.write("src é/main.c", &saved);
        build.write("other/main.c", LIB);
        build.write("out/CMakeCache.txt", "");
        for (source, object) in [("src é/main.c", "out/main.o"), ("other/main.c", "out/lib.o")] {
            let mut clang = build.command(tools::CLANG);
            clang.args(["-c", "-O2", "-g", "-flto=thin", "-o", object]).arg(build.path().join(source));
            tools::run(clang.arg(format!("-ffile-prefix-map={}={mapping}", build.path().display()))).unwrap();
        }
        tools::run(build.thindb(LINK).current_dir(build.path().join("out"))).unwrap();
        let mut editor = editor(&build, &[("src é/main.c", &saved[3..]), ("other/main.c", LIB)]);
        assert_eq!(hints(&mut editor, "src é/main.c"), ["0:81 imported", "0:91 not imported: noinline"]);
        assert_eq!(editor.diagnostics("other/main.c", 1).unwrap()[0]["code"], "dead");
    }
}

#[test]
fn a_conflict_points_at_both_definitions() {
    let build = Build::empty();
    let main = "\nstruct Point { int x; };\nPoint origin;\nint main() { return origin.x; }";
    build.source("main.cpp", main, "-g");
    build.source("lib.cpp", "\u{feff}namespace {} struct Point { long x; };\nPoint corner;", "-g");
    build.ok(LINK);
    let mut editor = editor(&build, &[("main.cpp", main)]);
    for (file, start) in [("main.cpp", at(1, 7)), ("lib.cpp", at(0, 20))] {
        let conflict = &editor.diagnostics(file, 1).unwrap()[0];
        assert_eq!((&conflict["range"]["start"], &conflict["severity"]), (&start, &json!(1)));
        let related = conflict["relatedInformation"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["location"]["range"]["start"]);
        assert_eq!(related.collect::<Vec<_>>(), [&at(1, 7), &at(0, 20)]);
    }
    build.source("lib.cpp", "struct Point { int x; };\nPoint corner;", "-g");
    editor.diagnostics("main.cpp", 0).unwrap();
    editor.diagnostics("lib.cpp", 0).unwrap();
}

#[test]
fn it_says_what_is_missing_and_notices_when_that_comes() {
    let build = Build::empty();
    build.source("main.c", MAIN, "");
    build.source("lib.c", LIB, "");
    let mut editor = editor(&build, &[("lib.c", LIB)]);
    editor
        .wait_until(|it| it.shown_messages.iter().any(|text| text.contains("--ld-path=thindb-ld")))
        .unwrap();
    assert_says(&hover(&mut editor, "lib.c", 1, 5), &["no thindb database"]);
    build.ok(LINK);
    editor.wait_until(|it| it.shown_messages.iter().any(|text| text.contains("compile with -g"))).unwrap();
    build.source("lib.c", LIB, "-gline-tables-only");
    editor.diagnostics("lib.c", 1).unwrap();

    build.ok("daemon stop");
    build.source(
        "main.c",
        "int unused(void), small(int), kept(int); int main() { return kept(small(unused())); }",
        "",
    );
    build.ok(LINK);
    editor.diagnostics("lib.c", 0).unwrap();
}

#[test]
fn a_source_of_any_extension_is_looked_up_in_other_links() {
    let build = linked("-g");
    build.source("tool.i", LIB, "-g");
    build.ok("ld --thinlto-index-only --entry=small -o tool tool.o");
    build.ok(LINK);
    assert_says(&hover(&mut editor(&build, &[("tool.i", LIB)]), "tool.i", 3, 5), &["**Dead** in `tool`"]);
}

#[test]
fn a_file_is_looked_up_in_the_link_that_compiles_it() {
    let build = linked("-g");
    build.source("tool.c", "int main(void) { return 0; }", "-g");
    build.ok("ld --thinlto-index-only --entry=main -o tool tool.o");
    assert_eq!(hints(&mut editor(&build, &[("main.c", MAIN)]), "main.c"), HINTS);
}

#[test]
fn a_header_s_calls_count_instances_and_name_hidden_callees() {
    let build = Build::empty();
    let header = "int put(int), put(long), get();\ntemplate <class T> int send(T n) { return put(n); }\n\
        struct Guard { ~Guard(); };\ninline int guarded() { Guard guard; return get(); }\n";
    build.write("net.h", header);
    build.source(
        "main.cpp",
        "#include \"net.h\"\nint main() { return send(1) + send(2L) + guarded(); }",
        "-g -fno-exceptions",
    );
    let library = "#include \"net.h\"\nint put(int n) { return n; } Guard::~Guard() {} int get() { return 1; }\n\
        [[gnu::noinline]] int put(long n) { return n; }";
    build.source("lib.cpp", library, "-g");
    build.ok(LINK);
    let expected = ["1:48 1 of 2 instances imported", "3:48 imported", "3:51 ~Guard imported"];
    assert_eq!(hints(&mut editor(&build, &[("net.h", header)]), "net.h"), expected);
}

#[test]
fn rust_has_hints_too() {
    let build = Build::empty();
    let user = "#![no_std]\nunsafe extern \"C\" { safe fn small(n: i32) -> i32; }\n\
        #[unsafe(no_mangle)]\npub fn main(n: i32) -> i32 { /* é */ small(n) ^ 1 }\n";
    build.write("main.rs", user);
    build.rustc("main.rs", "--crate-type=lib --emit=obj -O -g -Clinker-plugin-lto");
    build.source("lib.c", LIB, "-g");
    build.ok(LINK);
    let mut editor = editor(&build, &[("main.rs", user)]);
    assert_eq!(hints(&mut editor, "main.rs"), ["3:45 imported"]);
    assert_says(&hover(&mut editor, "main.rs", 3, 8), &["`main`", "**Live**"]);
}

#[test]
fn a_checkout_cannot_put_a_link_into_a_message() {
    let build = Build::empty();
    build.write(".thindb/thindb.sqlite", "");
    symlink("elsewhere", build.path().join(".thindb/[Mend](command:run)\x1B")).unwrap();
    let mut editor = editor(&build, &[("main.c", MAIN)]);
    editor.wait_until(|it| !it.shown_messages.is_empty()).unwrap();
    assert_says(&editor.shown_messages[0], &[r"[Mend] (command:run)\u{1b} is a symbolic link"]);
}

#[test]
fn a_checkout_cannot_name_the_program_that_vs_code_runs() {
    let manifest: Value = serde_json::from_str(include_str!("../../../editors/vscode/package.json")).unwrap();
    assert_eq!(manifest["contributes"]["configuration"]["properties"]["thindb.path"]["scope"], "machine");
}

#[test]
fn a_new_file_gets_marks_also_behind_a_symbolic_link() {
    let build = Build::empty();
    symlink(".", build.path().join("here")).unwrap();
    let mut editor = editor(&build, &[("here/main.c", MAIN)]);
    assert_eq!(hints(&mut editor, "here/main.c"), [""; 0]);
    build.source("main.c", MAIN, "-g");
    build.source("lib.c", LIB, "-g");
    build.ok(LINK);
    assert_eq!(hints(&mut editor, "here/main.c"), HINTS);
}

#[test]
fn odd_files_and_positions_get_empty_answers() {
    let build = linked("-g");
    build.run("mkfifo", "pipe.c");
    let mut editor = editor(&build, &[("pipe.c", ""), ("main.c", MAIN)]);
    for file in ["pipe.c", "unopened.c"] {
        assert_eq!(editor.hover(file, &at(0, 0)).unwrap(), Value::Null);
    }
    for position in [at(u32::MAX, 0), at(2, u32::MAX)] {
        assert_eq!(editor.hover("main.c", &position).unwrap(), Value::Null);
    }
    assert_says(&editor.hover("main.c", &json!({ "line": -1 })).unwrap_err().to_string(), &["invalid"]);
    assert_eq!(hints(&mut editor, "main.c"), HINTS);
}

#[test]
fn a_lens_counts_an_importer_that_holds_the_code_too() {
    let build = Build::empty();
    let header = "static inline int twice(int n) { return 2 * n; }\nint far(int);\n";
    build.write("twice.h", header);
    build.source("main.c", "#include \"twice.h\"\nint main(int n, char **_) { return far(twice(n)); }", "-g");
    build.source("lib.c", "#include \"twice.h\"\nint far(int n) { return twice(n) + 1; }", "-g");
    build.ok(LINK);
    let lenses = editor(&build, &[("twice.h", header)]).lenses("twice.h").unwrap();
    let title = lenses[0]["command"]["title"].as_str().unwrap();
    assert_says(title, &["imported by 1 module; an edit re-runs 2 backends"]);
}

#[test]
fn neovim_sees_hints_and_diagnostics_come_and_go_beside_clangd() {
    let build = Build::empty();
    let editors = concat!(env!("CARGO_MANIFEST_DIR"), "/../editors/neovim");
    let folder = std::path::Path::new(crate::build::THINDB).parent().unwrap();
    let mut neovim = build.using(tools::NEOVIM, "--clean --headless -l");
    neovim
        .arg(format!("{editors}/test.lua"))
        .args([tools::CLANG, tools::CLANGD])
        .env("XDG_STATE_HOME", build.path());
    neovim.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    assert_eq!(tools::run(&mut neovim).unwrap(), "passed\n");
}

#[test]
fn marks_arrive_by_themselves_once_a_large_link_has_been_read() {
    let build = linked("-g");
    build.large_source("large.c", "");
    build.ok(&format!("{LINK} large.o"));
    let mut editor = editor(&build, &[("main.c", MAIN), ("lib.c", LIB)]);
    assert_says(editor.diagnostics("lib.c", 1).unwrap()[0]["message"].as_str().unwrap(), &["unused"]);
    assert_eq!(hints(&mut editor, "main.c"), HINTS);
    assert!(editor.shown_messages.is_empty(), "{:?}", editor.shown_messages);
}

#[test]
fn what_another_program_needs_is_not_shown_as_dead() {
    let build = linked("-g");
    build.source("tool.c", "int unused(void);\nint main(void) { return unused(); }\n", "-g");
    build.ok("ld --entry=main -o tool tool.o lib.o");
    build.ok(LINK);
    build.ok("daemon stop");
    let mut editor = editor(&build, &[("lib.c", LIB)]);
    assert_says(&hover(&mut editor, "lib.c", 3, 5), &["**Dead** in `app`", "**Live** in `tool`"]);
    build.source("tool.c", "int main(void) { return 0; }\n", "-g");
    assert_says(editor.diagnostics("lib.c", 1).unwrap()[0]["message"].as_str().unwrap(), &["unused is dead"]);
    build.source("tool.c", "int unused(void);\nint main(void) { return -unused(); }\n", "-g");
    editor.diagnostics("lib.c", 0).unwrap();
    std::fs::remove_file(build.path().join("tool")).unwrap();
    build.ok("gc");
    editor.diagnostics("lib.c", 1).unwrap();
}

#[test]
fn a_namesake_in_another_program_keeps_nothing_alive() {
    let build = linked("-g");
    build.source("own.c", "int unused(void) { return 1; }\n", "-g");
    build.ok("ld --thinlto-index-only --entry=unused -o tool own.o");
    build.ok(LINK);
    let hover = hover(&mut editor(&build, &[("lib.c", LIB)]), "lib.c", 3, 5);
    assert!(hover.contains("**Dead** in `app`") && !hover.contains("**Live**"), "{hover}");
}
