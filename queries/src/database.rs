//! Salsa's side: the inputs that the per-module queries read.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use thindb_link::ThinLinkSettings;

use crate::candidate::Target;
use crate::facts::DefinitionFacts;
use crate::graph::Body;
use crate::ids::ModuleId;

#[salsa::db]
#[derive(Clone, Default)]
pub struct Database {
    storage: salsa::Storage<Self>,
}

#[salsa::db]
impl salsa::Database for Database {}

impl Database {
    pub fn with_event_log(log: Box<dyn Fn(salsa::Event) + Send + Sync>) -> Self {
        Self { storage: salsa::Storage::new(Some(log)) }
    }
}

#[salsa::input(singleton)]
pub struct Link {
    #[returns(ref)]
    pub settings: ThinLinkSettings,
    /// By [`ModuleId`].
    #[returns(ref)]
    pub modules: Vec<Module>,
    #[returns(ref)]
    pub full_lto: Vec<ModuleId>,
}

/// A module's hash and path are not here: they reach only the bytes of index files, and no decision.
#[salsa::input]
pub struct Module {
    #[returns(copy)]
    pub id: ModuleId,
    #[default]
    #[returns(copy)]
    pub is_full_lto: bool,
    #[default]
    #[returns(ref)]
    pub body: Arc<Body>,
    /// By slot.
    #[default]
    #[returns(ref)]
    pub targets: Arc<[Target]>,
    #[default]
    #[returns(ref)]
    pub definitions: Arc<[DefinitionFacts]>,
    /// The definitions that some other module imports.
    #[default]
    #[returns(ref)]
    pub imported: FixedBitSet,
}
