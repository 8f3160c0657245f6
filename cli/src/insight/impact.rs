use indicatif::HumanCount;
use thindb_daemon::insight::{Backend, Cost, HotSpot, HotSpots, Impact, Involvement};

use crate::render::{Text, count, without_shared_folder};

pub fn impact(text: &mut Text, Impact { name, backends, cost, whole_link, notes }: &Impact) {
    let amount = match cost.seconds.zip(whole_link.seconds) {
        Some((part, whole)) => format!("{} of {} of CPU time", time(part), time(whole)),
        None => format!(
            "{} of {} instructions",
            HumanCount(cost.instructions),
            HumanCount(whole_link.instructions)
        ),
    };
    let of_all = count(whole_link.backends, "backend");
    text.line(format_args!("an edit to {name} re-runs {} of {of_all}: {amount}", cost.backends));
    let short = without_shared_folder(backends.iter().map(|backend| &backend.module));
    let mut backends: Vec<&Backend> = backends.iter().collect();
    backends.sort_by(|left, right| {
        let by_time = right.seconds.unwrap_or(0.0).total_cmp(&left.seconds.unwrap_or(0.0));
        left.reason.cmp(&right.reason).then(by_time).then(right.instructions.cmp(&left.instructions))
    });
    if !backends.is_empty() {
        text.line(format_args!("  {:>8} {:>12}  module", "time", "instructions"));
    }
    for Backend { module, reason, seconds, instructions } in backends {
        let reason = match reason {
            Involvement::Defines => "holds it",
            Involvement::Inlines => "has inlined it",
            Involvement::Imports => "imports it",
        };
        text.line(format_args!("  {}  {} {reason}", columns(*seconds, *instructions), short(module)));
    }
    text.notes(notes);
}

pub fn hot_spots(text: &mut Text, HotSpots { modules, functions, whole_link, notes }: &HotSpots) {
    text.line(format_args!("the whole link runs {}", work(whole_link)));
    for (what, spots) in [("module", modules), ("function", functions)] {
        if !spots.is_empty() {
            text.line(format_args!(
                "\n  backends {:>8} {:>12}  of an edit to the {what}",
                "time", "instructions"
            ));
        }
        let short = without_shared_folder(spots.iter().map(|spot| &spot.name));
        for HotSpot { name, cost, .. } in spots {
            let name = short(name);
            text.line(format_args!(
                "  {:>8} {}  {name}",
                cost.backends,
                columns(cost.seconds, cost.instructions)
            ));
        }
    }
    text.notes(notes);
}

/// "about 4 s of backends", or what is known instead.
pub fn work(cost: &Cost) -> String {
    match (cost.seconds, cost.unmeasured) {
        (Some(seconds), 0) => format!("about {} of backends", time(seconds)),
        (Some(seconds), _) => format!("at least {} of backends", time(seconds)),
        (None, _) => {
            format!("{} of {} instructions", count(cost.backends, "backend"), HumanCount(cost.instructions))
        }
    }
}

fn columns(seconds: Option<f64>, instructions: u64) -> String {
    format!("{:>8} {:>12}", seconds.map_or("-".into(), time), HumanCount(instructions).to_string())
}

fn time(seconds: f64) -> String {
    match seconds {
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..9.95 => format!("{seconds:.1} s"),
        _ => format!("{seconds:.0} s"),
    }
}
