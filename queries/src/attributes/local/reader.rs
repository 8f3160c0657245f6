//! From one function's instructions to its [`LocalBody`].

use bstr::ByteSlice;
use thindb_bitcode::ir::{
    AttributeKind, AttributeList, Body, Global, Instruction, Ir, Opcode, Type, TypeId, Value, ValueId,
};

use super::control::ControlFlow;
use super::values::Values;
use super::{Act, Argument, Call, Callee, Deed, LocalBody, Parameter, ValueKind};
use super::{effects, initializes, pointers};
use crate::attributes::facts::{ByteRanges, Effects, Memory};

/// What the bodies of one module share.
pub struct Tables {
    /// By global.
    pub slots: Vec<Option<u32>>,
    pub statement_of_list: Vec<u32>,
    pub pointer_size: i64,
}

impl Tables {
    pub fn new(ir: &Ir<'_>, slots: Vec<Option<u32>>, statement_of_list: Vec<u32>) -> Self {
        let mut entries = ir.data_layout.split_str("-").map(|entry| entry.split_str(":"));
        let bits = entries.find_map(|mut fields| match fields.next()? {
            b"p" | b"p0" => fields.next()?.to_str().ok()?.parse().ok(),
            _ => None,
        });
        Self { slots, statement_of_list, pointer_size: bits.unwrap_or(64) / 8 }
    }
}

pub struct Reader<'a> {
    pub body: &'a Body<'a>,
    pub attributes: &'a AttributeList,
    pub tables: &'a Tables,
    /// By instruction, its position in [`LocalBody::calls`].
    pub call_numbers: Vec<Option<u32>>,
}

pub fn read_body(body: &Body<'_>, function: &Global<'_>, tables: &Tables) -> LocalBody {
    let attributes = &body.ir.attribute_lists[function.attributes as usize];
    let mut reader = Reader { body, attributes, tables, call_numbers: Vec::new() };
    let mut next = 0..;
    let number = |instruction| reader.is_listed_call(&instruction).then(|| next.next()).flatten();
    reader.call_numbers = body.instructions().map(number).collect();

    let mut local = outline(body.ir, function);
    reader.list_calls_and_returns(&mut local);
    let barriers = [
        (AttributeKind::OPTIMIZE_NONE, Act::OptimizeNone),
        (AttributeKind::NAKED, Act::Naked),
        (AttributeKind::PRESPLIT_COROUTINE, Act::Coroutine),
    ];
    if let Some((_, act)) = barriers.into_iter().find(|&(kind, _)| attributes.function.has(kind)) {
        local.deeds.push(Deed { act, instruction: None, effect: Effects::ANY });
        return local;
    }
    let flow = ControlFlow::of(body);
    local.is_analysed = true;
    local.deeds = effects::deeds(&reader, &flow);
    if local.parameters.iter().any(|parameter| parameter.kind == ValueKind::Pointer) {
        let uses = pointers::Uses::of(body);
        pointers::trace(&reader, &uses, &mut local);
        initializes::trace(&reader, &uses, &flow, &mut local);
    }
    local
}

pub fn unknown_body(ir: &Ir<'_>, function: &Global<'_>) -> LocalBody {
    let deed = Deed { act: Act::UnknownInstruction, instruction: None, effect: Effects::ANY };
    LocalBody { deeds: vec![deed], ..outline(ir, function) }
}

fn outline(ir: &Ir<'_>, function: &Global<'_>) -> LocalBody {
    let signature = ir.types.signature(function.value_type).expect("a function has a signature");
    let parameter = |&id| Parameter {
        kind: value_kind(ir, id),
        region: None,
        opening: Vec::new(),
        later: ByteRanges::EMPTY,
    };
    LocalBody {
        parameters: signature.parameters.iter().map(parameter).collect(),
        result_kind: value_kind(ir, signature.result),
        ..LocalBody::default()
    }
}

pub fn value_kind(ir: &Ir<'_>, id: TypeId) -> ValueKind {
    match ir.types[id] {
        Type::Pointer { .. } => ValueKind::Pointer,
        Type::Integer { bits: ..=64 } => ValueKind::Integer,
        _ => ValueKind::Other,
    }
}

/// The function that a call names, if the call has its type and nothing but arguments.
pub fn regular_callee(body: &Body<'_>, call: &Instruction<'_>) -> Option<usize> {
    let callee = body.direct_callee(call)?;
    let function = &body.ir.globals[callee];
    // The bundles of an assumption are mere statements.
    let is_plain = call.operands.len() == call.arguments.len() + 1 || function.name == b"llvm.assume";
    (function.is_function() && Some(function.value_type) == call.type_operand && is_plain).then_some(callee)
}

