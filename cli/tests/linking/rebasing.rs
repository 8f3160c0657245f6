//! Moved lines and changed checksums cost a patch, and the result is a cold link's.

use std::fs;

use fastrand::Rng;
use thindb_testkit::source_edit::{SourceEdit, Text};
use thindb_testkit::{Producer, objects, seeds, tools};

use crate::build::Build;

const FILES: [(&str, &str); 4] = [
    ("ledger.h", include_str!("ledger/ledger.h")),
    ("ledger.c", include_str!("ledger/ledger.c")),
    ("report.cpp", include_str!("ledger/report.cpp")),
    ("main.c", include_str!("ledger/main.c")),
];
const IMPORTED: [&str; 4] = ["name_of", "fee_for", "record", "largest"];

/// Three modules that import from each other.
struct Ledger {
    build: Build,
    producer: Producer,
    flags: String,
    arguments: String,
}

impl Ledger {
    fn new(producer: Producer, flags: &str, link_flags: &str) -> Self {
        let (flags, arguments) =
            (format!("-O2 -flto=thin {flags}"), format!("main.o ledger.o report.o {link_flags}"));
        let ledger = Self { build: Build::new(), producer, flags, arguments };
        FILES.iter().for_each(|(name, text)| ledger.build.write(name, text));
        assert!(ledger.compile("ledger.h"));
        ledger.build.link(&ledger.arguments);
        ledger
    }

    /// Whatever reads the file.
    fn compile(&self, file: &str) -> bool {
        let readers =
            FILES[1..].iter().map(|&(name, _)| name).filter(|&name| name == file || file == "ledger.h");
        let mut clang = self.build.command(self.producer.program());
        tools::run(clang.arg("-c").args(readers).args(self.flags.split_whitespace())).is_ok()
    }

    fn text(&self, file: &str) -> String {
        String::from_utf8(self.build.read(file)).unwrap()
    }

    /// Returns how many backends ran, and how many objects were patched.
    fn relink(&self, file: &str, text: &str) -> [u64; 2] {
        self.build.write(file, text);
        assert!(self.compile(file));
        self.build.link(&self.arguments);
        self.build.work_done()
    }

    fn split_dwarf(&self) -> Vec<Vec<u8>> {
        (1..=3).filter_map(|task| fs::read(self.build.path().join(format!("dwo/{task}.dwo"))).ok()).collect()
    }

    fn assert_equals_cold(&self) {
        let warm = (self.build.read("app"), self.split_dwarf());
        let cold = self.build.cold_link(&self.arguments);
        assert!(warm == (cold, self.split_dwarf()), "with {}, warm and cold differ", self.flags);
    }

    fn assert_means_what_llds_does(&self) {
        let meaning = |program: &str| {
            let dwo = (1..=self.split_dwarf().len()).map(|task| format!("dwo/{task}.dwo"));
            let files = dwo.chain([program.to_owned()]).map(|file| self.build.path().join(file));
            files.flat_map(|file| objects::debug_meaning(&file).unwrap()).collect::<Vec<_>>()
        };
        let ours = meaning("app");
        self.build.assert_has_llds_code(&self.arguments);
        let theirs = meaning("by-lld");
        // LLVM's verifier rejects what its own `-fsplit-dwarf-inlining` writes.
        let faults = |program| {
            let output =
                self.build.command("llvm-dwarfdump-22").args(["--verify", program]).output().unwrap();
            let text = String::from_utf8(output.stdout).unwrap();
            text.lines()
                .filter(|it| it.starts_with("error") || it.starts_with("No errors"))
                .collect::<String>()
        };
        assert_eq!(faults("app"), faults("by-lld"));
        assert!(faults("app") == "No errors." || self.flags.contains("-fsplit-dwarf-inlining"));
        let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
        assert_eq!((difference, ours.len()), (None, theirs.len()), "with {}", self.flags);
        assert!(ours.iter().any(|line| line.starts_with("DW_AT_call_line")));
    }
}

