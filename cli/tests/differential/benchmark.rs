//! The benchmark on a small synthetic link, for the comparisons with lld that it makes on the way.

use clap::ValueEnum;
use thindb_testkit::Project;
use thindb_testkit::benchmark::{Benchmark, Scenario, Workload};
use thindb_testkit::synthetic::SyntheticLink;

use crate::twins::THINDB;

#[test]
fn every_scenario_agrees_with_lld() {
    let work = Project::new();
    let benchmark = Benchmark {
        thindb: THINDB.into(),
        work: work.path().to_owned(),
        workloads: vec![Workload::Synthetic(SyntheticLink { modules: 40, seed: 1 })],
        scenarios: Scenario::value_variants().to_vec(),
        repetitions: 1,
    };
    let mut table = Vec::new();
    benchmark.run(&mut table).unwrap();

    let table = String::from_utf8(table).unwrap();
    assert_eq!(table.matches("| 40 modules |").count(), benchmark.scenarios.len(), "{table}");
}
