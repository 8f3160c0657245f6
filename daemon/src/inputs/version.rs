//! All of a link's inputs at once.

use rayon::prelude::*;
use thindb_backend::{Fingerprint, OsText};
use thindb_link::{Content, InputFile};

use super::input::Seen;
use super::{Inputs, STAT_GRAIN};
use crate::stamp::Stamp;

impl Inputs {
    /// Equal for inputs that give the same output.
    pub fn version(&self) -> Fingerprint {
        let entries: Vec<_> = self.entries.iter().collect();
        let versions = entries.par_iter().with_min_len(STAT_GRAIN);
        let mut versions: Vec<Fingerprint> =
            versions.map(|(path, input)| Fingerprint::of((path, version(&input.seen)))).collect();
        versions.sort_unstable();
        Fingerprint::of(versions)
    }

    /// Of the files that were read.
    pub fn stamps(&self) -> Vec<(OsText, Option<Stamp>)> {
        let read = self.entries.iter().filter(|(_, input)| input.seen.has_contents() && !input.seen.is_gone);
        read.map(|(path, input)| (OsText(path.clone()), input.seen.stamp)).collect()
    }
}

/// lld reads all but bitcode for itself, a little later. If a file changes in between, the output belongs to
/// neither version, so the stamp counts too: it never comes back.
fn version(seen: &Seen) -> Fingerprint {
    let file = seen.parsed.as_ref().and_then(|parsed| parsed.as_deref().ok());
    let is_bitcode =
        matches!(file, Some(InputFile::Single(unit)) if matches!(unit.content, Content::Bitcode(_)));
    let script = if let Some(InputFile::Script(text)) = file { Some(text) } else { None };
    let text = seen.text.as_ref().and_then(|text| text.as_ref().ok());
    let digests: Vec<_> = seen.units().map(|unit| unit.digest).collect();
    let stamp = seen.stamp.map(|stamp| (seen.has_contents() && !is_bitcode).then_some(stamp));
    Fingerprint::of((stamp, digests, script, text))
}
