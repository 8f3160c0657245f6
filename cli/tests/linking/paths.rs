//! Names with spaces, quotes, accents and bytes that are not UTF-8, from the build folder down.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::Command;

use thindb_testkit::{Thindb, outputs, tools};

use crate::build::{Build, THINDB_LD, succeed};

const ODD: &[u8] = b"d\xc3\xa9j\xe0 \"v u'$#";

/// Splits at spaces, and puts the odd name for each `%`.
fn words(text: &str) -> impl Iterator<Item = OsString> {
    text.split(' ')
        .map(|word| OsString::from_vec(word.split('%').map(str::as_bytes).collect::<Vec<_>>().join(ODD)))
}

/// A build folder with an odd name, which holds the database too.
struct Odd {
    thindb: Thindb,
    build: Build,
}

impl Odd {
    fn new() -> Self {
        let build = Build::new();
        let database = build.path().join(OsStr::from_bytes(ODD)).join(".thindb");
        let odd = Self { thindb: Thindb { binary: build.thindb.binary.clone(), database }, build };
        let (main, value) =
            ("int value(void); int _start(void) { return value(); }", "int value(void) { return 1; }");
        for (name, text) in [("main", main), ("value", value), ("spare", "int spare;")] {
            odd.build.write(words(&format!("%/%/{name}%.c")).next().unwrap(), text);
            odd.run(tools::CLANG, &format!("-O2 -g -flto=thin -c %/{name}%.c -o %/{name}%.o"));
        }
        odd.run(tools::LLVM_AR, "rcs %/lib%.a %/value%.o");
        odd.run(tools::LLVM_AR, "rcsT %/thin%.a %/spare%.o");
        odd
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = self.build.tool(program);
        command.current_dir(self.thindb.database.parent().unwrap()).env_remove("THINDB_DIR");
        command.args(words(arguments));
        command
    }

    fn run(&self, program: &str, arguments: &str) -> String {
        tools::run(&mut self.command(program, arguments)).unwrap()
    }

    fn ask(&self, question: &str) -> String {
        self.run(env!("CARGO_BIN_EXE_thindb"), question)
    }
}

const LINK: &str = "%/main%.o -L% -l% %/thin%.a -u spare -o app%";

#[test]
fn links_and_questions_in_an_odd_folder() {
    let odd = Odd::new();
    let folder = odd.thindb.database.parent().unwrap();
    for (linker, output) in [(tools::LLD, "theirs"), (THINDB_LD, "ours")] {
        let index = format!("--thinlto-index-only={output}/list% --thinlto-prefix-replace=%;{output}/%");
        fs::create_dir(folder.join(output)).unwrap();
        odd.run(linker, &format!("{LINK} {index} --thinlto-emit-imports-files"));
        fs::remove_file(folder.join(output).join(words("list%").next().unwrap())).unwrap();
        odd.run(linker, &format!("%/main%.o -L% -l% -o app% --dependency-file={output}/needs%"));
    }
    outputs::ensure_equal(&folder.join("ours"), &folder.join("theirs")).unwrap();

    odd.run(THINDB_LD, LINK);
    odd.ask("daemon stop");
    let shown = String::from_utf8_lossy(ODD);
    for (question, answer) in [
        ("why-imported value --into %/main%.o --link app%", "value is imported into"),
        ("imports main%.c", "value"),
        ("exports %/lib%.a(value%.o)", "value"),
        ("impact value%.o", "re-runs 2 of 3 backends"),
        ("why-rebuilt spare%.o", &format!("spare{shown}.o")),
        ("why-live value", &format!("main{shown}.o")),
        ("verify", "the binary equals a cold link's"),
    ] {
        let text = odd.ask(question);
        assert!(text.contains(answer), "{question}: {text}");
    }
}

#[test]
fn an_empty_argument_survives_a_line_that_needs_a_response_file() {
    let build = Build::simple();
    let padding = "-Wl,-umain,-umain,-umain,-umain ".repeat(1500);
    succeed(build.linker(&padding).args(["-Xlinker", "-rpath", "-Xlinker", "", "-lm", "main.o", "value.o"]));
    let dynamic = build.run("llvm-readelf-22", "--dynamic app");
    assert!(dynamic.contains("libm.so") && !dynamic.contains("-lm"), "{dynamic}");
}
