//! The hashes of what backends read: each module as a whole, and each slice of it that another one imports.

use std::sync::Arc;

use hashbrown::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use thindb_bitcode::Error;
use thindb_bitcode::rewrite::{Marks, Place, Selection, Source, Survey};
use thindb_link::Digest;
use tracing::instrument;

use crate::{Bytes, Failure, Fingerprint};

/// In what form a backend gets a module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    /// As the compiler wrote it.
    Original,
    Whole,
    Slice(Selection),
}

/// All that a rewritten file follows from.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outline {
    /// The hash of the file, were it the only one with marks.
    pub shape: Fingerprint,
    /// What its marks stand for, in their order.
    pub places: Vec<Place>,
    pub checksums: Vec<[u8; 16]>,
    pub places_in_names: Vec<Place>,
    /// Only that of a whole module can tell.
    pub needs_true_names: bool,
}

/// A module that thindb can rewrite.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rewritable {
    pub survey: Survey,
    pub whole: Arc<Outline>,
}

/// The slices of one module that have been asked for. `None` stands for one that cannot be cut.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Slices(HashMap<Selection, Option<Arc<Outline>>>);

/// Keeps slices' outlines from one process to the next.
pub trait Shelf {
    fn load(&self, modules: &[Digest]) -> Vec<Option<Slices>>;
    fn save(&self, slices: Vec<(Digest, Arc<Slices>)>);
}

/// The slices of a link's modules.
#[derive(Default)]
pub(super) struct Catalogue(HashMap<Digest, Arc<Slices>>);

impl Outline {
    fn of(write: impl FnOnce(&mut Marks) -> Result<Vec<u8>, Error>) -> Result<Arc<Self>, Error> {
        let mut marks = Marks::new(Some(1), true);
        let shape = Fingerprint::of_bytes(&write(&mut marks)?);
        Ok(Arc::new(Self {
            shape,
            places: marks.places.into_iter().collect(),
            checksums: marks.checksums.into_iter().collect(),
            places_in_names: marks.named.into_iter().flatten().collect(),
            needs_true_names: marks.names_reach_further,
        }))
    }
}

impl Rewritable {
    pub(super) fn of(bitcode: &[u8]) -> Result<Self, Error> {
        let source = Source::open(bitcode)?;
        let (survey, whole) = rayon::join(|| source.survey(), || Outline::of(|marks| source.whole(marks)));
        Ok(Self { survey: survey?, whole: whole? })
    }
}

impl Catalogue {
    /// The slice has to have been among those to [`complete`](Self::complete).
    pub fn get(&self, module: Digest, selection: &Selection) -> Option<&Arc<Outline>> {
        self.0[&module].0[selection].as_ref()
    }

    pub fn retain(&mut self, is_linked: impl Fn(&Digest) -> bool) {
        self.0.retain(|module, _| is_linked(module));
    }

    /// Reads a module only if one of its wanted slices is new.
    #[instrument(name = "slice", level = "debug", skip_all)]
    pub fn complete(
        &mut self,
        wanted: HashMap<Digest, (Bytes, Vec<&Selection>)>,
        shelf: &dyn Shelf,
    ) -> Result<(), Failure> {
        let unseen: Vec<Digest> = wanted.keys().copied().filter(|it| !self.0.contains_key(it)).collect();
        let loaded = shelf.load(&unseen).into_iter().map(|slices| Arc::new(slices.unwrap_or_default()));
        self.0.extend(unseen.into_iter().zip(loaded));

        let mut wanted: Vec<_> = wanted.into_iter().collect();
        wanted.retain_mut(|(module, (_, selections))| {
            let known = &self.0[module].0;
            selections.retain(|&selection| !known.contains_key(selection));
            selections.sort_unstable();
            selections.dedup();
            !selections.is_empty()
        });
        let extend = |(module, (bytes, selections)): (Digest, (Bytes, Vec<&Selection>))| {
            let bitcode = bytes.read()?;
            let source = Source::open(&bitcode).map_err(anyhow::Error::new)?;
            let cut = |selection: &Selection| {
                let outline = Outline::of(|marks| source.slice(selection, marks));
                (selection.clone(), outline.inspect_err(|cause| tracing::debug!(%cause, "cannot slice")).ok())
            };
            let mut slices = Slices::clone(&self.0[&module]);
            slices.0.extend(selections.into_par_iter().map(cut).collect::<Vec<_>>());
            Ok((module, Arc::new(slices)))
        };
        let extended: Vec<_> =
            wanted.into_par_iter().with_max_len(1).map(extend).collect::<Result<_, Failure>>()?;
        self.0.extend(extended.iter().cloned());
        if !extended.is_empty() {
            shelf.save(extended);
        }
        Ok(())
    }
}
