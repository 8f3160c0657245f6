//! Follows pointer parameters to their uses.

use hashbrown::{HashMap, HashSet};
use thindb_bitcode::ir::{AttributeKind, Body, Instruction, Opcode, Type, Value};

use super::effects::is_volatile;
use super::origin::keeps_pointer;
use super::reader::Reader;
use super::{Act, Deed, LocalBody, Pass, Region, ValueKind};
use crate::attributes::facts::{Access, Captures, Handling};

const EQUAL: u64 = 32;
const NOT_EQUAL: u64 = 33;

/// A parameter, or the instruction that many places further on.
pub type Node = usize;

/// Every use of a parameter or an instruction, as the node, the user and the operand's position. Ascending.
pub struct Uses {
    list: Vec<(u32, u32, u32)>,
    parameter_count: usize,
}

impl Uses {
    pub fn of(body: &Body<'_>) -> Self {
        let parameter_count = body.signature.parameters.len();
        let mut list = Vec::new();
        for (user, instruction) in body.instructions().enumerate() {
            for (operand, &value) in instruction.operands.iter().enumerate() {
                let node = match body.value(value) {
                    Value::Argument(position) => position,
                    Value::Instruction(position) => parameter_count + position,
                    _ => continue,
                };
                list.push((node as u32, user as u32, operand as u32));
            }
        }
        list.sort_unstable();
        Self { list, parameter_count }
    }

    /// Each user, with the operand's position.
    pub fn users(&self, node: Node) -> impl Iterator<Item = (usize, usize)> {
        let rest = &self.list[self.list.partition_point(|it| (it.0 as usize) < node)..];
        rest.iter().take_while(move |it| it.0 as usize == node).map(|it| (it.1 as usize, it.2 as usize))
    }

    pub fn result_of(&self, instruction: usize) -> Node {
        self.parameter_count + instruction
    }
}

pub fn trace(reader: &Reader<'_>, uses: &Uses, local: &mut LocalBody) {
    let mut tracer = Tracer { reader, uses, roots: Vec::new(), numbers: HashMap::new() };
    for (position, parameter) in local.parameters.iter_mut().enumerate() {
        let is_clobbered = |kind| reader.attributes.parameter(position).is_some_and(|set| set.has(kind));
        let is_traced = !is_clobbered(AttributeKind::IN_ALLOCA) && !is_clobbered(AttributeKind::PREALLOCATED);
        parameter.region =
            (parameter.kind == ValueKind::Pointer && is_traced).then(|| tracer.number(position));
    }
    while let Some(&root) = tracer.roots.get(local.regions.len()) {
        local.regions.push(tracer.region(root));
    }
}

struct Tracer<'a> {
    reader: &'a Reader<'a>,
    uses: &'a Uses,
    /// By region.
    roots: Vec<Node>,
    numbers: HashMap<Node, u32>,
}

enum Use {
    Derives,
    Passes { call: u32, argument: u32 },
    Does(Act, Handling),
}

impl Tracer<'_> {
    fn number(&mut self, root: Node) -> u32 {
        *self.numbers.entry(root).or_insert_with(|| {
            self.roots.push(root);
            self.roots.len() as u32 - 1
        })
    }

    fn region(&mut self, root: Node) -> Region {
        let (body, uses) = (self.reader.body, self.uses);
        let mut region = Region::default();
        let mut total = Handling::NONE;
        let (mut pending, mut seen) = (vec![root], HashSet::new());
        let mut passes = Vec::new();
        while let Some(node) = pending.pop() {
            for (user, operand) in uses.users(node) {
                region.use_count += 1;
                match self.classify(user, operand, node < uses.parameter_count) {
                    Use::Derives => pending.extend(seen.insert(user).then(|| uses.result_of(user))),
                    Use::Passes { call, argument } => passes.push((user, call, argument)),
                    Use::Does(act, effect) if total.or(effect) != total => {
                        total = total.or(effect);
                        region.deeds.push(Deed { act, instruction: Some(user as u32), effect });
                    }
                    Use::Does(..) => {}
                }
                if total == Handling::ANY {
                    return region;
                }
            }
        }
        for (user, call, argument) in passes {
            let result = body.instruction(user).result_type.map(|_| self.number(uses.result_of(user)));
            region.passes.push(Pass { call, argument, result });
        }
        region
    }

    fn classify(&self, user: usize, operand: usize, is_parameter: bool) -> Use {
        let reader = self.reader;
        let instruction = reader.body.instruction(user);
        let does = |act, access, captures| Use::Does(act, Handling { access, captures });
        let yields_pointer = instruction
            .result_type
            .is_some_and(|id| matches!(reader.body.ir.types[id], Type::Pointer { .. }));
        match (instruction.opcode, operand) {
            _ if is_volatile(&instruction) || reader.memory_intrinsic(&instruction) == Some(true) => {
                Use::Does(Act::Volatile, Handling::ANY)
            }
            (Opcode::GetElementPtr | Opcode::Phi | Opcode::Select, _) if yields_pointer => Use::Derives,
            _ if keeps_pointer(&instruction) && yields_pointer => Use::Derives,
            (Opcode::Load, _) => does(Act::Loads, Access::READ, Captures::empty()),
            (Opcode::Store, 0) => does(Act::Stores, Access::WRITE, Captures::empty()),
            (Opcode::VaArg, _) => does(Act::Stores, Access::all(), Captures::empty()),
            (Opcode::AtomicUpdate | Opcode::CompareExchange, 0) => {
                does(Act::Atomic, Access::all(), Captures::empty())
            }
            (Opcode::Store | Opcode::AtomicUpdate | Opcode::CompareExchange, _) => {
                Use::Does(Act::StoresPointer, Handling::ANY)
            }
            (Opcode::Compare, _) if is_parameter && self.tests_for_null(&instruction, operand) => {
                does(Act::ComparesPointer, Access::empty(), Captures::ADDRESS_IS_NULL)
            }
            (Opcode::Compare, _) => does(Act::ComparesPointer, Access::empty(), Captures::ADDRESS),
            (Opcode::Return, _) => does(Act::ReturnsPointer, Access::empty(), Captures::THROUGH_RESULT),
            (Opcode::Call | Opcode::Invoke, 0) => does(Act::CallsPointer, Access::READ, Captures::empty()),
            (Opcode::Call | Opcode::Invoke, _) if operand <= instruction.arguments.len() => {
                let passes = |call| Use::Passes { call, argument: operand as u32 - 1 };
                reader.call_numbers[user].map_or(Use::Does(Act::LosesPointer, Handling::ANY), passes)
            }
            _ => Use::Does(Act::LosesPointer, Handling::ANY),
        }
    }

    fn tests_for_null(&self, comparison: &Instruction<'_>, operand: usize) -> bool {
        matches!(comparison.literals[0], EQUAL | NOT_EQUAL)
            && self.reader.integer(comparison.operands[1 - operand]) == Some(0)
    }
}
