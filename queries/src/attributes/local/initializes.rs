//! The bytes that a function writes through a parameter, on every path, before it reads them.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use thindb_bitcode::ir::{AttributeKind, Instruction, Opcode, Type, ValueId};

use super::control::{ControlFlow, successors};
use super::effects::is_volatile;
use super::pointers::Uses;
use super::reader::Reader;
use super::{LocalBody, Touch};
use crate::attributes::facts::ByteRanges;

pub fn trace(reader: &Reader<'_>, uses: &Uses, flow: &ControlFlow, local: &mut LocalBody) {
    for (position, parameter) in local.parameters.iter_mut().enumerate() {
        let is_copy = reader.attributes.parameter(position).is_some_and(|set| set.has(AttributeKind::BY_VAL));
        if parameter.region.is_none() || is_copy {
            continue;
        }
        let touches = touches(reader, uses, position);
        for (_, &touch) in touches.range(reader.body.block(0)) {
            parameter.opening.push(touch);
            if matches!(touch, Touch::Unknown | Touch::Pass { .. }) {
                break;
            }
        }
        if !matches!(parameter.opening.last(), Some(Touch::Unknown | Touch::Pass { .. })) {
            parameter.later = after_entry(reader, flow, &touches);
        }
        if parameter.later.is_empty() {
            let gains = |touch: &Touch| matches!(touch, Touch::Write(..) | Touch::Pass { .. });
            parameter.opening.truncate(parameter.opening.iter().rposition(gains).map_or(0, |last| last + 1));
        }
    }
}

impl Touch {
    /// What is initialised from here on, given what is from the next instruction on. A callee initialises
    /// nothing here, and may read anything.
    pub fn before(self, later: &ByteRanges) -> ByteRanges {
        match self {
            Self::Write(start, end) => later.union(&ByteRanges::new([(start, end)])),
            Self::Read(start, end) => later.without((start, end)),
            Self::Pass { .. } | Self::Unknown => ByteRanges::EMPTY,
        }
    }
}

fn after_entry(reader: &Reader<'_>, flow: &ControlFlow, touches: &BTreeMap<usize, Touch>) -> ByteRanges {
    if !touches.values().any(|touch| matches!(touch, Touch::Write(..))) {
        return ByteRanges::EMPTY;
    }
    // The target of a back edge has no entry yet, and so counts as initialising nothing.
    let mut from_start = HashMap::<usize, ByteRanges>::new();
    let mut at_end = ByteRanges::EMPTY;
    for &block in &flow.post_order {
        let next =
            successors(reader.body, block).iter().map(|&next| from_start.get(&(next as usize)).cloned());
        at_end =
            next.map(Option::unwrap_or_default).reduce(|all, it| all.intersection(&it)).unwrap_or_default();
        let own = touches.range(reader.body.block(block));
        from_start.insert(block, own.rfold(at_end.clone(), |later, (_, touch)| touch.before(&later)));
    }
    at_end
}

/// By instruction.
fn touches(reader: &Reader<'_>, uses: &Uses, parameter: usize) -> BTreeMap<usize, Touch> {
    let mut touches = BTreeMap::new();
    let mut pending = vec![(parameter, Some(0_i64))];
    while let Some((node, offset)) = pending.pop() {
        for (user, operand) in uses.users(node) {
            let instruction = reader.body.instruction(user);
            if instruction.opcode == Opcode::GetElementPtr && operand == 0 {
                let moved =
                    offset.zip(byte_offset(reader, &instruction)).and_then(|(old, by)| old.checked_add(by));
                pending.push((uses.result_of(user), moved));
                continue;
            }
            let touch =
                offset.and_then(|offset| touch(reader, user, operand, offset)).unwrap_or(Touch::Unknown);
            touches.entry(user).and_modify(|twice| *twice = Touch::Unknown).or_insert(touch);
        }
    }
    touches
}

/// From LLVM 19 on, the optimiser gives every constant offset this form.
fn byte_offset(reader: &Reader<'_>, address: &Instruction<'_>) -> Option<i64> {
    let &[_, index] = address.operands else { return None };
    reader.integer(index).filter(|_| {
        reader.body.ir.types[address.type_operand.expect("a source type")] == Type::Integer { bits: 8 }
    })
}

fn touch(reader: &Reader<'_>, user: usize, operand: usize, offset: i64) -> Option<Touch> {
    let instruction = reader.body.instruction(user);
    let end = |size: Option<i64>| offset.checked_add(size.filter(|&size| size > 0)?);
    let is_simple = || !is_volatile(&instruction) && instruction.literals.len() == 2;
    let length = || reader.integer(instruction.arguments[2]);
    match (instruction.opcode, operand, reader.memory_intrinsic(&instruction)) {
        (Opcode::Store, 0, _) if is_simple() => {
            Some(Touch::Write(offset, end(stored_size(reader, instruction.operands[1]))?))
        }
        (Opcode::Load, _, _) if is_simple() => {
            Some(Touch::Read(offset, end(size(reader, &reader.body.ir.types[instruction.result_type?]))?))
        }
        (_, 1, Some(false)) => Some(Touch::Write(offset, end(length())?)),
        (_, 2, Some(false)) => Some(Touch::Read(offset, end(length())?)),
        (Opcode::Call | Opcode::Invoke, 1.., None) if operand <= instruction.arguments.len() => {
            Some(Touch::Pass { call: reader.call_numbers[user]?, argument: operand as u32 - 1, offset })
        }
        _ => None,
    }
}

fn stored_size(reader: &Reader<'_>, value: ValueId) -> Option<i64> {
    size(reader, reader.type_of(value)?)
}

fn size(reader: &Reader<'_>, stored: &Type) -> Option<i64> {
    let (count, scalar) = match *stored {
        Type::Vector { length, element, is_scalable: false } => (length, &reader.body.ir.types[element]),
        _ => (1, stored),
    };
    let bits = match *scalar {
        Type::Integer { bits } | Type::Float { bits } => bits.into(),
        Type::Pointer { address_space: 0 } => reader.tables.pointer_size as u64 * 8,
        _ => return None,
    };
    count.checked_mul(bits)?.div_ceil(8).try_into().ok()
}
