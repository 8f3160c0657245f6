use thindb_daemon::insight::{FanOutShift, ImportShift, ImportTotals, WhatIf};

use crate::render::{Text, count, without_shared_folder};

/// Of each kind. `--json` has all.
const MOST_LINES: usize = 10;

pub fn what_if(text: &mut Text, answer: &WhatIf) {
    let WhatIf { before, after, changed_modules, gained, lost, fan_out } = answer;
    if *changed_modules == 0 {
        return text.line("no module's imports would change");
    }
    text.line(format_args!(
        "the imports of {changed_modules} of {} would change",
        count(before.modules, "module")
    ));
    text.line(format_args!("\n  {:<38} {:>10} {:>10} {:>8}", "", "now", "then", "change"));
    let mut row = |name: &str, decimals: usize, figure: fn(&ImportTotals) -> f64| {
        let (now, then) = (figure(before), figure(after));
        let change = if now == 0.0 { "-".into() } else { format!("{:+.0}%", (then / now - 1.0) * 100.0) };
        if now != 0.0 || then != 0.0 {
            text.line(format_args!("  {name:<38} {now:>10.decimals$} {then:>10.decimals$} {change:>8}"));
        }
    };
    row("imported definitions", 0, |totals| totals.imports as f64);
    row("imported declarations", 0, |totals| totals.declarations as f64);
    row("imported instructions", 0, |totals| totals.imported_instructions as f64);
    row("backends that a module reaches, mean", 1, |totals| totals.mean_fan_out);
    row("backends that a module reaches, most", 0, |totals| totals.largest_fan_out as f64);

    let import = |ImportShift { name, instructions, into }: &ImportShift| {
        let size = instructions.map_or("a variable".into(), |size| count(size, "instruction"));
        let into = if let [only] = &into[..] { only.clone() } else { count(into.len(), "module") };
        format!("{name} ({size}) into {into}")
    };
    let short = without_shared_folder(fan_out.iter().take(MOST_LINES).map(|shift| &shift.module));
    section(text, "newly imported", gained, import);
    section(text, "no longer imported", lost, import);
    section(
        text,
        "backends that an edit to the module re-runs",
        fan_out,
        |FanOutShift { module, before, after }| format!("{before:>4} -> {after:<4} {}", short(module)),
    );
}

fn section<T>(text: &mut Text, heading: &str, items: &[T], line: impl Fn(&T) -> String) {
    if !items.is_empty() {
        text.line(format_args!("\n{heading}:"));
    }
    items.iter().take(MOST_LINES).for_each(|item| text.line(format_args!("  {}", line(item))));
    if items.len() > MOST_LINES {
        text.line(format_args!("  and {} more, which --json lists", items.len() - MOST_LINES));
    }
}
