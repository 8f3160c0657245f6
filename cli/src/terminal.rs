//! Output. Names and paths come from users' files, and must not be able to steer a terminal.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::{self, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressDrawTarget};
use serde_json::Value;
use thindb_daemon::protocol::Notification;

/// Also the time before the spinner first shows, so that quick answers do not flicker.
const SPINNER_STEP: Duration = Duration::from_millis(120);

pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => process::exit(0),
        result => result.context("cannot write the answer"),
    }
}

pub fn note(text: &str) {
    say(&format!("thindb: note: {text}"));
}

pub fn fail(error: &anyhow::Error, status: u8) -> ExitCode {
    say(&format!("thindb: error: {error:#}"));
    status.into()
}

fn say(text: &str) {
    let lines: Vec<String> = text.lines().map(escaped).collect();
    writeln!(io::stderr(), "{}", lines.join("\n")).ok();
}

pub fn escape_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.contains(char::is_control) => *text = escaped(text),
        Value::Array(items) => items.iter_mut().for_each(escape_strings),
        Value::Object(members) => members.values_mut().for_each(escape_strings),
        _ => {}
    }
}

pub fn escaped(text: &str) -> String {
    let escape = |character: char| {
        if character.is_control() { character.escape_default().collect() } else { character.to_string() }
    };
    text.chars().map(escape).collect()
}

/// Shows what the daemon says while it works. Dropping it clears the progress line.
#[derive(Default)]
pub struct Messages {
    spinner: Option<(ProgressBar, Sender<()>, JoinHandle<()>)>,
}

impl Messages {
    pub fn show(&mut self, notification: Notification) {
        match notification {
            Notification::Progress(text) => self.progress(&text),
            Notification::Log(line) => self.above_spinner(|| say(&line)),
            Notification::Note(text) => self.above_spinner(|| note(&text)),
            Notification::Changed(_) | Notification::Updated { .. } => {}
        }
    }

    pub fn progress(&mut self, text: &str) {
        if io::stderr().is_terminal() {
            self.spinner
                .get_or_insert_with(start_spinner)
                .0
                .set_message(format!("thindb: {}", escaped(text)));
        }
    }

    pub fn above_spinner(&self, print: impl FnOnce()) {
        match &self.spinner {
            Some((spinner, ..)) => spinner.suspend(print),
            None => print(),
        }
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        if let Some((spinner, running, thread)) = self.spinner.take() {
            drop(running);
            thread.join().ok();
            spinner.finish_and_clear();
        }
    }
}

fn start_spinner() -> (ProgressBar, Sender<()>, JoinHandle<()>) {
    let spinner = ProgressBar::new_spinner();
    spinner.set_draw_target(ProgressDrawTarget::hidden());
    let (running, stopped) = mpsc::channel();
    let shown = spinner.clone();
    let thread = thread::spawn(move || {
        while stopped.recv_timeout(SPINNER_STEP) == Err(RecvTimeoutError::Timeout) {
            if shown.is_hidden() {
                shown.set_draw_target(ProgressDrawTarget::stderr());
            }
            shown.tick();
        }
    });
    (spinner, running, thread)
}
