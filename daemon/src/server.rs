//! The daemon's life: it takes the lock, serves one event at a time, and leaves when it is not needed.

mod calls;
mod connection;
mod relay;
mod watcher;

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use anyhow::{Context, Result, anyhow};
use rustix::fs::Mode;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

pub use self::connection::Outbox;
pub use self::relay::{note, notify_client, progress};
use self::watcher::Watcher;
use crate::client::build_id;
use crate::folder::Unwritable;
use crate::protocol::{COULD_NOT_ANSWER, Daemon, Envelope, Notification, Outcome, Request, SUPERSEDED};
use crate::workspace::Workspace;
use crate::{Folder, inputs};

const DEFAULT_IDLE_TIME: Duration = Duration::from_secs(60 * 60);
/// A link leaves memory once it has been unused for this part of the idle time.
const UNLOAD_DIVISOR: u32 = 4;
/// How often the daemon checks that its folder and the watched ones are still there.
const TICK: Duration = Duration::from_millis(250);
/// File events are handled once they pause for this long, or have gone on for the longer time.
const QUIET_TIME: Duration = Duration::from_millis(20);
const LONGEST_BATCH: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    Foreground,
    /// Started by a client, which waits for a line on standard output.
    Background,
}

enum Event {
    Connected,
    Disconnected,
    /// The request is an error if it could not be understood. Dropping the sender lets the next one in.
    Call(Envelope, Result<Request, Outcome>, Outbox, Sender<()>),
    Files(notify::Result<notify::Event>),
    Rescan,
    Signal,
}

/// Serves until it is time to exit, and then ends the process. Returns if another daemon has the folder.
pub fn run(folder: Folder, launch: Launch) -> Result<()> {
    let Some(lock) = folder.lock().context(Unwritable::of(&folder))? else { return Ok(()) };
    inputs::hold_many_files();
    let idle_time = match env::var("THINDB_IDLE_SECONDS") {
        Ok(seconds) => {
            Duration::from_secs(seconds.parse().context("THINDB_IDLE_SECONDS must be a whole number")?)
        }
        Err(_) => DEFAULT_IDLE_TIME,
    };
    if launch == Launch::Background {
        rustix::stdio::dup2_stderr(File::create(folder.log()).context(Unwritable::of(&folder))?)?;
    }
    relay::start_logging();
    let build = build_id()?;
    let workspace = Workspace::open(folder, &build, Some(Daemon { pid: process::id() }))?;

    let socket = workspace.shared.folder.socket();
    fs::remove_file(&socket).ok();
    let listener = UnixListener::bind(&socket).context(Unwritable::of(&workspace.shared.folder))?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
    let (sender, events) = mpsc::channel();
    let watcher = Watcher::new(sender.clone());
    let (mut signals, signalled) = (Signals::new([SIGINT, SIGTERM])?, sender.clone());
    thread::spawn(move || signals.forever().try_for_each(|_| signalled.send(Event::Signal).ok()));
    thread::spawn(move || connection::accept(&listener, &sender));
    if launch == Launch::Background {
        // The client may be gone, and the next one will want the daemon all the same.
        writeln!(std::io::stdout()).ok();
    }
    Server { workspace, watcher, lock, build, connections: 0, last_request: Instant::now() }
        .serve(&events, idle_time)
}

/// Handles one request in this process. `None` if a daemon has the folder.
pub fn ask_without_daemon(
    folder: Folder,
    request: &Request,
    notified: &mut dyn FnMut(Notification),
) -> Result<Option<serde_json::Value>> {
    let Some(lock) = folder.lock()? else { return Ok(None) };
    let answer = Workspace::open(folder, &build_id()?, None).and_then(|mut workspace| {
        let answer = workspace.handle(request.clone(), None);
        workspace.save();
        answer
    });
    // Printing can block.
    drop(lock);
    relay::take_notes().into_iter().for_each(notified);
    answer.map(Some)
}

struct Server {
    workspace: Workspace,
    watcher: Watcher,
    lock: File,
    build: String,
    connections: usize,
    last_request: Instant,
}

