//! `SIGKILL`, at any moment.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::thread;
use std::time::Instant;

use fastrand::Rng;
use rustix::process::{Signal, kill_process};
use thindb_testkit::seeds;

use super::site::{INDEX, LINK, QUESTIONS, Site, VERSIONS};

/// Each seed goes on until one of its kills has hit a live process.
#[test]
fn of_the_daemon_or_a_client_at_random_moments() {
    let site = Site::linked();
    site.set("THINDB_AHEAD_JOBS", "1");
    // What leads up to the work, and the work.
    let scenes = [
        ("true", LINK),
        ("thindb gc --all", LINK),
        ("thindb daemon stop", LINK),
        ("thindb daemon stop && rm -r .thindb", LINK),
        ("true", INDEX),
        ("thindb daemon stop", INDEX),
        ("thindb daemon stop && rm -r .thindb", INDEX),
        ("thindb daemon stop", QUESTIONS[0]),
        ("true", "thindb gc"),
    ];
    let (mut durations, mut kills) = (BTreeMap::new(), BTreeMap::new());
    for seed in seeds(0..10) {
        let mut rng = Rng::with_seed(seed);
        let (scene @ (before, work), spares_client) = (rng.choice(scenes).unwrap(), rng.bool());
        println!("seed {seed}: {scene:?}, spares the client: {spares_client}");
        let mut start = || {
            site.sh(before);
            site.set_version(rng.usize(..VERSIONS));
            (site.shell(&format!("exec {work}")).stdout(Stdio::null()).spawn().unwrap(), rng.f64())
        };
        let duration = *durations.entry(scene).or_insert_with(|| {
            let (mut client, started) = (start().0, Instant::now());
            assert!(client.wait().unwrap().success());
            started.elapsed()
        });
        let (mut has_hit, mut attempts) = (false, 0.0);
        while !has_hit {
            let (mut client, share) = start();
            // The daemon saves after it has answered. A client that keeps escaping has become quicker.
            thread::sleep(duration.mul_f64(share * if spares_client { 1.2 } else { 0.5_f64.powf(attempts) }));
            attempts += 1.0;
            if spares_client {
                has_hit = site.daemon().is_some_and(|daemon| kill_process(daemon, Signal::KILL).is_ok());
                assert!(client.wait().unwrap().success(), "the client has to get over it");
                assert!(work != LINK || site.read("build/app") == site.cold().program);
            } else {
                client.kill().unwrap();
                has_hit = !client.wait().unwrap().success();
            }
            // A first link that was killed need not count.
            let first =
                if before.contains("rm") && !spares_client { site.assert_links() } else { String::new() };
            let said = [first, site.assert_answers(), site.assert_indexes(), site.assert_links()];
            assert_eq!(said.concat(), "");
        }
        *kills.entry((if spares_client { "daemon" } else { "client" }, scene)).or_insert(0) += 1;
    }
    site.sh("thindb verify");
    kills.iter().for_each(|(kind, count)| println!("{count} kills: {kind:?}"));
}

#[test]
fn the_latest_command_counts_although_the_database_never_got_it() {
    let site = Site::new();
    site.sh(&format!("{INDEX} -mllvm -import-instr-limit=0"));
    site.sh(&format!("{INDEX} -mllvm -import-instr-limit=0 -o other"));
    site.sh("thindb daemon stop && cp .thindb/thindb.sqlite earlier");
    site.sh(&format!("{INDEX} && thindb daemon stop && mv earlier .thindb/thindb.sqlite"));
    assert_eq!(site.assert_answers(), "");
}
