//! `thindb watch`, which hears of changes through file events alone.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use thindb_testkit::tools;

use crate::build::{Build, LINK, PATIENCE, THINDB, wait_until};

struct Watch {
    process: Child,
    lines: Receiver<String>,
}

impl Watch {
    fn start(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let watch = Self { process, lines };
        watch.expect("watching");
        watch
    }

    #[track_caller]
    fn expect(&self, text: &str) {
        let mut skipped = Vec::new();
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            if line.contains(text) {
                return;
            }
            skipped.push(line);
        }
        panic!("{text:?} never came, only {skipped:#?}");
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

const GAINED: &str = "+ parse_header from header.o is now imported into main.o and request.o";

#[test]
fn it_prints_what_each_edit_does() {
    let build = Build::linked();
    let watch = Watch::start(&mut build.thindb("watch"));
    build.set_header_size(10);
    watch.expect("header.o changed");
    watch.expect(GAINED);
    build.sketch("request", &[("read_request", 20, &["format_line"])]);
    watch.expect("- parse_header from header.o is no longer imported");
    watch.expect("now live: format_line");
    watch.expect("now dead: parse_header");
}

#[test]
fn a_half_written_file_is_waited_for_and_a_cut_one_is_named() {
    let build = Build::compiled();
    let large = build.read("header.o");
    build.set_header_size(10);
    let small = build.read("header.o");
    build.write("header.o", &large);
    build.ok(LINK);
    let watch = Watch::start(&mut build.thindb("watch"));

    let mut file = File::create(build.path().join("header.o")).unwrap();
    small.chunks(100).for_each(|chunk| file.write_all(chunk).unwrap());
    drop(file);
    watch.expect(GAINED);
    build.write("header.o", &large[..large.len() / 2]);
    watch.expect("header.o: the bitcode is cut short");
    build.write("header.o", &large);
    watch.expect("no longer imported");
}

#[test]
fn it_follows_an_object_folder_that_is_deleted_and_built_again() {
    let build = Build::compiled();
    build.sketch("objects/header", &[("parse_header", 134, &[])]);
    build.ok("ld --thinlto-index-only --entry=main main.o request.o objects/header.o");
    let watch = Watch::start(&mut build.thindb("watch"));
    for (size, change) in [(10, "now imported"), (134, "no longer imported")] {
        fs::remove_dir_all(build.path().join("objects")).unwrap();
        build.sketch("objects/header", &[("parse_header", size, &[])]);
        watch.expect(change);
    }
}

#[test]
fn it_outlives_the_database() {
    let build = Build::linked();
    let watch = Watch::start(build.thindb("watch").env("THINDB_DIR", ".thindb"));
    fs::remove_dir_all(build.path().join(".thindb")).unwrap();
    build.ok(LINK);
    watch.expect("watching");
    build.set_header_size(10);
    watch.expect(GAINED);
}

#[test]
fn with_a_folder_it_sees_new_files() {
    let build = Build::compiled();
    build.run("rm", "header.o");
    let watch = Watch::start(&mut build.thindb("watch ."));
    build.set_header_size(10);
    watch.expect("header.o joined the link");
    watch.expect(GAINED);
}

#[test]
fn it_follows_a_symbolic_link() {
    let build = Build::compiled();
    build.sketch("real/target", &[("parse_header", 134, &[])]);
    build.run("ln", "-sf real/target.o header.o");
    build.ok(LINK);
    let watch = Watch::start(&mut build.thindb("watch"));
    build.sketch("real/target", &[("parse_header", 10, &[])]);
    watch.expect(GAINED);

    // By way of a second link, into a folder that is new to the daemon.
    build.sketch("other/large", &[("parse_header", 134, &[])]);
    build.sketch("far/small", &[("parse_header", 10, &[])]);
    build.run("ln", "-s large.o other/hop");
    build.run("ln", "-sf other/hop header.o");
    watch.expect("no longer imported");
    build.run("ln", "-sf ../far/small.o other/hop");
    watch.expect(GAINED);
    build.sketch("far/small", &[("parse_header", 134, &[])]);
    watch.expect("no longer imported");
}

#[test]
fn it_catches_up_when_the_event_queue_overflows() {
    let build = Build::compiled();
    build.sketch("objects/header", &[("parse_header", 134, &[])]);
    build.ok("ld --thinlto-index-only --entry=main main.o request.o objects/header.o");
    let watch = Watch::start(&mut build.thindb("watch"));
    let daemon = Pid::from_raw(build.daemon().unwrap() as i32).unwrap();
    let capacity = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();

    kill_process(daemon, Signal::STOP).unwrap();
    for number in 0..2 * capacity.trim().parse::<usize>().unwrap() {
        // Equal events in a row would be merged.
        File::options().create(true).append(true).open(build.path().join(["a", "b"][number % 2])).unwrap();
    }
    // This ends a watch unheard, and the new folder may well get the same inode.
    fs::remove_dir_all(build.path().join("objects")).unwrap();
    build.sketch("objects/header", &[("parse_header", 10, &[])]);
    kill_process(daemon, Signal::CONT).unwrap();
    watch.expect("now imported");
    build.sketch("objects/header", &[("parse_header", 134, &[])]);
    watch.expect("no longer imported");
}

#[test]
fn it_polls_when_the_system_has_no_watch_left() {
    for resource in ["watches", "instances"] {
        let build = Build::compiled();
        let script = format!("echo 0 > /proc/sys/user/max_inotify_{resource} && {THINDB} {LINK}");
        tools::run(build.using("unshare", "--map-root-user sh -c").arg(script)).unwrap();
        let watch = Watch::start(&mut build.thindb("watch"));
        build.set_header_size(10);
        watch.expect(GAINED);
        build.set_header_size(134);
        watch.expect("no longer imported");
        assert!(String::from_utf8_lossy(&build.read(".thindb/daemon.log")).contains("cannot watch"));
    }
}

#[test]
fn a_link_that_is_neither_watched_nor_the_latest_leaves_memory() {
    let build = Build::linked();
    build.ok("daemon stop");
    let watch = Watch::start(build.thindb("watch").env("THINDB_IDLE_SECONDS", "1"));
    build.sketch("unused", &[("main", 3, &["parse_header"])]);
    build.ok("ld --thinlto-index-only --entry=main -o unused unused.o header.o");
    build.ok(&format!("{LINK} -o latest"));

    // A loaded link holds its inputs open.
    let descriptors = format!("/proc/{}/fd", build.daemon().unwrap());
    let open_files = || fs::read_dir(&descriptors).unwrap().flatten().flat_map(|it| it.path().read_link());
    wait_until(|| !open_files().any(|file| file.ends_with("unused.o")));
    build.set_header_size(10);
    watch.expect(GAINED);
    assert_eq!(build.json("imports unused.o --link unused")["imports"][0]["name"], "parse_header");
}
