//! The fuzz targets on a few hundred seeded mutants each. `THINDB_TEST_SEEDS` picks others.

use std::panic::{catch_unwind, resume_unwind};

use fastrand::Rng;
use thindb_fuzz::Target;
use thindb_fuzz::mutation::{mutate_bytes, mutate_records};
use thindb_testkit::Project;

fn survives(name: &str, mutants: usize) {
    let target = Target::named(name);
    let originals = (target.seeds)();
    for (number, original) in originals.iter().enumerate() {
        assert!((target.run)(original), "{name} refuses its seed {number}");
    }
    for seed in thindb_testkit::seeds(0..1) {
        let (mut rng, mut accepted) = (Rng::with_seed(seed), 0);
        for original in originals.iter().cycle().take(mutants) {
            let mutant = mutate_records(original, target.blocks, &mut rng).unwrap_or_else(|| {
                let mut bytes = original.clone();
                (0..rng.usize(1..4)).for_each(|_| mutate_bytes(&mut bytes, &mut rng));
                bytes
            });
            accepted += usize::from(catch_unwind(|| (target.run)(&mutant)).unwrap_or_else(|panic| {
                // The panic makes the project keep its folder.
                let project = Project::new();
                project.write(name, &mutant);
                resume_unwind(panic)
            }));
        }
        // Otherwise they all stop at some first check, or change nothing that is read.
        assert!((mutants / 20..mutants).contains(&accepted), "{accepted} of {mutants} were accepted");
    }
}

#[test]
fn bitstream() {
    survives("bitstream", 300);
}

#[test]
fn summary() {
    survives("summary", 300);
}

#[test]
fn metadata() {
    survives("metadata", 150);
}

#[test]
fn bodies() {
    survives("bodies", 150);
}

#[test]
fn scripts() {
    survives("scripts", 200);
}

#[test]
fn command() {
    survives("command", 300);
}

#[test]
fn blobs() {
    survives("blobs", 1000);
}

#[test]
fn dwarf() {
    survives("dwarf", 300);
}
