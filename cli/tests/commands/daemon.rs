//! The daemon's life, and where its folder is.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use thindb_testkit::tools;

use crate::build::{Build, LINK, THINDB, assert_says, attempt, is_running, wait_until};

#[test]
fn it_starts_on_demand_and_stops_for_good() {
    let build = Build::linked();
    let pid = build.daemon().unwrap();
    build.ok("daemon stop");
    assert!(!is_running(pid));
    assert_eq!(build.daemon(), None, "status starts no daemon");
    assert_eq!(build.json("status")["links"][0]["modules"], 3);
    assert_says(&build.ok("daemon stop"), &["no daemon"]);
    assert_eq!(build.json("daemon start")["pid"].as_u64(), build.daemon());
    assert_says(&build.refusal("daemon run"), &["already runs"]);
}

#[test]
fn racing_clients_share_one_daemon() {
    let build = Build::compiled();
    let start = |_| {
        build
            .thindb("daemon start --json")
            .env("THINDB_DIR", ".thindb")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let clients: Vec<_> = (0..12).map(start).collect();
    let answers: BTreeSet<_> =
        clients.into_iter().map(|client| client.wait_with_output().unwrap().stdout).collect();
    assert_eq!(
        answers,
        BTreeSet::from([format!("{}\n", json!({ "pid": build.daemon().unwrap() })).into_bytes()])
    );
}

#[test]
fn its_folder_is_private_and_ignored_by_git() {
    let build = Build::linked();
    let mode = |path: &str| build.path().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(".thindb"), mode(".thindb/socket")), (0o700, 0o600));
    build.run("git", "init --quiet");
    assert!(!build.run("git", "status --porcelain").contains(".thindb"));
}

#[test]
fn it_works_in_a_deep_folder_and_is_found_from_around_it() {
    let build = Build::compiled();
    let root = format!("out/{}", "long".repeat(60));
    build.write(format!("{root}/CMakeCache.txt"), "");
    build.write(format!("{root}/bin/tools/.keep"), "");
    build.ok(&format!("{LINK} -o {root}/bin/tools/app"));
    assert!(build.path().join(&root).join(".thindb/socket").exists());
    for place in [".", &root, &format!("{root}/bin")] {
        let answer =
            tools::run(build.thindb("why-live parse_header").current_dir(build.path().join(place))).unwrap();
        assert_says(&answer, &["is live"]);
    }
}

#[test]
fn it_keeps_none_of_the_builds_pipes() {
    let build = Build::compiled();
    // The reader ends only once every holder of descriptor 7 has closed it.
    let script = format!("{THINDB} {LINK} 7>&1 | timeout 100 cat");
    assert!(build.using("sh", "-c").arg(script).status().unwrap().success());
    assert!(build.daemon().is_some());
}

#[test]
fn it_exits_when_idle_having_stored_everything() {
    let build = Build::compiled();
    tools::run(build.thindb(LINK).env("THINDB_IDLE_SECONDS", "1")).unwrap();
    wait_until(|| !build.path().join(".thindb/socket").exists());
    assert_eq!(build.json("status")["links"][0]["modules"], 3);
    assert_eq!(build.daemon(), None);
}

#[test]
fn it_exits_when_its_folder_is_removed_and_a_new_one_takes_over() {
    let build = Build::linked();
    let first = build.daemon().unwrap();
    fs::remove_dir_all(build.path().join(".thindb")).unwrap();
    build.ok(LINK);
    let second = build.daemon().unwrap();
    wait_until(|| !is_running(first));
    assert_eq!(build.daemon(), Some(second));
    fs::remove_dir_all(build.path().join(".thindb")).unwrap();
    wait_until(|| !is_running(second));
    assert!(!build.path().join(".thindb").exists());
}

#[test]
fn it_gives_way_to_another_build() {
    let build = Build::linked();
    let first = build.daemon().unwrap();
    build.run("cp", &format!("{THINDB} other-thindb"));
    build.set_header_size(10);
    let answer = tools::run(&mut build.using("./other-thindb", "why-imported parse_header")).unwrap();
    assert_says(&answer, &["is imported into main.o"]);
    wait_until(|| !is_running(first));
}

#[test]
fn a_killed_daemon_is_replaced() {
    let build = Build::linked();
    build.ok("daemon stop");
    let pid = build.json("daemon start")["pid"].as_u64().unwrap();
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
    build.set_header_size(10);
    assert_eq!(build.importers(), ["main.o", "request.o"]);
}

#[test]
fn a_terminated_daemon_stores_everything_first() {
    let build = Build::linked();
    let pid = build.daemon().unwrap();
    build.run("rm", "header.o");
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::TERM).unwrap();
    wait_until(|| !is_running(pid));
    assert!(!build.path().join(".thindb/socket").exists());
    assert_says(&build.ok("verify"), &["equal"]);
}

#[test]
fn a_silent_or_confused_client_disturbs_no_other() {
    let build = Build::linked();
    let mut client = UnixStream::connect(build.path().join(".thindb/socket")).unwrap();
    client.write_all(b"{\"id\": 4, \"method\": \"dance\"}\n{\"id\": 5, \"meth").unwrap();
    let reply: Value =
        serde_json::from_str(&BufReader::new(&client).lines().next().unwrap().unwrap()).unwrap();
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(4), &json!(-32600)));
    assert_says(&build.ok("why-live main"), &["is live"]);
}

#[test]
fn the_log_shows_each_phase() {
    let build = Build::compiled();
    let link = attempt(build.thindb(LINK).env("THINDB_LOG", "debug"));
    assert_eq!(link.stdout, "");
    assert_says(&link.stderr, &["read inputs", "resolve", "liveness", "imports", "linkage", "write indexes"]);
}

#[test]
fn thindb_never_takes_itself_for_lld() {
    let build = Build::empty();
    build.run("mkdir", "linked copied");
    build.run("ln", &format!("-s {} linked/ld.lld", env!("CARGO_BIN_EXE_thindb-ld")));
    build.run("cp", &format!("{} copied/ld.lld", env!("CARGO_BIN_EXE_thindb-ld")));
    let path = format!("{0}/linked:{0}/copied:{1}", build.path().display(), std::env::var("PATH").unwrap());
    let version =
        tools::run(build.thindb("ld --version").env_remove("THINDB_LLD").env("PATH", path)).unwrap();
    assert_says(&version, &["LLD"]);
}

#[test]
fn a_wrong_thindb_dir_is_named() {
    let build = Build::linked();
    let outcome = attempt(build.thindb("imports main.o").env("THINDB_DIR", "."));
    assert_says(&outcome.stderr, &["no thindb database in ., which THINDB_DIR names"]);
}
