//! A clang that records its backends, and holds them at a gate.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use thindb_testkit::tools::CLANG;

use crate::build::Build;

/// Only a hung test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Spy<'a>(&'a Build);

#[derive(Debug)]
pub struct Start {
    pub pid: u32,
    pub niceness: i32,
    /// How many backends were running, this one included.
    pub running: usize,
    /// The size of its module's bitcode.
    pub size: usize,
}

impl<'a> Spy<'a> {
    pub fn on(build: &'a Build) -> Self {
        let folder = build.path().display();
        let script = format!(
            r#"[ "$1" = -cc1 ] || exec {CLANG} "$@"
            for argument; do [ "$previous" = ir ] && module=$argument; previous=$argument; done
            echo "start $$ $(nice) $(wc -c < "$module")" >> {folder}/backends
            while [ -e {folder}/gate ]; do sleep 0.02; done
            {CLANG} "$@" && echo "end $$" >> {folder}/backends"#
        );
        build.set("THINDB_CLANG", build.script("spy", &script));
        let spy = Self(build);
        spy.forget();
        spy
    }

    pub fn forget(&self) {
        self.0.write("backends", "");
    }

    pub fn close_gate(&self) {
        self.0.write("gate", "");
    }

    pub fn open_gate(&self) {
        fs::remove_file(self.0.path().join("gate")).ok();
    }

    pub fn starts(&self) -> Vec<Start> {
        let (mut starts, mut running) = (Vec::new(), 0);
        for line in String::from_utf8(self.0.read("backends")).unwrap().lines() {
            if let ["start", pid, niceness, size] = line.split(' ').collect::<Vec<_>>()[..] {
                running += 1;
                let (pid, niceness, size) =
                    (pid.parse().unwrap(), niceness.parse().unwrap(), size.parse().unwrap());
                starts.push(Start { pid, niceness, running, size });
            } else {
                running -= 1;
            }
        }
        starts
    }

    pub fn most_at_once(&self) -> usize {
        self.starts().iter().map(|start| start.running).max().unwrap_or(0)
    }

    pub fn await_starts(&self, count: usize) -> Vec<Start> {
        wait_until(|| self.starts().len() >= count);
        self.starts()
    }
}

impl Drop for Spy<'_> {
    fn drop(&mut self) {
        self.open_gate();
    }
}

impl Start {
    pub fn await_end(&self) {
        let stat = format!("/proc/{}/stat", self.pid);
        wait_until(|| fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
    }
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::null()).spawn().unwrap()
}

pub fn join(mut child: Child) {
    assert!(child.wait().unwrap().success());
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}
