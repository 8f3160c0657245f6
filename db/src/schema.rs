//! Opens a database and brings its schema up to date.

use std::path::Path;

use rusqlite::Connection;

use crate::Error;

/// Changes nothing in a database that is newer than `migrations`.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection, Error> {
    let mut connection = Connection::open(path)?;
    let found = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    let pending = migrations.get(found..).ok_or(Error::Newer { found, known: migrations.len() })?;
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
