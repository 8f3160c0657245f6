//! What each module imports.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thindb_bitcode::Guid;

use crate::candidate::Target;
use crate::database::{Link, Module};
use crate::facts::DefinitionFacts;
use crate::graph::Body;
use crate::ids::ModuleId;
use crate::walk::{Modules, walk};

#[salsa::tracked(returns(clone))]
pub fn imports(db: &dyn salsa::Database, module: Module) -> Arc<Imports> {
    let link = Link::get(db);
    let id = module.id(db);
    let importer = match module.is_full_lto(db).then(|| link.full_lto(db).as_slice()) {
        None => &[id],
        Some(merged) if merged.first() == Some(&id) => merged,
        Some(_) => &[][..],
    };
    Arc::new(walk(Inputs { db, modules: link.modules(db) }, link.settings(db), importer, None))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Imports {
    /// Ascending.
    list: Box<[Import]>,
    /// Under these settings LLVM's walk would not end.
    pub(crate) diverges: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Import {
    pub source: ModuleId,
    pub guid: Guid,
    pub kind: ImportKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ImportKind {
    Definition,
    Declaration,
}

impl Imports {
    pub(crate) fn new(mut list: Vec<Import>, diverges: bool) -> Self {
        list.sort_unstable_by_key(|import| u128::from(import.source.0) << 64 | u128::from(import.guid.0));
        Self { list: list.into(), diverges }
    }

    pub fn all(&self) -> &[Import] {
        &self.list
    }

    /// One run of imports for each source module.
    pub fn by_source(&self) -> impl Iterator<Item = &[Import]> {
        self.list.chunk_by(|left, right| left.source == right.source)
    }

    pub fn from(&self, source: ModuleId) -> &[Import] {
        let rest = &self.list[self.list.partition_point(|import| import.source < source)..];
        &rest[..rest.iter().take_while(|import| import.source == source).count()]
    }

    pub fn kind_of(&self, source: ModuleId, guid: Guid) -> Option<ImportKind> {
        self.from(source).iter().find(|import| import.guid == guid).map(|import| import.kind)
    }
}

#[derive(Clone, Copy)]
struct Inputs<'db> {
    db: &'db dyn salsa::Database,
    modules: &'db Vec<Module>,
}

impl<'db> Modules<'db> for Inputs<'db> {
    fn body(self, module: ModuleId) -> &'db Body {
        self.modules[module].body(self.db)
    }

    fn targets(self, module: ModuleId) -> &'db [Target] {
        self.modules[module].targets(self.db)
    }

    fn definitions(self, module: ModuleId) -> &'db [DefinitionFacts] {
        self.modules[module].definitions(self.db)
    }
}