impl<'a> Reader<'a> {
    /// Empty unless the call is regular.
    pub fn callee_name(&self, call: &Instruction<'_>) -> &'a [u8] {
        regular_callee(self.body, call).map_or(b"", |callee| self.body.ir.globals[callee].name)
    }

    /// For `memcpy`, `memmove` and `memset`: whether the call is volatile.
    pub fn memory_intrinsic(&self, call: &Instruction<'_>) -> Option<bool> {
        let name = self.callee_name(call).strip_prefix(b"llvm.mem")?;
        let is_plain = [&b"cpy.p"[..], b"move.p", b"set.p", b"cpy.inline", b"set.inline"];
        let &[_, _, _, volatile] = call.arguments else { return None };
        is_plain.iter().any(|kind| name.starts_with(kind)).then(|| self.integer(volatile) != Some(0))
    }

    /// The attributes on a call, then those on the function that it names.
    pub fn attributes_of(&self, call: &Instruction<'_>) -> impl Iterator<Item = &'a AttributeList> + use<'a> {
        let ir = self.body.ir;
        let declared = regular_callee(self.body, call).map(|callee| ir.globals[callee].attributes);
        [call.attributes].into_iter().chain(declared).map(|list| &ir.attribute_lists[list as usize])
    }

    pub fn integer(&self, value: ValueId) -> Option<i64> {
        match self.body.value(value) {
            Value::Constant(constant) if constant.opcode == Opcode::Null => Some(0),
            Value::Constant(constant) => constant.integer(),
            _ => None,
        }
    }

    pub fn type_of(&self, value: ValueId) -> Option<&'a Type> {
        self.body.type_of(value).map(|id| &self.body.ir.types[id])
    }

    /// Debug intrinsics and the lifetimes of stack slots are a third of all calls, and change nothing.
    fn is_listed_call(&self, call: &Instruction<'_>) -> bool {
        call.opcode.is_call()
            && {
                let name = self.callee_name(call);
                let is_slot = |&pointer: &ValueId| matches!(self.body.value(pointer), Value::Instruction(it) if self.body.instruction(it).opcode == Opcode::Alloca);
                let marks_slot =
                    name.starts_with(b"llvm.lifetime.") && call.arguments.last().is_some_and(is_slot);
                !marks_slot && !name.starts_with(b"llvm.dbg.") && name != b"llvm.pseudoprobe"
            }
    }

    fn list_calls_and_returns(&self, local: &mut LocalBody) {
        let mut values = Values::new(self);
        for (position, instruction) in self.body.instructions().enumerate() {
            if let (Opcode::Return, &[value]) = (instruction.opcode, instruction.operands) {
                local.returns.push((position as u32, values.number(value)));
            }
            if self.call_numbers[position].is_none() {
                continue;
            }
            let callee = self.callee(&instruction);
            let is_followed =
                matches!(callee, Callee::Slot(_)) && !self.callee_name(&instruction).starts_with(b"llvm.");
            let start = local.arguments.len() as u32;
            local.arguments.extend(instruction.arguments.iter().map(|&value| Argument {
                reaches: if self.holds_pointers(value) { self.reach(value) } else { Memory::NONE },
                value: if is_followed { values.number(value) } else { Values::ANYTHING },
            }));
            if let Callee::Slot(slot) = callee {
                local.callees.push(slot);
            }
            local.calls.push(Call {
                callee,
                instruction: position as u32,
                stated: self.tables.statement_of_list[instruction.attributes as usize],
                arguments: start..local.arguments.len() as u32,
                is_invoke: instruction.opcode == Opcode::Invoke,
                has_result: instruction.result_type.is_some(),
            });
        }
        local.callees.sort_unstable();
        local.callees.dedup();
        local.values = values.finish();
    }

    fn callee(&self, call: &Instruction<'_>) -> Callee {
        let slot = regular_callee(self.body, call).and_then(|function| self.tables.slots[function]);
        slot.map_or_else(
            || match self.body.value(call.operands[0]) {
                Value::Global(_) => Callee::Irregular,
                Value::Constant(constant) if constant.opcode == Opcode::InlineAssembly => Callee::Assembly,
                _ => Callee::Pointer,
            },
            Callee::Slot,
        )
    }

    fn holds_pointers(&self, value: ValueId) -> bool {
        let scalar = match self.type_of(value) {
            Some(&Type::Vector { element, .. }) => Some(&self.body.ir.types[element]),
            other => other,
        };
        matches!(scalar, Some(Type::Pointer { .. }))
    }
}
