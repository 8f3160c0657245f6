//! Writes one link's rows in a table of links, keys and values.

use rusqlite::{CachedStatement, Connection, OptionalExtension, Result, ToSql, params};

use crate::Value;
use crate::voucher::RowSum;

pub struct Rows<'a> {
    link: i64,
    select: CachedStatement<'a>,
    insert: CachedStatement<'a>,
    delete: CachedStatement<'a>,
}

impl<'a> Rows<'a> {
    pub fn of(connection: &'a Connection, table: &str, key_column: &str, link: i64) -> Result<Self> {
        let row = format!("{table} WHERE link = ? AND {key_column} = ?");
        Ok(Self {
            link,
            select: connection.prepare_cached(&format!("SELECT value FROM {row}"))?,
            insert: connection.prepare_cached(&format!("INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)"))?,
            delete: connection.prepare_cached(&format!("DELETE FROM {row}"))?,
        })
    }

    /// `None` deletes.
    pub fn set(&mut self, key: impl ToSql, value: Option<&[u8]>) -> Result<()> {
        match value {
            Some(value) => self.insert.execute(params![self.link, key, value]),
            None => self.delete.execute(params![self.link, key]),
        }
        .map(drop)
    }

    /// Keeps `sum` that of the link's rows. `key_bytes` stand for the key in it.
    pub fn set_summed(
        &mut self,
        key: impl ToSql,
        key_bytes: &[u8],
        value: Option<&dyn Value>,
        sum: &mut RowSum,
    ) -> Result<()> {
        let old: Option<Vec<u8>> =
            self.select.query_row(params![self.link, key], |row| row.get(0)).optional()?;
        let new = value.map(Value::encode);
        old.iter().chain(&new).for_each(|value| sum.toggle(key_bytes, value));
        self.set(key, new.as_deref())
    }
}
