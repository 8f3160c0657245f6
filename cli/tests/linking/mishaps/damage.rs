//! A database or a cache that is not as thindb left it.

use std::fs;
use std::ops::Range;

use fastrand::Rng;
use rustix::process::{Signal, kill_process};
use thindb_testkit::seeds;

use super::site::{INDEX, LINK, QUESTIONS, Site, VERSIONS, assert_says};
use crate::build::{Build, MAIN, fail, files_in};
use crate::spy::wait_until;

const DATABASE: &str = "build/.thindb/thindb.sqlite";
const SET_ASIDE: &str = "the database was damaged";
const PAGE: usize = 16384;
/// Damage here cannot be told from a newer format.
const FORMAT_VERSION: Range<usize> = 60..64;

type Damage<'a> = dyn Fn(&mut Vec<u8>) + 'a;

fn stopped_database(site: &Site) -> Vec<u8> {
    site.sh("thindb daemon stop");
    site.read(DATABASE)
}

#[test]
fn random_damage_to_the_database_changes_no_result() {
    let site = Site::linked();
    let (mut earlier, mut detected) = (stopped_database(&site), 0);
    for seed in seeds(0..12) {
        let (mut rng, sound) = (Rng::with_seed(seed), stopped_database(&site));
        let mut damaged = sound.clone();
        let mut page = || rng.usize(..sound.len().min(earlier.len()) / PAGE) * PAGE;
        let (page, other) = (page(), page());
        match seed % 6 {
            0 => damaged.truncate(rng.usize(..sound.len())),
            1 => damaged[page..][..PAGE].fill(0),
            2 => damaged.copy_within(other..other + PAGE, page),
            // A write that never reached the disk.
            3 => damaged[page..][..PAGE].copy_from_slice(&earlier[page..][..PAGE]),
            _ => {
                let used = (0..sound.len()).filter(|at| sound[*at] != 0 && !FORMAT_VERSION.contains(at));
                let count = rng.usize(1..=4);
                rng.choose_multiple(used, count).into_iter().for_each(|at| damaged[at] ^= 1 << rng.u8(..8));
            }
        }
        println!("seed {seed}");
        earlier = sound;
        site.write(DATABASE, damaged);
        site.set_version(rng.usize(..VERSIONS));
        let said = [
            site.assert_answers(),
            site.assert_indexes(),
            site.assert_links(),
            site.sh("thindb daemon stop"),
        ];
        let was_set_aside = fs::remove_file(site.path().join("build/.thindb/thindb.damaged")).is_ok();
        assert_eq!(said.concat().contains(SET_ASIDE), was_set_aside, "{said:?}");
        detected += usize::from(was_set_aside);
    }
    println!("{detected} databases were set aside");
}

#[test]
fn damage_outside_the_blobs_is_detected_and_the_links_survive() {
    let site = Site::linked();
    let replace = |database: &mut Vec<u8>, old: &[u8], new: u8| {
        let places: Vec<usize> = (0..database.len()).filter(|&at| database[at..].starts_with(old)).collect();
        assert!(!places.is_empty());
        places.into_iter().for_each(|at| database[at + old.len() - 1] = new);
    };
    let damages: [&Damage<'_>; 5] = [
        // The stored imports would seem to follow from whatever `header.o` is by now.
        &|database| replace(database, b"build/header.o", b'x'),
        &|database| replace(database, b"    arguments", b'x'),
        // This header byte makes SQLite refuse to write.
        &|database| database[18] = 9,
        &|database| database.fill(0x55),
        &Vec::clear,
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        let mut database = stopped_database(&site);
        damage(&mut database);
        site.write(DATABASE, &database);
        site.set_version([2, 0][number % 2]);
        assert_says(&(site.assert_answers() + &site.sh("thindb daemon stop")), SET_ASIDE);
        assert_eq!(site.assert_answers(), "", "damage {number} has to be gone");
    }
    site.sh("thindb daemon stop && echo rubbish > .thindb/thindb.sqlite");
    assert_says(&site.sh("thindb status"), SET_ASIDE);
    site.sh("echo rubbish > .thindb/commands/1");
    assert_eq!(site.assert_answers() + &site.assert_links(), "");
}

#[test]
fn damage_under_a_running_daemon_is_mended() {
    let site = Site::linked();
    // Compacting empties the log, which would cover for the damaged pages.
    site.sh("thindb gc");
    site.write(DATABASE, vec![0x55; site.read(DATABASE).len()]);
    site.set_version(3);
    assert_says(&(site.assert_links() + &site.sh("thindb daemon stop")), SET_ASIDE);
    assert_eq!(site.assert_answers(), "");
}

#[test]
fn a_newer_database_and_its_log_stay_untouched() {
    let site = Site::linked();
    site.sh("thindb daemon stop && thindb daemon start");
    site.set_version(1);
    site.sh(&format!("{INDEX} && thindb report -o page"));
    kill_process(site.daemon().unwrap(), Signal::KILL).unwrap();
    wait_until(|| site.daemon().is_none());
    let mut database = site.read(DATABASE);
    database[FORMAT_VERSION].copy_from_slice(&99_u32.to_be_bytes());
    site.write(DATABASE, database);

    let files =
        || site.output("test -s .thindb/thindb.sqlite-wal && cat .thindb/thindb.sqlite* .thindb/commands/*");
    let before = files();
    for command in [QUESTIONS[0], "thindb status", "thindb gc --all", LINK] {
        assert_says(&fail(&mut site.shell(command)), "newer thindb");
    }
    let note = site.assert_prints(&format!("THINDB_STRICT=0 {LINK} && cat app"), &site.cold().by_lld);
    assert_says(&note, "newer thindb");
    assert!(files() == before);
}

/// With debug info each object is patched from another entry, so damage can hide behind damage.
#[test]
fn a_cache_that_is_damaged_throughout_is_set_aside_and_rebuilt() {
    let build = Build::new();
    let mut objects = build.source_with("main.c", MAIN, "-flto=thin -g");
    for name in ["value", "a", "b", "c", "d"] {
        let source = format!("__attribute__((used)) int {name}(void) {{ return 1; }}");
        objects += &format!(" {}", build.source_with(&format!("{name}.c"), &source, "-flto=thin -g"));
    }
    objects += " -Wl,--thinlto-jobs=1";
    build.link(&objects);
    let (cold, entries) = (build.read("app"), build.cached_objects());
    entries.iter().for_each(|entry| build.write(entry, ""));
    build.run("rm", "app");
    assert_says(&build.link(&objects), "cached objects were damaged");
    assert!(build.read("app") == cold);

    // One file lists what the link uses.
    let files = || files_in(&build.thindb.database.join("objects")).len() - 1;
    assert_eq!(files(), 2 * entries.len());
    build.text("gc");
    assert_eq!(files(), entries.len());
}
