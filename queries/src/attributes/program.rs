//! The driver: joins the modules into one call graph, and tells salsa what has changed in it.

use std::sync::Arc;

use bstr::BString;
use hashbrown::HashMap;
use salsa::Setter;
use thindb_bitcode::{SymbolFlags, without_escape};
use thindb_link::{Digest, LinkedModule, ModuleKey, Resolution};
use tracing::instrument;

use super::database::{Function, Membership, Mention, Module, Rules};
use super::local::{Binding, LocalFacts};
use super::standing::{Exposure, Opacity, Standing};
use super::{bottom_up, top_down};
use crate::components::components;
use crate::database::Database;

/// The facts about every function of one link.
pub struct Attributes {
    pub(super) db: Database,
    /// By number. Numbers depend on the history of edits, so no result may depend on their order.
    pub(super) functions: Vec<Function>,
    pub(super) standings: Vec<Standing>,
    pub(super) numbers: HashMap<BString, u32>,
    /// Those of local functions that are gone.
    unused_numbers: Vec<u32>,
    /// In link order.
    pub(super) modules: Vec<Loaded>,
    /// The functions that have bodies, in link order.
    pub(super) defined: Vec<u32>,
    /// Callees first. Queries are demanded in this order, so that none has to recurse.
    leaders: Vec<Function>,
    has_arguments: bool,
}

pub(super) struct Loaded {
    pub module: Arc<Module>,
    digest: Digest,
    resolutions: Arc<[Resolution]>,
    /// Parallel to `resolutions`.
    symbols: Vec<LinkerSymbol>,
}

struct LinkerSymbol {
    number: u32,
    slot: Option<u32>,
    is_function: bool,
}

impl Default for Attributes {
    fn default() -> Self {
        Self::with_database(Database::default())
    }
}

impl Attributes {
    /// Reports each of salsa's events to `log`.
    pub fn with_event_log(log: impl Fn(salsa::Event) + Send + Sync + 'static) -> Self {
        Self::with_database(Database::with_event_log(Box::new(log)))
    }

    fn with_database(db: Database) -> Self {
        Rules::new(&db, false);
        Self {
            db,
            functions: Vec::new(),
            standings: Vec::new(),
            numbers: HashMap::new(),
            unused_numbers: Vec::new(),
            modules: Vec::new(),
            defined: Vec::new(),
            leaders: Vec::new(),
            has_arguments: false,
        }
    }

    /// Brings the bottom-up facts up to date with `modules`, the whole link in link order. `read` is asked for
    /// the local facts of those that are new or edited.
    #[instrument(name = "attributes", level = "debug", skip_all)]
    pub fn update<E>(
        &mut self,
        modules: &[LinkedModule],
        read: impl FnOnce(&[&LinkedModule]) -> Result<Vec<Arc<LocalFacts>>, E>,
    ) -> Result<(), E> {
        let is_same = |(old, new): (&Loaded, &LinkedModule)| {
            old.digest == new.unit.digest && old.module.key == new.key && old.resolutions == new.resolutions
        };
        if self.modules.len() == modules.len() && self.modules.iter().zip(modules).all(is_same) {
            return Ok(());
        }
        let digests: HashMap<_, _> = self.modules.iter().map(|old| (&old.module.key, old.digest)).collect();
        let edited: Vec<_> =
            modules.iter().filter(|new| digests.get(&new.key) != Some(&new.unit.digest)).collect();
        drop(digests);
        let mut fresh = read(&edited)?.into_iter();

        let mut before: HashMap<ModuleKey, Loaded> =
            self.modules.drain(..).map(|old| (old.module.key.clone(), old)).collect();
        for linked in modules {
            let loaded = match before.remove(&linked.key) {
                Some(old) if old.digest == linked.unit.digest => {
                    Loaded { resolutions: linked.resolutions.clone(), ..old }
                }
                old => self.load(linked, fresh.next().expect("facts for each edited module"), old),
            };
            self.modules.push(loaded);
        }
        before.values().for_each(|gone| self.release_locals(&gone.module));
        self.resolve();
        self.arrange();
        self.leaders.iter().for_each(|&leader| _ = bottom_up::solve(&self.db, leader));
        self.has_arguments = false;
        Ok(())
    }

    /// Links do not need these.
    #[instrument(name = "argument facts", level = "debug", skip_all)]
    pub(super) fn solve_arguments(&mut self) {
        if !std::mem::replace(&mut self.has_arguments, true) {
            self.leaders.iter().rev().for_each(|&leader| _ = top_down::solve(&self.db, leader));
        }
    }

    fn load(&mut self, linked: &LinkedModule, facts: Arc<LocalFacts>, old: Option<Loaded>) -> Loaded {
        let module = match old {
            Some(old) if old.module.facts == facts => old.module,
            old => {
                old.iter().for_each(|old| self.release_locals(&old.module));
                let functions = facts.symbols.iter().map(|symbol| {
                    let number = match symbol.binding {
                        Binding::Local => self.unused_numbers.pop().unwrap_or_else(|| self.add_function()),
                        _ => self.number_of(without_escape(&symbol.name)),
                    };
                    (self.functions[number as usize], number)
                });
                Arc::new(Module { key: linked.key.clone(), functions: functions.collect(), facts })
            }
        };
        let slots: HashMap<u32, u32> = module.functions.iter().map(|&(_, number)| number).zip(0..).collect();
        let table = &linked.module().symbols;
        let symbols = table.symbols.iter().map(|symbol| {
            let number = self.number_of(table.text(symbol.name));
            // Module assembly has symbols of its own, without IR names.
            let slot = slots.get(&number).copied().filter(|_| symbol.ir_name.size > 0);
            LinkerSymbol { number, slot, is_function: symbol.flags.contains(SymbolFlags::EXECUTABLE) }
        });
        Loaded {
            symbols: symbols.collect(),
            module,
            digest: linked.unit.digest,
            resolutions: linked.resolutions.clone(),
        }
    }

