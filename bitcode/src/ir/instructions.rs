//! The layout of each instruction's record.

use super::body::Details;
use super::codes::function as code;
use super::fields::{Fields, signed};
use super::operation::Head;
use super::transcript::mark;
use super::{Body, Field, Form, Opcode, Transcript, Type, TypeId, Types, ValueId};
use crate::Error;

/// Appends one operation to the body. `None` means that the record is malformed.
pub(super) fn read(
    body: &mut Body<'_>,
    code: u32,
    fields: &[u64],
    bundles: &mut Bundles,
) -> Result<Option<Details>, Error> {
    let opcode =
        opcode(code).ok_or(Error::Unsupported("a function holds an instruction of an unknown kind"))?;
    let mut decoder = Decoder {
        types: &body.ir.types,
        next_value: body.value_count() as u32,
        body,
        fields: Fields(fields),
        head: Head { opcode, result_type: None, type_operand: None },
        details: Details::default(),
    };
    if decoder.decode().is_none() {
        return Ok(None);
    }
    let Decoder { body, fields, head, details, .. } = decoder;
    body.operations.literals.extend_from_slice(fields.0);
    if opcode.is_call() {
        body.operations.operands.append(&mut bundles.operands);
        body.operations.literals.append(&mut bundles.tags_and_sizes);
    }
    body.operations.finish(head);
    Ok(Some(details))
}

fn opcode(code: u32) -> Option<Opcode> {
    Some(match code {
        code::UNOP => Opcode::Unary,
        code::BINOP => Opcode::Binary,
        code::CAST => Opcode::Cast,
        code::CMP2 => Opcode::Compare,
        code::VSELECT => Opcode::Select,
        code::GEP => Opcode::GetElementPtr,
        code::FREEZE => Opcode::Freeze,
        code::PHI => Opcode::Phi,
        code::EXTRACTELT => Opcode::ExtractElement,
        code::INSERTELT => Opcode::InsertElement,
        code::SHUFFLEVEC => Opcode::ShuffleVector,
        code::EXTRACTVAL => Opcode::ExtractValue,
        code::INSERTVAL => Opcode::InsertValue,
        code::ALLOCA => Opcode::Alloca,
        code::LOAD | code::LOADATOMIC => Opcode::Load,
        code::STORE | code::STOREATOMIC => Opcode::Store,
        code::CMPXCHG => Opcode::CompareExchange,
        code::ATOMICRMW => Opcode::AtomicUpdate,
        code::FENCE => Opcode::Fence,
        code::VAARG => Opcode::VaArg,
        code::LANDINGPAD => Opcode::LandingPad,
        code::CALL => Opcode::Call,
        code::INVOKE => Opcode::Invoke,
        code::CALLBR => Opcode::CallBranch,
        code::RET => Opcode::Return,
        code::BR => Opcode::Branch,
        code::SWITCH => Opcode::Switch,
        code::INDIRECTBR => Opcode::IndirectBranch,
        code::RESUME => Opcode::Resume,
        code::UNREACHABLE => Opcode::Unreachable,
        _ => return None,
    })
}

/// The operand bundles that precede a call.
#[derive(Default)]
pub(super) struct Bundles {
    operands: Vec<ValueId>,
    tags_and_sizes: Vec<u64>,
}

impl Bundles {
    pub fn read(
        &mut self,
        fields: &[u64],
        next_value: u32,
        transcript: &mut Option<Transcript<'_>>,
    ) -> Option<()> {
        let mut fields = Fields(fields);
        let (tag, before) = (fields.next()?, self.operands.len());
        while let Some(field) = fields.next() {
            if field == code::OB_METADATA {
                let node = distant(next_value, fields.next()?);
                mark(transcript, &fields, Field::Metadata(node, Form::Behind(next_value)));
                self.operands.push(ValueId::of_metadata(node));
                continue;
            }
            let value = ValueId::absolute(distant(next_value, field).into())?;
            mark(transcript, &fields, Field::Value(value.0, Form::Behind(next_value)));
            if value.0 >= next_value {
                let named = fields.next()?;
                mark(transcript, &fields, Field::Type(named));
            }
            self.operands.push(value);
        }
        self.tags_and_sizes.extend([tag, (self.operands.len() - before) as u64]);
        Some(())
    }
}

