//! Restarts, and files that change in awkward ways.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use thindb_testkit::{Producer, tools};

use crate::build::{Build, LINK, PATIENCE, THINDB, assert_says, attempt, strings};

/// The objects that any process opens during `work`.
fn objects_opened(build: &Build, work: impl FnOnce()) -> Vec<String> {
    let (sender, events) = mpsc::channel();
    let mut watcher =
        RecommendedWatcher::new(sender, Config::default().with_event_kinds(EventKindMask::ACCESS_OPEN))
            .unwrap();
    watcher.watch(build.path(), RecursiveMode::NonRecursive).unwrap();
    work();
    build.write("end", "");
    let paths = std::iter::repeat_with(|| events.recv_timeout(PATIENCE).unwrap().unwrap())
        .flat_map(|event| event.paths);
    let names =
        paths.map(|path| path.file_name().unwrap().display().to_string()).take_while(|name| name != "end");
    let mut objects: Vec<String> = names.filter(|name| name.ends_with(".o")).collect();
    objects.dedup();
    objects
}

/// A file that is younger than a tick of the file system's clock is read again, to be safe.
fn let_files_age() {
    thread::sleep(Duration::from_millis(50));
}

#[test]
fn a_restart_reads_only_changed_bitcode() {
    let build = Build::compiled();
    let_files_age();
    build.ok(LINK);
    build.ok("daemon stop");
    assert_eq!(
        objects_opened(&build, || assert_eq!(build.json("status")["links"][0]["modules"], 3)),
        [""; 0]
    );

    build.set_header_size(10);
    let imports = || {
        assert_eq!(
            strings(&build.json("imports main.o")["imports"], "name"),
            ["parse_header", "read_request"]
        )
    };
    assert_eq!(objects_opened(&build, imports), ["header.o"]);
}

#[test]
fn another_link_of_the_same_files_reads_no_bitcode() {
    let build = Build::compiled();
    let_files_age();
    build.ok(LINK);
    build.ok("daemon stop");
    assert_eq!(objects_opened(&build, || drop(build.ok("index main.o request.o header.o"))), [""; 0]);
}

#[test]
fn outputs_that_are_right_stay_untouched_even_without_the_database() {
    let build = Build::linked();
    let stamp = |file: &str| {
        build.path().join(file).metadata().map(|it| (it.ino(), it.ctime(), it.ctime_nsec())).unwrap()
    };
    let (main, header) = (stamp("main.o.thinlto.bc"), stamp("header.o.thinlto.bc"));
    build.ok("daemon stop");
    fs::remove_dir_all(build.path().join(".thindb")).unwrap();
    build.set_header_size(135);
    build.ok(LINK);
    assert_eq!(stamp("main.o.thinlto.bc"), main);
    assert_ne!(stamp("header.o.thinlto.bc"), header);
}

#[test]
fn a_question_before_a_restart_does_not_hide_an_edit_from_the_next_link() {
    let build = Build::linked();
    let before = build.read("main.o.thinlto.bc");
    build.set_header_size(10);
    assert_eq!(build.importers(), ["main.o", "request.o"]);
    build.ok("daemon stop");
    build.ok(LINK);
    assert_ne!(build.read("main.o.thinlto.bc"), before);
}

#[test]
fn a_cut_input_is_an_error_and_the_next_version_works() {
    let build = Build::linked();
    for restart in [false, true] {
        let whole = build.read("header.o");
        build.write("header.o", &whole[..whole.len() / 2]);
        assert_says(&build.refusal("why-imported parse_header"), &["header.o", "cut short"]);
        let link = attempt(build.thindb(LINK).env_remove("THINDB_STRICT"));
        assert_eq!(link.status, Some(1));
        assert_says(&link.stderr, &["header.o"]);
        if restart {
            build.ok("daemon stop");
        }
        build.set_header_size(if restart { 80 } else { 10 });
        assert_eq!(build.importers().len(), if restart { 1 } else { 2 });
    }
}

#[test]
fn vanished_inputs_count_in_their_last_version_for_questions_only() {
    let build = Build::compiled();
    build.set_header_size(10);
    build.ok(LINK);
    build.run("rm", "header.o");
    build.ok("daemon stop");
    assert_eq!(build.importers(), ["main.o", "request.o"]);
    assert_says(&build.ok("status"), &["gone", "header.o"]);
    assert_says(&build.ok("verify"), &["equal"]);
    assert_says(&attempt(&mut build.thindb(LINK)).stderr, &["cannot open", "header.o"]);
    build.set_header_size(80);
    assert_eq!(build.importers(), ["request.o"]);
    assert_eq!(build.path().join(".thindb/kept/1").read_dir().unwrap().count(), 0);
}

