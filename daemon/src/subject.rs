//! A link as questions see it.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rayon::prelude::*;
use thindb_db::{Store, Value};
use thindb_link::{Digest, LinkError, LinkedModule, Resolver};
use thindb_queries::Decisions;

use crate::extract::Extract;
use crate::inputs::{Bytes, Inputs};
use crate::positions::Positions;
use crate::questions::names::module_name;
use crate::server::progress;
use crate::{attributes, debug_info, insight};

pub struct Subject<'a> {
    pub resolver: &'a Resolver,
    pub decisions: Result<&'a Decisions, LinkError>,
    pub inputs: &'a Inputs,
    pub store: &'a Store,
}

/// The analyses that need more than summaries. A link leaves them alone; a question brings one up to date.
#[derive(Default)]
pub struct Analyses {
    pub debug_info: debug_info::State,
    pub attributes: attributes::State,
    pub insight: insight::State,
    pub positions: Positions,
}

impl<'a> Subject<'a> {
    pub fn decisions(&self) -> Result<&'a Decisions> {
        self.decisions
            .clone()
            .map_err(|cause| anyhow!("lld makes this link's decisions, so thindb cannot tell: {cause}"))
    }

    /// One value for each of `modules`: from the database, or else from the bitcode, in parallel.
    pub fn extract<T: Extract>(&self, modules: &[&LinkedModule]) -> Result<Vec<Arc<T>>> {
        let digests: Vec<Digest> = modules.iter().map(|module| module.unit.digest).collect();
        let mut values: Vec<Option<Arc<T>>> =
            self.store.extracts(T::KIND, &digests)?.into_iter().map(|stored| stored.map(Arc::new)).collect();
        let missing = (0..modules.len()).filter(|&position| values[position].is_none());
        let missing: Vec<(usize, Bytes)> =
            missing.map(|position| (position, self.inputs.bytes(modules[position]))).collect();
        if !missing.is_empty() {
            progress(|| format!("reading the {} of {} modules", T::KIND, missing.len()));
            let read = |(position, bytes): (usize, Bytes)| {
                Ok((
                    position,
                    Arc::new(T::READ(&bytes.read()?).with_context(|| module_name(modules[position]))?),
                ))
            };
            let mut unsaved: Vec<(Digest, Arc<dyn Value>)> = Vec::new();
            for (position, value) in
                missing.into_par_iter().with_max_len(1).map(read).collect::<Result<Vec<_>>>()?
            {
                unsaved.push((digests[position], value.clone()));
                values[position] = Some(value);
            }
            self.store.save_extracts(T::KIND, unsaved);
        }
        Ok(values.into_iter().flatten().collect())
    }
}
