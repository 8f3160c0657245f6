//! LLVM's `initializes(…)`: sets of bytes, as offsets from a pointer.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Half-open, ascending, and with a gap between any two.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ByteRanges(Vec<(i64, i64)>);

impl ByteRanges {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn new(ranges: impl IntoIterator<Item = (i64, i64)>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|(start, end)| start < end).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(ranges)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::new(self.0.iter().chain(&other.0).copied())
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let common =
            |&(start, end): &(i64, i64)| other.0.iter().map(move |it| (start.max(it.0), end.min(it.1)));
        Self::new(self.0.iter().flat_map(common))
    }

    pub fn without(&self, (start, end): (i64, i64)) -> Self {
        self.intersection(&Self(vec![(i64::MIN, start), (end, i64::MAX)]))
    }

    pub fn shifted(&self, offset: i64) -> Self {
        let shift = |&(start, end): &(i64, i64)| start.checked_add(offset).zip(end.checked_add(offset));
        Self(self.0.iter().filter_map(shift).collect())
    }
}

impl fmt::Display for ByteRanges {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges: Vec<_> = self.0.iter().map(|(start, end)| format!("({start}, {end})")).collect();
        write!(formatter, "initializes({})", ranges.join(", "))
    }
}
