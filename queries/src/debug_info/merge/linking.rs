//! Which global values `llvm-link` takes from each module.
//!
//! It finishes one module before the next, and takes a local or discardable value only when something that it
//! has taken refers to it. So the first module with a copy of an inline function does not always supply it.

use fixedbitset::FixedBitSet;
use hashbrown::{HashMap, HashSet};

use super::inputs::{Link, Module};
use crate::debug_info::summary::{Key, Strength, Symbols};

/// By value id.
#[derive(PartialEq, Eq)]
pub struct Taken {
    /// Its body was read, and with it the types in its block.
    loaded: FixedBitSet,
    /// No later module has replaced it.
    pub kept: FixedBitSet,
}

/// By module.
#[salsa::tracked(returns(ref))]
pub fn taken(db: &dyn salsa::Database, link: Link) -> Vec<Taken> {
    let mut output = Output::default();
    for module in link.modules(db) {
        output.add(module.symbols(db));
    }
    output.modules
}

/// The names of the definitions that are never read. Most edits leave these alone.
#[salsa::tracked(returns(ref))]
pub fn passed_over(db: &dyn salsa::Database, module: Module) -> HashSet<Key> {
    let symbols = &module.symbols(db).list;
    let unloaded = taken(db, Link::get(db))[module.rank(db)].loaded.zeroes().map(|value| &symbols[value]);
    unloaded.filter(|symbol| symbol.strength != Strength::Declaration).map(|symbol| symbol.name).collect()
}

#[derive(Default)]
struct Output {
    modules: Vec<Taken>,
    names: HashMap<Key, Occupant>,
    comdats: HashSet<Key>,
}

#[derive(Clone, Copy)]
struct Occupant {
    module: usize,
    value: usize,
    strength: Strength,
}

/// The module that is being linked.
struct Source<'a> {
    symbols: &'a Symbols,
    /// The discardable members of each comdat, which are taken together.
    members: HashMap<Key, Vec<usize>>,
    /// Taken, but with references still to follow.
    pending: Vec<usize>,
}

impl Output {
    fn add(&mut self, symbols: &Symbols) {
        let empty = FixedBitSet::with_capacity(symbols.list.len());
        self.modules.push(Taken { loaded: empty.clone(), kept: empty });
        let mut source = Source { symbols, members: HashMap::new(), pending: Vec::new() };
        let mut lost = FixedBitSet::with_capacity(symbols.list.len());
        for (value, symbol) in symbols.list.iter().enumerate() {
            let Some(comdat) = symbol.comdat else { continue };
            lost.set(value, self.comdats.contains(&comdat));
            if symbol.strength == Strength::LinkOnce {
                source.members.entry(comdat).or_default().push(value);
            }
        }
        for (value, symbol) in symbols.list.iter().enumerate() {
            let is_wanted = match (symbol.strength, self.strength_of(symbol.name)) {
                (Strength::Appending, _) => true,
                (Strength::Declaration | Strength::Local, _) => false,
                (strength, None) => strength > Strength::LinkOnce,
                (strength, Some(present)) => strength > present,
            };
            if is_wanted && !lost[value] {
                self.take_with_comdat(&mut source, value);
            }
        }
        let initializers = ["llvm.global_ctors", "llvm.global_dtors"].map(Key::of);
        while let Some(user) = source.pending.pop() {
            for used in symbols.references.get(user as u32).iter().map(|&used| used as usize) {
                if !(lost[used] && initializers.contains(&symbols.list[user].name)) {
                    self.refer_to(&mut source, used);
                }
                // An alias gets a private copy of a value that has lost.
                if symbols.list[user].is_alias {
                    self.load(&mut source, used);
                }
            }
        }
    }

    fn refer_to(&mut self, source: &mut Source<'_>, value: usize) {
        let symbol = &source.symbols.list[value];
        match (symbol.strength, self.strength_of(symbol.name)) {
            (Strength::Local, _) => self.load(source, value),
            (Strength::LinkOnce | Strength::AvailableExternally, present)
                if present < Some(Strength::LinkOnce) =>
            {
                self.take_with_comdat(source, value);
            }
            (Strength::Declaration, None) => self.take(source, value),
            _ => {}
        }
    }

    fn take_with_comdat(&mut self, source: &mut Source<'_>, value: usize) {
        self.take(source, value);
        let members = source.symbols.list[value].comdat.and_then(|comdat| source.members.remove(&comdat));
        for member in members.into_iter().flatten() {
            if self.strength_of(source.symbols.list[member].name) < Some(Strength::LinkOnce) {
                self.take(source, member);
            }
        }
    }

    fn take(&mut self, source: &mut Source<'_>, value: usize) {
        let (symbol, module) = (&source.symbols.list[value], self.modules.len() - 1);
        if symbol.strength != Strength::Appending
            && let Some(old) =
                self.names.insert(symbol.name, Occupant { module, value, strength: symbol.strength })
            && old.module != module
        {
            self.modules[old.module].kept.remove(old.value);
        }
        self.load(source, value);
    }

    fn load(&mut self, source: &mut Source<'_>, value: usize) {
        let module = self.modules.len() - 1;
        if !self.modules[module].loaded.put(value) {
            self.modules[module].kept.insert(value);
            self.comdats.extend(source.symbols.list[value].comdat);
            source.pending.push(value);
        }
    }

    fn strength_of(&self, name: Key) -> Option<Strength> {
        self.names.get(&name).map(|occupant| occupant.strength)
    }
}
