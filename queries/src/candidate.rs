//! Whether one copy of a symbol can be imported, and which of a symbol's copies an importer has to look at.

use std::sync::Arc;

use bitflags::bitflags;
use serde::{Deserialize, Serialize};
use thindb_bitcode::{DefinitionKind, Flags, FunctionFlags, VariableFlags};

use crate::graph::Place;
use crate::ids::{ModuleId, SymbolId};
use crate::whole_link::WholeLink;

/// LLVM's `ImportFailureReason`, and one more for variables, for which LLVM names none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    NotLive,
    InterposableLinkage,
    GlobalVar,
    LocalLinkageNotInModule,
    NotEligible,
    TooLarge,
    NoInline,
    /// A variable that may change, and whose initialiser refers to other symbols.
    HasReferences,
}

impl Refusal {
    /// Whether `-import-declaration` takes the declaration instead.
    pub fn allows_declaration(self) -> bool {
        matches!(self, Self::TooLarge | Self::NoInline | Self::HasReferences)
    }
}

/// It names no position inside the module, so that adding a function there leaves the others' candidates alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub module: ModuleId,
    /// The smallest limit that admits it.
    cost: u32,
    traits: Traits,
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Traits: u16 {
        const DEAD = 1 << 0;
        const INTERPOSABLE = 1 << 1;
        /// A variable, or an alias of one.
        const DATA = 1 << 2;
        const VARIABLE = 1 << 3;
        /// One of several locals with one GUID. Only its own module's code can mean it.
        const CONFINED = 1 << 4;
        const NOT_ELIGIBLE = 1 << 5;
        const NO_INLINE = 1 << 6;
        const HAS_REFERENCES = 1 << 7;
        const WRITE_ONLY = 1 << 8;
    }
}

impl Candidate {
    #[inline]
    pub fn refuse_call(self, caller: ModuleId, limit: u32) -> Option<Refusal> {
        Some(match self.traits {
            traits if traits.contains(Traits::DEAD) => Refusal::NotLive,
            traits if traits.contains(Traits::INTERPOSABLE) => Refusal::InterposableLinkage,
            traits if traits.contains(Traits::DATA) => Refusal::GlobalVar,
            traits if traits.contains(Traits::CONFINED) && caller != self.module => {
                Refusal::LocalLinkageNotInModule
            }
            traits if traits.contains(Traits::NOT_ELIGIBLE) => Refusal::NotEligible,
            _ if self.cost > limit => Refusal::TooLarge,
            traits if traits.contains(Traits::NO_INLINE) => Refusal::NoInline,
            _ => return None,
        })
    }

    /// Only a true variable is imported for a reference.
    pub fn is_variable(self) -> bool {
        self.traits.contains(Traits::VARIABLE)
    }

    #[inline]
    pub fn refuse_reference(self, referrer: ModuleId) -> Option<Refusal> {
        Some(match self.traits {
            traits if traits.contains(Traits::CONFINED) && referrer != self.module => {
                Refusal::LocalLinkageNotInModule
            }
            traits if traits.contains(Traits::INTERPOSABLE) => Refusal::InterposableLinkage,
            traits if traits.contains(Traits::NOT_ELIGIBLE) => Refusal::NotEligible,
            traits if traits.contains(Traits::HAS_REFERENCES) => Refusal::HasReferences,
            _ => return None,
        })
    }

    /// Equal for candidates that give every importer the same answer.
    pub(crate) fn likeness(self) -> (u16, u32, Option<ModuleId>) {
        (self.traits.bits(), self.cost, self.traits.contains(Traits::CONFINED).then_some(self.module))
    }

    pub fn is_write_only(self) -> bool {
        self.traits.contains(Traits::WRITE_ONLY)
    }
}

/// The copies of a symbol that can matter to some importer, in link order. A template with ten thousand equal
/// copies has one.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Target {
    #[default]
    Nothing,
    One(Candidate),
    Several(Arc<Vec<Candidate>>),
}

