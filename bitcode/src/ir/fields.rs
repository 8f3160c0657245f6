//! A cursor over the fields of one record.

use bstr::BString;

pub(super) struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    pub fn next(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    pub fn take(&mut self, count: u64) -> Option<&'r [u64]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    pub fn rest(&mut self) -> &'r [u64] {
        std::mem::take(&mut self.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Text that ends with a zero.
    pub fn terminated_text(&mut self) -> Option<BString> {
        let length = self.0.iter().position(|&field| field == 0)?;
        Some(text(&self.take(length as u64 + 1)?[..length]))
    }

    /// The two bounds of a range of `width`-bit integers, as they are stored.
    pub fn bounds(&mut self, width: u64) -> Option<&'r [u64]> {
        let words = *self.0.first()?;
        self.take(if width <= 64 { 2 } else { 1 + (words >> 32) + (words & 0xFFFF_FFFF) })
    }
}

pub(crate) fn text(fields: &[u64]) -> BString {
    fields.iter().map(|&byte| byte as u8).collect()
}

/// Signed numbers keep their sign in the lowest bit, and "minus zero" stands for the least one.
pub(super) fn signed(field: u64) -> i64 {
    match (field & 1, (field >> 1) as i64) {
        (0, magnitude) => magnitude,
        (_, 0) => i64::MIN,
        (_, magnitude) => -magnitude,
    }
}
