//! A link with the resolution of every bitcode symbol.

use hashbrown::HashSet;

use super::link::Link;
use super::names::NameId;
use crate::Resolution;
use crate::error::Result;

pub(super) struct Outcome {
    pub link: Link,
    /// By file and symbol. Empty for a file that is not linked bitcode.
    pub resolutions: Vec<Vec<Resolution>>,
    /// The names that satisfy a version script's exact patterns.
    pub witnesses: HashSet<NameId>,
}

impl Outcome {
    pub fn new(link: Link) -> Result<Self> {
        let mut resolutions: Vec<_> = (0..link.files.len()).map(|file| blank(&link, file)).collect();
        let mut symbols = Vec::new();
        for name in link.names.ids() {
            link.conclude(name, &link.settle(name)?, &mut symbols)?;
            for symbol in &symbols {
                resolutions[symbol.source.file.index()][symbol.source.symbol as usize] = symbol.resolution;
            }
        }
        let takes_version = |name| link.settle(name).is_ok_and(|state| state.takes_version());
        let witnesses = link.export_rules.witnesses(&link.names, takes_version)?;
        Ok(Self { link, resolutions, witnesses })
    }
}

pub(super) fn blank(link: &Link, file: usize) -> Vec<Resolution> {
    let linked_module = link.timeline.files[file].position.and(link.files[file].module());
    vec![Resolution::empty(); linked_module.map_or(0, |module| module.symbols.symbols.len())]
}
