//! What a call does, as seen from inside one component. Solving and explaining share this view.

use bstr::ByteSlice;

use super::bottom_up;
use super::database::{Function, Mention, Rules};
use super::facts::{Access, Captures, Effects, Facts, Handling, Known, Memory, NOTHING_KNOWN, Promises};
use super::local::{Argument, Binding, Call, Callee, Sources, Stated, Traits};

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub db: &'a dyn salsa::Database,
    pub leader: Option<Function>,
    /// The facts of the members so far.
    pub estimates: &'a [Facts],
    defines_allocator: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// In a component that is solved already.
    Solved(Function),
    Member(Function),
    Opaque,
}

pub struct CallView<'a> {
    pub call: &'a Call,
    pub target: Target,
    pub arguments: &'a [Argument],
    pub site: &'a Stated,
    pub callee: &'a Facts,
    /// The site's and the callee's together.
    pub effects: Effects,
}

impl<'a> Scope<'a> {
    pub fn new(db: &'a dyn salsa::Database, leader: Option<Function>, estimates: &'a [Facts]) -> Self {
        Self { db, leader, estimates, defines_allocator: Rules::get(db).defines_allocator(db) }
    }

    /// The scope in which `function` was solved, with the final facts.
    pub fn of(db: &'a dyn salsa::Database, function: Function) -> Self {
        let leader = function.membership(db).map(|membership| membership.leader);
        Self::new(db, leader, leader.map_or(&[], |leader| bottom_up::solve(db, leader)))
    }

    /// Stated effects, as they hold in this program.
    pub fn stated(self, effects: Effects) -> Effects {
        let hidden = effects.memory.access(Memory::INACCESSIBLE);
        let exposed = if self.defines_allocator {
            (Memory::ARGUMENTS | Memory::GLOBALS).limited_to(hidden)
        } else {
            Memory::NONE
        };
        Effects { memory: effects.memory | exposed, ..effects }
    }

    pub fn calls(self, copy: &'a Mention) -> impl Iterator<Item = CallView<'a>> {
        (0..copy.body().calls.len() as u32).map(move |call| self.call(copy, call))
    }

    pub fn call(self, copy: &'a Mention, call: u32) -> CallView<'a> {
        let call = &copy.body().calls[call as usize];
        let site = &copy.module.facts.statements[call.stated as usize];
        let (target, callee, effects) = match call.callee {
            Callee::Slot(slot) => self.callee(copy, slot as usize),
            _ => (Target::Opaque, &NOTHING_KNOWN, Effects::ANY),
        };
        let mut on_site = self.stated(site.facts.effects);
        on_site.promises -= Promises::NORECURSE;
        CallView {
            call,
            target,
            arguments: copy.body().arguments_of(call),
            site,
            callee,
            effects: effects.and(on_site),
        }
    }

    fn callee(self, copy: &'a Mention, slot: usize) -> (Target, &'a Facts, Effects) {
        let (symbol, (function, _)) = (&copy.module.facts.symbols[slot], copy.module.functions[slot]);
        let declared = &copy.module.facts.statements[symbol.stated as usize];
        let (target, facts) = match function.membership(self.db).filter(|it| it.signature == symbol.signature)
        {
            Some(it) if Some(it.leader) == self.leader => {
                (Target::Member(function), &self.estimates[it.position])
            }
            Some(it) => (Target::Solved(function), &bottom_up::solve(self.db, it.leader)[it.position]),
            // The optimiser inferred these from a body that need not be the one that runs.
            None if symbol.binding == Binding::Strong => {
                return (Target::Opaque, &NOTHING_KNOWN, Effects::ANY);
            }
            None => {
                let mut effects = self.stated(declared.facts.effects);
                if symbol.binding == Binding::Declared && declared.traits.contains(Traits::NO_CALLBACK) {
                    effects.promises |= Promises::NORECURSE;
                }
                // LLVM cannot state it, because they may be volatile. The caller's own deeds cover that.
                if symbol.name.starts_with(b"llvm.mem") && !symbol.name.contains_str("atomic") {
                    effects.promises |= Promises::NOSYNC;
                }
                return (Target::Opaque, &declared.facts, effects);
            }
        };
        (target, facts, facts.effects)
    }

    /// `arguments` holds what callers pass.
    pub fn value(self, copy: &'a Mention, value: u32, arguments: &[Known]) -> Known {
        let Sources { known, parameters, calls } = &copy.body().values[value as usize];
        let parameters = parameters.iter().map(|&position| {
            known_at(arguments, position as usize).and(known_at(&copy.stated().arguments, position as usize))
        });
        parameters.chain(calls.iter().map(|&call| self.call(copy, call).result())).fold(*known, Known::or)
    }
}

pub fn known_at(list: &[Known], position: usize) -> Known {
    list.get(position).copied().unwrap_or(Known::Anything)
}

impl CallView<'_> {
    /// What the call adds to the caller's effects.
    pub fn contribution(&self) -> Effects {
        let mut promises = self.effects.promises;
        promises.set(Promises::NOUNWIND, self.call.is_invoke || promises.contains(Promises::NOUNWIND));
        Effects { memory: self.landing(self.effects.memory), promises }
    }

    /// The callee's memory effects in the caller's terms.
    pub fn landing(&self, memory: Memory) -> Memory {
        // What is other memory to the callee may be reached from the caller's arguments.
        let captured = Memory::ARGUMENTS.limited_to(memory.access(Memory::OTHER));
        memory.without(Memory::ARGUMENTS)
            | captured
            | self.reach().limited_to(memory.access(Memory::ARGUMENTS))
    }

    pub fn reach(&self) -> Memory {
        self.arguments.iter().fold(Memory::NONE, |all, argument| all | argument.reaches)
    }

    pub fn result(&self) -> Known {
        self.callee.result.and(self.site.facts.result)
    }

    pub fn is_by_value(&self, argument: u32) -> bool {
        self.site.by_value.contains(&argument)
    }

    /// As the attributes of the argument say.
    pub fn handling(&self, argument: u32) -> Handling {
        if self.is_by_value(argument) {
            return Handling { access: Access::READ, captures: Captures::empty() };
        }
        self.site
            .facts
            .parameter(argument as usize)
            .handling
            .and(self.callee.parameter(argument as usize).handling)
    }

    /// Such a call has no way to tell anyone about a pointer.
    pub fn is_mute(&self) -> bool {
        !self.call.has_result
            && self.effects.memory.only_reads()
            && self.effects.promises.contains(Promises::NOUNWIND | Promises::WILLRETURN)
    }
}
