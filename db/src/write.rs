//! The thread that writes.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use rusqlite::{Connection, Transaction, params};
use thindb_link::{Digest, Unit};

use crate::codec::{compress, join_list};
use crate::health::Health;
use crate::rows::Rows;
use crate::voucher::{Voucher, label};
use crate::{Command, Error, LinkHeader, LinkId, Value};

const EMPTY_THE_LOG: &str = "PRAGMA wal_checkpoint(TRUNCATE)";

/// What has happened to one link since it was last saved.
pub struct LinkChanges {
    pub header: LinkHeader,
    /// Whether this is all of the link, and replaces whatever is stored.
    pub is_complete: bool,
    /// Whether the decisions follow from the inputs, as they do unless the link has an error.
    pub is_decided: bool,
    pub command: Option<Command>,
    /// `None` deletes.
    pub inputs: Vec<(PathBuf, Option<InputChange>)>,
    /// By module id. `None` deletes.
    pub decisions: Vec<(u32, Option<Box<dyn Value>>)>,
}

pub struct InputChange {
    pub value: Box<dyn Value>,
    pub units: Vec<Arc<Unit>>,
}

pub enum Job {
    Link(LinkChanges),
    Extracts(&'static str, Vec<(Digest, Arc<dyn Value>)>),
    Build(LinkId, Box<dyn Value>, u32, Vec<(u64, Option<Box<dyn Value>>)>),
    History(LinkId, Box<dyn Value>, u32),
    Forget(LinkId),
    Compact,
    Flush(mpsc::Sender<()>),
}

/// Dropping it waits for the queue, and closes the database. Unless it has been started, it drops every job.
#[derive(Default)]
pub struct Writer {
    running: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
}

impl Writer {
    pub fn start(connection: Connection, build: String, health: Arc<Health>) -> Self {
        let (sender, jobs) = mpsc::channel();
        let thread = std::thread::spawn(move || run(connection, &build, jobs, &health));
        Self { running: Some((sender, thread)) }
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn send(&self, job: Job) {
        if let Some((sender, _)) = &self.running {
            sender.send(job).expect("the writing thread outlives its queue");
        }
    }

    pub fn finish(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            thread.join().ok();
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.finish();
    }
}

fn run(mut connection: Connection, build: &str, jobs: mpsc::Receiver<Job>, health: &Health) {
    for job in jobs {
        let result = health.check(|| match job {
            Job::Link(changes) if !changes.is_complete && health.is_unsaved(changes.header.id) => Ok(()),
            Job::Link(changes) => {
                let result =
                    in_transaction(&mut connection, |transaction| write_link(transaction, build, &changes));
                health.set_unsaved(changes.header.id, result.as_ref().err());
                result
            }
            Job::Extracts(kind, extracts) => in_transaction(&mut connection, |transaction| {
                write_extracts(transaction, build, kind, &extracts)
            }),
            Job::Build(link, value, patched, key_parts) => in_transaction(&mut connection, |transaction| {
                write_build(transaction, link, &*value, patched, &key_parts)
            })
            .inspect_err(|error| health.set_unsaved(link, Some(error))),
            Job::History(link, entry, most) => {
                in_transaction(&mut connection, |transaction| write_history(transaction, link, &*entry, most))
            }
            Job::Forget(link) => {
                let result = in_transaction(&mut connection, |transaction| forget(transaction, link));
                health.set_unsaved(link, result.as_ref().err());
                result
            }
            Job::Compact => Ok(connection.execute_batch(&format!("VACUUM; {EMPTY_THE_LOG}"))?),
            Job::Flush(done) => {
                done.send(()).ok();
                Ok(())
            }
        });
        if let Err(error) = result {
            tracing::warn!(%error, "could not save");
            // The log would keep whatever the failed write has taken of a full disk.
            connection.execute_batch(EMPTY_THE_LOG).ok();
        }
    }
}

#[tracing::instrument(name = "save", level = "debug", skip_all)]
fn in_transaction(
    connection: &mut Connection,
    write: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<()>,
) -> Result<(), Error> {
    let transaction = connection.transaction()?;
    write(&transaction)?;
    Ok(transaction.commit()?)
}

fn write_link(transaction: &Transaction<'_>, build: &str, changes: &LinkChanges) -> rusqlite::Result<()> {
    let LinkHeader { id: LinkId(link), ref output, recency, ref handed_over, other_lld } = changes.header;
    if let Some(Command { directory, arguments, indexed_paths }) = &changes.command {
        let row =
            params![link, directory.as_os_str().as_bytes(), join_list(arguments), join_list(indexed_paths)];
        transaction.execute("INSERT OR REPLACE INTO commands VALUES (?, ?, ?, ?)", row)?;
    }

    let mut released: Vec<Vec<u8>> = Vec::new();
    if changes.is_complete {
        let mut release = transaction.prepare("DELETE FROM input_units WHERE link = ? RETURNING digest")?;
        released = release.query_map([link], |row| row.get(0))?.collect::<Result<_, _>>()?;
        transaction.execute("DELETE FROM inputs WHERE link = ?", [link])?;
        transaction.execute("DELETE FROM decisions WHERE link = ?", [link])?;
    }
    let earlier =
        if changes.is_complete { Some(Voucher::default()) } else { Voucher::load(transaction, link)? };
    let (is_vouched, mut voucher) = (earlier.is_some(), earlier.unwrap_or_default());
    let mut inputs = Rows::of(transaction, "inputs", "path", link)?;
    for (path, input) in &changes.inputs {
        let path = path.as_os_str().as_bytes();
        inputs.set_summed(path, path, input.as_ref().map(|input| &*input.value), &mut voucher.inputs)?;
        hold_units(transaction, link, path, input.as_ref().map_or(&[], |input| &input.units), &mut released)?;
    }
    for table in ["units", "extracts"] {
        let mut delete = transaction.prepare_cached(&format!(
            "DELETE FROM {table} WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM input_units WHERE digest = ?1)"
        ))?;
        released.iter().try_for_each(|digest| delete.execute([digest]).map(drop))?;
    }

    let mut decisions = Rows::of(transaction, "decisions", "module", link)?;
    for (module, decided) in &changes.decisions {
        decisions.set_summed(module, &module.to_le_bytes(), decided.as_deref(), &mut voucher.decisions)?;
    }

    voucher.build = if changes.is_decided { build.to_owned() } else { String::new() };
    let (output, voucher) = (output.as_os_str().as_bytes(), is_vouched.then(|| voucher.to_string()));
    let mut header = transaction.prepare_cached("INSERT OR REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?)")?;
    header.execute(params![link, output, recency, voucher, handed_over, other_lld]).map(drop)
}

/// Makes `units` those of one input, and adds the digests of its earlier ones to `released`.
fn hold_units(
    transaction: &Transaction<'_>,
    link: i64,
    path: &[u8],
    units: &[Arc<Unit>],
    released: &mut Vec<Vec<u8>>,
) -> rusqlite::Result<()> {
    let mut release =
        transaction.prepare_cached("DELETE FROM input_units WHERE link = ? AND path = ? RETURNING digest")?;
    for digest in release.query_map(params![link, path], |row| row.get(0))? {
        released.push(digest?);
    }
    let mut hold = transaction.prepare_cached("INSERT OR IGNORE INTO input_units VALUES (?, ?, ?)")?;
    let mut is_stored = transaction.prepare_cached("SELECT 1 FROM units WHERE digest = ?")?;
    let mut store = transaction.prepare_cached("INSERT INTO units VALUES (?, ?)")?;
    for unit in units {
        let digest = unit.digest.0.to_le_bytes();
        hold.execute(params![link, path, digest])?;
        if !is_stored.exists([digest])? {
            store.execute(params![digest, unit.encode()])?;
        }
    }
    Ok(())
}

fn write_build(
    transaction: &Transaction<'_>,
    LinkId(link): LinkId,
    build: &dyn Value,
    patched: u32,
    key_parts: &[(u64, Option<Box<dyn Value>>)],
) -> rusqlite::Result<()> {
    transaction.prepare_cached("INSERT OR REPLACE INTO builds VALUES (?, ?, ?)")?.execute(params![
        link,
        build.encode(),
        patched
    ])?;
    let mut rows = Rows::of(transaction, "key_parts", "module", link)?;
    for (module, parts) in key_parts {
        rows.set(module.cast_signed(), parts.as_deref().map(Value::encode).as_deref())?;
    }
    Ok(())
}

fn write_history(
    transaction: &Transaction<'_>,
    LinkId(link): LinkId,
    entry: &dyn Value,
    most: u32,
) -> rusqlite::Result<()> {
    transaction.execute("INSERT INTO history (link, value) VALUES (?, ?)", params![link, entry.encode()])?;
    let trim = "DELETE FROM history WHERE number IN \
                (SELECT number FROM history WHERE link = ? ORDER BY number DESC LIMIT -1 OFFSET ?)";
    transaction.execute(trim, params![link, most]).map(drop)
}

fn forget(transaction: &Transaction<'_>, LinkId(link): LinkId) -> rusqlite::Result<()> {
    transaction.execute("DELETE FROM links WHERE id = ?", [link])?;
    for table in ["commands", "inputs", "input_units", "decisions", "builds", "key_parts", "history"] {
        transaction.execute(&format!("DELETE FROM {table} WHERE link = ?"), [link])?;
    }
    for table in ["units", "extracts"] {
        transaction.execute(
            &format!("DELETE FROM {table} WHERE digest NOT IN (SELECT digest FROM input_units)"),
            [],
        )?;
    }
    Ok(())
}

fn write_extracts(
    transaction: &Transaction<'_>,
    build: &str,
    kind: &str,
    extracts: &[(Digest, Arc<dyn Value>)],
) -> rusqlite::Result<()> {
    let mut insert = transaction.prepare_cached("INSERT OR REPLACE INTO extracts VALUES (?, ?, ?, ?)")?;
    for (digest, extract) in extracts {
        let value = [&label(*digest, kind)[..], &compress(&extract.encode())].concat();
        insert.execute(params![digest.0.to_le_bytes(), kind, build, value])?;
    }
    Ok(())
}
