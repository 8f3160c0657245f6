//! The lines in debug names. clang calls what has no name after its place, as in `sort<(lambda at f.cpp:12:3)>`.

use std::ops::Range;

use bstr::ByteSlice;

use super::Place;
use crate::metadata::codes;

const NAME: usize = 2;
const NAME_TABLE_KIND: usize = 18;
const NO_NAME_TABLE: u64 = 2;

/// Each line, with where its digits are.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (Range<usize>, Place)> {
    let mut start = 0;
    text.find_iter(")").filter_map(move |end| {
        let (before, _column) = split_number(&text[start..end])?;
        let (head, line) = split_number(before)?;
        let digits = start + head.len() + 1..start + before.len();
        start = end;
        let (_, path) = head.rsplit_once_str(" at ")?;
        Some((digits, Place::new(Place::hash_path(b"", path), line.into())))
    })
}

/// Whether LLVM does nothing with this operand's string but copy it to `.debug_str`.
pub fn is_only_copied(code: u32, position: usize) -> bool {
    use codes::{COMPOSITE_TYPE, DERIVED_TYPE, GLOBAL_VAR, SUBPROGRAM};
    position == NAME && matches!(code, SUBPROGRAM | COMPOSITE_TYPE | DERIVED_TYPE | GLOBAL_VAR)
}

/// Such a table holds names in place, or their hashes.
pub fn asks_for_name_table(code: u32, operands: &[u64]) -> bool {
    code == codes::COMPILE_UNIT && operands.get(NAME_TABLE_KIND) != Some(&NO_NAME_TABLE)
}

/// Takes `:12` off the end. Only a number that prints as it is written counts.
fn split_number(text: &[u8]) -> Option<(&[u8], u32)> {
    let (rest, digits) = text.split_at(text.iter().rposition(|byte| !byte.is_ascii_digit())? + 1);
    let number = digits.to_str().ok().filter(|digits| !digits.starts_with('0'))?.parse().ok()?;
    Some((rest.strip_suffix(b":")?, number))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<(&str, u32)> {
        lines(text.as_bytes()).map(|(digits, place)| (&text[digits], place.line)).collect()
    }

    #[test]
    fn each_place_in_a_name_is_found() {
        let name = "f<(lambda at a (old)/b.cpp:12:3), void (*)(int), (unnamed struct at c:d.h:700:41)>";
        assert_eq!(found(name), [("12", 12), ("700", 700)]);
    }

    #[test]
    fn what_could_not_be_written_back_is_left() {
        for name in ["(x at f:012:3)", "(x at f:4294967296:3)", "(x at f:12)", "(f:12:3)", "(x at f::3)", ")"]
        {
            assert_eq!(found(name), [], "{name}");
        }
    }
}
