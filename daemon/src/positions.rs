//! Source positions. Summaries hold none, so the few that an answer shows are read from the bitcode for it.

use std::hash::Hash;

use anyhow::Result;
use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use thindb_link::{Digest, LinkedModule};
use thindb_queries::debug_info::Sources;

use crate::inputs::Bytes;
use crate::protocol::Position;
use crate::subject::Subject;

#[derive(Default)]
pub struct Positions {
    /// A popular symbol would have thousands of these read again for every question.
    without_debug_info: HashSet<Digest>,
}

impl Positions {
    /// Opens each module once. What has no position is left out.
    pub fn find<'m, T: Copy + Eq + Hash + Send>(
        &mut self,
        subject: &Subject<'_>,
        wanted: impl Iterator<Item = T>,
        module_of: impl Fn(T) -> &'m LinkedModule,
        locate: impl Fn(&Sources<'_>, T) -> Option<Position> + Sync,
    ) -> HashMap<T, Position> {
        let mut by_module = wanted.unique().into_group_map_by(|&it| module_of(it).unit.digest);
        by_module.retain(|digest, _| !self.without_debug_info.contains(digest));
        let with_bytes =
            |(digest, wanted): (_, Vec<T>)| (digest, subject.inputs.bytes(module_of(wanted[0])), wanted);
        let read = |(digest, bytes, wanted): (Digest, Bytes, Vec<T>)| {
            let bytes = bytes.read()?;
            let locate_all =
                |sources| wanted.into_iter().filter_map(|it| Some((it, locate(&sources, it)?))).collect();
            Ok((digest, Sources::open(&bytes)?.map(locate_all)))
        };
        let modules = by_module.into_iter().map(with_bytes).collect_vec();
        let results: Vec<Result<(_, Option<Vec<_>>)>> =
            modules.into_par_iter().with_max_len(1).map(read).collect();
        let mut positions = HashMap::new();
        for result in results {
            match result {
                Ok((_, Some(found))) => positions.extend(found),
                Ok((digest, None)) => drop(self.without_debug_info.insert(digest)),
                // An answer without positions is better than none.
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        positions
    }
}
