//! Where returned values and call arguments come from.

use hashbrown::{HashMap, HashSet};
use thindb_bitcode::Linkage;
use thindb_bitcode::ir::{
    Attachment, AttributeKind, AttributeSet, GlobalKind, Opcode, Operation, Type, Value, ValueId,
};

use super::Sources;
use super::reader::Reader;
use crate::attributes::facts::Known;

/// Keeps the work on a web of phis in proportion to the function.
const VALUE_LIMIT: usize = 512;

const IN_BOUNDS: u64 = 1;
const ZERO_EXTEND: u64 = 1;
const UNSIGNED_REMAINDER: u64 = 5;
const SHIFT_RIGHT: u64 = 8;
const AND: u64 = 10;

pub struct Values<'a> {
    reader: &'a Reader<'a>,
    non_null_loads: HashSet<u32>,
    list: Vec<Sources>,
    by_content: HashMap<Sources, u32>,
    by_value: HashMap<ValueId, u32>,
}

/// The types of value that facts are about.
#[derive(Clone, Copy)]
enum Domain {
    Pointer,
    Integer(u32),
}

impl<'a> Values<'a> {
    pub const ANYTHING: u32 = 0;

    pub fn new(reader: &'a Reader<'a>) -> Self {
        let marks = reader.body.attachments.iter().filter(|it| it.kind == Attachment::NONNULL);
        Self {
            reader,
            non_null_loads: marks.filter_map(|mark| mark.instruction).collect(),
            list: vec![Sources { known: Known::Anything, parameters: Vec::new(), calls: Vec::new() }],
            by_content: HashMap::new(),
            by_value: HashMap::new(),
        }
    }

    pub fn number(&mut self, value: ValueId) -> u32 {
        if let Some(&number) = self.by_value.get(&value) {
            return number;
        }
        let number = self.sources(value).map_or(Self::ANYTHING, |sources| {
            *self.by_content.entry(sources).or_insert_with_key(|new| {
                self.list.push(new.clone());
                self.list.len() as u32 - 1
            })
        });
        self.by_value.insert(value, number);
        number
    }

    pub fn finish(self) -> Vec<Sources> {
        self.list
    }

    /// `None` if the value may be anything.
    fn sources(&self, value: ValueId) -> Option<Sources> {
        let reader = self.reader;
        let null_is_valid = || reader.attributes.function.has(AttributeKind::NULL_POINTER_IS_VALID);
        let domain = match *reader.type_of(value)? {
            Type::Pointer { address_space: 0 } if !null_is_valid() => Domain::Pointer,
            Type::Integer { bits: bits @ ..=64 } => Domain::Integer(bits),
            _ => return None,
        };
        let mut sources = Sources { known: Known::Never, parameters: Vec::new(), calls: Vec::new() };
        let mut values = vec![value];
        let mut done = 0;
        while let Some(&value) = values.get(done) {
            done += 1;
            for input in self.step(value, domain, &mut sources) {
                if !values.contains(input) {
                    values.push(*input);
                }
                if values.len() > VALUE_LIMIT {
                    return None;
                }
            }
            if sources.known == Known::Anything {
                return None;
            }
        }
        Some(sources)
    }

    /// Adds `value` to `sources`, or returns the values that stand for it.
    fn step(&self, value: ValueId, domain: Domain, sources: &mut Sources) -> &'a [ValueId] {
        let reader = self.reader;
        let known = match (reader.body.value(value), reader.operation(value), domain) {
            _ if matches!(domain, Domain::Pointer) && self.is_non_null(value) => Known::NonNull,
            (Value::Argument(position), ..) => {
                sources.parameters.push(position as u32);
                Known::Never
            }
            (Value::Instruction(position), ..) if reader.call_numbers[position].is_some() => {
                sources.calls.extend(reader.call_numbers[position]);
                Known::Never
            }
            (_, Some(Operation { opcode: Opcode::Poison, .. }), _) => Known::Never,
            (_, Some(Operation { opcode: Opcode::Phi, operands, .. }), _) => return operands,
            (_, Some(Operation { opcode: Opcode::Select, operands, .. }), _) => return &operands[..2],
            (_, Some(address), Domain::Pointer) if is_in_bounds(&address) => return &address.operands[..1],
            (_, Some(operation), Domain::Integer(bits)) => {
                self.range(value, operation, bits).unwrap_or(Known::Anything)
            }
            _ => Known::Anything,
        };
        sources.known = sources.known.or(known);
        &[]
    }

    fn is_non_null(&self, pointer: ValueId) -> bool {
        let reader = self.reader;
        let is_backed =
            |set: &AttributeSet| set.has(AttributeKind::DEREFERENCEABLE) || set.has(AttributeKind::BY_VAL);
        match reader.body.value(pointer) {
            Value::Global(global) => {
                let global = &reader.body.ir.globals[global];
                global.linkage != Linkage::ExternWeak
                    && matches!(global.kind, GlobalKind::Function | GlobalKind::Variable { .. })
            }
            Value::Argument(position) => reader.attributes.parameter(position).is_some_and(is_backed),
            Value::Instruction(position) => {
                let instruction = reader.body.instruction(position);
                match instruction.opcode {
                    Opcode::Alloca => true,
                    Opcode::Load => self.non_null_loads.contains(&(position as u32)),
                    opcode => {
                        opcode.is_call()
                            && reader.attributes_of(&instruction).any(|list| is_backed(&list.result))
                    }
                }
            }
            Value::Constant(_) | Value::Metadata(_) => false,
        }
    }

    fn range(&self, value: ValueId, operation: Operation<'_>, bits: u32) -> Option<Known> {
        let reader = self.reader;
        if let Some(constant) = reader.integer(value) {
            return Some(Known::between(bits, constant as u64, constant as u64));
        }
        let all_ones = |bits: u32| u64::MAX >> 64_u32.saturating_sub(bits);
        let right =
            || reader.integer(*operation.operands.get(1)?).map(|constant| constant as u64 & all_ones(bits));
        let greatest = match (operation.opcode, *operation.literals.first()?) {
            (Opcode::Cast, ZERO_EXTEND) => match reader.type_of(operation.operands[0])? {
                &Type::Integer { bits } => all_ones(bits),
                _ => return None,
            },
            (Opcode::Binary, AND) => right()?,
            (Opcode::Binary, UNSIGNED_REMAINDER) => right()?.checked_sub(1)?,
            (Opcode::Binary, SHIFT_RIGHT) => all_ones(bits).checked_shr(right()?.try_into().ok()?)?,
            _ => return None,
        };
        Some(Known::between(bits, 0, greatest))
    }
}

fn is_in_bounds(address: &Operation<'_>) -> bool {
    address.opcode == Opcode::GetElementPtr && address.literals[0] & IN_BOUNDS != 0
}