/// Operands count back from the instruction, and wrap around to refer forwards.
fn distant(next_value: u32, distance: u64) -> u32 {
    next_value.wrapping_sub(distance as u32)
}

struct Decoder<'d, 'a> {
    body: &'d mut Body<'a>,
    types: &'a Types,
    next_value: u32,
    /// Whatever is left of them in the end is literal.
    fields: Fields<'d>,
    head: Head,
    details: Details,
}

impl Decoder<'_, '_> {
    fn decode(&mut self) -> Option<()> {
        match self.head.opcode {
            Opcode::Call | Opcode::Invoke | Opcode::CallBranch => self.call(),
            Opcode::Store => self.typed_value().and_then(|_| self.typed_value()).and(self.expect(2)),
            Opcode::Fence => self.expect(2),
            opcode if opcode.is_terminator() => self.terminator(),
            _ => {
                self.head.result_type = Some(self.value_instruction()?);
                Some(())
            }
        }
    }

    /// Returns the type of the result.
    fn value_instruction(&mut self) -> Option<TypeId> {
        let types = self.types;
        match self.head.opcode {
            Opcode::GetElementPtr => return self.address(),
            Opcode::Phi => return self.phi(),
            Opcode::Alloca => return self.alloca(),
            Opcode::LandingPad => return self.landing_pad(),
            Opcode::VaArg => {
                return self.named_type().and_then(|_| self.value()).and_then(|()| self.named_type());
            }
            _ => {}
        }
        let first = self.typed_value()?;
        match self.head.opcode {
            Opcode::Cast => self.named_type().filter(|_| self.expect(1).is_some()),
            Opcode::Load => self.named_type().filter(|_| self.expect(2).is_some()),
            Opcode::Binary => self.value().and(self.expect(1)).and(Some(first)),
            Opcode::Compare => self.value().and(self.expect(1)).and(types.shaped_like(first, types.boolean?)),
            Opcode::Select | Opcode::InsertElement => self.value().and(self.typed_value()).and(Some(first)),
            Opcode::InsertValue => self.typed_value().and(Some(first)),
            Opcode::ExtractElement => self.typed_value().and(types.element(first, 0)),
            Opcode::ExtractValue => {
                self.fields.0.iter().try_fold(first, |outer, &at| types.element(outer, at))
            }
            Opcode::ShuffleVector => {
                self.value()?;
                types.shaped_like(self.typed_value()?, types.element(first, 0)?)
            }
            Opcode::AtomicUpdate => self.typed_value().filter(|_| self.expect(3).is_some()),
            Opcode::CompareExchange => {
                let fields = Box::new([self.typed_value()?, types.boolean?]);
                self.value().and(self.expect(4))?;
                types.find(&Type::Struct { is_named: false, is_packed: false, fields })
            }
            _ => Some(first),
        }
    }

    fn address(&mut self) -> Option<TypeId> {
        self.literal()?;
        self.head.type_operand = Some(self.named_type()?);
        let mut result = self.typed_value()?;
        while !self.fields.is_empty() {
            let index = self.typed_value()?;
            if !matches!(self.types[result], Type::Vector { .. }) {
                result = self.types.shaped_like(index, result)?;
            }
        }
        Some(result)
    }

    fn phi(&mut self) -> Option<TypeId> {
        let result = self.named_type()?;
        while self.fields.0.len() >= 2 {
            let distance = signed(self.fields.next()?);
            self.push(distant(self.next_value, distance as u64).into(), Form::Signed(self.next_value))?;
            self.block()?;
        }
        Some(result)
    }

    fn alloca(&mut self) -> Option<TypeId> {
        self.head.type_operand = Some(self.named_type()?);
        self.named_type()?;
        self.absolute_value()?;
        match *self.fields.0 {
            [_, address_space] => self.types.find(&Type::Pointer { address_space }),
            _ => self.types.pointer,
        }
    }

    fn landing_pad(&mut self) -> Option<TypeId> {
        let result = self.named_type()?;
        self.literal()?;
        for _ in 0..self.literal()? {
            self.literal()?;
            self.typed_value()?;
        }
        Some(result)
    }