impl Server {
    fn serve(mut self, events: &Receiver<Event>, idle_time: Duration) -> ! {
        let mut next_tick = Instant::now() + TICK;
        // When the first and the latest event of the pending batch came.
        let mut batch: Option<(Instant, Instant)> = None;
        loop {
            let due = batch.map(|(first, latest)| (latest + QUIET_TIME).min(first + LONGEST_BATCH));
            let wait =
                due.map_or(next_tick, |due| due.min(next_tick)).saturating_duration_since(Instant::now());
            let mut has_changes = false;
            match events.recv_timeout(wait) {
                Ok(Event::Connected) => self.connections += 1,
                Ok(Event::Disconnected) => {
                    self.connections -= 1;
                    self.last_request = Instant::now();
                }
                Ok(Event::Call(envelope, request, outbox, _turn)) => self.call(envelope, request, &outbox),
                Ok(Event::Files(event)) => has_changes = self.watcher.is_relevant(event),
                Ok(Event::Rescan) => has_changes = true,
                Ok(Event::Signal) => self.stop(),
                Err(_) => {}
            }
            let now = Instant::now();
            if now >= next_tick {
                next_tick = now + TICK;
                self.leave_if_homeless();
                if self.connections == 0 && now - self.last_request >= idle_time {
                    self.stop();
                }
                if self.guarded(|it| it.unload_unused(idle_time / UNLOAD_DIVISOR)).unwrap_or(true) {
                    self.watcher.set_outdated();
                    self.tidy_up();
                }
                self.guarded(Workspace::follow_reading).ok();
                has_changes |= self.watcher.check();
            }
            if due.is_some_and(|due| now >= due) {
                batch = None;
                self.leave_if_homeless();
                self.guarded(Workspace::refresh_all).ok();
                self.watcher.pace_polling(now.elapsed());
                self.tidy_up();
            }
            if has_changes {
                batch = Some((batch.map_or(now, |(first, _)| first), now));
            }
        }
    }

    fn call(&mut self, envelope: Envelope, request: Result<Request, Outcome>, outbox: &Outbox) {
        self.leave_if_homeless();
        let is_stop = matches!(request, Ok(Request::Stop));
        if !is_stop && envelope.build.as_ref().is_some_and(|build| *build != self.build) {
            let message = "the daemon is another build of thindb, and is exiting".to_owned();
            self.exit(Some((outbox, envelope, Outcome::Error { code: SUPERSEDED, message })));
        }
        if let Some(mask) = envelope.umask {
            rustix::process::umask(Mode::from_bits_truncate(mask));
        }
        let outcome = request.map_or_else(std::convert::identity, |request| {
            let handle = || self.guarded(|workspace| workspace.handle(request, Some(outbox)))?;
            match relay::to_client(outbox, envelope.log.as_deref(), handle) {
                Ok(result) => Outcome::Result(result),
                Err(error) => Outcome::Error { code: COULD_NOT_ANSWER, message: format!("{error:#}") },
            }
        });
        if is_stop {
            self.exit(Some((outbox, envelope, outcome)));
        }
        outbox.reply(envelope.id, outcome);
        self.tidy_up();
    }

    fn stop(&mut self) -> ! {
        self.leave_if_homeless();
        self.guarded(|workspace| workspace.handle(Request::Stop, None)).ok();
        self.exit(None)
    }

    /// The work that no answer has to wait for.
    fn tidy_up(&mut self) {
        self.workspace.save();
        if self.watcher.follow(self.workspace.loaded.values_mut()) {
            // Files may have changed before their folders were watched.
            self.watcher.ask_for_rescan();
        }
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut Workspace) -> T) -> Result<T> {
        panic::catch_unwind(AssertUnwindSafe(|| work(&mut self.workspace))).map_err(|_| {
            self.workspace.unload_all();
            anyhow!("thindb has a bug; {} has the details", self.workspace.shared.folder.log().display())
        })
    }

    /// Touches nothing, since the path may belong to a new daemon by now. Waiting clients try again.
    fn leave_if_homeless(&self) {
        if !self.workspace.shared.folder.still_holds(&self.lock) {
            tracing::info!("the folder is gone");
            process::exit(0);
        }
    }

    /// The links are left to the kernel, which frees them much faster than their destructors would.
    fn exit(&mut self, last_reply: Option<(&Outbox, Envelope, Outcome)>) -> ! {
        fs::remove_file(self.workspace.shared.folder.socket()).ok();
        self.workspace.save();
        self.workspace.shared.store.close();
        if let Some((outbox, envelope, outcome)) = last_reply {
            outbox.reply(envelope.id, outcome);
            outbox.drain();
        }
        process::exit(0)
    }
}
