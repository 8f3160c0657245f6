//! The daemon's backends between two links.

use crate::build::Build;
use crate::spy::{Spy, join, spawn, wait_until};

const OBJECTS: &str = "main.o value.o";

fn linked(build: &Build, jobs: usize) -> Spy<'_> {
    build.set("THINDB_AHEAD_JOBS", jobs.to_string());
    let spy = Spy::on(build);
    build.link(OBJECTS);
    spy.forget();
    spy
}

#[test]
fn an_edit_starts_its_backends_at_low_priority_on_few_cores() {
    let build = Build::simple();
    let spy = linked(&build, 1);
    build.set_value(2);
    wait_until(|| build.cached_objects().len() == 4);
    build.link(OBJECTS);
    assert_eq!((spy.starts().len(), spy.most_at_once()), (2, 1));
    let own = rustix::process::getpriority_process(None).unwrap();
    assert!(spy.starts().iter().all(|start| start.niceness == (own + 10).min(19)), "{:?}", spy.starts());
    assert_eq!(build.counts(), [0, 2]);
    assert_eq!(build.json("status")["links"][0]["backends_ahead"], 2);
    build.assert_rebuilt_because("value.o changed in value (rebuilt ahead of the link)");
    build.check(OBJECTS, "2");
}

#[test]
fn a_link_joins_the_backend_in_flight() {
    let build = Build::simple();
    let spy = linked(&build, 1);
    spy.close_gate();
    build.set_value(2);
    spy.await_starts(1);
    let link = spawn(&mut build.linker(OBJECTS));
    spy.await_starts(2);
    spy.open_gate();
    join(link);
    assert_eq!(spy.starts().len(), 2);
    assert_eq!(build.counts(), [1, 1]);
    assert_eq!(build.output_of("app"), "2");
}

#[test]
fn a_later_edit_ends_the_backends_that_it_supersedes() {
    let build = Build::simple();
    let spy = linked(&build, 2);
    spy.close_gate();
    build.set_value(2);
    let superseded = spy.await_starts(2);
    build.set_value(3);
    superseded.iter().for_each(|start| start.await_end());
    spy.await_starts(4);
    spy.open_gate();
    build.link(OBJECTS);
    assert_eq!(build.output_of("app"), "3");
    assert_eq!((spy.starts().len(), build.cached_objects().len()), (4, 4));
}

#[test]
fn a_stopped_daemon_takes_its_backends_along() {
    let build = Build::simple();
    let spy = linked(&build, 1);
    spy.close_gate();
    build.set_value(2);
    let started = spy.await_starts(1);
    build.text("daemon stop");
    started[0].await_end();
    assert_eq!(build.cached_objects().len(), 2);
}

/// A second link of the same daemon shows when the daemon has seen the edit, and what it would have run.
fn assert_nothing_runs_ahead(build: &Build, spy: &Spy<'_>) {
    build.set("THINDB_AHEAD_JOBS", "2");
    build.link("-shared -O3 value.o -o witness");
    spy.forget();
    build.set_value(2);
    wait_until(|| build.cached_objects().len() >= 4);
    build.link(OBJECTS);
    assert_eq!((build.counts(), spy.starts().len()), ([2, 0], 3));
}

#[test]
fn a_setting_turns_it_off() {
    let build = Build::simple();
    assert_nothing_runs_ahead(&build, &linked(&build, 0));
}

#[test]
fn a_stored_link_runs_nothing() {
    let build = Build::simple();
    let spy = linked(&build, 2);
    build.text("daemon stop");
    build.text("daemon start");
    assert_nothing_runs_ahead(&build, &spy);
}