    fn terminator(&mut self) -> Option<()> {
        match self.head.opcode {
            Opcode::Return if self.fields.is_empty() => {}
            Opcode::Return | Opcode::Resume => drop(self.typed_value()?),
            Opcode::Branch if self.fields.0.len() == 1 => self.block()?,
            Opcode::Branch => self.block().and(self.block()).and(self.value())?,
            Opcode::Switch | Opcode::IndirectBranch => {
                self.named_type()?;
                self.value()?;
                let is_switch = self.head.opcode == Opcode::Switch;
                if is_switch {
                    self.block()?;
                }
                while !self.fields.is_empty() {
                    if is_switch {
                        self.absolute_value()?;
                    }
                    self.block()?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn call(&mut self) -> Option<()> {
        let attributes =
            self.fields.next().filter(|&list| list < self.body.ir.attribute_lists.len() as u64)?;
        self.mark(Field::Attributes(attributes));
        let convention = self.literal()?;
        let has_fast_math = self.head.opcode == Opcode::Call && convention & code::CALL_FMF != 0;
        let fast_math = if has_fast_math { self.fields.next()? } else { 0 };
        self.body.operations.literals.push(fast_math);
        match self.head.opcode {
            Opcode::Invoke => self.block().and(self.block())?,
            Opcode::CallBranch => {
                self.block()?;
                (0..self.fields.next()?).try_for_each(|_| self.block())?;
            }
            _ => {}
        }
        let types = self.types;
        let called = self.named_type()?;
        let signature = types.signature(called)?;
        self.typed_value()?;
        let before = self.body.operations.operands.len();
        for &parameter in &signature.parameters {
            match types[parameter] {
                Type::Label => return None,
                Type::Metadata => {
                    let node = distant(self.next_value, self.fields.next()?);
                    self.mark(Field::Metadata(node, Form::Behind(self.next_value)));
                    self.body.operations.operands.push(ValueId::of_metadata(node));
                }
                _ => self.value()?,
            }
        }
        while !self.fields.is_empty() {
            self.typed_value()?;
        }
        self.details.attributes = attributes as u32;
        self.details.argument_count = (self.body.operations.operands.len() - before) as u32;
        self.head.type_operand = Some(called);
        self.head.result_type = Some(signature.result).filter(|&result| !matches!(types[result], Type::Void));
        Some(())
    }

    /// Requires this many literals, so that users of an operation need not check.
    fn expect(&self, literals: usize) -> Option<()> {
        (self.fields.0.len() >= literals).then_some(())
    }

    fn literal(&mut self) -> Option<u64> {
        self.fields.next().inspect(|&field| self.body.operations.literals.push(field))
    }

    fn named_type(&mut self) -> Option<TypeId> {
        let id = self.fields.next()?;
        self.mark(Field::Type(id));
        self.types.id(id)
    }

    /// Says what the latest field is.
    fn mark(&mut self, field: Field) {
        mark(&mut self.body.transcript, &self.fields, field);
    }

    fn block(&mut self) -> Option<()> {
        self.body.operations.blocks.push(self.fields.next()?.try_into().ok()?);
        Some(())
    }

    fn push(&mut self, id: u64, form: Form) -> Option<ValueId> {
        let value = ValueId::absolute(id)?;
        self.mark(Field::Value(value.0, form));
        self.body.operations.operands.push(value);
        Some(value)
    }

    fn absolute_value(&mut self) -> Option<()> {
        let id = self.fields.next()?;
        self.push(id, Form::Plain).map(drop)
    }

    fn relative_value(&mut self) -> Option<ValueId> {
        let id = distant(self.next_value, self.fields.next()?);
        self.push(id.into(), Form::Behind(self.next_value))
    }

    fn value(&mut self) -> Option<()> {
        self.relative_value().map(drop)
    }

    /// A value that is defined later is followed by its type.
    fn typed_value(&mut self) -> Option<TypeId> {
        let value = self.relative_value()?;
        if value.0 < self.next_value { self.body.type_of(value) } else { self.named_type() }
    }
}
