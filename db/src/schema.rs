//! Opens a database and brings its schema up to date.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::Error;

/// Changes nothing in a database that is newer than `migrations`.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection, Error> {
    if path.exists() {
        // Even a connection that only reads would fold the log into the database.
        version(&open_untouched(path)?, migrations)?;
    }
    // SQLite would settle for reading.
    File::options().write(true).create(true).truncate(false).mode(0o644).open(path)?;
    migrate(Connection::open(path)?, migrations)
}

/// `None` unless the database is up to date.
pub fn open_read_only(path: &Path, migrations: &[&str]) -> Result<Option<Connection>, Error> {
    let Some(connection) = path.exists().then(|| open_untouched(path)).transpose()? else { return Ok(None) };
    Ok((version(&connection, migrations)? == migrations.len()).then_some(connection))
}

/// Writes no file, so it works on a full or read-only disk. Nobody else may have the database open.
fn open_untouched(path: &Path) -> Result<Connection, Error> {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    // An immutable database ignores its log. An exclusive connection keeps the log's index in memory.
    let mode = if Path::new(&log).exists() { "vfs=unix-none" } else { "immutable=1" };
    let uri = format!("file:{}?{mode}", percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(connection)
}

fn version(connection: &Connection, migrations: &[&str]) -> Result<usize, Error> {
    let found = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    if found <= migrations.len() { Ok(found) } else { Err(Error::Newer { found, known: migrations.len() }) }
}

pub fn migrate(mut connection: Connection, migrations: &[&str]) -> Result<Connection, Error> {
    let found = version(&connection, migrations)?;
    let pending = &migrations[found..];
    if found == 0 {
        // Nothing can be lost from an empty database, and syncing it would slow down the first link.
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA page_size = 16384")?;
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216")?;
    if !pending.is_empty() {
        let transaction = connection.transaction()?;
        pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
        transaction.commit()?;
    }
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    // One save takes more statements than the default.
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')";
    const SECOND: &str = "ALTER TABLE notes ADD COLUMN author DEFAULT 'nobody'";

    #[test]
    fn an_older_database_keeps_its_rows() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        open(&path, &[FIRST]).unwrap();
        let connection = open(&path, &[FIRST, SECOND]).unwrap();
        let rows: String =
            connection.query_one("SELECT text || ' by ' || author FROM notes", [], |row| row.get(0)).unwrap();
        assert_eq!(rows, "kept by nobody");
    }

    #[test]
    fn a_failing_migration_leaves_the_old_version() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        open(&path, &[FIRST]).unwrap();
        assert!(open(&path, &[FIRST, SECOND, "not SQL"]).is_err());
        assert!(open(&path, &[FIRST]).unwrap().prepare("SELECT author FROM notes").is_err());
    }

    #[test]
    fn a_newer_database_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        open(&path, &[FIRST, SECOND]).unwrap();
        let before = std::fs::read(&path).unwrap();
        assert!(matches!(open(&path, &[FIRST]), Err(Error::Newer { found: 2, known: 1 })));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
