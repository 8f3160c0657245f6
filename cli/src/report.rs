//! `thindb report`: one HTML page that holds its data, its style and its script.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use thindb_daemon::protocol::Request;

use crate::session::{Session, call};
use crate::terminal;

pub const DEFAULT_FILE: &str = "thindb-report.html";
const COMPRESSION_LEVEL: u32 = 4;
const PAGE: &str = include_str!("report/page.html");
const STYLE: &str = include_str!("report/page.css");
const SCRIPT: &str = concat!(
    include_str!("report/elements.js"),
    include_str!("report/graph.js"),
    include_str!("report/sections.js"),
    include_str!("report/page.js"),
);

pub fn run(session: &Session, output: &Path) -> Result<()> {
    let mut report = call(&mut session.client()?, &Request::Overview { context: session.context() })?;
    if session.options.json {
        return terminal::print(&format!("{report}\n"));
    }
    // Nearly all of a large report is symbols. The page unpacks them for the first search.
    let symbols = data_block("symbol-data", &packed(&report["symbols"].take())?);
    // Without any `<`, no name can end the block or open a comment.
    let report = data_block("report", &report.to_string().replace('<', r"\u003c"));
    let page = format!(
        "{PAGE}<style>\n{STYLE}</style>\n{report}{symbols}<script type=\"module\">\n{SCRIPT}</script>\n"
    );
    if output == "-" {
        return terminal::print(&page);
    }
    // A checkout can foresee this name, and make it lead to any of the user's files.
    ensure!(
        output != DEFAULT_FILE || !output.is_symlink(),
        "{DEFAULT_FILE} is a symbolic link; delete it, or name another file with -o"
    );
    fs::write(output, page).with_context(|| format!("cannot write {}", output.display()))?;
    terminal::print(&format!("wrote {}\n", output.display()))
}

fn data_block(id: &str, data: &str) -> String {
    format!("<script type=\"text/plain\" id=\"{id}\">{data}</script>\n")
}

fn packed(data: &Value) -> Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(COMPRESSION_LEVEL));
    encoder.write_all(data.to_string().as_bytes())?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}
