//! How one daemon's memory and database grow over a long run of edits.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::contest::Contest;
use super::cost::Daemon;
use super::table::{median_cost, time};
use crate::Thindb;
use crate::synthetic::{Layout, SyntheticLink, Workbench};

const ROWS: usize = 10;

pub struct Endurance<'a> {
    pub thindb: PathBuf,
    pub work: &'a Path,
    pub link: SyntheticLink,
    pub edits: usize,
}

impl Endurance<'_> {
    /// Writes a Markdown table, and compares with lld at each row. Returns the database's size at each.
    pub fn run(self, table: &mut impl Write) -> Result<Vec<u64>> {
        fs::create_dir_all(self.work)?;
        let scratch = tempfile::tempdir_in(self.work)?;
        let mut bench =
            Workbench::new(self.link, Layout::Objects, self.work, &scratch.path().join("inputs"))?;
        let thindb = Thindb { binary: self.thindb, database: scratch.path().join("database") };
        let contest = Contest::index_only(thindb, &bench.links(), scratch.path(), true);
        contest.link(None)?;
        let daemon = Daemon::of(&contest.thindb)?;

        writeln!(
            table,
            "| Edits | Median link | Daemon's memory | Database | Its log |\n|{}",
            "--:|".repeat(5)
        )?;
        let mut sizes = Vec::new();
        for row in 1..=ROWS {
            let edits = bench.edit_in_turn(self.edits / ROWS)?;
            let costs = edits.into_iter().map(|edit| contest.link(Some(edit))).collect::<Result<_>>()?;
            let median = median_cost(costs).context("there are fewer edits than rows")?;
            contest.beside_lld(median)?;
            daemon.usage_once_idle()?;
            let log = fs::metadata(contest.thindb.database.join("thindb.sqlite-wal"))?.len();
            // The file's size would leave out the pages that are still in the log.
            let database = rusqlite::Connection::open(contest.thindb.database.join("thindb.sqlite"))?;
            let pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
            let stored = database.query_one(pages, [], |row| row.get::<_, i64>(0))?.cast_unsigned();
            let bytes = [daemon.resident_kib()? << 10, stored, log];
            let figures = bytes.map(|bytes| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)));
            writeln!(
                table,
                "| {} | {} | {} |",
                row * self.edits / ROWS,
                time(median.wall),
                figures.join(" | ")
            )?;
            sizes.push(bytes[1]);
        }
        Ok(sizes)
    }
}
