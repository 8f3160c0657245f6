//! What each module exports, and the linkage that its definitions end up with.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use thindb_bitcode::{DefinitionKind, Flags, Linkage};

use crate::database::{Link, Module};
use crate::facts::{DefinitionFacts, Position};

/// A definition as the thin link leaves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub flags: Flags,
    pub kind_flags: u16,
    /// Another module imports it, or imports code that refers to it.
    pub is_needed_by_importers: bool,
    /// A local that is renamed, so that other modules can refer to it.
    pub is_promoted: bool,
}

/// The definitions that are imported, and those of this module that they name.
#[salsa::tracked(returns(ref))]
fn exports(db: &dyn salsa::Database, module: Module) -> FixedBitSet {
    let (summary, facts) = (&module.body(db).summary, module.definitions(db));
    let mut exports = module.imported(db).clone();
    for base in module.imported(db).ones().map(|imported| summary.base(imported)) {
        if !facts[base].position.contains(Position::WRITE_ONLY) {
            let slots = summary.edges(base).iter().map(|edge| edge.slot());
            exports.extend(slots.filter(|&slot| slot < facts.len()));
        }
    }
    exports
}

/// By definition.
#[salsa::tracked(returns(clone))]
pub fn outcomes(db: &dyn salsa::Database, module: Module) -> Arc<[Outcome]> {
    let (summary, exports) = (&module.body(db).summary, exports(db, module));
    let internalizes = Link::get(db).settings(db).internalize;
    let outcome = |(definition, facts): (usize, &DefinitionFacts)| {
        let is_needed_by_importers = exports.contains(definition);
        let is_exported = is_needed_by_importers || facts.position.contains(Position::EXPORTED);
        let loaded = facts.flags.linkage();
        let is_promoted = is_exported && loaded.is_local();
        let linkage = match () {
            () if is_promoted => Linkage::External,
            () if !is_exported && internalizes && can_internalize(facts) => Linkage::Internal,
            () => loaded,
        };
        let has_alias_role = summary.definitions[definition].kind == DefinitionKind::Alias
            || summary.aliases_of(definition).len() > 0;
        let flags = settle_prevailing(facts.flags.with_linkage(linkage), facts, has_alias_role);
        Outcome { flags, kind_flags: facts.kind_flags, is_needed_by_importers, is_promoted }
    };
    module.definitions(db).iter().enumerate().map(outcome).collect()
}

fn can_internalize(facts: &DefinitionFacts) -> bool {
    let linkage = facts.flags.linkage();
    let is_sole_winner = facts.position.contains(Position::PREVAILING | Position::ONLY_COPY);
    linkage == Linkage::External
        || is_sole_winner && (linkage.is_weak_or_link_once() || linkage == Linkage::Common)
}

/// The prevailing copy must be kept, and the others need not be. A promoted local has no resolution, so it is
/// one of the others.
fn settle_prevailing(mut flags: Flags, facts: &DefinitionFacts, has_alias_role: bool) -> Flags {
    let linkage = match (flags.linkage(), facts.position.contains(Position::PREVAILING)) {
        (Linkage::Internal | Linkage::Private | Linkage::Appending, _) => return flags,
        (link_once @ (Linkage::LinkOnce | Linkage::LinkOnceOdr), true) => {
            flags.set(Flags::AUTO_HIDE, facts.position.contains(Position::CAN_AUTO_HIDE));
            if link_once == Linkage::LinkOnce { Linkage::Weak } else { Linkage::WeakOdr }
        }
        (_, false) if !has_alias_role => Linkage::AvailableExternally,
        (linkage, _) => linkage,
    };
    flags.with_linkage(linkage).with_visibility(facts.visibility)
}
