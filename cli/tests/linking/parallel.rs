//! Backends side by side, within one link and across links.

use std::os::unix::process::{CommandExt, ExitStatusExt};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::build::{Build, THINDB_LD, files_in, succeed};
use crate::spy::{Spy, join, spawn, wait_until};

#[test]
fn thinlto_jobs_limits_the_backends() {
    let build = Build::simple();
    let (others, spy) = (build.bystanders(4), Spy::on(&build));
    spy.close_gate();
    let link = spawn(&mut build.linker(&format!("main.o value.o {others} -Wl,--thinlto-jobs=3")));
    spy.await_starts(3);
    spy.open_gate();
    join(link);
    assert_eq!((spy.starts().len(), spy.most_at_once()), (6, 3));
}

#[test]
fn the_longest_backend_starts_first() {
    let build = Build::simple();
    let calls: String = (0..200).map(|number| format!("putchar({number});")).collect();
    build.source("long.c", &format!("int putchar(int); __attribute__((used)) void run(void) {{ {calls} }}"));
    let spy = Spy::on(&build);
    build.link("main.o long.o value.o -Wl,--thinlto-jobs=1");
    let sizes: Vec<usize> = spy.starts().iter().map(|start| start.size).collect();
    assert!(sizes[0] > sizes[1].max(sizes[2]), "{sizes:?}");
    assert_eq!(spy.most_at_once(), 1);
}

#[test]
fn the_jobserver_limits_the_backends_and_gets_its_tokens_back() {
    let build = Build::simple();
    let (others, spy) = (build.bystanders(4), Spy::on(&build));
    build.write(
        "Makefile",
        format!("app:\n\t+{THINDB_LD} -shared --thinlto-jobs=6 main.o value.o {others} -o app\n"),
    );
    spy.close_gate();
    let make = spawn(build.tool("make").arg("-j2").stderr(std::process::Stdio::piped()));
    spy.await_starts(2);
    spy.open_gate();
    let output = make.wait_with_output().unwrap();
    // make complains if tokens are missing.
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert_eq!((spy.starts().len(), spy.most_at_once()), (6, 2));
}

#[test]
fn two_links_share_their_backends() {
    let build = Build::simple();
    let (others, spy) = (build.bystanders(2), Spy::on(&build));
    spy.close_gate();
    let link = |output| {
        spawn(&mut build.linker(&format!("main.o value.o {others} -Wl,--thinlto-jobs=1 -o {output}")))
    };
    let links = [link("one"), link("two")];
    spy.await_starts(2);
    spy.open_gate();
    links.into_iter().for_each(join);
    assert_eq!(spy.starts().len(), 4);
    assert_eq!(build.output_of("one"), "1");
    assert!(build.read("one") == build.read("two"));
}

#[test]
fn a_signal_stops_the_backends_and_leaves_the_old_output() {
    let build = Build::simple();
    let spy = Spy::on(&build);
    let linker = || {
        let mut linker = build.tool(THINDB_LD);
        linker.args(["-shared", "main.o", "value.o", "-o", "app"]).process_group(0);
        linker
    };
    succeed(&mut linker());
    let (old, objects) = (build.read("app"), build.cached_objects().len());
    build.set_value(2);
    spy.close_gate();
    for (signal, send) in [
        (Signal::TERM, kill_process as fn(_, _) -> _),
        (Signal::INT, kill_process_group),
        (Signal::KILL, kill_process),
    ] {
        assert_eq!(files_in(&build.thindb.database.join("scratch")).len(), 0);
        spy.forget();
        let mut link = spawn(&mut linker());
        spy.await_starts(1);
        send(Pid::from_child(&link), signal).unwrap();
        assert_eq!(link.wait().unwrap().signal(), Some(signal.as_raw()));
        spy.starts().iter().for_each(|start| start.await_end());
        assert!(build.read("app") == old);
        assert_eq!(build.cached_objects().len(), objects);
    }
    spy.open_gate();
    build.check("main.o value.o", "2");
    wait_until(|| {
        build.ask("gc").status.success() && files_in(&build.thindb.database.join("scratch")).is_empty()
    });
}

#[test]
fn a_backend_reads_the_bytes_of_its_key() {
    let build = Build::simple();
    let (old, spy) = (build.read("value.o"), Spy::on(&build));
    build.set_value(2);
    let new = build.read("value.o");
    build.write("value.o", &old);
    spy.close_gate();
    let link = spawn(&mut build.linker("main.o value.o -Wl,--thinlto-jobs=1"));
    spy.await_starts(1);
    build.write("value.o", new);
    spy.open_gate();
    join(link);
    assert_eq!(build.output_of("app"), "1");
    build.check("main.o value.o", "2");
    build.write("value.o", old);
    build.check("main.o value.o", "1");
    assert_eq!(build.counts(), [0, 2]);
}

#[test]
fn a_terminal_shows_progress() {
    let build = Build::simple();
    let spy = Spy::on(&build);
    spy.close_gate();
    build.write("screen", "");
    let command = format!("{THINDB_LD} -shared main.o value.o -o app");
    let terminal = spawn(
        build
            .tool("script")
            .args(["-qefc", &command, "screen"])
            .env("TERM", "xterm")
            .stdin(std::process::Stdio::null()),
    );
    wait_until(|| String::from_utf8_lossy(&build.read("screen")).contains("0 of 2 backends"));
    spy.open_gate();
    join(terminal);
}