#[test]
fn a_drivers_temporary_objects_can_be_asked_about() {
    let build = Build::empty();
    build.write("main.c", "int parse_header(void); int main(void) { return parse_header(); }");
    build.write("header.c", "int parse_header(void) { return 0; }");
    let linker = env!("CARGO_BIN_EXE_thindb-ld");
    let flags =
        format!("-O2 -flto=thin -fuse-ld=lld --ld-path={linker} -Wl,--thinlto-index-only main.c header.c");
    let prefix = format!("-Wl,--thinlto-prefix-replace=;{}/", build.path().display());
    assert!(build.using(Producer::Clang22.program(), &flags).arg(prefix).status().unwrap().success());
    assert_eq!(build.json("why-imported parse_header --into main.c")["imports"].as_array().unwrap().len(), 1);
    assert_eq!(build.json("status")["links"][0]["gone"].as_array().unwrap().len(), 2);
    assert_says(&build.ok("verify"), &["equal"]);
}

#[test]
fn a_library_that_appears_earlier_in_the_search_path_is_noticed() {
    let build = Build::compiled();
    build.run("mkdir", "first second");
    build.archive("second/libheader.a", &["header.o"]);
    build.ok("ld --thinlto-index-only --entry=main main.o request.o -Lfirst -Lsecond -lheader");
    assert_eq!(build.importers().len(), 0);
    build.set_header_size(10);
    build.archive("first/libheader.a", &["header.o"]);
    assert_eq!(build.importers().len(), 2);
    build.run("rm", "first/libheader.a");
    assert_says(&build.refusal("verify"), &["first/libheader.a is gone"]);
}

#[test]
fn a_file_that_is_no_database_is_set_aside() {
    let build = Build::linked();
    build.ok("daemon stop");
    build.write(".thindb/thindb.sqlite", [0x55; 4096]);
    let link = attempt(&mut build.thindb(LINK));
    assert_eq!(link.status, Some(0), "{}", link.stderr);
    assert_says(&link.stderr, &["damaged"]);
    assert_eq!(build.read(".thindb/thindb.damaged"), [0x55; 4096]);
}

#[test]
fn a_damaged_summary_is_read_again_and_the_link_survives() {
    let build = Build::linked();
    build.ok("daemon stop");
    let mut database = build.read(".thindb/thindb.sqlite");
    let name = database.windows(12).position(|window| window == b"parse_header").unwrap();
    database[name] = b'P';
    build.write(".thindb/thindb.sqlite", database);
    let answer = attempt(&mut build.thindb("why-not-imported parse_header"));
    assert_says(&answer.stderr, &["damaged"]);
    assert_says(&answer.stdout, &["134 instructions"]);
    build.ok("daemon stop");
    assert_eq!(attempt(&mut build.thindb("why-not-imported parse_header")).stderr, "");
}

#[test]
fn a_newer_database_is_refused_untouched() {
    use std::os::unix::fs::FileExt;
    const USER_VERSION_OFFSET: u64 = 60;
    let build = Build::linked();
    build.ok("daemon stop");
    let file = File::options().write(true).open(build.path().join(".thindb/thindb.sqlite")).unwrap();
    file.write_all_at(&99_u32.to_be_bytes(), USER_VERSION_OFFSET).unwrap();
    let before = build.read(".thindb/thindb.sqlite");
    assert_says(&build.refusal("imports main.o"), &["newer thindb", "99"]);
    assert_eq!(build.read(".thindb/thindb.sqlite"), before);
}

#[test]
fn a_moved_build_folder_does_not_answer_from_its_old_place() {
    let build = Build::compiled();
    build.run("mkdir", "old");
    build.run("mv", "main.o request.o header.o old");
    let run = |folder: &str, arguments: &str| {
        attempt(build.thindb(arguments).current_dir(build.path().join(folder)))
    };
    assert_eq!(run("old", LINK).status, Some(0));
    run("old", "daemon stop");
    build.run("mv", "old new");
    let answer = run("new", "why-not-imported parse_header");
    assert_eq!(answer.status, Some(2));
    assert_says(&answer.stderr, &["/old; its links count once they are made again"]);
    assert_eq!(run("new", LINK).status, Some(0));
    assert_says(&run("new", "why-not-imported parse_header").stdout, &["134 instructions"]);
}

#[test]
fn what_comes_through_a_pipe_is_left_for_lld_to_read() {
    for (text, option) in [("EXTERN(log_request)", "-T /dev/stdin"), ("-u log_request", "@/dev/stdin")] {
        let build = Build::compiled();
        let link = |linker: &str| {
            let script = format!("echo '{text}' | {linker} {} {option}", &LINK[3..]);
            let stderr = attempt(build.using("sh", "-c").arg(script).env_remove("THINDB_STRICT")).stderr;
            (stderr, build.read("request.o.thinlto.bc"))
        };
        let (note, index) = link(&format!("{THINDB} ld"));
        assert_says(&note, &["/dev/stdin is a pipe"]);
        assert_eq!(index, link(tools::LLD).1);
    }
}

#[test]
fn index_files_get_the_mode_that_their_link_asks_for() {
    let build = Build::linked();
    build.run("rm", "main.o.thinlto.bc");
    assert!(build.using("sh", "-c").arg(format!("umask 077; {THINDB} {LINK}")).status().unwrap().success());
    assert_eq!(build.path().join("main.o.thinlto.bc").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn an_empty_object_is_named() {
    let build = Build::linked();
    build.write("header.o", "");
    assert_says(&attempt(&mut build.thindb("why-imported parse_header")).stderr, &["header.o is empty"]);
}
