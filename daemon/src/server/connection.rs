//! Each client has a thread that reads and one that writes, so that none can stall the daemon.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use super::{Event, calls};
use crate::protocol::{Notification, Outcome, line};

const DRAIN_TIME: Duration = Duration::from_secs(1);
/// A client that leaves so much unread, behind the message that it is reading, is cut off.
const MOST_UNREAD_BYTES: usize = 16 << 20;
/// Room for a link of a million inputs.
const LONGEST_CALL_BYTES: u64 = 256 << 20;
/// For when the process has no descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// Sends to one client.
#[derive(Clone)]
pub struct Outbox {
    queue: Sender<Outgoing>,
    connection: Arc<Connection>,
}

struct Connection {
    stream: UnixStream,
    queued_bytes: AtomicUsize,
    has_ended: AtomicBool,
}

enum Outgoing {
    Line(Vec<u8>),
    Drained(Sender<()>),
}

impl Outbox {
    /// Returns false once the client is gone.
    pub fn notify(&self, notification: &Notification) -> bool {
        self.send(line(notification, ()))
    }

    pub fn is_connected(&self) -> bool {
        !self.connection.has_ended.load(Ordering::Relaxed)
    }

    pub(super) fn reply(&self, id: Option<serde_json::Value>, outcome: Outcome) {
        if let Some(id) = id {
            self.send(line(serde_json::json!({ "id": id }), outcome));
        }
    }

    fn send(&self, line: Vec<u8>) -> bool {
        if self.connection.queued_bytes.fetch_add(line.len(), Ordering::Relaxed) > MOST_UNREAD_BYTES {
            self.connection.stream.shutdown(Shutdown::Both).ok();
            return false;
        }
        self.queue.send(Outgoing::Line(line)).is_ok()
    }

    /// Waits until everything is sent, unless the client does not read.
    pub(super) fn drain(&self) {
        let (sender, drained) = mpsc::channel();
        self.queue.send(Outgoing::Drained(sender)).ok();
        drained.recv_timeout(DRAIN_TIME).ok();
    }
}

pub(super) fn accept(listener: &UnixListener, events: &Sender<Event>) {
    for stream in listener.incoming().filter_map(|it| it.inspect_err(|_| thread::sleep(ACCEPT_PAUSE)).ok()) {
        // The socket's mode keeps others out too, but only from a moment after it appears.
        let peer = rustix::net::sockopt::socket_peercred(&stream);
        if peer.is_ok_and(|peer| peer.uid == rustix::process::geteuid()) {
            let events = events.clone();
            thread::spawn(move || {
                events.send(Event::Connected).ok();
                serve(stream, &events);
                events.send(Event::Disconnected).ok();
            });
        }
    }
}

fn serve(stream: UnixStream, events: &Sender<Event>) {
    let connection = Arc::new(Connection { stream, queued_bytes: 0.into(), has_ended: false.into() });
    let ((queue, outgoing), writer) = (mpsc::channel(), connection.clone());
    thread::spawn(move || {
        outgoing.into_iter().try_for_each(|message| match message {
            Outgoing::Line(line) => {
                writer.queued_bytes.fetch_sub(line.len(), Ordering::Relaxed);
                (&writer.stream).write_all(&line).ok()
            }
            Outgoing::Drained(done) => done.send(()).ok(),
        })
    });
    let outbox = Outbox { queue, connection: connection.clone() };
    let mut reader = BufReader::with_capacity(1 << 16, &connection.stream);
    loop {
        let mut line = Vec::new();
        let length = reader.by_ref().take(LONGEST_CALL_BYTES).read_until(b'\n', &mut line).unwrap_or(0);
        if length == 0 || length as u64 == LONGEST_CALL_BYTES {
            break;
        }
        let ((envelope, request), (turn, handled)) = (calls::parse(&line), mpsc::channel());
        events.send(Event::Call(envelope, request, outbox.clone(), turn)).ok();
        // One call at a time, or a client could queue any number ahead of the others.
        handled.recv().ok();
    }
    connection.has_ended.store(true, Ordering::Relaxed);
}
