//! Whatever goes wrong around thindb, answers, index files and programs end up equal to a cold run's.
//!
//! `THINDB_TEST_SEEDS=0..200` makes the seeded tests here longer. Each seed builds on the state that the earlier
//! ones have left.

mod crowd;
mod damage;
mod disks;
mod kills;
mod moves;
mod site;
