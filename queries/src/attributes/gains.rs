//! What a module does not know about the functions that it names, and the two uses of that in a link.

use serde::{Deserialize, Serialize};
use thindb_bitcode::{FunctionFlags, Guid, GuidMap};

use super::facts::{Effects, Facts, Memory, Promises};
use super::local::{Binding, Stated, Traits};
use super::program::Attributes;
use crate::{Decisions, Import, ImportKind, Imports};

/// The solved facts of one function, less those that one module states.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gain {
    pub guid: Guid,
    pub is_declaration: bool,
    pub is_any: bool,
    /// Whether it has a memory effect without writes, or `initializes`.
    pub is_interesting: bool,
    /// The part that a stock backend takes from its index.
    pub flags: FunctionFlags,
}

/// Which declarations of too-large and `noinline` callees to import. Each takes those of the ones before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeclarationPolicy {
    /// Those with an interesting gain.
    Narrow,
    /// Those with any gain.
    Wide,
    /// All, as `-import-declaration` does.
    All,
}

impl Attributes {
    /// For each solved function, locals apart, that the module at position `rank` names.
    pub(super) fn gains(&self, rank: usize) -> impl Iterator<Item = Gain> {
        let module = &self.modules[rank].module;
        module.facts.symbols.iter().zip(&module.functions).filter_map(|(symbol, &(_, number))| {
            if symbol.binding == Binding::Local || symbol.aliasee.is_some() {
                return None;
            }
            let function = self.functions[self.aliasee(number as usize).unwrap_or(number as usize)];
            function.membership(&self.db).filter(|it| it.signature == symbol.signature)?;
            let stated = &module.facts.statements[symbol.stated as usize];
            Some(gain(symbol.guid, symbol.binding == Binding::Declared, stated, self.facts(function)?))
        })
    }

    /// By module in link order, the function flags that its backend can be told of. Ascending by GUID.
    pub fn gained_flags(&self) -> Vec<Vec<(Guid, FunctionFlags)>> {
        let of_module = |rank| {
            let mut flags: Vec<_> = self.gains(rank).map(|gain| (gain.guid, gain.flags)).collect();
            flags.retain(|(_, flags)| !flags.is_empty());
            flags.sort_unstable_by_key(|&(guid, _)| guid);
            flags
        };
        (0..self.modules.len()).map(of_module).collect()
    }

    /// For each policy, and by module in link order: the imports of `decisions`, with the declarations that the
    /// policy admits. `declaring` is the same link under `-import-declaration`.
    pub fn imports_under<const N: usize>(
        &self,
        policies: [DeclarationPolicy; N],
        decisions: &Decisions,
        declaring: &Decisions,
    ) -> [Vec<Imports>; N] {
        let by_guid = |rank| self.gains(rank).map(|gain| (gain.guid, strictest_policy(&gain))).collect();
        let gains: Vec<GuidMap<DeclarationPolicy>> = (0..self.modules.len()).map(by_guid).collect();
        let mut results = policies.map(|_| Vec::new());
        for (rank, &module) in declaring.modules().iter().enumerate() {
            let imports = declaring.imports(module).all();
            let bodies = || imports.iter().filter(|import| import.kind == ImportKind::Definition);
            let mut sources: Vec<usize> = bodies().map(|import| declaring.rank(import.source)).collect();
            sources.dedup();
            let judge = |import: &Import| {
                let gain_in = |&rank: &usize| gains[rank].get(&import.guid).copied();
                let strictest = match import.kind {
                    ImportKind::Definition => Some(DeclarationPolicy::Narrow),
                    ImportKind::Declaration if bodies().any(|body| body.guid == import.guid) => None,
                    // A module that does not name the callee gets its declaration with an imported body.
                    ImportKind::Declaration => {
                        gain_in(&rank).or_else(|| sources.iter().filter_map(gain_in).min())
                    }
                };
                let source = decisions.modules()[declaring.rank(import.source)];
                (Import { source, ..*import }, strictest.unwrap_or(DeclarationPolicy::All))
            };
            let judged: Vec<_> = imports.iter().map(judge).collect();
            for (policy, result) in policies.iter().zip(&mut results) {
                let admitted = judged.iter().filter(|(_, strictest)| strictest <= policy);
                result.push(Imports::new(admitted.map(|&(import, _)| import).collect(), false));
            }
        }
        results
    }
}

fn strictest_policy(gain: &Gain) -> DeclarationPolicy {
    match gain {
        Gain { is_interesting: true, .. } => DeclarationPolicy::Narrow,
        Gain { is_any: true, .. } => DeclarationPolicy::Wide,
        _ => DeclarationPolicy::All,
    }
}

fn gain(guid: Guid, is_declaration: bool, stated: &Stated, solved: &Facts) -> Gain {
    let known = &stated.facts;
    let effects = known.effects.and(solved.effects);
    let parameters =
        || solved.parameters.iter().enumerate().map(|(position, new)| (known.parameter(position), new));
    let initializes_more =
        parameters().any(|(old, new)| old.initializes.union(&new.initializes) != old.initializes);
    let mut flags = flags(effects) - flags(known.effects);
    if stated.traits.contains(Traits::WRITABLE_PARAMETER) {
        flags -= FunctionFlags::READ_NONE | FunctionFlags::READ_ONLY;
    }
    Gain {
        guid,
        is_declaration,
        is_any: effects != known.effects
            || initializes_more
            || known.result.and(solved.result) != known.result
            || parameters().any(|(old, new)| old.handling.and(new.handling) != old.handling),
        is_interesting: initializes_more
            || (effects.memory.only_reads() && effects.memory != known.effects.memory),
        flags,
    }
}

fn flags(effects: Effects) -> FunctionFlags {
    let mut flags = FunctionFlags::empty();
    flags.set(FunctionFlags::READ_NONE, effects.memory == Memory::NONE);
    flags.set(FunctionFlags::READ_ONLY, effects.memory.only_reads());
    flags.set(FunctionFlags::NO_RECURSE, effects.promises.contains(Promises::NORECURSE));
    flags.set(FunctionFlags::NO_UNWIND, effects.promises.contains(Promises::NOUNWIND));
    flags
}
