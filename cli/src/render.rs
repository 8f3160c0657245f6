//! Answers as text, in the manner of a compiler's diagnostics.

pub mod backends;
pub mod graphviz;
pub mod imports;
pub mod lists;
pub mod liveness;
pub mod status;
pub mod watch;

use std::fmt::{Display, Write};

use thindb_daemon::protocol::{EdgeKind, Position};

/// A longer list inside a sentence is cut short. `--json` has all of it.
const MOST_LISTED: usize = 6;

#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn line(&mut self, line: impl Display) {
        writeln!(self.0, "{line}").expect("a string takes any text");
    }

    pub fn notes(&mut self, notes: &[String]) {
        notes.iter().for_each(|note| self.line(format_args!("  note: {note}")));
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// "1 module", "2 modules".
pub fn count(number: impl TryInto<u64> + Display + Copy, noun: &str) -> String {
    format!("{number} {noun}{}", if number.try_into().is_ok_and(|number| number == 1) { "" } else { "s" })
}

/// "a", "a and b", "a, b and c".
pub fn list(items: &[impl AsRef<str>]) -> String {
    let mut shown: Vec<String> =
        items.iter().take(MOST_LISTED).map(|item| item.as_ref().to_owned()).collect();
    if items.len() > MOST_LISTED {
        shown[MOST_LISTED - 1] = format!("{} more", items.len() - MOST_LISTED + 1);
    }
    match shown.split_last() {
        Some((last, earlier)) if !earlier.is_empty() => format!("{} and {last}", earlier.join(", ")),
        _ => shown.concat(),
    }
}

/// Of `lib/libnet.a(http.o at 1234)` it is `http.o`.
pub fn short_module(module: &str) -> &str {
    let member = module.strip_suffix(')').and_then(|rest| rest.rsplit_once(" at ")?.0.rsplit_once('('));
    member.map_or(module, |(_, name)| name).rsplit('/').next().unwrap_or(module)
}

/// Takes off the folder that all of several absolute paths are in. What is left still names each module.
/// Archive members do not count, since the daemon has shortened their names.
pub fn without_shared_folder<'a>(paths: impl Iterator<Item = &'a String>) -> impl Fn(&str) -> &str {
    let paths: Vec<&String> = paths.filter(|path| !path.ends_with(')')).collect();
    let first = paths.first().filter(|first| paths.len() > 1 && first.starts_with('/'));
    let mut folders =
        first.into_iter().flat_map(|first| first.rmatch_indices('/').map(|(end, _)| &first[..=end]));
    let shared = folders.find(|folder| folder.len() > 1 && paths.iter().all(|path| path.starts_with(folder)));
    let shared = shared.unwrap_or_default().to_owned();
    move |path| path.strip_prefix(shared.as_str()).unwrap_or(path)
}

/// " at file.c:12", or nothing.
pub fn at(position: Option<&Position>) -> String {
    position.map(|Position { file, line }| format!(" at {file}:{line}")).unwrap_or_default()
}

fn verb(edge: EdgeKind) -> &'static str {
    match edge {
        EdgeKind::Call => "calls",
        EdgeKind::VirtualCall => "makes a virtual call to",
        EdgeKind::Reference => "refers to",
        EdgeKind::Alias => "is an alias of",
    }
}
