//! Each client has a thread that reads and one that writes, so that none can stall the daemon.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use super::{Event, calls};
use crate::protocol::{Notification, Outcome, line};

const DRAIN_TIME: Duration = Duration::from_secs(1);

/// Sends to one client.
#[derive(Clone)]
pub struct Outbox(Sender<Outgoing>);

enum Outgoing {
    Line(Vec<u8>),
    Drained(Sender<()>),
}

impl Outbox {
    /// Returns false once the client is gone.
    pub fn notify(&self, notification: &Notification) -> bool {
        self.0.send(Outgoing::Line(line(notification, ()))).is_ok()
    }

    pub(super) fn reply(&self, id: Option<serde_json::Value>, outcome: Outcome) {
        if let Some(id) = id {
            self.0.send(Outgoing::Line(line(serde_json::json!({ "id": id }), outcome))).ok();
        }
    }

    /// Waits until everything is sent, unless the client does not read.
    pub(super) fn drain(&self) {
        let (sender, drained) = mpsc::channel();
        self.0.send(Outgoing::Drained(sender)).ok();
        drained.recv_timeout(DRAIN_TIME).ok();
    }
}

pub(super) fn accept(listener: &UnixListener, events: &Sender<Event>) {
    for stream in listener.incoming().flatten() {
        // The socket's mode keeps others out too, but only from a moment after it appears.
        let peer = rustix::net::sockopt::socket_peercred(&stream);
        if peer.is_ok_and(|peer| peer.uid == rustix::process::geteuid()) {
            let events = events.clone();
            thread::spawn(move || {
                events.send(Event::Connected).ok();
                serve(&stream, &events);
                events.send(Event::Disconnected).ok();
            });
        }
    }
}

fn serve(stream: &UnixStream, events: &Sender<Event>) {
    let Ok(mut writer) = stream.try_clone() else { return };
    let (sender, outgoing) = mpsc::channel();
    thread::spawn(move || {
        outgoing.into_iter().try_for_each(|message| match message {
            Outgoing::Line(line) => writer.write_all(&line).ok(),
            Outgoing::Drained(done) => done.send(()).ok(),
        })
    });
    let outbox = Outbox(sender);
    for line in BufReader::with_capacity(1 << 16, stream).split(b'\n').map_while(Result::ok) {
        let (envelope, request) = calls::parse(&line);
        events.send(Event::Call(envelope, request, outbox.clone())).ok();
    }
}
