//! Metadata records under the names of LLVM's `LLVMBitCodes.h`, and which of their operands are references.

use std::ops::Range;

pub const VALUE: u32 = 2;
pub const NODE: u32 = 3;
pub const NAME: u32 = 4;
pub const DISTINCT_NODE: u32 = 5;
pub const KIND: u32 = 6;
pub const LOCATION: u32 = 7;
pub const NAMED_NODE: u32 = 10;
pub const ATTACHMENT: u32 = 11;
pub const GENERIC_DEBUG: u32 = 12;
pub const SUBRANGE: u32 = 13;
pub const ENUMERATOR: u32 = 14;
pub const BASIC_TYPE: u32 = 15;
pub const FILE: u32 = 16;
pub const DERIVED_TYPE: u32 = 17;
pub const COMPOSITE_TYPE: u32 = 18;
pub const SUBROUTINE_TYPE: u32 = 19;
pub const COMPILE_UNIT: u32 = 20;
pub const SUBPROGRAM: u32 = 21;
pub const LEXICAL_BLOCK: u32 = 22;
pub const LEXICAL_BLOCK_FILE: u32 = 23;
pub const NAMESPACE: u32 = 24;
pub const TEMPLATE_TYPE: u32 = 25;
pub const TEMPLATE_VALUE: u32 = 26;
pub const GLOBAL_VAR: u32 = 27;
pub const LOCAL_VAR: u32 = 28;
pub const OBJC_PROPERTY: u32 = 30;
pub const IMPORTED_ENTITY: u32 = 31;
pub const MODULE: u32 = 32;
pub const MACRO: u32 = 33;
pub const MACRO_FILE: u32 = 34;
pub const STRINGS: u32 = 35;
pub const GLOBAL_DECL_ATTACHMENT: u32 = 36;
pub const GLOBAL_VAR_EXPR: u32 = 37;
pub const INDEX_OFFSET: u32 = 38;
pub const INDEX: u32 = 39;
pub const LABEL: u32 = 40;
pub const STRING_TYPE: u32 = 41;
pub const COMMON_BLOCK: u32 = 44;
pub const GENERIC_SUBRANGE: u32 = 45;
pub const ARG_LIST: u32 = 46;
pub const SUBRANGE_TYPE: u32 = 48;
pub const FIXED_POINT_TYPE: u32 = 49;

/// Whether a record of this kind takes the next id.
pub fn is_node(code: u32) -> bool {
    matches!(code, VALUE | NODE | DISTINCT_NODE | LOCATION | GENERIC_DEBUG..=MACRO_FILE | GLOBAL_VAR_EXPR)
        || matches!(code, LABEL | STRING_TYPE | COMMON_BLOCK..=FIXED_POINT_TYPE)
}

/// From LLVM 21 on, a type's size and offset are references to constants, which a bit of its first operand says.
pub fn has_sizes_by_reference(code: u32, operands: &[u64]) -> bool {
    let bit = if code == COMPOSITE_TYPE { 4 } else { 2 };
    operands.first().is_some_and(|first| first & bit != 0)
}

/// Each as one more than its id, or zero.
pub fn references(code: u32, operands: &[u64]) -> impl Iterator<Item = u64> {
    let plain = plain_references(code, operands).map(|position| operands[position].saturating_add(1));
    optional_references(code, operands).map(|position| operands[position]).chain(plain)
}

/// The positions of the operands that hold one more than an id, or zero.
pub fn optional_references(code: u32, operands: &[u64]) -> impl Iterator<Item = usize> + use<> {
    let (fixed, sizes) = reference_positions(code);
    let sizes = if has_sizes_by_reference(code, operands) { sizes } else { &[] };
    let count = operands.len();
    let list = match code {
        NODE | DISTINCT_NODE => 0..count,
        GENERIC_DEBUG => 3..count,
        _ => 0..0,
    };
    let fields = fixed.iter().chain(sizes).map(|&position| usize::from(position));
    fields.filter(move |&position| position < count).chain(list)
}

/// The positions of the references that cannot be null, and so are stored as they are.
pub fn plain_references(code: u32, operands: &[u64]) -> Range<usize> {
    match code {
        LOCATION => 3..operands.len().min(4),
        ARG_LIST => 0..operands.len(),
        _ => 0..0,
    }
}

/// The position of a node's file, or of its scope if it is a location, and the positions of its lines.
pub fn source_positions(code: u32) -> Option<(usize, &'static [usize])> {
    Some(match code {
        LOCATION => (3, &[1]),
        SUBPROGRAM => (4, &[5, 7]),
        DERIVED_TYPE | COMPOSITE_TYPE | LOCAL_VAR | LABEL => (3, &[4]),
        LEXICAL_BLOCK | SUBRANGE_TYPE | OBJC_PROPERTY => (2, &[3]),
        LEXICAL_BLOCK_FILE => (2, &[]),
        GLOBAL_VAR | COMMON_BLOCK => (4, &[5]),
        IMPORTED_ENTITY => (6, &[4]),
        MODULE => (1, &[7]),
        _ => return None,
    })
}

/// The operands that always are references, and the sizes. Releases only add operands at the end.
fn reference_positions(code: u32) -> (&'static [u8], &'static [u8]) {
    match code {
        LOCATION => (&[4], &[]),
        SUBRANGE | GENERIC_SUBRANGE | COMMON_BLOCK => (&[1, 2, 3, 4], &[]),
        ENUMERATOR | SUBROUTINE_TYPE => (&[2], &[]),
        BASIC_TYPE | FIXED_POINT_TYPE => (&[2], &[3]),
        FILE => (&[1, 2, 4, 5], &[]),
        DERIVED_TYPE => (&[2, 3, 5, 6, 11, 13], &[7, 9]),
        COMPOSITE_TYPE => (&[2, 3, 5, 6, 11, 13, 14, 15, 16, 17, 18, 19, 20, 21, 23, 25], &[7, 9]),
        COMPILE_UNIT => (&[2, 3, 5, 7, 9, 10, 12, 13, 15, 20, 21], &[]),
        SUBPROGRAM => (&[1, 2, 3, 4, 6, 8, 12, 13, 14, 15, 17, 18, 19], &[]),
        LEXICAL_BLOCK | LEXICAL_BLOCK_FILE | NAMESPACE | TEMPLATE_TYPE | GLOBAL_VAR_EXPR => (&[1, 2], &[]),
        TEMPLATE_VALUE => (&[2, 3, 5], &[]),
        GLOBAL_VAR => (&[1, 2, 3, 4, 6, 9, 10, 12], &[]),
        LOCAL_VAR => (&[1, 2, 3, 5, 9], &[]),
        OBJC_PROPERTY => (&[1, 2, 4, 5, 7], &[]),
        IMPORTED_ENTITY => (&[2, 3, 5, 6, 7], &[]),
        MODULE => (&[1, 2, 3, 4, 5, 6], &[]),
        MACRO | MACRO_FILE => (&[3, 4], &[]),
        LABEL => (&[1, 2, 3], &[]),
        STRING_TYPE => (&[2, 3, 4, 5], &[6]),
        SUBRANGE_TYPE => (&[1, 2, 4, 8, 9, 10, 11, 12], &[5]),
        _ => (&[], &[]),
    }
}
