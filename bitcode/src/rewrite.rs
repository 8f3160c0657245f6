//! Writes the bitcode that a backend really reads: its own module, and of each other one only what it imports.
//!
//! Neither holds true lines, checksums or numbered names. So the bytes stay the same across most edits, and
//! their hash can be the backend's key: whatever is not in them cannot reach the object.

mod globals;
mod marks;
mod names;
mod nodes;
mod slice;
mod source;
mod survey;
mod whole;

pub use self::marks::{CHECKSUM_PREFIX, Marks, NAME_MARK_DIGITS, NAME_MARK_PREFIX, Place};
pub use self::slice::Selection;
pub use self::source::Source;
pub use self::survey::{Item, Survey};

/// Enough for one abbreviation, which is all that a written block defines.
const BLOCK_WIDTH: u32 = 3;
