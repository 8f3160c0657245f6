//! Functions, variables, aliases and ifuncs.

use super::{TypeId, ValueId};
use crate::bitstream::SubBlock;
use crate::codes::module;
use crate::{Linkage, Span};

pub struct Global<'a> {
    pub kind: GlobalKind,
    pub name: &'a [u8],
    pub linkage: Linkage,
    /// A function's signature, or the type of a variable's contents.
    pub value_type: TypeId,
    pub is_defined: bool,
    pub comdat: Option<&'a [u8]>,
    /// A position in [`Ir::attribute_lists`](super::Ir::attribute_lists).
    pub attributes: u32,
    /// The initialiser, aliasee or resolver; or a function's prologue, prefix and personality.
    pub operands: Vec<ValueId>,
    pub(super) body: Option<SubBlock<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    Function,
    Variable { is_constant: bool },
    Alias,
    Ifunc,
}

impl<'a> Global<'a> {
    pub fn is_function(&self) -> bool {
        self.kind == GlobalKind::Function
    }

    pub(crate) fn is_record(code: u32) -> bool {
        matches!(code, module::FUNCTION | module::GLOBALVAR | module::ALIAS | module::IFUNC)
    }

    pub(super) fn read(code: u32, fields: &[u64], strings: &'a [u8], comdats: &[Span]) -> Option<Self> {
        let &[offset, size, value_type, properties, target, linkage, ..] = fields else { return None };
        let optional = |position: usize| fields.get(position).and_then(|id| id.checked_sub(1));
        let (kind, is_defined, operands) = match code {
            module::FUNCTION => {
                (GlobalKind::Function, target == 0, [12, 15, 16].into_iter().filter_map(optional).collect())
            }
            module::GLOBALVAR => (
                GlobalKind::Variable { is_constant: properties & 1 != 0 },
                target != 0,
                Vec::from_iter(optional(4)),
            ),
            module::ALIAS => (GlobalKind::Alias, true, vec![target]),
            _ => (GlobalKind::Ifunc, true, vec![target]),
        };
        let attributes = if code == module::FUNCTION { fields.get(6).copied().unwrap_or(0) } else { 0 };
        let comdat = match code {
            module::FUNCTION => optional(14),
            module::GLOBALVAR => optional(13),
            _ => None,
        };
        Some(Self {
            kind,
            name: Span::within(strings, offset, size)?.of(strings),
            linkage: stored_linkage(linkage),
            value_type: TypeId(value_type.try_into().ok()?),
            is_defined,
            comdat: comdat.and_then(|comdat| comdats.get(comdat as usize)).map(|name| name.of(strings)),
            attributes: attributes.try_into().ok()?,
            operands: operands.into_iter().map(ValueId::absolute).collect::<Option<_>>()?,
            body: None,
        })
    }
}

/// Records number linkages differently from summaries, and keep retired numbers readable.
fn stored_linkage(field: u64) -> Linkage {
    match field {
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 | 13 | 14 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        1 | 16 => Linkage::Weak,
        10 | 17 => Linkage::WeakOdr,
        4 | 18 => Linkage::LinkOnce,
        11 | 19 => Linkage::LinkOnceOdr,
        _ => Linkage::External,
    }
}
