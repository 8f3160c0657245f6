//! A link with so many files that the daemon has the kernel vouch for them.

use std::fs;
use std::os::unix::fs::symlink;

use thindb_testkit::outputs;

use crate::build::{Build, wait_until};

const FILLERS: usize = 520;
const OPTIONS: &str = "--thinlto-index-only --thinlto-emit-imports-files --entry=main @objects";
const SMALL: usize = 5;
const LARGE: usize = 134;

struct Large {
    build: Build,
    daemon: u64,
}

impl Large {
    /// `lib` is a symbolic link to the folder with `header.o`.
    fn new() -> Self {
        let build = Build::compiled();
        build.write("one/header.o", build.read("header.o"));
        symlink("one", build.path().join("lib")).unwrap();
        build.source("filler.c", "__attribute__((weak)) int filler(void) { return 1; }", "");
        let fillers: Vec<_> = (0..FILLERS).map(|number| format!("fillers/{number}.o")).collect();
        fillers.iter().for_each(|filler| build.write(filler, build.read("filler.o")));
        build.write("objects", format!("main.o request.o lib/header.o {}", fillers.join(" ")));
        build.ok(&format!("ld {OPTIONS} --thinlto-prefix-replace=;ours/"));
        let large = Self { daemon: build.daemon().unwrap(), build };
        wait_until(|| large.watch_count() > 3 * FILLERS);
        large
    }

    fn watch_count(&self) -> usize {
        let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", self.daemon)).unwrap().flatten();
        descriptors
            .flat_map(|it| fs::read_to_string(it.path()))
            .map(|it| it.matches("inotify wd").count())
            .sum()
    }

    /// Asks twice, so that the next change finds the file guarded again.
    #[track_caller]
    fn assert_header_is(&self, size: usize) {
        for _ in 0..2 {
            assert_eq!(self.build.importers().is_empty(), size == LARGE);
        }
    }

    #[track_caller]
    fn assert_outputs_are_right(&self) {
        self.build.ok(&format!("ld {OPTIONS} --thinlto-prefix-replace=;ours/"));
        outputs::ensure_equal(&self.build.path().join("ours"), &self.build.path().join("theirs")).unwrap();
    }
}

#[test]
fn a_question_sees_every_way_to_change_an_input() {
    let large = Large::new();
    let build = &large.build;
    let header = |size| {
        build.set_header_size(size);
        build.read("header.o")
    };
    let (small, big) = (header(SMALL), header(LARGE));
    large.assert_header_is(LARGE);

    build.write("one/header.o", &small);
    large.assert_header_is(SMALL);

    build.write("elsewhere/new.o", &big);
    build.run("mv", "elsewhere/new.o one/header.o");
    large.assert_header_is(LARGE);

    build.run("ln", "one/header.o elsewhere/twin.o");
    large.assert_header_is(LARGE);
    build.write("elsewhere/twin.o", &small);
    large.assert_header_is(SMALL);

    build.write("two/header.o", &big);
    build.run("ln", "--symbolic --force --no-dereference two lib");
    large.assert_header_is(LARGE);

    build.run("mv", "two old");
    build.run("mv", "one two");
    large.assert_header_is(SMALL);

    build.write("elsewhere/target.o", &big);
    build.run("ln", "--symbolic --force ../elsewhere/target.o two/header.o");
    large.assert_header_is(LARGE);
    build.write("elsewhere/target.o", &small);
    large.assert_header_is(SMALL);
}

#[test]
fn a_link_mends_whatever_happened_to_its_outputs() {
    let large = Large::new();
    let build = &large.build;
    build.lld(&format!("{OPTIONS} --thinlto-prefix-replace=;theirs/"));
    large.assert_outputs_are_right();

    build.run("rm", "ours/main.o.imports");
    build.write("ours/request.o.thinlto.bc", "overwritten");
    build.run("ln", "ours/fillers/7.o.thinlto.bc twin");
    build.write("twin", "overwritten through another name");
    build.run("mv", "ours/fillers/8.o.thinlto.bc moved");
    large.assert_outputs_are_right();

    build.run("mv", "ours aside");
    large.assert_outputs_are_right();
}

#[test]
fn a_link_to_another_folder_writes_every_output() {
    let large = Large::new();
    large.build.lld(&format!("{OPTIONS} --thinlto-prefix-replace=;theirs/"));
    large.build.ok(&format!("ld {OPTIONS} --thinlto-prefix-replace=;other/"));
    outputs::ensure_equal(&large.build.path().join("other"), &large.build.path().join("theirs")).unwrap();
}
