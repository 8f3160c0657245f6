use thindb_daemon::protocol::{LivenessAnswer, LivenessStep};

use super::{Text, verb};

pub fn explanation(text: &mut Text, answer: &LivenessAnswer) {
    text.line(format_args!("{} is {}", answer.symbol.name, if answer.live { "live" } else { "dead" }));
    if let (Some(root), Some(why)) = (answer.chain.first(), &answer.root) {
        text.line(format_args!("  {} is a root: {why}", located(root)));
    }
    for (user, step) in answer.chain.iter().zip(answer.chain.iter().skip(1)) {
        text.line(format_args!("  {} {} {}", user.name, step.edge.map_or("", verb), located(step)));
    }
    text.notes(&answer.notes);
}

fn located(LivenessStep { name, module, .. }: &LivenessStep) -> String {
    if module.is_empty() { name.clone() } else { format!("{name} in {module}") }
}
