//! Finds symbols by GUID, and turns a module's summary into the graph's terms.

use std::sync::Arc;

use smallvec::SmallVec;
use thindb_bitcode::{Definition, Flags, Guid, GuidMap, Linkage, LtoKind};
use thindb_link::{LinkedModule, Resolution};

use super::{Body, Resolved, set_member};
use crate::ids::{Id, SymbolId};

#[derive(Default)]
pub struct Directory {
    pub ids: GuidMap<SymbolId>,
    /// By the GUID of a bare name, one entry for each local of that name.
    pub namesakes: GuidMap<SmallVec<SymbolId, 4>>,
}

impl Directory {
    /// Gives new GUIDs the next ids. `old` is kept if the summary has not changed.
    pub fn intern(&mut self, linked: Option<&LinkedModule>, old: Arc<Body>) -> (Arc<Body>, Arc<[Resolved]>) {
        let summary = linked.map(|linked| linked.module().summary.clone()).unwrap_or_default();
        let resolved = linked.map(resolve).unwrap_or_default();
        if summary == old.summary {
            return (old, resolved);
        }
        let id = |&guid: &Guid| {
            let next = SymbolId::new(self.ids.len());
            *self.ids.entry(guid).or_insert(next)
        };
        let new = Arc::new(Body { symbols: summary.guids.iter().map(id).collect(), summary });
        for (body, other, is_new) in [(&old, &new.summary, false), (&new, &old.summary, true)] {
            let stays = |&(local, name): &(usize, Guid)| {
                other.find(body.summary.guids[local]).and_then(|local| other.original_id(local)) == Some(name)
            };
            for (local, name) in body.summary.locals().filter(|local| !stays(local)) {
                set_member(self.namesakes.entry(name).or_default(), body.symbols[local], is_new);
            }
        }
        (new, resolved)
    }
}

fn resolve(linked: &LinkedModule) -> Arc<[Resolved]> {
    let module = linked.module();
    // LLVM applies these to thin modules only.
    let ignored = match module.kind {
        LtoKind::Thin => Resolution::empty(),
        _ => Resolution::PREVAILING | Resolution::FINAL_DEFINITION | Resolution::LINKER_REDEFINED,
    };
    let resolve = |definition: &Definition| {
        let resolution =
            definition.symbol().map(|symbol| linked.resolutions[symbol]).unwrap_or_default() - ignored;
        let mut flags = definition.flags;
        if resolution.contains(Resolution::FINAL_DEFINITION) {
            flags |= Flags::DSO_LOCAL;
        }
        if resolution.contains(Resolution::PREVAILING | Resolution::LINKER_REDEFINED) {
            flags = flags.with_linkage(Linkage::Weak);
        }
        Resolved { kind: definition.kind, flags, resolution }
    };
    module.summary.definitions.iter().map(resolve).collect()
}
