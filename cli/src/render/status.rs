use serde::Deserialize;
use thindb_daemon::protocol::{Daemon, LinkStatus, Status, Verification};

use super::{Text, count, list};

#[derive(Deserialize)]
pub struct Stopped {
    stopped: Option<Daemon>,
}

pub fn status(text: &mut Text, status: &Status) {
    text.line(format_args!("database: {}", status.folder.as_deref().unwrap_or("none here, above or below")));
    match &status.daemon {
        Some(daemon) => text.line(format_args!("daemon: running, pid {}", daemon.pid)),
        None => text.line("daemon: not running"),
    }
    status.links.iter().for_each(|status| link(text, status));
}

pub fn link(text: &mut Text, link: &LinkStatus) {
    let others = match link.other_modules {
        0 => String::new(),
        others => format!(", {}", count(others, "other bitcode module")),
    };
    let (modules, imports) = (count(link.modules, "ThinLTO module"), count(link.imports, "import"));
    text.line(format_args!("link {}: {modules}{others}, {imports}", link.name));
    let among = match (link.backends_patched, link.backends_ahead) {
        (0, 0) => String::new(),
        (patched, 0) => format!(", of which {patched} patched"),
        (0, ahead) => format!(", of which the daemon ran {ahead} ahead of the link"),
        (patched, ahead) => format!(", of which {patched} patched and {ahead} run ahead of the link"),
    };
    let details = [
        (link.backends_run + link.backends_reused > 0).then(|| {
            format!("{} run, {} reused{among}", count(link.backends_run, "backend"), link.backends_reused)
        }),
        link.roots.as_ref().map(|roots| format!("assuming that {roots}")),
        link.error.as_ref().map(|error| format!("no decisions: {error}")),
        link.handed_over
            .as_ref()
            .filter(|_| link.handed_over != link.error)
            .map(|cause| format!("lld linked it: {cause}")),
        (!link.gone.is_empty())
            .then(|| format!("gone, and counted in the last version: {}", list(&link.gone))),
    ];
    details.into_iter().flatten().for_each(|detail| text.line(format_args!("  {detail}")));
}

pub fn verification(text: &mut Text, verification: &Verification) {
    for found in &verification.differences {
        text.line(format_args!("{} differs from {}: {}", found.module, found.against, found.difference));
    }
    if verification.differences.is_empty() {
        text.line(format_args!(
            "the decisions for {} equal a cold run's and lld's",
            count(verification.modules, "module")
        ));
        if verification.compared_binary {
            text.line("the binary equals a cold link's");
        }
    }
}

pub fn started(text: &mut Text, daemon: &Daemon) {
    text.line(format_args!("the daemon is running, pid {}", daemon.pid));
}

pub fn stopped(text: &mut Text, Stopped { stopped }: &Stopped) {
    text.line(if stopped.is_some() { "the daemon has stopped" } else { "no daemon was running" });
}
