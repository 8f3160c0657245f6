//! Which memory a pointer may lead to. The searches give up where LLVM's do, which also bounds their cost.

use smallvec::SmallVec;
use thindb_bitcode::ir::{AttributeKind, GlobalKind, Instruction, Opcode, Operation, Value, ValueId};

use super::reader::Reader;
use crate::attributes::facts::{Access, Memory};

const STEP_LIMIT: usize = 10;
const OBJECT_LIMIT: usize = 8;

const BITCAST: u64 = 11;
const ADDRESS_SPACE_CAST: u64 = 12;

type Objects = SmallVec<ValueId, OBJECT_LIMIT>;

pub fn keeps_pointer(cast: &Operation<'_>) -> bool {
    cast.opcode == Opcode::Cast && matches!(cast.literals, [BITCAST | ADDRESS_SPACE_CAST, ..])
}

impl<'a> Reader<'a> {
    /// The effects that a caller can see of reading and writing through `pointer`.
    pub fn reach(&self, pointer: ValueId) -> Memory {
        let Some(objects) = self.objects(pointer) else { return Memory::ARGUMENTS | Memory::GLOBALS };
        let access = objects.iter().map(|&object| self.visible_access(object)).collect();
        let locations = match *objects {
            [object] => self.locations(object),
            _ => Memory::ARGUMENTS | Memory::GLOBALS,
        };
        locations.limited_to(access)
    }

    pub fn operation(&self, value: ValueId) -> Option<Operation<'a>> {
        match self.body.value(value) {
            Value::Constant(constant) => Some(constant),
            Value::Instruction(position) => Some(self.body.instruction(position).operation),
            _ => None,
        }
    }

    /// The argument that a call promises to return.
    pub fn returned_argument(&self, call: &Instruction<'_>) -> Option<ValueId> {
        let mut parameters = self.attributes_of(call).flat_map(|list| &list.parameters);
        let (position, _) = parameters.find(|(_, set)| set.has(AttributeKind::RETURNED))?;
        call.arguments.get(*position as usize).copied()
    }

    fn objects(&self, pointer: ValueId) -> Option<Objects> {
        let (mut pending, mut seen, mut objects): (Objects, _, _) =
            (Objects::from([pointer]), Objects::new(), Objects::new());
        while let Some(next) = pending.pop() {
            let base = self.base(next);
            if seen.contains(&base) {
                continue;
            }
            seen.push(base);
            if seen.len() >= OBJECT_LIMIT {
                return None;
            }
            match self.operation(base) {
                Some(Operation { opcode: Opcode::Phi, operands, .. }) => pending.extend(operands.iter()),
                Some(Operation { opcode: Opcode::Select, operands, .. }) => pending.extend(&operands[..2]),
                _ => objects.push(base),
            }
        }
        Some(objects)
    }

    fn base(&self, pointer: ValueId) -> ValueId {
        let step = |&value: &ValueId| match self.operation(value)? {
            it if it.opcode == Opcode::GetElementPtr || keeps_pointer(&it) => Some(it.operands[0]),
            Operation { opcode: Opcode::Phi, operands: &[only], .. } => Some(only),
            _ => self.returned_argument(&self.call(value)?),
        };
        std::iter::successors(Some(pointer), step).take(STEP_LIMIT + 1).last().unwrap_or(pointer)
    }

    fn call(&self, value: ValueId) -> Option<Instruction<'a>> {
        let Value::Instruction(position) = self.body.value(value) else { return None };
        Some(self.body.instruction(position)).filter(|instruction| instruction.opcode.is_call())
    }

    /// The stack and constants do not count.
    fn visible_access(&self, object: ValueId) -> Access {
        match self.body.value(object) {
            Value::Global(global)
                if self.body.ir.globals[global].kind == (GlobalKind::Variable { is_constant: true }) =>
            {
                Access::empty()
            }
            Value::Instruction(position) if self.body.instruction(position).opcode == Opcode::Alloca => {
                Access::empty()
            }
            _ => Access::all(),
        }
    }

    fn locations(&self, object: ValueId) -> Memory {
        let is_fresh = |call| self.attributes_of(&call).any(|list| list.result.has(AttributeKind::NO_ALIAS));
        match self.body.value(object) {
            Value::Argument(_) => Memory::ARGUMENTS,
            Value::Global(global) if self.body.ir.globals[global].kind != GlobalKind::Alias => {
                Memory::GLOBALS
            }
            _ if self.call(object).is_some_and(is_fresh) => Memory::GLOBALS,
            _ => Memory::ARGUMENTS | Memory::GLOBALS,
        }
    }
}