impl Target {
    #[inline]
    pub fn candidates(&self) -> &[Candidate] {
        match self {
            Self::Nothing => &[],
            Self::One(candidate) => std::slice::from_ref(candidate),
            Self::Several(candidates) => candidates,
        }
    }

    fn push(&mut self, candidate: Candidate) {
        match self {
            Self::Nothing => *self = Self::One(candidate),
            Self::One(first) => *self = Self::Several(Arc::new(vec![*first, candidate])),
            Self::Several(candidates) => Arc::make_mut(candidates).push(candidate),
        }
    }
}

impl WholeLink {
    pub(crate) fn candidate(&self, symbol: SymbolId, copy: Place) -> Candidate {
        let (own, base) = (self.graph.resolved(copy), self.graph.base(copy));
        let (base_flags, definition) = (self.graph.resolved(base).flags, self.graph.definition(base));
        let mut traits = Traits::empty();
        traits.set(Traits::DEAD, !self.is_live(symbol, own.flags));
        traits.set(Traits::INTERPOSABLE, own.flags.linkage().is_interposable());
        traits.set(
            Traits::CONFINED,
            base_flags.linkage().is_local() && self.standings[symbol].has_several_copies,
        );
        traits.set(Traits::NOT_ELIGIBLE, base_flags.contains(Flags::NOT_ELIGIBLE_TO_IMPORT));
        if definition.kind == DefinitionKind::Function {
            let flags = definition.function_flags();
            traits.set(Traits::NO_INLINE, flags.contains(FunctionFlags::NO_INLINE));
            let cost = if flags.contains(FunctionFlags::ALWAYS_INLINE) { 0 } else { definition.instructions };
            return Candidate { module: copy.module, cost, traits };
        }
        let mut flags = self.variable_flags(base);
        if !self.propagates_attributes() {
            flags -= VariableFlags::ACCESS;
        }
        let is_foldable = flags.intersects(VariableFlags::ACCESS)
            || flags.contains(VariableFlags::CONSTANT) && self.settings.import_constants_with_references;
        traits |= Traits::DATA;
        traits.set(Traits::VARIABLE, own.kind == DefinitionKind::Variable);
        traits.set(Traits::HAS_REFERENCES, !is_foldable && !definition.edge_range().is_empty());
        traits.set(Traits::WRITE_ONLY, flags.contains(VariableFlags::WRITE_ONLY));
        Candidate { module: copy.module, cost: 0, traits }
    }

    pub(crate) fn target(&self, symbol: SymbolId) -> Target {
        let declares = self.settings.import_declarations;
        let mut target = Target::Nothing;
        let mut cheapest = None;
        let mut has_variable = false;
        // A call that every copy refuses takes its declaration from the last of them.
        let mut last_declarable = None;
        for &copy in self.graph.copies(symbol) {
            let candidate = self.candidate(symbol, copy);
            let is_open_to_all = !candidate.traits.contains(Traits::CONFINED);
            let refusal = if candidate.is_variable() {
                candidate.refuse_reference(copy.module)
            } else {
                candidate
                    .refuse_call(copy.module, cheapest.map_or(u32::MAX, |cost: u32| cost.saturating_sub(1)))
            };
            let is_declarable = declares && refusal.is_some_and(Refusal::allows_declaration);
            if candidate.is_variable() {
                if !has_variable && (refusal.is_none() || is_declarable) {
                    target.push(candidate);
                    has_variable = refusal.is_none() && is_open_to_all;
                }
            } else if refusal.is_none() && cheapest != Some(0) || is_declarable && !is_open_to_all {
                last_declarable.take().into_iter().chain([candidate]).for_each(|kept| target.push(kept));
                if is_open_to_all {
                    cheapest = Some(candidate.cost);
                }
            } else if is_declarable {
                last_declarable = Some(candidate);
            }
        }
        last_declarable.into_iter().for_each(|kept| target.push(kept));
        target
    }
}