    /// Last first, so that the module's next version takes them in the same order.
    fn release_locals(&mut self, module: &Module) {
        let slots = module.facts.symbols.iter().zip(&module.functions).rev();
        self.unused_numbers.extend(slots.filter(|(it, _)| it.binding == Binding::Local).map(|(_, it)| it.1));
    }

    fn number_of(&mut self, name: &[u8]) -> u32 {
        self.numbers.get(bstr::BStr::new(name)).copied().unwrap_or_else(|| {
            let number = self.add_function();
            self.numbers.insert(name.into(), number);
            number
        })
    }

    fn add_function(&mut self) -> u32 {
        self.functions.push(Function::new(&self.db));
        self.functions.len() as u32 - 1
    }

    /// Fills `standings` and `defined`.
    fn resolve(&mut self) {
        let mut standings: Vec<Standing> = self.functions.iter().map(|_| Standing::default()).collect();
        self.defined.clear();
        for (rank, Loaded { module, resolutions, symbols, .. }) in self.modules.iter().enumerate() {
            let local = &module.facts;
            let mut prevails: Vec<bool> =
                local.symbols.iter().map(|it| it.binding == Binding::Local).collect();
            for (symbol, &resolution) in symbols.iter().zip(&**resolutions) {
                let standing = &mut standings[symbol.number as usize];
                standing.note_resolution(resolution);
                if let Some(slot) = symbol.slot {
                    prevails[slot as usize] = resolution.contains(Resolution::PREVAILING);
                    continue;
                }
                standing.expose(Exposure::Escapes(rank));
                if symbol.is_function && local.symbols.is_empty() {
                    standing.obstruct(Opacity::Unreadable);
                }
            }
            let number = |slot: u32| module.functions[slot as usize].1;
            let mut escaping: Vec<u32> =
                local.assembly_words.iter().filter_map(|it| self.numbers.get(it)).copied().collect();
            for (symbol, slot) in local.symbols.iter().zip(0..) {
                let standing = &mut standings[number(slot) as usize];
                let mention = Mention { module: module.clone(), slot };
                match (standing.note_mention(mention, rank, prevails[slot as usize]), &symbol.body) {
                    (false, Some(_)) if standing.copies.len() == 1 => self.defined.push(number(slot)),
                    // An alias may keep a losing body alive.
                    (true, Some(body)) if symbol.escapes => {
                        escaping.extend(body.callees.iter().copied().map(number))
                    }
                    _ => {}
                }
            }
            escaping
                .into_iter()
                .for_each(|number| standings[number as usize].expose(Exposure::Escapes(rank)));
        }
        for (rank, Loaded { module, .. }) in self.modules.iter().enumerate() {
            for (symbol, &(_, number)) in module.facts.symbols.iter().zip(&module.functions) {
                standings[number as usize].check_type(symbol.signature, symbol.binding, rank);
            }
        }
        self.standings = standings;
    }

    /// Cuts the call graph into components, and sets the inputs that differ.
    fn arrange(&mut self) {
        let Self { db, functions, standings, defined, .. } = self;
        let is_transparent = |&number: &usize| standings[number].opacity().is_none();
        let callees = |number: usize| {
            let of_copy = |copy| callee_numbers(copy);
            standings[number].copies.iter().flat_map(of_copy).filter(is_transparent)
        };
        let mut callers: Vec<Option<Vec<Function>>> = standings
            .iter()
            .map(|it| (it.opacity().is_none() && it.exposure.is_none()).then(Vec::new))
            .collect();
        let mut order = vec![0; functions.len()];
        for (position, caller) in defined.iter().map(|&number| number as usize).enumerate() {
            order[caller] = position;
            for callee in callees(caller) {
                if let Some(list) =
                    callers[callee].as_mut().filter(|it| it.last() != Some(&functions[caller]))
                {
                    list.push(functions[caller]);
                }
            }
        }

        let mut memberships = vec![None; functions.len()];
        let mut members = vec![Vec::new(); functions.len()];
        self.leaders.clear();
        let roots = defined.iter().map(|&number| number as usize).filter(is_transparent);
        components(functions.len(), roots, callees, |mut component| {
            component.sort_unstable_by_key(|&member| order[member]);
            let leader = functions[component[0]];
            for (position, &member) in component.iter().enumerate() {
                let signature = standings[member].copies[0].symbol().signature;
                memberships[member] = Some(Membership { leader, position, signature });
            }
            members[component[0]] = component.iter().map(|&member| functions[member]).collect();
            self.leaders.push(leader);
        });

        // A setter invalidates even if the value is the same.
        let parts = standings.iter().zip(memberships).zip(members).zip(callers);
        for (function, (((standing, membership), members), callers)) in functions.iter().zip(parts) {
            if *function.copies(db) != standing.copies {
                function.set_copies(db).to(standing.copies.clone());
            }
            if function.membership(db) != membership {
                function.set_membership(db).to(membership);
            }
            if *function.members(db) != members {
                function.set_members(db).to(members);
            }
            if *function.callers(db) != callers {
                function.set_callers(db).to(callers);
            }
        }
        let (rules, defines_allocator) = (Rules::get(db), standings.iter().any(Standing::defines_allocator));
        if rules.defines_allocator(db) != defines_allocator {
            rules.set_defines_allocator(db).to(defines_allocator);
        }
    }
}

fn callee_numbers(copy: &Mention) -> impl Iterator<Item = usize> {
    copy.body().callees.iter().map(|&slot| copy.module.functions[slot as usize].1 as usize)
}
