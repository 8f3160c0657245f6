//! `thindb report`: one HTML page that holds its data, its style and its script.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use thindb_daemon::protocol::Request;

use crate::session::{Session, call};
use crate::terminal;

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
    // The largest part is parsed only for the first search.
    let symbols = report["symbols"].take();
    let (report, symbols) = (data_block("report", &report), data_block("symbol-data", &symbols));
    let page = format!(
        "{PAGE}<style>\n{STYLE}</style>\n{report}{symbols}<script type=\"module\">\n{SCRIPT}</script>\n"
    );
    if output == "-" {
        return terminal::print(&page);
    }
    fs::write(output, page).with_context(|| format!("cannot write {}", output.display()))?;
    terminal::print(&format!("wrote {}\n", output.display()))
}

/// Without any `<`, no name can end the block or open a comment.
fn data_block(id: &str, data: &Value) -> String {
    format!(
        "<script type=\"application/json\" id=\"{id}\">{}</script>\n",
        data.to_string().replace('<', r"\u003c")
    )
}
