//! Attribute groups, and the lists of them that functions and calls refer to.

use std::collections::HashMap;
use std::sync::Arc;

use bstr::BString;

use super::fields::{Fields, signed};
use crate::Error;
use crate::bitstream::{Block, Record};

/// The attributes of one function or call.
#[derive(Default)]
pub struct AttributeList {
    pub function: AttributeSet,
    pub result: AttributeSet,
    /// With their positions. Parameters without attributes are left out.
    pub parameters: Vec<(u32, AttributeSet)>,
}

#[derive(Clone, Default)]
pub struct AttributeSet(Arc<[Attribute]>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Builtin(AttributeKind, AttributeValue),
    Text { key: BString, value: BString },
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum AttributeValue {
    None,
    Integer(u64),
    /// A position in the type table.
    Type(u64),
    /// Half-open, and sign-extended from `bits`.
    Ranges {
        bits: u32,
        bounds: Vec<(i64, i64)>,
    },
    /// Ranges of more than 64 bits, as they are stored.
    WideRanges {
        bits: u32,
        fields: Vec<u64>,
    },
}

/// LLVM's `AttributeKindCodes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AttributeKind(pub u64);

impl AttributeKind {
    pub const BY_VAL: Self = Self(3);
    pub const NAKED: Self = Self(7);
    pub const NO_ALIAS: Self = Self(9);
    pub const NO_CAPTURE: Self = Self(11);
    pub const NO_RETURN: Self = Self(17);
    pub const NO_UNWIND: Self = Self(18);
    pub const READ_NONE: Self = Self(20);
    pub const READ_ONLY: Self = Self(21);
    pub const RETURNED: Self = Self(22);
    pub const RETURNS_TWICE: Self = Self(23);
    pub const OPTIMIZE_NONE: Self = Self(37);
    pub const IN_ALLOCA: Self = Self(38);
    pub const NON_NULL: Self = Self(39);
    pub const DEREFERENCEABLE: Self = Self(41);
    pub const CONVERGENT: Self = Self(43);
    pub const NO_RECURSE: Self = Self(48);
    pub const WRITE_ONLY: Self = Self(52);
    pub const WILL_RETURN: Self = Self(61);
    pub const NO_FREE: Self = Self(62);
    pub const NO_SYNC: Self = Self(63);
    pub const PREALLOCATED: Self = Self(65);
    pub const NULL_POINTER_IS_VALID: Self = Self(67);
    pub const MUST_PROGRESS: Self = Self(70);
    pub const NO_CALLBACK: Self = Self(71);
    pub const PRESPLIT_COROUTINE: Self = Self(83);
    pub const MEMORY: Self = Self(86);
    pub const WRITABLE: Self = Self(89);
    pub const RANGE: Self = Self(92);
    pub const INITIALIZES: Self = Self(94);
    pub const CAPTURES: Self = Self(102);
}

impl AttributeList {
    pub fn parameter(&self, position: usize) -> Option<&AttributeSet> {
        self.parameters.iter().find(|(own, _)| *own as usize == position).map(|(_, set)| set)
    }
}

impl AttributeSet {
    pub fn iter(&self) -> impl Iterator<Item = &Attribute> {
        self.0.iter()
    }

    pub fn get(&self, kind: AttributeKind) -> Option<&AttributeValue> {
        self.iter().find_map(|attribute| match attribute {
            Attribute::Builtin(own, value) if *own == kind => Some(value),
            _ => None,
        })
    }

    pub fn has(&self, kind: AttributeKind) -> bool {
        self.get(kind).is_some()
    }
}

const FUNCTION_PLACE: u32 = u32::MAX;
const RESULT_PLACE: u32 = 0;

pub(super) fn read<'a>(mut groups: Block<'a>, mut lists: Block<'a>) -> Result<Vec<AttributeList>, Error> {
    let mut record = Record::default();
    let mut by_number = HashMap::new();
    while groups.next_record(&mut record)?.is_some() {
        let [number, place, fields @ ..] = record.operands.as_slice() else {
            return Err(groups.damage("an empty attribute group"));
        };
        let set =
            attribute_set(Fields(fields)).ok_or(Error::Unsupported("an attribute has an unknown form"))?;
        by_number.insert(*number, (*place as u32, set));
    }
    let mut all = Vec::new();
    while lists.next_record(&mut record)?.is_some() {
        let mut list = AttributeList::default();
        for number in &record.operands {
            match by_number.get(number).ok_or_else(|| lists.damage("a missing attribute group"))?.clone() {
                (FUNCTION_PLACE, set) => list.function = set,
                (RESULT_PLACE, set) => list.result = set,
                (place, set) => list.parameters.push((place - 1, set)),
            }
        }
        all.push(list);
    }
    Ok(all)
}

/// Which of the fields of a group's attributes are types.
pub(crate) fn type_positions(all: &[u64]) -> Vec<usize> {
    let (mut fields, mut positions) = (Fields(all), Vec::new());
    while let Some(attribute) = attribute(&mut fields) {
        if let Attribute::Builtin(_, AttributeValue::Type(_)) = attribute {
            positions.push(all.len() - fields.0.len() - 1);
        }
    }
    positions
}

fn attribute_set(mut fields: Fields<'_>) -> Option<AttributeSet> {
    let attributes = std::iter::from_fn(|| (!fields.is_empty()).then(|| attribute(&mut fields)));
    attributes.collect::<Option<_>>().map(AttributeSet)
}

fn attribute(fields: &mut Fields<'_>) -> Option<Attribute> {
    Some(match fields.next()? {
        3 => Attribute::Text { key: fields.terminated_text()?, value: BString::default() },
        4 => Attribute::Text { key: fields.terminated_text()?, value: fields.terminated_text()? },
        form => Attribute::Builtin(AttributeKind(fields.next()?), value(form, fields)?),
    })
}

fn value(form: u64, fields: &mut Fields<'_>) -> Option<AttributeValue> {
    match form {
        0 | 5 => Some(AttributeValue::None),
        1 => fields.next().map(AttributeValue::Integer),
        6 => fields.next().map(AttributeValue::Type),
        7 => ranges(1, fields),
        8 => ranges(fields.next()?, fields),
        _ => None,
    }
}

fn ranges(count: u64, fields: &mut Fields<'_>) -> Option<AttributeValue> {
    let bits = u32::try_from(fields.next()?).ok().filter(|&bits| bits > 0)?;
    let stored = (0..count).map(|_| fields.bounds(bits.into())).collect::<Option<Vec<_>>>()?;
    Some(if bits <= 64 {
        AttributeValue::Ranges {
            bits,
            bounds: stored.iter().map(|pair| (signed(pair[0]), signed(pair[1]))).collect(),
        }
    } else {
        AttributeValue::WideRanges { bits, fields: stored.concat() }
    })
}
