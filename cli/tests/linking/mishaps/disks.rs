//! A disk that is full, and one that is read-only.

use fastrand::Rng;
use rustix::process::{Signal, kill_process};
use thindb_testkit::seeds;

use super::site::{INDEX, LINK, QUESTIONS, Site, VERSIONS, assert_says};
use crate::build::fail;
use crate::spy::wait_until;

const FILL: &str = "! cat /dev/zero >> .thindb/ballast 2> /dev/null";
const NO_SPACE: &str = "No space left on device";

/// Only `.thindb` is on the small disk, so that every command has to succeed.
fn with_small_disk() -> Site {
    let site = Site::with_own_mounts();
    site.sh(&format!("mkdir .thindb && mount -t tmpfs -o size=4m,mode=700 small .thindb && {LINK}"));
    site
}

/// Returns whether lld had to do it.
#[track_caller]
fn assert_links_somehow(site: &Site) -> bool {
    let said = site.sh(&format!("THINDB_STRICT=0 {LINK}"));
    let is_llds = said.contains("handing this link to lld");
    let expected = if is_llds { &site.cold().by_lld } else { &site.cold().program };
    assert!(site.output("cat app") == *expected, "{said}");
    is_llds
}

#[test]
fn a_disk_that_fills_up_at_any_point_changes_no_result() {
    let (site, mut handed_over) = (with_small_disk(), 0);
    for seed in seeds(0..6) {
        let mut rng = Rng::with_seed(seed);
        let (before, after) =
            (["true", "thindb gc --all", "thindb daemon stop"], ["true", "thindb daemon stop"]);
        let (before, after, scale) = (before[seed as usize % 3], rng.choice(after).unwrap(), rng.u32(1..7));
        let free = 4096 * rng.u32(..1 << scale);
        println!("seed {seed}: {before}, {free} bytes free, {after}");
        site.sh(&format!("{before} && {FILL} && truncate -s -{free} .thindb/ballast"));
        site.set_version(rng.usize(..VERSIONS));
        site.assert_answers();
        handed_over += usize::from(assert_links_somehow(&site));
        site.sh(&format!("{after} && rm .thindb/ballast"));
        site.set_version(rng.usize(..VERSIONS));
        site.assert_answers();
        site.assert_links();
        assert_eq!(site.sh("thindb daemon stop && thindb daemon start"), "");
    }
    println!("{handed_over} links went to lld");
}

#[test]
fn on_a_full_disk_questions_need_no_daemon_and_gc_makes_room() {
    let site = with_small_disk();
    site.sh(&format!("thindb daemon stop && {FILL}"));
    site.set_version(2);
    assert_says(&site.assert_answers(), "without a daemon");
    site.sh("thindb gc --all && test -z \"$(ls .thindb/objects)\"");
}

#[test]
fn a_command_that_found_no_room_is_not_mistaken_for_the_earlier_one() {
    let site = with_small_disk();
    // The daemon has it in memory.
    let longer = format!("{INDEX} -o app -u {} -mllvm -import-instr-limit=0", "x".repeat(5000));
    let answer = site.output(&format!("thindb gc >&2 && {FILL} && {longer} && {}", QUESTIONS[0]));
    assert_ne!(answer, site.cold().answers[0]);
    site.sh(&format!("{FILL} && thindb daemon stop && rm .thindb/ballast"));
    assert_says(&fail(&mut site.shell(QUESTIONS[0])), "no room to record");
    site.assert_links();
}

#[test]
fn a_link_that_fills_the_disk_of_its_output_gives_back_cached_objects() {
    let site = Site::with_own_mounts();
    site.sh("mount -t tmpfs -o size=4m small .");
    site.set_version(0);
    site.source("large.c", "char large[1 << 20] = {1};");
    site.sh(&format!(
        "thindb-ld -shared ../large.o -o large && {LINK} -s && rm app && thindb status && {FILL}"
    ));
    assert!(assert_links_somehow(&site));
    assert_says(&fail(&mut site.shell(&format!("rm app && {FILL} && {INDEX}"))), NO_SPACE);
    site.sh("rm .thindb/ballast");
    site.assert_indexes();
    site.assert_links();
}

#[test]
fn a_read_only_folder_still_answers() {
    let site = Site::with_own_mounts();
    for is_killed in [false, true] {
        site.assert_links();
        // A killed daemon leaves its log.
        if is_killed {
            kill_process(site.daemon().unwrap(), Signal::KILL).unwrap();
            wait_until(|| site.daemon().is_none());
        } else {
            site.sh("thindb daemon stop");
        }
        site.sh("mount --bind -o ro .thindb .thindb");
        site.set_version(1 + usize::from(is_killed));
        assert_says(&site.assert_answers(), "Read-only file system");
        site.assert_indexes();
        assert!(assert_links_somehow(&site));
        assert_eq!(site.sh("thindb status && thindb daemon stop"), "");
        assert_says(&fail(&mut site.shell("thindb daemon start")), "cannot write in");
        site.sh("umount .thindb");
    }
    assert_eq!(site.assert_links(), "");
    site.sh("thindb daemon stop && echo rubbish > .thindb/thindb.sqlite && mount --bind -o ro . .");
    assert_says(&site.assert_answers(), "damaged");
}
