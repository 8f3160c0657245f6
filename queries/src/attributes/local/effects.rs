//! The effects of a function's own instructions.

use thindb_bitcode::ir::{AttributeKind, Instruction, Opcode, Operation, Type};

use super::control::ControlFlow;
use super::reader::Reader;
use super::{Act, Deed};
use crate::attributes::facts::{Access, Effects, Memory, Promises};

const UNORDERED: u64 = 1;
const SINGLE_THREAD: u64 = 0;
const FILTER: u64 = 1;

pub fn deeds(reader: &Reader<'_>, flow: &ControlFlow) -> Vec<Deed<Effects>> {
    let mut deeds = Vec::new();
    let mut total = Effects::NONE;
    let mut note = |act, instruction: Option<usize>, effect| {
        if total.or(effect) != total {
            total = total.or(effect);
            deeds.push(Deed { act, instruction: instruction.map(|position| position as u32), effect });
        }
    };
    for (position, instruction) in reader.body.instructions().enumerate() {
        if let Some((act, effect)) = deed(reader, &instruction) {
            note(act, Some(position), effect);
        }
    }
    if flow.back_edge.is_some() {
        note(Act::Loops, flow.back_edge, effect(Memory::NONE, Promises::WILLRETURN));
    }
    let is_clobbered = |kind| reader.attributes.parameters.iter().any(|(_, set)| set.has(kind));
    if is_clobbered(AttributeKind::IN_ALLOCA) || is_clobbered(AttributeKind::PREALLOCATED) {
        note(Act::Stores, None, effect(Memory::ARGUMENTS, Promises::empty()));
    }
    deeds
}

pub fn is_volatile(operation: &Operation<'_>) -> bool {
    match operation.opcode {
        Opcode::Load | Opcode::Store | Opcode::AtomicUpdate => operation.literals[1] != 0,
        Opcode::CompareExchange => operation.literals[0] != 0,
        _ => false,
    }
}

fn effect(memory: Memory, broken: Promises) -> Effects {
    Effects { memory, promises: Promises::all() - broken }
}

fn deed(reader: &Reader<'_>, instruction: &Instruction<'_>) -> Option<(Act, Effects)> {
    let reach = || reader.reach(instruction.operands[0]);
    let plain = |act, access| (act, effect(reach().limited_to(access), Promises::empty()));
    // A volatile access may stop the program for good.
    let volatile = |memory| {
        (Act::Volatile, effect(memory | Memory::INACCESSIBLE, Promises::NOSYNC | Promises::WILLRETURN))
    };
    let is_ordered = || instruction.literals.get(2).is_some_and(|&ordering| ordering > UNORDERED);
    let throws = (Act::Throws, effect(Memory::NONE, Promises::NOUNWIND));
    Some(match instruction.opcode {
        _ if is_volatile(instruction) => volatile(reach()),
        Opcode::Load if !is_ordered() => plain(Act::Loads, Access::READ),
        Opcode::Store if !is_ordered() => plain(Act::Stores, Access::WRITE),
        Opcode::Load | Opcode::Store | Opcode::AtomicUpdate | Opcode::CompareExchange => {
            (Act::Atomic, effect(reach(), Promises::NOSYNC))
        }
        Opcode::Fence if instruction.literals[1] == SINGLE_THREAD => {
            (Act::Atomic, effect(Memory::ANY, Promises::empty()))
        }
        Opcode::Fence => (Act::Atomic, effect(Memory::ANY, Promises::NOSYNC)),
        Opcode::VaArg => plain(Act::Stores, Access::all()),
        Opcode::Resume => throws,
        Opcode::LandingPad if !catches_all(reader, instruction) => throws,
        Opcode::Call if reader.memory_intrinsic(instruction) == Some(true) => volatile(Memory::NONE),
        _ => return None,
    })
}

/// The search for a handler passes over a cleanup, so one needs unwind tables further up.
fn catches_all(reader: &Reader<'_>, pad: &Operation<'_>) -> bool {
    let [0, _count, kinds @ ..] = pad.literals else { return false };
    pad.operands.iter().zip(kinds).any(|(&clause, &kind)| match kind {
        FILTER => matches!(reader.type_of(clause), Some(Type::Array { length: 0, .. })),
        _ => reader.operation(clause).is_some_and(|constant| constant.opcode == Opcode::Null),
    })
}
