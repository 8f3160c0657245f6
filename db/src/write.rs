//! The thread that writes.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::JoinHandle;

use rusqlite::{Connection, Transaction, params};
use thindb_link::{Digest, Unit};

use crate::codec::{compress, join_list};
use crate::{Command, Error, LinkHeader, LinkId, Value};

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
    Flush(mpsc::Sender<Result<(), Error>>),
}

/// The links with a failed write. Later changes to them would build on rows that are not there.
#[derive(Clone, Default)]
struct Failures(Arc<Mutex<HashSet<LinkId>>>);

impl Failures {
    fn links(&self) -> MutexGuard<'_, HashSet<LinkId>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

/// Dropping it waits for the queue, and closes the database.
pub struct Writer {
    running: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    failures: Failures,
}

impl Writer {
    pub fn start(connection: Connection, build: String) -> Self {
        let (sender, jobs) = mpsc::channel();
        let failures = Failures::default();
        let shared = failures.clone();
        let thread = std::thread::spawn(move || run(connection, &build, jobs, &shared));
        Self { running: Some((sender, thread)), failures }
    }

    pub fn send(&self, job: Job) {
        let (sender, _) = self.running.as_ref().expect("nothing is saved after the end");
        sender.send(job).expect("the writing thread outlives its queue");
    }

    pub fn has_failed(&self, link: LinkId) -> bool {
        self.failures.links().contains(&link)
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

fn run(mut connection: Connection, build: &str, jobs: mpsc::Receiver<Job>, failures: &Failures) {
    let mut first_error = None;
    for job in jobs {
        let result = match job {
            Job::Link(changes) if !changes.is_complete && failures.links().contains(&changes.header.id) => {
                continue;
            }
            Job::Link(changes) => {
                let result =
                    in_transaction(&mut connection, |transaction| write_link(transaction, build, &changes));
                if result.is_ok() {
                    failures.links().remove(&changes.header.id)
                } else {
                    failures.links().insert(changes.header.id)
                };
                result
            }
            Job::Extracts(kind, extracts) => in_transaction(&mut connection, |transaction| {
                write_extracts(transaction, build, kind, &extracts)
            }),
            Job::Build(link, value, patched, key_parts) => in_transaction(&mut connection, |transaction| {
                write_build(transaction, link, &*value, patched, &key_parts)
            }),
            Job::History(link, entry, most) => {
                in_transaction(&mut connection, |transaction| write_history(transaction, link, &*entry, most))
            }
            Job::Forget(link) => in_transaction(&mut connection, |transaction| forget(transaction, link)),
            Job::Compact => {
                connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").map_err(Error::from)
            }
            Job::Flush(done) => {
                done.send(first_error.take().map_or(Ok(()), Err)).ok();
                continue;
            }
        };
        if let Err(error) = result {
            tracing::warn!(%error, "could not save");
            first_error.get_or_insert(error);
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
    let mut header = transaction.prepare_cached("INSERT OR REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?)")?;
    let decided_by = changes.is_decided.then_some(build);
    header.execute(params![
        link,
        output.as_os_str().as_bytes(),
        recency,
        decided_by,
        handed_over,
        other_lld
    ])?;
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
    for (path, input) in &changes.inputs {
        write_input(transaction, link, path.as_os_str().as_bytes(), input.as_ref(), &mut released)?;
    }
    for table in ["units", "extracts"] {
        let mut delete = transaction.prepare_cached(&format!(
            "DELETE FROM {table} WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM input_units WHERE digest = ?1)"
        ))?;
        released.iter().try_for_each(|digest| delete.execute([digest]).map(drop))?;
    }

    let rows = changes.decisions.iter().map(|(module, decided)| (i64::from(*module), decided));
    write_by_module(transaction, "decisions", link, rows)
}

fn write_input(
    transaction: &Transaction<'_>,
    link: i64,
    path: &[u8],
    input: Option<&InputChange>,
    released: &mut Vec<Vec<u8>>,
) -> rusqlite::Result<()> {
    let mut release =
        transaction.prepare_cached("DELETE FROM input_units WHERE link = ? AND path = ? RETURNING digest")?;
    for digest in release.query_map(params![link, path], |row| row.get(0))? {
        released.push(digest?);
    }
    let Some(input) = input else {
        let mut delete = transaction.prepare_cached("DELETE FROM inputs WHERE link = ? AND path = ?")?;
        return delete.execute(params![link, path]).map(drop);
    };
    let mut insert = transaction.prepare_cached("INSERT OR REPLACE INTO inputs VALUES (?, ?, ?)")?;
    insert.execute(params![link, path, input.value.encode()])?;

    let mut hold = transaction.prepare_cached("INSERT OR IGNORE INTO input_units VALUES (?, ?, ?)")?;
    let mut is_stored = transaction.prepare_cached("SELECT 1 FROM units WHERE digest = ?")?;
    let mut store = transaction.prepare_cached("INSERT INTO units VALUES (?, ?)")?;
    for unit in &input.units {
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
    let rows = key_parts.iter().map(|(module, parts)| (module.cast_signed(), parts));
    write_by_module(transaction, "key_parts", link, rows)
}

/// `None` deletes.
fn write_by_module<'a>(
    transaction: &Transaction<'_>,
    table: &str,
    link: i64,
    rows: impl Iterator<Item = (i64, &'a Option<Box<dyn Value>>)>,
) -> rusqlite::Result<()> {
    let mut insert =
        transaction.prepare_cached(&format!("INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)"))?;
    let mut delete =
        transaction.prepare_cached(&format!("DELETE FROM {table} WHERE link = ? AND module = ?"))?;
    for (module, value) in rows {
        match value {
            Some(value) => insert.execute(params![link, module, value.encode()])?,
            None => delete.execute(params![link, module])?,
        };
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
        insert.execute(params![digest.0.to_le_bytes(), kind, build, compress(&extract.encode())])?;
    }
    Ok(())
}
