//! Clients that get in each other's way.

use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};
use thindb_testkit::{seeds, tools};

use super::site::{COLD, LINK, QUESTIONS, Site, VERSIONS, printed};
use crate::build::succeed;
use crate::spy::{Spy, join, spawn, wait_until};

const ROUNDS: usize = 3;

/// Each result has to be right for some version, and the last one for the last.
#[test]
fn eight_clients_link_and_ask_while_files_change() {
    let site = Site::linked();
    site.set("THINDB_AHEAD_JOBS", "1");
    let programs: Vec<&Vec<u8>> = COLD.iter().flat_map(|cold| [&cold.program, &cold.by_lld]).collect();
    let answers = |question: usize| COLD.iter().map(|cold| &cold.answers[question]).collect();
    // lld gets a link whose inputs never hold still.
    let link = |output| format!("THINDB_STRICT=0 {LINK} -o {output} && cat {output}");
    // lld unlinks its output before it writes the new one, so nobody can read one that others link too.
    let contested = || (format!("THINDB_STRICT=0 {LINK}"), vec![const { &Vec::new() }]);
    let clients: [(String, Vec<&Vec<u8>>); 8] = [
        contested(),
        contested(),
        (link("one"), programs.clone()),
        (link("two"), programs.clone()),
        (link("three"), programs),
        (QUESTIONS[0].into(), answers(0)),
        (QUESTIONS[1].into(), answers(1)),
        (format!("thindb gc --all >&2 && thindb attrs main >&2 && {}", QUESTIONS[0]), answers(0)),
    ];
    for seed in seeds(0..1) {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        thread::scope(|scope| {
            let clients = clients.each_ref().map(|(script, right)| {
                let mut client = site.shell(script);
                scope.spawn(move || {
                    for _ in 0..ROUNDS {
                        let (result, said) = printed(&mut client);
                        assert!(right.contains(&&result), "{script} fits no version\n{said}");
                    }
                })
            });
            while !clients.iter().all(|client| client.is_finished()) {
                site.set_version(rng.usize(..VERSIONS));
                thread::sleep(Duration::from_millis(rng.u64(..300)));
            }
        });
        site.assert_answers();
        site.assert_links();
        site.assert_prints(&link("one"), &site.cold().program);
    }
}

/// lld runs `$BEFORE` and `$AFTER`, in which `pause NAME` makes the file `NAME` and waits until it is gone.
fn hook_into_lld(site: &Site) {
    let script = format!(
        r#"[ "$1" = --version ] && exec {lld} "$@"
        pause() {{ touch $1; while [ -e $1 ]; do sleep 0.02; done; }}
        eval "$BEFORE" && {lld} "$@" && eval "$AFTER""#,
        lld = tools::LLD
    );
    site.set("THINDB_LLD", site.script("hooked-lld", &script));
}

#[test]
fn the_output_of_an_overtaken_link_is_not_taken_for_current() {
    let site = Site::new();
    hook_into_lld(&site);
    let mut links = [(0, "BEFORE", "slow"), (3, "AFTER", "quick")].map(|(version, hook, name)| {
        site.set_version(version);
        let link = spawn(site.shell(LINK).env(hook, format!("pause {name}")));
        wait_until(|| site.path().join("build").join(name).exists());
        (link, name)
    });
    for (link, name) in &mut links {
        site.sh(&format!("rm {name}"));
        assert!(link.wait().unwrap().success());
    }
    site.assert_links();
}

#[test]
fn a_symbolic_link_that_led_elsewhere_during_a_link_spoils_no_later_one() {
    let site = Site::new();
    hook_into_lld(&site);
    for name in ["one", "two"] {
        site.source_with(&format!("{name}.c"), &format!("int {name} = 1;"), "");
    }
    let link = format!("ln -sf ../one.o native.o && {LINK} native.o && cat app");
    succeed(site.shell(&link).env("BEFORE", "ln -sf ../two.o native.o"));
    let warm = site.output(&link);
    site.assert_prints(&format!("thindb daemon stop >&2 && rm -r .thindb && {link}"), &warm);
}

#[test]
fn a_suspended_link_does_not_hold_up_one_that_needs_its_backend() {
    let site = Site::new();
    let spy = Spy::on(&site);
    spy.close_gate();
    let suspended = spawn(&mut site.shell(&format!("exec {LINK} -o other --thinlto-jobs=1")));
    spy.await_starts(1);
    kill_process(Pid::from_child(&suspended), Signal::STOP).unwrap();
    spy.open_gate();
    let overtaking = site.shell(&format!("timeout 120 {LINK}")).status();
    kill_process(Pid::from_child(&suspended), Signal::CONT).unwrap();
    join(suspended);
    assert!(overtaking.unwrap().success());
    assert!(["build/app", "build/other"].iter().all(|output| site.read(output) == site.cold().program));
}

#[test]
fn a_client_that_never_reads_is_cut_off() {
    let site = Site::linked();
    let mut client = UnixStream::connect(site.path().join("build/.thindb/socket")).unwrap();
    // The reply repeats the id.
    let call =
        format!("{{\"jsonrpc\": \"2.0\", \"id\": \"{}\", \"method\": \"version\"}}\n", "x".repeat(1 << 20));
    client.write_all(call.as_bytes()).unwrap();
    site.assert_answers();
    let error = (0..100).find_map(|_| client.write_all(call.as_bytes()).err()).expect("the replies pile up");
    assert!(matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset), "{error}");
    site.assert_answers();
}
