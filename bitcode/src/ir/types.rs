//! The type table.

use std::collections::HashMap;
use std::ops::Index;

use super::codes::types as code;
use crate::Error;
use crate::bitstream::{Block, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(pub(super) u32);

impl TypeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A type refers only to types before it in the table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Label,
    Metadata,
    Integer {
        bits: u32,
    },
    /// An IEEE 754 format, or x87's.
    Float {
        bits: u32,
    },
    Pointer {
        address_space: u64,
    },
    Array {
        length: u64,
        element: TypeId,
    },
    Vector {
        length: u64,
        element: TypeId,
        is_scalable: bool,
    },
    Struct {
        is_named: bool,
        is_packed: bool,
        fields: Box<[TypeId]>,
    },
    Function(Signature),
    /// Any other type, as it is stored.
    Other {
        code: u32,
        fields: Box<[u64]>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub result: TypeId,
    pub parameters: Box<[TypeId]>,
    pub is_variadic: bool,
}

#[derive(Default)]
pub struct Types {
    types: Vec<Type>,
    /// The types that instructions can have without naming them.
    implied: HashMap<Type, TypeId>,
    pub(super) boolean: Option<TypeId>,
    pub(super) pointer: Option<TypeId>,
}

impl Types {
    pub(super) fn read(mut block: Block<'_>) -> Result<Self, Error> {
        let mut table = Self::default();
        let mut record = Record::default();
        while let Some(code) = block.next_record(&mut record)? {
            match code {
                code::NUMENTRY | code::STRUCT_NAME => continue,
                code::POINTER => return Err(Error::Unsupported("the module uses typed pointers")),
                _ => {}
            }
            let entry =
                table.decode(code, &record.operands).ok_or_else(|| block.damage("a malformed type"))?;
            if let Type::Integer { .. }
            | Type::Pointer { .. }
            | Type::Vector { .. }
            | Type::Struct { is_named: false, .. } = entry
            {
                table.implied.insert(entry.clone(), TypeId(table.types.len() as u32));
            }
            table.types.push(entry);
        }
        table.boolean = table.find(&Type::Integer { bits: 1 });
        table.pointer = table.find(&Type::Pointer { address_space: 0 });
        Ok(table)
    }

    fn decode(&self, code: u32, fields: &[u64]) -> Option<Type> {
        let list = |ids: &[u64]| ids.iter().map(|&id| self.id(id)).collect::<Option<Box<[_]>>>();
        Some(match (code, fields) {
            (code::VOID, _) => Type::Void,
            (code::LABEL, _) => Type::Label,
            (code::METADATA, _) => Type::Metadata,
            (code::HALF, _) => Type::Float { bits: 16 },
            (code::FLOAT, _) => Type::Float { bits: 32 },
            (code::DOUBLE, _) => Type::Float { bits: 64 },
            (code::X86_FP80, _) => Type::Float { bits: 80 },
            (code::FP128, _) => Type::Float { bits: 128 },
            (code::INTEGER, &[bits]) => {
                Type::Integer { bits: bits.try_into().ok().filter(|&bits| bits > 0)? }
            }
            (code::OPAQUE_POINTER, &[address_space]) => Type::Pointer { address_space },
            (code::ARRAY, &[length, element]) => Type::Array { length, element: self.id(element)? },
            (code::VECTOR, &[length, element, ref scalable @ ..]) => {
                Type::Vector { length, element: self.id(element)?, is_scalable: scalable == [1] }
            }
            (code::STRUCT_ANON | code::STRUCT_NAMED, [packed, fields @ ..]) => Type::Struct {
                is_named: code == code::STRUCT_NAMED,
                is_packed: *packed != 0,
                fields: list(fields)?,
            },
            (code::FUNCTION, [variadic, result, parameters @ ..]) => Type::Function(Signature {
                result: self.id(*result)?,
                parameters: list(parameters)?,
                is_variadic: *variadic != 0,
            }),
            _ => Type::Other { code, fields: fields.into() },
        })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Type> {
        self.types.iter()
    }

    pub fn signature(&self, id: TypeId) -> Option<&Signature> {
        match &self[id] {
            Type::Function(signature) => Some(signature),
            _ => None,
        }
    }

    /// The type of a struct's field, or of any element of an array or vector.
    pub fn element(&self, aggregate: TypeId, position: u64) -> Option<TypeId> {
        match &self[aggregate] {
            Type::Array { element, .. } | Type::Vector { element, .. } => Some(*element),
            Type::Struct { fields, .. } => fields.get(position as usize).copied(),
            _ => None,
        }
    }

    pub(super) fn id(&self, field: u64) -> Option<TypeId> {
        (field < self.types.len() as u64).then_some(TypeId(field as u32))
    }

    pub(super) fn find(&self, implied: &Type) -> Option<TypeId> {
        self.implied.get(implied).copied()
    }

    /// `element`, or a vector of them as long as `shape` if that is a vector.
    pub(super) fn shaped_like(&self, shape: TypeId, element: TypeId) -> Option<TypeId> {
        match self[shape] {
            Type::Vector { length, is_scalable, .. } => {
                self.find(&Type::Vector { length, element, is_scalable })
            }
            _ => Some(element),
        }
    }
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.index()]
    }
}
