//! What is known about an integer or a pointer.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Known {
    /// No value ever arrives.
    Never,
    NonNull,
    Within(Range),
    Anything,
}

impl Known {
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, known) | (known, Self::Never) => known,
            (Self::NonNull, Self::NonNull) => Self::NonNull,
            (Self::Within(own), Self::Within(other)) if own.bits == other.bits => own.cover(other),
            _ => Self::Anything,
        }
    }

    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, _) | (_, Self::Never) => Self::Never,
            (Self::Within(own), Self::Within(other)) if own.bits == other.bits => {
                Self::Within(own.overlap(other))
            }
            (Self::Anything, known) | (known, _) => known,
        }
    }

    /// The `bits`-bit integers from `first` up to `last`, wrapping around if need be.
    pub fn between(bits: u32, first: u64, last: u64) -> Self {
        if !(1..=64).contains(&bits) {
            return Self::Anything;
        }
        let mask = u64::MAX >> (64 - bits);
        let range = Range { bits: bits as u8, first: first & mask, span: last.wrapping_sub(first) & mask };
        if range.span == mask { Self::Anything } else { Self::Within(range) }
    }

    /// A constant is a range of one value.
    pub fn spelling(self) -> Option<String> {
        match self {
            Self::Never | Self::Anything => None,
            Self::NonNull => Some("nonnull".to_owned()),
            Self::Within(range) => {
                let unused = 64 - range.bits;
                let signed = |value: u64| (value << unused) as i64 >> unused;
                let end = range.last().wrapping_add(1);
                Some(format!("range(i{} {}, {})", range.bits, signed(range.first), signed(end)))
            }
        }
    }
}

/// Neither empty nor full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range {
    bits: u8,
    first: u64,
    /// One less than the number of values.
    span: u64,
}

impl Range {
    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    fn last(self) -> u64 {
        self.first.wrapping_add(self.span)
    }

    fn distance_to(self, value: u64) -> u64 {
        value.wrapping_sub(self.first) & self.mask()
    }

    /// The smallest range that holds both. It starts where one of them does.
    fn cover(self, other: Self) -> Known {
        let from = |start: Self, end: Self| {
            let reach = start.distance_to(end.first).saturating_add(end.span).min(self.mask());
            (reach.max(start.span), start.first)
        };
        let (span, first) = from(self, other).min(from(other, self));
        Known::between(self.bits.into(), first, first.wrapping_add(span))
    }

    /// A range that holds all common values. If they form no single range, it is the smaller of the two.
    fn overlap(self, other: Self) -> Self {
        let starts_in = |inner: Self, outer: Self| outer.span.checked_sub(outer.distance_to(inner.first));
        match (starts_in(self, other), starts_in(other, self)) {
            (Some(rest), None) => Self { span: self.span.min(rest), ..self },
            (None, Some(rest)) => Self { span: other.span.min(rest), ..other },
            _ if self.span <= other.span => self,
            _ => other,
        }
    }
}
