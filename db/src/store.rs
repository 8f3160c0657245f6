//! The open database: reads on the caller's thread, and a queue of writes.

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde::de::DeserializeOwned;
use thindb_link::{Digest, Unit};
use thindb_migrations::MIGRATIONS;

use crate::codec::{decode, decode_compressed, split_list};
use crate::write::{Job, LinkChanges, Writer};
use crate::{Command, Error, LinkHeader, LinkId, Value, schema};

pub struct Store {
    reader: Connection,
    writer: Writer,
    build: String,
    is_empty: Cell<bool>,
}

impl Store {
    /// `build` names this build of thindb. Results that another one derived count as missing.
    pub fn open(path: &Path, build: &str) -> Result<Self, Error> {
        let writer = Writer::start(schema::open(path, MIGRATIONS)?, build.to_owned());
        let reader = Connection::open(path)?;
        let is_empty = !reader.prepare("SELECT 1 FROM links")?.exists([])?;
        Ok(Self { reader, writer, build: build.to_owned(), is_empty: Cell::new(is_empty) })
    }

    pub fn save(&self, changes: LinkChanges) {
        self.is_empty.set(self.is_empty.get() && changes.inputs.is_empty());
        self.writer.send(Job::Link(changes));
    }

    pub fn save_extracts(&self, kind: &'static str, extracts: Vec<(Digest, Arc<dyn Value>)>) {
        self.writer.send(Job::Extracts(kind, extracts));
    }

    /// `key_parts` holds only what has changed, by module. `None` deletes.
    pub fn save_build(
        &self,
        link: LinkId,
        build: Box<dyn Value>,
        patched: u32,
        key_parts: Vec<(u64, Option<Box<dyn Value>>)>,
    ) {
        self.writer.send(Job::Build(link, build, patched, key_parts));
    }

    /// Keeps the latest `most` entries of the link.
    pub fn add_to_history(&self, link: LinkId, entry: Box<dyn Value>, most: u32) {
        self.writer.send(Job::History(link, entry, most));
    }

    pub fn forget(&self, link: LinkId) {
        self.writer.send(Job::Forget(link));
    }

    /// Gives the space of deleted rows back to the file system.
    pub fn compact(&self) {
        self.writer.send(Job::Compact);
    }

    /// Waits for all queued writes. Returns the first error since the last call.
    pub fn flush(&self) -> Result<(), Error> {
        let (sender, receiver) = mpsc::channel();
        self.writer.send(Job::Flush(sender));
        receiver.recv().expect("the writing thread answers")
    }

    /// Finishes the queue, and leaves a database without a log. Nothing may be saved afterwards.
    pub fn close(&mut self) {
        // The last connection to close folds the log into the database.
        if let Ok(placeholder) = Connection::open_in_memory() {
            self.reader = placeholder;
        }
        self.writer.finish();
    }

    /// Whether a write of this link has failed, so that the next one has to hold all of it.
    pub fn needs_rewrite(&self, link: LinkId) -> bool {
        self.writer.has_failed(link)
    }