fn assert_a_comment_only_patches(producer: Producer, flags: &str, link_flags: &str) {
    let ledger = Ledger::new(producer, flags, link_flags);
    assert_eq!(ledger.relink("ledger.c", &format!("// A note.\n\n{}", FILES[1].1)), [0, 3], "with {flags}");
    assert_eq!(
        ledger.relink("ledger.h", &format!("{}{}", "\n".repeat(300), FILES[0].1))[0],
        0,
        "with {flags}"
    );
    ledger.assert_equals_cold();
    ledger.assert_means_what_llds_does();
}

#[test]
fn in_each_form_of_dwarf() {
    for flags in
        ["-gdwarf-5", "-gdwarf-4", "-gline-tables-only", "-g -gdwarf64", "-g -fdebug-info-for-profiling"]
    {
        assert_a_comment_only_patches(Producer::Clang22, flags, "");
    }
}

#[test]
fn in_split_dwarf_and_type_units() {
    let (split, types) = ("-Wl,-plugin-opt=dwo_dir=dwo", "-Wl,-mllvm,-generate-type-units");
    assert_a_comment_only_patches(Producer::Clang22, "-g -gsplit-dwarf -fsplit-dwarf-inlining", split);
    assert_a_comment_only_patches(Producer::Clang22, "-gdwarf-4", types);
    assert_a_comment_only_patches(Producer::Clang22, "-g -gsplit-dwarf", &format!("{split} {types}"));
}

#[test]
fn in_older_bitcode_and_for_aarch64() {
    assert_a_comment_only_patches(Producer::Clang16, "-g", "");
    assert_a_comment_only_patches(Producer::Clang19, "-g", "");
    let target = "--target=aarch64-linux-gnu -fPIC";
    assert_a_comment_only_patches(
        Producer::Clang22,
        &format!("-g {target}"),
        &format!("{target} -shared -nostdlib"),
    );
}

#[test]
fn a_checksum_alone_is_patched() {
    let ledger = Ledger::new(Producer::Clang22, "-g", "");
    assert_eq!(ledger.relink("ledger.c", &format!("{}// The end.\n", FILES[1].1)), [0, 3]);
    let md5 = ledger.build.run("md5sum", "ledger.c");
    assert!(ledger.build.run("llvm-dwarfdump-22", "--debug-line app").contains(&md5[..32]));
    ledger.assert_equals_cold();
    assert!(ledger.build.text("status").contains("0 backends run, 3 reused, of which 3 patched"));
    ledger.build.text("daemon stop");
    assert_eq!(ledger.build.work_done(), [0, 3]);
    // What the three are patched from, and the latest patch of each.
    ledger.build.text("gc");
    assert_eq!(ledger.build.cached_objects().len(), 6);
    assert_eq!(ledger.relink("ledger.c", FILES[1].1), [0, 3]);
}

/// `fee_for` and `record` are inlined into `main`, whose lines are 26 to 34 here.
#[test]
fn an_inlined_functions_lines_sweep_across_its_callers_and_across_255() {
    // Without key instructions, LLVM places `is_stmt` by comparing line numbers.
    let ledger = Ledger::new(Producer::Clang22, "-g -gno-key-instructions", "");
    ledger.relink("main.c", &format!("{}{}", "\n".repeat(23), FILES[3].1));
    for shift in (8..=17).chain(229..=238) {
        let done = ledger.relink("ledger.c", &format!("{}{}", "\n".repeat(shift), FILES[1].1));
        assert_eq!(done, [0, 3], "at a shift of {shift}");
        ledger.assert_equals_cold();
    }
    ledger.assert_means_what_llds_does();
}

#[test]
fn lines_beyond_65535_cost_one_run() {
    let ledger = Ledger::new(Producer::Clang22, "-g", "");
    let shifted = |shift: usize| format!("{}{}", "\n".repeat(shift), FILES[1].1);
    assert_eq!(ledger.relink("ledger.c", &shifted(65_400)), [0, 3]);
    assert_eq!(ledger.relink("ledger.c", &shifted(65_600)), [3, 0]);
    ledger.build.assert_rebuilt_because("has lines that moved in a way that no patch can follow");
    assert_eq!(ledger.relink("ledger.c", &shifted(20_000_000)), [0, 3]);
    ledger.assert_equals_cold();
    ledger.assert_means_what_llds_does();
}

