//! A database of every released format opens whole.
//!
//! `formats/N.sqlite.gz` was written by the last thindb whose schema had N migrations, from
//! `thindb ld -e main http.o request.o header.o -o server` on the example's bitcode. The inputs are gone, so the
//! answers can only come from the database. If this test fails, a stored type has changed without a migration.

use std::path::Path;

use crate::build::{Build, assert_says, attempt};

#[test]
fn each_format_still_answers() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/commands/formats");
    for version in 1..=thindb_migrations::MIGRATIONS.len() {
        let build = Build::empty();
        build.write(
            ".thindb/thindb.sqlite.gz",
            std::fs::read(folder.join(format!("{version}.sqlite.gz"))).unwrap(),
        );
        build.run("gzip", "--decompress .thindb/thindb.sqlite.gz");

        let answer = attempt(&mut build.thindb("why-not-imported parse_header --into http.o"));
        assert_eq!(answer.stderr, "", "format {version}");
        assert_says(&answer.stdout, &["75 instructions, limit 70"]);
        let link = &build.json("status")["links"][0];
        assert_eq!(
            (link["name"].as_str(), link["backends_run"].as_u64()),
            (Some("server"), Some(3)),
            "format {version}"
        );
    }
}
