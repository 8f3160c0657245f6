//! The benchmark's results as a Markdown table.

use std::io::{Result, Write};
use std::time::Duration;

use clap::ValueEnum;

use super::Scenario;
use super::contest::Sample;
use super::cost::{Cost, Usage};

const FIGURES: [&str; 8] =
    ["lld", "thindb", "Speed-up", "lld CPU", "thindb CPU", "lld memory", "thindb memory", "Memory ratio"];

pub fn write_header(table: &mut impl Write) -> Result<()> {
    writeln!(table, "| Link | Scenario | {} |", FIGURES.join(" | "))?;
    writeln!(table, "|---|---|{}", "--:|".repeat(FIGURES.len()))
}

pub fn write_row(table: &mut impl Write, link: &str, scenario: Scenario, samples: &[Sample]) -> Result<()> {
    let Some(thindb) = median_cost(samples.iter().map(|sample| sample.thindb).collect()) else {
        return Ok(());
    };
    let lld = median_cost(samples.iter().filter_map(|sample| sample.lld).collect());
    let with_lld = |figure: &dyn Fn(Cost) -> String| lld.map(figure).unwrap_or_default();
    let figures = [
        with_lld(&|lld| time(lld.wall)),
        time(thindb.wall),
        with_lld(&|lld| format!("{:.1}x", lld.wall.div_duration_f64(thindb.wall))),
        with_lld(&|lld| seconds(lld.usage.cpu)),
        seconds(thindb.usage.cpu),
        with_lld(&memory),
        memory(thindb),
        with_lld(&|lld| format!("{:.2}", thindb.usage.peak_kib as f64 / lld.usage.peak_kib as f64)),
    ];
    let scenario = scenario.to_possible_value().unwrap_or_default();
    writeln!(table, "| {link} | {} | {} |", scenario.get_name(), figures.join(" | "))
}

pub fn median_cost(costs: Vec<Cost>) -> Option<Cost> {
    let cpu = median(costs.iter().map(|cost| cost.usage.cpu))?;
    let peak_kib = median(costs.iter().map(|cost| cost.usage.peak_kib))?;
    Some(Cost { wall: median(costs.iter().map(|cost| cost.wall))?, usage: Usage { cpu, peak_kib } })
}

fn median<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<_> = values.collect();
    values.sort();
    let middle = values.len() / 2;
    values.into_iter().nth(middle)
}

pub fn time(duration: Duration) -> String {
    if duration.as_secs() > 0 { seconds(duration) } else { format!("{:.1} ms", duration.as_secs_f64() * 1e3) }
}

pub fn seconds(duration: Duration) -> String {
    format!("{:.2} s", duration.as_secs_f64())
}

pub fn memory(cost: Cost) -> String {
    format!("{} MiB", cost.usage.peak_kib / 1024)
}