#[test]
fn gdb_stops_at_a_moved_line() {
    let ledger = Ledger::new(Producer::Clang22, "-g", "");
    ledger.relink("ledger.c", &format!("{}{}", "\n".repeat(1000), FILES[1].1));
    let commands = ["break ledger.c:1017", "run", "backtrace", "info line balance"].map(|it| ["-ex", it]);
    let session =
        tools::run(ledger.build.command("gdb").args(["-batch", "-nx", "app"]).args(commands.concat()));
    let session = session.unwrap();
    for expected in ["#0  fee_for (value=500) at", "ledger.c:1017\n#1  main", "at main.c:8", "Line 1035 of"] {
        assert!(session.contains(expected), "{session}");
    }
}

#[test]
fn what_depends_on_lines_runs_again() {
    let sampled = ("-g -fprofile-sample-use=samples", "-fprofile-sample-use=samples");
    let hashed = ("-g", "-Wl,-mllvm,-enable-fs-discriminator");
    let remarked = ("-g", "-Wl,--opt-remarks-filename,remarks");
    let checked = ("-g -fsanitize=signed-integer-overflow", "-fsanitize=signed-integer-overflow");
    for (flags, link_flags) in
        [sampled, hashed, remarked, checked, ("-g -fdebug-macro", ""), ("-g -gembed-source", "")]
    {
        let samples = tempfile::NamedTempFile::new().unwrap();
        fs::write(&samples, "record:900:100\n 1: 100\n 7: 90\n").unwrap();
        let [flags, link_flags] =
            [flags, link_flags].map(|it| it.replace("samples", samples.path().to_str().unwrap()));
        let ledger = Ledger::new(Producer::Clang22, &flags, &link_flags);
        let [run, _] = ledger.relink("ledger.c", &FILES[1].1.replace("refused:\n", "// A note.\nrefused:\n"));
        assert!(run >= 1, "with {flags} {link_flags}");
        ledger.build.assert_rebuilt_because("ledger.o ");
        ledger.assert_equals_cold();
    }
}

#[test]
fn lines_in_code_and_in_assembly_run_again() {
    for (file, text) in [
        ("value.c", "int value(void) { return __LINE__; }"),
        ("value.c", "int value(void) { asm(\".loc 0 300 0\"); return 2; }"),
    ] {
        let build = Build::simple();
        for blank_lines in ["", "\n"] {
            build.source_with(file, &format!("{blank_lines}{text}"), "-flto=thin -g");
            build.link("main.o value.o");
        }
        build.assert_rebuilt_because("\nvalue.o ");
        build.check("main.o value.o", "2");
    }
}

const LAMBDA_HEADER: &str = "\
template <class F, class G> int both(F f, G g) { return f() + g(); }
template <class F> int with_one(F f) { return both(f, [] { volatile int one = 1; return one; }); }
template <class F> struct Box { F f; };
template <class F> void *boxed(F f) { return new Box<F>{f}; }
";
const LAMBDA_USER: &str = r#"#include "lambdas.h"
extern "C" int value() { return with_one([] { volatile int one = 1; return one; }); }
extern "C" __attribute__((used)) void *box() { return boxed([] {}); }
"#;
const LAMBDA_LINK: &str = "main.o value.o -Wl,--unresolved-symbols=ignore-all";

/// The debug info of both objects names lambdas of both files.
fn compile_lambdas(build: &Build, shift: usize, flags: &str) {
    let lines = "\n".repeat(shift);
    build.write("lambdas.h", format!("{lines}{LAMBDA_HEADER}"));
    build.source_with("value.cpp", &format!("{lines}{LAMBDA_USER}"), &format!("-flto=thin {flags}"));
}

/// Returns how many backends ran.
fn link_lambdas(build: &Build, shift: usize, flags: &str) -> u64 {
    compile_lambdas(build, shift, flags);
    build.link(LAMBDA_LINK);
    build.work_done()[0]
}

fn debug_names(build: &Build, file: &str) -> Vec<String> {
    let dump = build.run("llvm-dwarfdump-22", &format!("--debug-info {file}"));
    dump.lines()
        .filter(|line| line.contains("DW_AT_name") && line.contains(" at "))
        .map(str::to_owned)
        .collect()
}

