//! Progress, notes and log lines go to the client whose request is being handled.

use std::env;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, OnceLock};

use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Registry, fmt, reload};

use super::Outbox;
use crate::protocol::Notification;

static RELAY: Mutex<Relay> = Mutex::new(Relay { client: None, wants_log: false, unsent_notes: Vec::new() });
static FILTER: OnceLock<reload::Handle<EnvFilter, Registry>> = OnceLock::new();

struct Relay {
    client: Option<Outbox>,
    wants_log: bool,
    unsent_notes: Vec<Notification>,
}

pub fn progress(text: impl FnOnce() -> String) {
    if let Some(client) = &relay().client {
        client.notify(&Notification::Progress(text()));
    }
}

/// Without a client at hand, the next one gets it.
pub fn note(text: impl Into<String>) {
    notify_client(Notification::Note(text.into()));
}

/// For a process that handles its own request.
pub(super) fn take_notes() -> Vec<Notification> {
    std::mem::take(&mut relay().unsent_notes)
}

pub fn notify_client(note: Notification) {
    let relay = &mut *relay();
    match &relay.client {
        Some(client) => drop(client.notify(&note)),
        None => relay.unsent_notes.push(note),
    }
}

pub(super) fn start_logging() {
    let (filter, handle) = reload::Layer::new(own_filter());
    let format = fmt::layer().with_writer(|| LogWriter).with_span_events(FmtSpan::CLOSE);
    tracing_subscriber::registry().with(filter).with(format.with_target(false).with_ansi(false)).init();
    FILTER.set(handle).ok();
}

/// `log` is the client's filter, which holds for as long as `work` runs.
pub(super) fn to_client<T>(client: &Outbox, log: Option<&str>, work: impl FnOnce() -> T) -> T {
    let set_filter =
        |filter: fn(&str) -> EnvFilter| FILTER.get().zip(log).map(|(handle, log)| handle.reload(filter(log)));
    let before = std::mem::replace(
        &mut *relay(),
        Relay { client: Some(client.clone()), wants_log: log.is_some(), unsent_notes: Vec::new() },
    );
    before.unsent_notes.into_iter().for_each(notify_client);
    set_filter(parse_filter);
    let result = work();
    set_filter(|_| own_filter());
    let relay = &mut *relay();
    (relay.client, relay.wants_log) = (None, false);
    result
}

fn own_filter() -> EnvFilter {
    parse_filter(&env::var("THINDB_LOG").unwrap_or_else(|_| "warn".into()))
}

/// Salsa logs every query, which buries the phases, so it has to be asked for by name.
fn parse_filter(directives: &str) -> EnvFilter {
    EnvFilter::new(format!("salsa=warn,{directives}"))
}

fn relay() -> MutexGuard<'static, Relay> {
    RELAY.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        match &*relay() {
            Relay { client: Some(client), wants_log: true, .. } => {
                client.notify(&Notification::Log(String::from_utf8_lossy(line).trim_end().to_owned()));
            }
            // The log may be on a full disk.
            _ => drop(io::stderr().write_all(line)),
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
