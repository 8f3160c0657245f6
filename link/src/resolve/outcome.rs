//! A link with the resolution of every bitcode symbol.

use hashbrown::HashSet;
use rayon::prelude::*;

use super::link::Link;
use super::names::NameId;
use crate::Resolution;
use crate::error::Result;

const NAMES_PER_TASK: usize = 1 << 10;
/// Bounds the conclusions that wait to be filed.
const NAMES_PER_BATCH: usize = 1 << 16;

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
        let conclude = |names: &[NameId]| {
            let (mut symbols, mut concluded) = (Vec::new(), Vec::new());
            for &name in names {
                link.conclude(name, &link.settle(name)?, &mut symbols)?;
                concluded.extend(symbols.iter().map(|symbol| (symbol.source, symbol.resolution)));
            }
            Ok(concluded)
        };
        let names: Vec<NameId> = link.names.ids().collect();
        for batch in names.chunks(NAMES_PER_BATCH) {
            let concluded: Vec<Result<_>> = batch.par_chunks(NAMES_PER_TASK).map(conclude).collect();
            for symbols in concluded {
                for (source, resolution) in symbols? {
                    resolutions[source.file.index()][source.symbol as usize] = resolution;
                }
            }
        }
        let witnesses = link.export_rules.witnesses(&link)?;
        Ok(Self { link, resolutions, witnesses })
    }
}

pub(super) fn blank(link: &Link, file: usize) -> Vec<Resolution> {
    let linked_module = link.timeline.files[file].position.and(link.files[file].module());
    vec![Resolution::empty(); linked_module.map_or(0, |module| module.symbols.symbols.len())]
}
