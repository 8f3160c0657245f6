//! What a module does not know about the functions that it names, and the two uses of that in a link.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use thindb_bitcode::{FunctionFlags, Guid};
use thindb_link::ThinLinkSettings;

use super::facts::{Effects, Facts, Memory, Promises};
use super::local::{Binding, Stated, Traits};
use super::program::{Attributes, unescaped};
use crate::walk::walk;
use crate::{Decisions, Import, ImportKind, ModuleId};

/// The solved facts of one function, less those that one module states.
#[derive(Clone, Copy, Debug)]
pub struct Gain {
    pub guid: Guid,
    pub is_declaration: bool,
    pub is_any: bool,
    /// Whether it has a memory effect without writes, or `initializes`.
    pub is_interesting: bool,
    /// The part that a stock backend takes from its index.
    pub flags: FunctionFlags,
}

/// Which declarations of too-large and `noinline` callees to import.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    pub fn gains(&self, rank: usize) -> impl Iterator<Item = Gain> {
        let module = &self.modules[rank].module;
        module.facts.symbols.iter().zip(&module.functions).filter_map(|(symbol, &(_, number))| {
            if symbol.binding == Binding::Local || symbol.aliasee.is_some() {
                return None;
            }
            let function = self.functions[self.aliasee(number as usize).unwrap_or(number as usize)];
            function.membership(&self.db).filter(|it| it.signature == symbol.signature)?;
            let stated = &module.facts.statements[symbol.stated as usize];
            let guid = Guid::of(unescaped(&symbol.name));
            Some(gain(guid, symbol.binding == Binding::Declared, stated, self.facts(function)?))
        })
    }

    /// By module in link order, the declarations that `-import-declaration` imports, each with the strictest
    /// policy that does too.
    pub fn declaration_imports(&self, decisions: &Decisions) -> Vec<Vec<(Import, DeclarationPolicy)>> {
        let settings = ThinLinkSettings { import_declarations: true, ..decisions.settings().clone() };
        let by_guid = |rank| self.gains(rank).map(|gain| (gain.guid, gain)).collect();
        let gains: Vec<HashMap<Guid, Gain>> = (0..self.modules.len()).map(by_guid).collect();
        let of_module = |&module: &ModuleId| {
            if !decisions.is_thin(module) {
                return Vec::new();
            }
            let imports = walk(decisions, &settings, &[module], None);
            let (declarations, definitions): (Vec<Import>, Vec<Import>) =
                imports.all().iter().partition(|import| import.kind == ImportKind::Declaration);
            let mut sources: Vec<ModuleId> = definitions.iter().map(|import| import.source).collect();
            sources.dedup();
            let judge = |import: Import| {
                let gain_in =
                    |&module: &ModuleId| gains[decisions.rank(module)].get(&import.guid).map(policy);
                // A module that does not name the callee gets its declaration with an imported body.
                let policy = gain_in(&module)
                    .or_else(|| sources.iter().filter_map(gain_in).min_by_key(|&it| it as u8));
                let has_body = definitions.iter().any(|definition| definition.guid == import.guid);
                (import, policy.filter(|_| !has_body).unwrap_or(DeclarationPolicy::All))
            };
            declarations.iter().copied().map(judge).collect()
        };
        decisions.modules().iter().map(of_module).collect()
    }
}

impl DeclarationPolicy {
    pub fn admits(self, strictest: Self) -> bool {
        strictest as u8 <= self as u8
    }
}

fn policy(gain: &Gain) -> DeclarationPolicy {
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