    pub fn links(&self) -> Result<Vec<LinkHeader>, Error> {
        let mut statement =
            self.reader.prepare("SELECT id, output, recency, handed_over, other_lld FROM links")?;
        let header = |row: &Row<'_>| {
            let (id, output) = (LinkId(row.get(0)?), path(blob(row, 1)?));
            Ok(LinkHeader {
                id,
                output,
                recency: row.get(2)?,
                handed_over: row.get(3)?,
                other_lld: row.get(4)?,
            })
        };
        statement.query_and_then([], header)?.collect()
    }

    pub fn command(&self, link: LinkId) -> Result<Command, Error> {
        let mut statement =
            self.reader.prepare("SELECT directory, arguments, indexed_paths FROM commands WHERE link = ?")?;
        let command = |row: &Row<'_>| {
            let (arguments, indexed_paths) = (split_list(blob(row, 1)?), split_list(blob(row, 2)?));
            Ok(Command { directory: path(blob(row, 0)?), arguments, indexed_paths })
        };
        statement.query_and_then([link.0], command)?.next().ok_or(Error::Damaged)?
    }

    pub fn inputs<T: DeserializeOwned + Send>(&self, link: LinkId) -> Result<Vec<(PathBuf, T)>, Error> {
        self.many("SELECT value, path FROM inputs WHERE link = ?", [link.0], |row| Ok(path(blob(row, 1)?)))
    }

    /// What the latest link that uses `path` knows about it.
    pub fn input<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, Error> {
        if self.is_empty.get() {
            return Ok(None);
        }
        let query =
            "SELECT inputs.value FROM inputs JOIN links ON link = id WHERE path = ? ORDER BY recency DESC";
        self.one(query, [path.as_os_str().as_bytes()])
    }

    pub fn units(&self, link: LinkId) -> Result<Vec<Unit>, Error> {
        let query = "SELECT value FROM units WHERE rowid IN \
                     (SELECT units.rowid FROM input_units JOIN units USING (digest) WHERE link = ?)";
        Ok(self.many(query, [link.0], |_| Ok(()))?.into_iter().map(|((), unit)| unit).collect())
    }

    pub fn unit(&self, digest: Digest) -> Result<Option<Unit>, Error> {
        self.one("SELECT value FROM units WHERE digest = ?", [digest.0.to_le_bytes()])
    }

    /// By module id. Empty unless they follow from the stored inputs.
    pub fn decisions<T: DeserializeOwned + Send>(&self, link: LinkId) -> Result<Vec<(u32, T)>, Error> {
        let query = "SELECT decisions.value, module FROM decisions JOIN links ON link = id \
                     WHERE link = ? AND decided_by = ?";
        self.many(query, params![link.0, self.build], |row| Ok(row.get(1)?))
    }

    /// A damaged record counts as missing.
    pub fn build<T: DeserializeOwned>(&self, link: LinkId) -> Option<T> {
        self.one("SELECT value FROM builds WHERE link = ?", [link.0]).ok()?
    }

    /// How many objects the link's latest build patched.
    pub fn patched(&self, link: LinkId) -> Option<u32> {
        self.reader.query_one("SELECT patched FROM builds WHERE link = ?", [link.0], |row| row.get(0)).ok()
    }

    /// A damaged record counts as missing.
    pub fn key_parts<T: DeserializeOwned>(&self, link: LinkId, module: u64) -> Option<T> {
        self.one("SELECT value FROM key_parts WHERE link = ? AND module = ?", [link.0, module.cast_signed()])
            .ok()?
    }

    /// The latest first. A damaged record counts as missing.
    pub fn history<T: DeserializeOwned>(&self, link: LinkId) -> Result<Vec<T>, Error> {
        let mut statement =
            self.reader.prepare("SELECT value FROM history WHERE link = ? ORDER BY number DESC")?;
        Ok(statement.query_and_then([link.0], |row| decode(blob(row, 0)?))?.flatten().collect())
    }

    /// One result for each digest, in order. A damaged extract counts as missing.
    pub fn extracts<T: DeserializeOwned + Send>(
        &self,
        kind: &str,
        digests: &[Digest],
    ) -> Result<Vec<Option<T>>, Error> {
        let mut statement = self
            .reader
            .prepare_cached("SELECT value FROM extracts WHERE digest = ? AND kind = ? AND build = ?")?;
        let mut extracts: Vec<Option<T>> = digests.iter().map(|_| None).collect();
        rayon::in_place_scope(|scope| {
            for (digest, extract) in digests.iter().zip(&mut extracts) {
                let key = params![digest.0.to_le_bytes(), kind, self.build];
                if let Some(value) = statement.query_row(key, |row| row.get::<_, Vec<u8>>(0)).optional()? {
                    scope.spawn(move |_| *extract = decode_compressed(&value).ok());
                }
            }
            Ok::<_, Error>(())
        })?;
        Ok(extracts)
    }

    fn one<T: DeserializeOwned>(&self, query: &str, parameters: impl Params) -> Result<Option<T>, Error> {
        let mut statement = self.reader.prepare_cached(query)?;
        statement.query_and_then(parameters, |row| decode(blob(row, 0)?))?.next().transpose()
    }

    /// Decodes the first column on other threads while it reads on. The rows come in no order.
    fn many<K: Send, T: DeserializeOwned + Send>(
        &self,
        query: &str,
        parameters: impl Params,
        key: impl Fn(&Row<'_>) -> Result<K, Error>,
    ) -> Result<Vec<(K, T)>, Error> {
        const BATCH_BYTES: usize = 1 << 18;
        let mut statement = self.reader.prepare(query)?;
        let mut rows = statement.query(parameters)?;
        let decoded = Mutex::new(Vec::new());
        let decode_batch = |batch: Vec<(K, Vec<u8>)>| {
            let values: Vec<_> = batch.into_iter().map(|(key, value)| Ok((key, decode(&value)?))).collect();
            decoded.lock().expect("decoding does not panic").extend(values);
        };
        rayon::in_place_scope(|scope| {
            let (mut batch, mut size) = (Vec::new(), 0);
            while let Some(row) = rows.next()? {
                let value = blob(row, 0)?;
                size += value.len();
                batch.push((key(row)?, value.to_vec()));
                if size >= BATCH_BYTES {
                    let (full, decode_batch) = (std::mem::take(&mut batch), &decode_batch);
                    scope.spawn(move |_| decode_batch(full));
                    size = 0;
                }
            }
            decode_batch(batch);
            Ok::<_, Error>(())
        })?;
        decoded.into_inner().expect("decoding does not panic").into_iter().collect()
    }
}

fn blob<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8], Error> {
    row.get_ref(column)?.as_blob().map_err(|_| Error::Damaged)
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
