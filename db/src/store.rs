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
use crate::health::Health;
use crate::voucher::{RowSum, Voucher, label};
use crate::write::{Job, LinkChanges, Writer};
use crate::{Command, Error, LinkHeader, LinkId, Value, schema};

pub struct Store {
    reader: Connection,
    writer: Writer,
    health: Arc<Health>,
    build: String,
    is_empty: Cell<bool>,
}

impl Store {
    /// `build` names this build of thindb. Results that another one derived count as missing.
    pub fn open(path: &Path, build: &str) -> Result<Self, Error> {
        let writing = schema::open(path, MIGRATIONS)?;
        let mut store = Self::reading(Connection::open(path)?, build)?;
        store.writer = Writer::start(writing, build.to_owned(), store.health.clone());
        Ok(store)
    }

    /// Drops whatever is saved. A database that needs a migration counts as empty.
    pub fn open_read_only(path: &Path, build: &str) -> Result<Self, Error> {
        match schema::open_read_only(path, MIGRATIONS)? {
            Some(reader) => Self::reading(reader, build),
            None => Self::empty(build),
        }
    }

    /// It has no file, and drops whatever is saved.
    pub fn empty(build: &str) -> Result<Self, Error> {
        Self::reading(schema::migrate(Connection::open_in_memory()?, MIGRATIONS)?, build)
    }

    fn reading(reader: Connection, build: &str) -> Result<Self, Error> {
        let is_empty = Cell::new(!reader.prepare("SELECT 1 FROM links")?.exists([])?);
        Ok(Self {
            reader,
            writer: Writer::default(),
            health: Arc::default(),
            build: build.to_owned(),
            is_empty,
        })
    }

    pub fn is_read_only(&self) -> bool {
        !self.writer.is_running()
    }