#[test]
fn lines_in_names_are_patched() {
    for flags in ["-gdwarf-5", "-gdwarf-4"] {
        let build = Build::simple();
        link_lambdas(&build, 0, flags);
        for shift in [8, 60_000, 97] {
            assert_eq!(link_lambdas(&build, shift, flags), 0, "with {flags}");
        }
        assert!(build.read("app") == build.cold_link(LAMBDA_LINK));
        build.assert_has_llds_code(LAMBDA_LINK);
        let names = debug_names(&build, "app");
        assert_eq!(names, debug_names(&build, "by-lld"));
        assert!(
            names.iter().any(|it| it.contains("value.cpp:99:") && it.contains("lambdas.h:99:")),
            "{names:?}"
        );
    }
}

#[test]
fn lines_in_names_are_patched_in_split_dwarf_and_type_units() {
    let build = Build::simple();
    let arguments = format!("{LAMBDA_LINK} -Wl,-plugin-opt=dwo_dir=dwo,-mllvm,-generate-type-units");
    for shift in [0, 97] {
        compile_lambdas(&build, shift, "-g -gsplit-dwarf -gno-pubnames");
        build.link(&arguments);
    }
    assert_eq!(build.work_done()[0], 0);
    let names = debug_names(&build, "dwo/1.dwo dwo/2.dwo");
    build.assert_has_llds_code(&arguments);
    assert_eq!(names, debug_names(&build, "dwo/1.dwo dwo/2.dwo"));
    assert!(names.iter().any(|name| name.contains("value.cpp:99:")), "{names:?}");
}

#[test]
fn names_that_reach_a_table_or_the_code_run_again() {
    for flags in ["-g -gpubnames", "-gdwarf-4 -ggnu-pubnames", "-g -fsanitize=alloc-token"] {
        let build = Build::simple();
        link_lambdas(&build, 0, flags);
        assert!(link_lambdas(&build, 8, flags) > 0, "with {flags}");
        assert!(!build.read("app").windows(8).any(|bytes| bytes == b"\x1ethindb\x1e"), "with {flags}");
        build.assert_has_llds_code(LAMBDA_LINK);
    }
}

#[test]
fn warnings_and_errors_have_true_lines() {
    let build = Build::simple();
    for (level, blank_lines) in [("warning", 4), ("warning", 700), ("error", 9)] {
        let text = format!(
            "{}__attribute__(({level}(\"no\"))) int abs(int);\n\
             void fill(int *to, int count) {{\n\
             #pragma clang loop distribute(enable)\n\
             for (int i = 0; i < count; i++) to[i] = abs(i); }}\n\
             int value(void) {{ return 1; }}",
            "\n".repeat(blank_lines)
        );
        build.source_with("value.c", &text, "-flto=thin -g -fno-builtin");
        let output = build.linker("main.o value.o -Wl,--export-dynamic").output().unwrap();
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(messages.contains(&format!("value.c:{}:1: ", blank_lines + 4)), "{messages}");
        assert_eq!(output.status.success(), level == "warning");
    }
}

#[test]
fn random_edits_leave_warm_and_cold_equal() {
    let forms = [("-gdwarf-4", ""), ("-gdwarf-5", ""), ("-g -gsplit-dwarf", "-Wl,-plugin-opt=dwo_dir=dwo")];
    let imported = IMPORTED.map(String::from);
    for seed in seeds(0..3) {
        let (flags, link_flags) = forms[seed as usize % forms.len()];
        let (ledger, mut random) = (Ledger::new(Producer::Clang22, flags, link_flags), Rng::with_seed(seed));
        for kind in SourceEdit::ALL.repeat(2) {
            let has_edited = (0..100).any(|_| {
                let (file, _) =
                    FILES[if kind == SourceEdit::Header { 0 } else { random.usize(1..FILES.len()) }];
                let contents = &ledger.text(file);
                let edited = kind.apply(&Text { contents, is_rust: false, imported: &imported }, &mut random);
                edited.is_some_and(|edited| {
                    ledger.build.write(file, edited);
                    ledger.compile(file) || {
                        ledger.build.write(file, contents);
                        false
                    }
                })
            });
            assert!(has_edited, "seed {seed} has no place for {kind:?}");
            ledger.build.link(&ledger.arguments);
            ledger.assert_equals_cold();
        }
        ledger.assert_means_what_llds_does();
    }
}
