//! Proof that a link's rows belong together.
//!
//! A blob's own checksum cannot tell that its key was damaged, that a row is missing, or that a page is from
//! another moment. Any of these would pair decisions with inputs that they do not follow from.

use std::fmt;

use rusqlite::{Connection, OptionalExtension};
use thindb_link::Digest;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The text of `links.decided_by`.
#[derive(Default)]
pub struct Voucher {
    /// The build of thindb whose decisions follow from the inputs. Empty if they do not.
    pub build: String,
    pub inputs: RowSum,
    pub decisions: RowSum,
}

/// A checksum of a set of rows, which a change to one row updates.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RowSum(u64);

impl Voucher {
    /// `None` for a link that has yet to be stored whole, or that an earlier thindb stored.
    pub fn load(connection: &Connection, link: i64) -> rusqlite::Result<Option<Self>> {
        let mut statement = connection.prepare_cached("SELECT decided_by FROM links WHERE id = ?")?;
        let text: Option<Option<String>> = statement.query_row([link], |row| row.get(0)).optional()?;
        Ok(text.flatten().and_then(|text| Self::parse(&text)))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.split('\n');
        let mut sum = || u64::from_str_radix(lines.next()?, 16).ok().map(RowSum);
        Some(Self { inputs: sum()?, decisions: sum()?, build: lines.next()?.to_owned() })
    }
}

impl fmt::Display for Voucher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:x}\n{:x}\n{}", self.inputs.0, self.decisions.0, self.build)
    }
}

impl RowSum {
    /// Adds a row, or takes one out again.
    pub fn toggle(&mut self, key: &[u8], value: &[u8]) {
        self.0 ^= xxh3_64_with_seed(value, xxh3_64(key));
    }
}

/// An extract begins with this, so that a damaged index cannot pass it off as another module's.
pub fn label(digest: Digest, kind: &str) -> [u8; 8] {
    xxh3_64_with_seed(&digest.0.to_le_bytes(), xxh3_64(kind.as_bytes())).to_le_bytes()
}
