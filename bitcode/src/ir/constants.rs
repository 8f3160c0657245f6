//! Constant blocks, of a module or of a function.

use super::codes::constants as code;
use super::fields::Fields;
use super::operation::{Head, Operations};
use super::{Opcode, Type, TypeId, Types, ValueId};
use crate::Error;
use crate::bitstream::{Block, Record};

/// `inbounds`, and the `nusw` that it implies.
const IN_BOUNDS: u64 = 0b11;

pub(super) fn read(mut block: Block<'_>, types: &Types, into: &mut Operations) -> Result<(), Error> {
    let mut record = Record::default();
    let mut result_type = types.find(&Type::Integer { bits: 32 });
    while let Some(code) = block.next_record(&mut record)? {
        if code == code::SETTYPE {
            result_type = record.operands.first().and_then(|&id| types.id(id));
            continue;
        }
        let decoded = decode(code, &record.operands, types, into).filter(|_| result_type.is_some());
        let (opcode, type_operand) = decoded.ok_or_else(|| block.damage("a malformed constant"))?;
        into.finish(Head { opcode, result_type, type_operand });
    }
    Ok(())
}

fn decode(
    code: u32,
    fields: &[u64],
    types: &Types,
    into: &mut Operations,
) -> Option<(Opcode, Option<TypeId>)> {
    let mut push = |opcode, operands: &[u64], literals: &[&[u64]]| {
        for &operand in operands {
            into.operands.push(ValueId::absolute(operand)?);
        }
        literals.iter().for_each(|part| into.literals.extend_from_slice(part));
        Some((opcode, None))
    };
    let kind = [code.into()];
    match (code, fields) {
        (code::NULL, _) => push(Opcode::Null, &[], &[]),
        (code::UNDEF, _) => push(Opcode::Undef, &[], &[]),
        (code::POISON, _) => push(Opcode::Poison, &[], &[]),
        (code::INTEGER, [_]) => push(Opcode::Integer, &[], &[fields]),
        (code::WIDE_INTEGER | code::FLOAT | code::STRING | code::CSTRING | code::DATA, _) => {
            push(Opcode::Data, &[], &[&kind, fields])
        }
        (code::AGGREGATE, _) => push(Opcode::Aggregate, fields, &[]),
        (code::CE_BINOP, &[operator, left, right, ref flags @ ..]) => {
            push(Opcode::Binary, &[left, right], &[&[operator], flags])
        }
        (code::CE_CAST, &[operator, _, value]) => push(Opcode::Cast, &[value], &[&[operator]]),
        (code::CE_SELECT, &[condition, yes, no]) => push(Opcode::Select, &[yes, no, condition], &[]),
        (code::CE_CMP, &[_, left, right, predicate]) => {
            push(Opcode::Compare, &[left, right], &[&[predicate]])
        }
        (code::BLOCKADDRESS, &[_, function, block]) => push(Opcode::BlockAddress, &[function], &[&[block]]),
        (code::DSO_LOCAL_EQUIVALENT | code::NO_CFI_VALUE, &[_, global]) => {
            push(Opcode::GlobalWrapper, &[global], &[&kind])
        }
        (code::INLINEASM, [signature, rest @ ..]) => {
            push(Opcode::InlineAssembly, &[], &[rest]);
            Some((Opcode::InlineAssembly, Some(types.id(*signature)?)))
        }
        (
            code::CE_GEP_OLD
            | code::CE_INBOUNDS_GEP
            | code::CE_GEP_WITH_INRANGE_INDEX_OLD
            | code::CE_GEP_WITH_INRANGE
            | code::CE_GEP,
            [source, rest @ ..],
        ) => {
            address(code, Fields(rest), into)?;
            Some((Opcode::GetElementPtr, Some(types.id(*source)?)))
        }
        _ => push(Opcode::UnknownConstant, &[], &[&kind, fields]),
    }
}

/// Brings five generations of `getelementptr` to one form. Any `inrange` follows the flags.
fn address(code: u32, mut fields: Fields<'_>, into: &mut Operations) -> Option<()> {
    match code {
        code::CE_GEP_OLD => into.literals.push(0),
        code::CE_INBOUNDS_GEP => into.literals.push(IN_BOUNDS),
        code::CE_GEP_WITH_INRANGE_INDEX_OLD => {
            let packed = fields.next()?;
            into.literals.extend([(packed & 1) * IN_BOUNDS, packed >> 1]);
        }
        _ => into.literals.push(fields.next()?),
    }
    if code == code::CE_GEP_WITH_INRANGE {
        let width = fields.next()?;
        into.literals.push(width);
        into.literals.extend_from_slice(fields.bounds(width)?);
    }
    let (typed_values @ [_, ..], []) = fields.rest().as_chunks() else { return None };
    for &[_, value] in typed_values {
        into.operands.push(ValueId::absolute(value)?);
    }
    Some(())
}