    /// Whether any read or write has met damage.
    pub fn is_damaged(&self) -> bool {
        self.health.is_damaged()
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

    /// Waits for all queued writes, and then tells whether [all is saved](Self::all_saved).
    pub fn flush(&self) -> Result<(), Error> {
        let (sender, receiver) = mpsc::channel();
        self.writer.send(Job::Flush(sender));
        receiver.recv().ok();
        self.all_saved()
    }

    /// An error while some link [needs a rewrite](Self::needs_rewrite).
    pub fn all_saved(&self) -> Result<(), Error> {
        self.health.all_saved()
    }

    /// Finishes the queue, and leaves a database without a log. Nothing can be read or saved afterwards.
    pub fn close(&mut self) {
        // The last connection to close folds the log into the database.
        if let Ok(placeholder) = Connection::open_in_memory() {
            self.reader = placeholder;
        }
        self.writer.finish();
    }

    /// Whether a write of this link has failed, so that the next one has to hold all of it.
    pub fn needs_rewrite(&self, link: LinkId) -> bool {
        self.health.is_unsaved(link)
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

    /// `None` if there is no such link.
    pub fn command(&self, link: LinkId) -> Result<Option<Command>, Error> {
        let query = "SELECT directory, arguments, indexed_paths FROM links LEFT JOIN commands ON link = id \
                     WHERE id = ?";
        let command = |row: &Row<'_>| {
            let (arguments, indexed_paths) = (split_list(blob(row, 1)?), split_list(blob(row, 2)?));
            Ok(Command { directory: path(blob(row, 0)?), arguments, indexed_paths })
        };
        self.health
            .check(|| self.reader.prepare(query)?.query_and_then([link.0], command)?.next().transpose())
    }

    pub fn inputs<T: DeserializeOwned + Send>(&self, link: LinkId) -> Result<Vec<(PathBuf, T)>, Error> {
        let mut sum = RowSum::default();
        let inputs = self.many("SELECT value, path FROM inputs WHERE link = ?", [link.0], |row| {
            sum.toggle(blob(row, 1)?, blob(row, 0)?);
            Ok(path(blob(row, 1)?))
        })?;
        self.ensure(self.voucher(link)?.is_none_or(|voucher| voucher.inputs == sum)).map(|()| inputs)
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
        let unit: Option<Unit> =
            self.one("SELECT value FROM units WHERE digest = ?", [digest.0.to_le_bytes()])?;
        self.ensure(unit.as_ref().is_none_or(|unit| unit.digest == digest)).map(|()| unit)
    }

    /// By module id. Empty unless they follow from the stored inputs.
    pub fn decisions<T: DeserializeOwned + Send>(&self, link: LinkId) -> Result<Vec<(u32, T)>, Error> {
        let Some(voucher) = self.voucher(link)?.filter(|voucher| voucher.build == self.build) else {
            return Ok(Vec::new());
        };
        let mut sum = RowSum::default();
        let decisions = self.many("SELECT value, module FROM decisions WHERE link = ?", [link.0], |row| {
            let module: u32 = row.get(1)?;
            sum.toggle(&module.to_le_bytes(), blob(row, 0)?);
            Ok(module)
        })?;
        self.ensure(voucher.decisions == sum).map(|()| decisions)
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

    /// The latest first.
    pub fn history<T: DeserializeOwned>(&self, link: LinkId) -> Result<Vec<T>, Error> {
        let query = "SELECT value FROM history WHERE link = ? ORDER BY number DESC";
        let entry = |row: &Row<'_>| decode(blob(row, 0)?);
        self.health.check(|| self.reader.prepare(query)?.query_and_then([link.0], entry)?.collect())
    }

    /// One result for each digest, in order. A damaged extract counts as missing.
    pub fn extracts<T: DeserializeOwned + Send>(
        &self,
        kind: &str,
        digests: &[Digest],
    ) -> Result<Vec<Option<T>>, Error> {
        let query = "SELECT value FROM extracts WHERE digest = ? AND kind = ? AND build = ?";
        let (health, mut extracts) = (&*self.health, digests.iter().map(|_| None).collect::<Vec<_>>());
        let read = health.check(|| {
            let mut statement = self.reader.prepare_cached(query)?;
            rayon::in_place_scope(|scope| {
                for (&digest, extract) in digests.iter().zip(&mut extracts) {
                    let key = params![digest.0.to_le_bytes(), kind, self.build];
                    if let Some(value) =
                        statement.query_row(key, |row| row.get::<_, Vec<u8>>(0)).optional()?
                    {
                        let decode = move || {
                            decode_compressed(value.strip_prefix(&label(digest, kind)).ok_or(Error::Damaged)?)
                        };
                        scope.spawn(move |_| *extract = health.check(decode).ok());
                    }
                }
                Ok(())
            })
        });
        read.or_else(|error| if error.is_damage() { Ok(()) } else { Err(error) }).map(|()| extracts)
    }

    pub fn has_extracts(&self, kinds: &[&str], digest: Digest) -> Result<bool, Error> {
        let query = "SELECT 1 FROM extracts WHERE digest = ? AND kind = ? AND build = ?";
        self.health.check(|| {
            let mut statement = self.reader.prepare_cached(query)?;
            kinds.iter().try_fold(true, |has_earlier, kind| {
                Ok(has_earlier && statement.exists(params![digest.0.to_le_bytes(), kind, self.build])?)
            })
        })
    }

    fn voucher(&self, link: LinkId) -> Result<Option<Voucher>, Error> {
        self.health.check(|| Ok(Voucher::load(&self.reader, link.0)?))
    }

    fn ensure(&self, is_sound: bool) -> Result<(), Error> {
        self.health.check(|| is_sound.then_some(()).ok_or(Error::Damaged))
    }

    fn one<T: DeserializeOwned>(&self, query: &str, parameters: impl Params) -> Result<Option<T>, Error> {
        self.health.check(|| {
            let mut statement = self.reader.prepare_cached(query)?;
            statement.query_and_then(parameters, |row| decode(blob(row, 0)?))?.next().transpose()
        })
    }

    /// Decodes the first column on other threads while it reads on. The rows come in no order.
    fn many<K: Send, T: DeserializeOwned + Send>(
        &self,
        query: &str,
        parameters: impl Params,
        mut key: impl FnMut(&Row<'_>) -> Result<K, Error>,
    ) -> Result<Vec<(K, T)>, Error> {
        const BATCH_BYTES: usize = 1 << 18;
        let decoded = Mutex::new(Vec::new());
        let decode_batch = |batch: Vec<(K, Vec<u8>)>| {
            let values: Vec<_> = batch.into_iter().map(|(key, value)| Ok((key, decode(&value)?))).collect();
            decoded.lock().expect("decoding does not panic").extend(values);
        };
        let read = rayon::in_place_scope(|scope| {
            let mut statement = self.reader.prepare(query)?;
            let mut rows = statement.query(parameters)?;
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
        });
        let decoded = decoded.into_inner().expect("decoding does not panic");
        self.health.check(|| read.and_then(|()| decoded.into_iter().collect()))
    }
}

fn blob<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8], Error> {
    row.get_ref(column)?.as_blob().map_err(|_| Error::Damaged)
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
