//! The benchmark on small synthetic links, for the comparisons with lld that it makes on the way.

use clap::ValueEnum;
use thindb_testkit::Project;
use thindb_testkit::benchmark::endurance::Endurance;
use thindb_testkit::benchmark::{Benchmark, Scenario, Workload};
use thindb_testkit::synthetic::{Layout, SyntheticLink};

use crate::twins::THINDB;

fn agrees_with_lld(modules: usize, layout: Layout, scenarios: &[Scenario]) {
    let work = Project::new();
    let benchmark = Benchmark {
        thindb: THINDB.into(),
        work: work.path().to_owned(),
        workloads: vec![Workload::Synthetic { modules, layout }],
        scenarios: scenarios.to_vec(),
        repetitions: 1,
        seed: 1,
        runs_lld: true,
    };
    let mut table = Vec::new();
    benchmark.run(&mut table).unwrap();

    let table = String::from_utf8(table).unwrap();
    assert_eq!(table.matches(&format!("| {modules} modules")).count(), scenarios.len(), "{table}");
}

#[test]
fn every_scenario_agrees_with_lld() {
    agrees_with_lld(60, Layout::Objects, Scenario::value_variants());
}

#[test]
fn edits_in_archives_agree_with_lld() {
    use Scenario::*;
    agrees_with_lld(60, Layout::Archives, &[EditSize, EditCall, EditMany, AddModule, RemoveModule]);
}

#[test]
fn twenty_links_agree_with_lld() {
    agrees_with_lld(8, Layout::Shared, &[Scenario::EditSymbols, Scenario::AddModule]);
}

#[test]
fn the_database_levels_off_over_many_edits() {
    let (work, link) = (Project::new(), SyntheticLink { modules: 10, seed: 1 });
    let endurance = Endurance { thindb: THINDB.into(), work: work.path(), link, edits: 100 };
    let sizes = endurance.run(&mut std::io::sink()).unwrap();
    // Keeping each version would add the first size again with every row.
    assert!(sizes[sizes.len() - 1] < sizes[0] * 3 / 2, "{sizes:?}");
}
