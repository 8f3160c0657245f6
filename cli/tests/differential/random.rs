//! Seeded random links and edit sequences.
//!
//! `THINDB_TEST_SEEDS=1000..2000` runs other seeds, and `THINDB_TEST_SEEDS=17` runs one.

use std::ops::Range;
use std::panic;
use std::process::Command;

use fastrand::Rng;
use thindb_testkit::{RandomLink, seeds};

use crate::twins::Twins;

const LINKS_PER_SEQUENCE: usize = 12;

#[test]
fn links() {
    for_each_seed(0..100, |seed| compare(&Twins::new(), &mut RandomLink::new(seed)));
}

#[test]
fn edit_sequences_with_restarts() {
    for_each_seed(1000..1012, |seed| {
        let (twins, mut link, mut rng) = (Twins::new(), RandomLink::new(seed), Rng::with_seed(seed));
        compare(&twins, &mut link);
        for _ in 1..LINKS_PER_SEQUENCE {
            if rng.u32(..4) == 0 {
                println!("  restart");
                twins.thindb.stop_daemon().unwrap();
            }
            let edits: Vec<_> = (0..rng.u32(1..=3)).map(|_| link.edit()).collect();
            println!("  {edits:?}");
            compare(&twins, &mut link);
        }
    });
}

fn compare(twins: &Twins, link: &mut RandomLink) {
    let command = link.build(&twins.project);
    twins.assert_same(|linker: &str| command.for_linker(Command::new(linker)));
}

/// Goes on after a failure, so that a long run reports every seed that fails.
fn for_each_seed(default: Range<u64>, check: fn(u64)) {
    let fails = |&seed: &u64| {
        println!("seed {seed}");
        panic::catch_unwind(|| check(seed)).is_err()
    };
    let failed: Vec<_> = seeds(default).filter(fails).collect();
    assert!(failed.is_empty(), "these seeds failed; THINDB_TEST_SEEDS=SEED repeats one: {failed:?}");
}
