//! Where the record of each kind of global keeps the numbers that belong to a table.

use crate::codes::module;

/// Positions of fields. Releases only add fields at the end, so any of them may be missing.
pub struct Layout {
    /// An aliasee or a resolver.
    pub target: Option<usize>,
    /// Each holds one more than a value id, or zero: the initialiser, or the prologue, prefix and personality.
    pub operands: &'static [usize],
    pub attributes: Option<usize>,
    pub section: Option<usize>,
    pub garbage_collector: Option<usize>,
    pub comdat: Option<usize>,
    /// An offset into the string table, before a size.
    pub partition: usize,
}

/// An offset into the string table, before a size.
pub const NAME: usize = 0;
pub const VALUE_TYPE: usize = 2;

const INDIRECT: Layout = Layout {
    target: Some(4),
    operands: &[],
    attributes: None,
    section: None,
    garbage_collector: None,
    comdat: None,
    partition: 11,
};

pub const fn layout(code: u32) -> Layout {
    match code {
        module::GLOBALVAR => Layout {
            target: None,
            operands: &[4],
            attributes: Some(14),
            section: Some(7),
            garbage_collector: None,
            comdat: Some(13),
            partition: 16,
        },
        module::FUNCTION => Layout {
            target: None,
            operands: &[12, 15, 16],
            attributes: Some(6),
            section: Some(8),
            garbage_collector: Some(10),
            comdat: Some(14),
            partition: 19,
        },
        module::ALIAS => INDIRECT,
        _ => Layout { partition: 8, ..INDIRECT },
    }
}
