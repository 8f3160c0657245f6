use indicatif::HumanBytes;
use thindb_daemon::protocol::{Collected, RebuildAnswer};

use super::{Text, count, list};

pub fn why_rebuilt(text: &mut Text, answer: &RebuildAnswer) {
    let RebuildAnswer { link, module, rebuilt, objects, handed_over } = answer;
    if let Some(cause) = handed_over {
        return text.line(format_args!("lld linked {link}, and ran its own backends: {cause}"));
    }
    for backend in rebuilt {
        let when = if backend.ahead { " (rebuilt ahead of the link)" } else { "" };
        match &backend.reasons[..] {
            [only] => text.line(format_args!("{} {}{when}", backend.module, only.text)),
            several => {
                text.line(format_args!("{}{when}", backend.module));
                several.iter().for_each(|reason| text.line(format_args!("  {}", reason.text)));
            }
        }
    }
    match module {
        _ if *objects == 0 => {
            text.line(format_args!("the last link of {link} did not finish its backends, or had none"))
        }
        Some(module) if rebuilt.is_empty() => text.line(format_args!("{module} was not rebuilt")),
        Some(_) => {}
        None => {
            text.line(format_args!("{} of {} rebuilt for {link}", rebuilt.len(), count(*objects, "object")))
        }
    }
}

pub fn collected(text: &mut Text, Collected { forgotten, cache }: &Collected) {
    if !forgotten.is_empty() {
        text.line(format_args!(
            "forgot {} without an output: {}",
            count(forgotten.len(), "link"),
            list(forgotten)
        ));
    }
    let amount = |objects: usize, bytes| format!("{} ({})", count(objects, "object"), HumanBytes(bytes));
    let (removed, kept) =
        (amount(cache.removed_objects, cache.removed_bytes), amount(cache.objects, cache.bytes));
    text.line(format_args!("removed {removed}, and kept {kept}"));
}
