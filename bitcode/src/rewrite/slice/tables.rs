//! Gathers types, attributes and constants, each after what it refers to.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Collector;
use super::part::{Slot, Space};
use crate::Error;
use crate::ir::codes::types;
use crate::ir::{Form, Opcode, Operation, type_positions};
use crate::rewrite::source::numbered_stem;

/// Of types in types, or constants in constants. It keeps the stack small, and real code stays far below it.
const MOST_NESTING: u32 = 256;

const MISSING: Error = Error::Damaged("a reference to something that the module lacks");

impl Collector<'_> {
    pub(super) fn type_id(&mut self, id: u64) -> Result<u64, Error> {
        if let Some(&known) = self.types.get(&id) {
            return Ok(known);
        }
        let source = self.source;
        let (code, fields) = source.types.get(id as usize).ok_or(MISSING)?;
        let mut fields = fields.to_vec();
        let contained = match code {
            types::ARRAY | types::VECTOR => 1..2,
            types::STRUCT_ANON | types::STRUCT_NAMED | types::FUNCTION => 1..fields.len(),
            ..=types::OPAQUE_POINTER => 0..0,
            _ => return Err(Error::Unsupported("a type is of a target's own kind")),
        };
        for field in fields.get_mut(contained).ok_or(Error::Damaged("a malformed type"))? {
            *field = self.nested(|this| this.type_id(*field))?;
        }
        if let Some(name) = source.type_names.get(&(id as usize)).filter(|_| self.wants_metadata) {
            let name: Vec<u64> = self.struct_name(id as u32, name).into_iter().map(u64::from).collect();
            self.part.types.push(types::STRUCT_NAME, &name);
        }
        self.part.types.push(code, &fields);
        self.part.type_count += 1;
        Ok(*self.types.entry(id).or_insert(self.part.type_count - 1))
    }

    /// LLVM matches a struct with the importer's of the very same name, or else with the one named by its stem. So
    /// a number matters only in the first case. Otherwise any will do that no other module has.
    fn struct_name(&self, id: u32, name: &[u8]) -> Vec<u8> {
        if self.namesakes.binary_search(&id).is_ok() {
            return name.to_vec();
        }
        let number = xxh3_64_with_seed(&self.source.ir.source_name, self.part.type_count);
        [numbered_stem(name).unwrap_or(name), format!(".{number}").as_bytes()].concat()
    }

    /// Lists count from one.
    pub(super) fn attribute_list(&mut self, number: u64) -> Result<u64, Error> {
        let Some(position) = number.checked_sub(1) else { return Ok(0) };
        if let Some(&known) = self.attribute_lists.get(&number) {
            return Ok(known);
        }
        let (code, groups) = self.source.attribute_lists.get(position as usize).ok_or(MISSING)?;
        let groups: Vec<u64> = groups.iter().map(|&it| self.attribute_group(it)).collect::<Result<_, _>>()?;
        self.part.attribute_lists.push(code, &groups);
        Ok(*self.attribute_lists.entry(number).or_insert(self.part.attribute_lists.len() as u64))
    }

    fn attribute_group(&mut self, number: u64) -> Result<u64, Error> {
        if let Some(&known) = self.attribute_groups.get(&number) {
            return Ok(known);
        }
        let record = self.source.attribute_groups.get((number as usize).wrapping_sub(1));
        let (code, fields) =
            record.filter(|(_, fields)| matches!(fields, [own, _, ..] if *own == number)).ok_or(MISSING)?;
        let mut fields = fields.to_vec();
        let (head, attributes) = fields.split_at_mut(2);
        for position in type_positions(attributes) {
            attributes[position] = self.type_id(attributes[position])?;
        }
        head[0] = self.part.attribute_groups.len() as u64 + 1;
        self.part.attribute_groups.push(code, &fields);
        Ok(*self.attribute_groups.entry(number).or_insert(fields[0]))
    }

    /// `form` is the source's.
    pub(super) fn value(&mut self, id: u32, form: Form) -> Result<Slot, Error> {
        let (source, form) = (self.source, self.local_form(form));
        let Some(position) = (id as usize).checked_sub(source.ir.globals.len()) else {
            return Ok(Slot::Id(Space::Global, self.part.globals.insert_full(id).0 as u32, form));
        };
        let is_local = position >= source.constants.len();
        let frame = self.frame.as_ref().filter(|frame| is_local && frame.has(id)).cloned();
        if let Some(local) = frame.as_ref().and_then(|frame| frame.local(id)) {
            return Ok(Slot::Id(Space::Local, local, form));
        }
        if let Some(&known) = self.constants[usize::from(is_local)].get(&id) {
            return Ok(Slot::Id(Space::Constant, known, form));
        }
        let found = match &frame {
            Some(frame) => frame.constant(id),
            None => source.constants.get(position).map(|record| (record, source.ir.constant(position))),
        };
        let ((code, fields), operation) = found.ok_or(MISSING)?;
        let constant = self.nested(|this| this.constant(code, fields, operation))?;
        self.constants[usize::from(is_local)].insert(id, constant);
        Ok(Slot::Id(Space::Constant, constant, form))
    }

    fn constant(&mut self, code: u32, fields: &[u64], operation: Operation<'_>) -> Result<u32, Error> {
        let (count, operands) = (fields.len(), operation.operands.len());
        // A stride of two alternates types and values.
        let (first_type, values, stride) = match operation.opcode {
            Opcode::Null | Opcode::Undef | Opcode::Poison | Opcode::Integer | Opcode::Data => (None, 0..0, 1),
            Opcode::Aggregate | Opcode::Select => (None, 0..count, 1),
            Opcode::Binary => (None, 1..3, 1),
            Opcode::Cast => (None, 2..3, 2),
            Opcode::Compare | Opcode::GlobalWrapper => (Some(0), 1..1 + operands, 1),
            Opcode::InlineAssembly => (Some(0), 0..0, 1),
            Opcode::GetElementPtr => (Some(0), count + 1 - 2 * operands..count, 2),
            _ => return Err(Error::Unsupported("a constant is of an unknown kind, or a block's address")),
        };
        let mut slots: Vec<Slot> = fields.iter().copied().map(Slot::Literal).collect();
        let value_types = values.clone().step_by(2).filter(|_| stride == 2).map(|position| position - 1);
        for position in first_type.into_iter().chain(value_types) {
            slots[position] = Slot::Literal(self.type_id(fields[position])?);
        }
        for position in values.step_by(stride) {
            slots[position] = self.value(fields[position] as u32, Form::Plain)?;
        }
        let result_type = self.type_id(operation.result_type.ok_or(MISSING)?.index() as u64)?;
        Ok(self.part.constant(result_type, code, slots))
    }

    pub(super) fn nested<T>(
        &mut self,
        gather: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.depth == MOST_NESTING {
            return Err(Error::Unsupported("a type or a constant is nested too deeply"));
        }
        self.depth += 1;
        gather(self).inspect(|_| self.depth -= 1)
    }
}
