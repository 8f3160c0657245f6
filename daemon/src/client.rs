//! Reaching the daemon, and starting it if there is none.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::Mode;
use rustix::process::umask;
use serde::Deserialize;
use serde_json::Value;

use crate::folder::Unwritable;
use crate::protocol::{Daemon, Envelope, Notification, PROTOCOL, Request, SUPERSEDED, line};
use crate::{Folder, Launch, server};

/// Makes a thindb process the daemon of the folder that it names.
const BE_DAEMON: &str = "THINDB_INTERNAL_DAEMON";
/// The exit status of a daemon that cannot write in its folder.
const CANNOT_WRITE: i32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(2);
/// An exiting daemon may have a whole link to store first.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// A daemon that dies on a request would die on it again.
const MOST_LOST_CONNECTIONS: usize = 4;
const REAPING_TIME: Duration = Duration::from_millis(50);

pub struct Client {
    folder: Folder,
    connection: Option<BufReader<UnixStream>>,
    umask: Mode,
    needs_own_build: bool,
    has_told_of_unwritable: bool,
}

enum Start {
    /// This client or another has started one.
    Tried,
    /// No daemon can run, for this reason.
    Unwritable(String),
}

#[derive(Deserialize)]
struct Incoming {
    method: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    result: Value,
    error: Option<Refused>,
}

#[derive(Deserialize)]
struct Refused {
    code: i32,
    message: String,
}

impl Client {
    pub fn new(folder: Folder) -> Self {
        // The only way to read the mask is to set it.
        let mask = umask(Mode::RWXG | Mode::RWXO);
        umask(mask);
        Self { folder, connection: None, umask: mask, needs_own_build: true, has_told_of_unwritable: false }
    }

    /// For a client that runs for days. It keeps to the documented protocol, and so need not make the daemon of
    /// another build exit in the middle of a link.
    pub fn of_any_build(folder: Folder) -> Self {
        Self { needs_own_build: false, ..Self::new(folder) }
    }

    /// Starts a daemon if none runs. Where none can, this process does the work.
    pub fn call(&mut self, request: &Request, notified: &mut dyn FnMut(Notification)) -> Result<Value> {
        self.retrying(|client| {
            if let Some(answer) = client.call_running(request, notified)? {
                return Ok(Some(answer));
            }
            let Start::Unwritable(cause) = client.start_daemon()? else { return Ok(None) };
            ensure!(!request.needs_daemon(), cause);
            if !std::mem::replace(&mut client.has_told_of_unwritable, true) {
                notified(Notification::Note(format!("{cause}; going on without a daemon")));
            }
            server::ask_without_daemon(Folder::open(client.folder.path())?, request, notified)
        })
    }

    /// Does the work in this process if no daemon runs.
    pub fn call_without_starting(
        &mut self,
        request: &Request,
        notified: &mut dyn FnMut(Notification),
    ) -> Result<Value> {
        self.retrying(|client| match client.call_running(request, notified)? {
            None => server::ask_without_daemon(Folder::open(client.folder.path())?, request, notified),
            answer => Ok(answer),
        })
    }

    /// For news that only a running daemon has a use for, whichever process that is by now.
    pub fn tell(&mut self, request: &Request, notified: &mut dyn FnMut(Notification)) {
        self.retrying(|client| client.call_running(request, notified).map(Some)).ok();
    }

    /// Returns once the process is gone. `None` if there was none.
    pub fn stop(&mut self, notified: &mut dyn FnMut(Notification)) -> Result<Option<Daemon>> {
        let daemon: Option<Daemon> =
            self.retrying(|client| match client.call_running(&Request::Stop, notified)? {
                Some(daemon) => Ok(Some(serde_json::from_value(daemon)?)),
                None => Ok(client.folder.lock()?.map(|_| None)),
            })?;
        daemon.iter().for_each(|daemon| wait_for_exit(daemon.pid));
        Ok(daemon)
    }

    /// After a [`Request::Watch`] or a [`Request::Subscribe`]. `None` once the daemon has gone.
    pub fn next_notification(&mut self) -> Option<Notification> {
        std::iter::from_fn(|| self.read_line().ok()).find_map(|line| known_notification(&line))
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Other clients may be starting or replacing the daemon at the same time.
    fn retrying<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<Option<T>>) -> Result<T> {
        let started = Instant::now();
        let mut lost_connections = 0;
        loop {
            match attempt(self) {
                Ok(Some(result)) => return Ok(result),
                Ok(None) if self.connection.is_some() => continue,
                Ok(None) => {}
                Err(error) if error.is::<LostConnection>() && lost_connections < MOST_LOST_CONNECTIONS => {
                    lost_connections += 1;
                    self.connection = None;
                }
                Err(error) => return Err(error),
            }
            ensure!(
                started.elapsed() < LONGEST_WAIT,
                "the daemon of {} does not answer",
                self.folder.path().display()
            );
            thread::sleep(RETRY_PAUSE);
            if self.folder.has_left_its_path() {
                self.folder = Folder::open(self.folder.path())?;
            }
        }
    }

    fn connect(&mut self) -> bool {
        if self.connection.is_none() {
            self.connection = UnixStream::connect(self.folder.socket()).ok().map(BufReader::new);
        }
        self.connection.is_some()
    }

    /// `None` if no daemon of this build runs.
    pub fn call_running(
        &mut self,
        request: &Request,
        notified: &mut dyn FnMut(Notification),
    ) -> Result<Option<Value>> {
        if !self.connect() {
            return Ok(None);
        }
        let lost = LostConnection(self.folder.log());
        let envelope = Envelope {
            id: Some(1.into()),
            protocol: Some(PROTOCOL),
            build: self.needs_own_build.then(build_id).transpose()?,
            log: env::var("THINDB_LOG").ok(),
            umask: Some(self.umask.bits()),
        };
        let mut stream = self.connection.as_ref().expect("it has just connected").get_ref();
        stream.write_all(&line(envelope, request)).context(lost.clone())?;
        loop {
            let line = self.read_line().context(lost.clone())?;
            return match serde_json::from_slice(&line)? {
                Incoming { method: Some(_), .. } => {
                    known_notification(&line).into_iter().for_each(&mut *notified);
                    continue;
                }
                Incoming { error: None, result, .. } => Ok(Some(result)),
                Incoming { error: Some(Refused { code: SUPERSEDED, .. }), .. } => {
                    self.connection = None;
                    Ok(None)
                }
                Incoming { error: Some(Refused { message, .. }), .. } => bail!(message),
            };
        }
    }

    fn read_line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        self.connection.as_mut().ok_or(ErrorKind::NotConnected)?.read_until(b'\n', &mut line)?;
        if line.ends_with(b"\n") { Ok(line) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    /// Does nothing while another process has the folder.
    fn start_daemon(&mut self) -> Result<Start> {
        let cannot_start = || format!("cannot start the daemon of {}", self.folder.path().display());
        if self.folder.lock().with_context(cannot_start)?.is_none() {
            return Ok(Start::Tried);
        }
        let mut command = Command::new(daemon_executable()?);
        command.env(BE_DAEMON, self.folder.path()).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().with_context(cannot_start)?;
        // An empty line when it listens, an error, or nothing if another daemon was quicker.
        let mut greeting = String::new();
        BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut greeting)?;
        if greeting == "\n" {
            self.connect();
            return Ok(Start::Tried);
        }
        let (status, complaint) = (child.wait()?, greeting.trim_end());
        match status.code() {
            Some(0) => Ok(Start::Tried),
            Some(CANNOT_WRITE) => Ok(Start::Unwritable(complaint.into())),
            _ if status.signal().is_some() => bail!(LostConnection(self.folder.log())),
            _ => bail!(if complaint.is_empty() { cannot_start() } else { complaint.into() }),
        }
    }
}

/// A later daemon may send more kinds within one version of the protocol.
fn known_notification(line: &[u8]) -> Option<Notification> {
    serde_json::from_slice(line).ok()
}

#[derive(Clone, Debug)]
struct LostConnection(PathBuf);

impl std::fmt::Display for LostConnection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the daemon ended without answering; see {}", self.0.display())
    }
}

/// Call this first in `main`. In a process that a client started as its daemon, it does not return.
pub fn run_if_spawned_as_daemon() {
    let Some(folder) = env::var_os(BE_DAEMON) else { return };
    // A build waits for all holders of its pipes, the jobserver's included.
    #[expect(unsafe_code, reason = "closing descriptors by number")]
    // SAFETY: `main` has only just begun, so nothing in this process owns a descriptor yet, and no other thread
    // reads the environment.
    unsafe {
        close_fds::close_open_fds(3, &[]);
        env::remove_var(BE_DAEMON);
    }
    rustix::process::setsid().ok();
    let result = Folder::open(Path::new(&folder)).and_then(|folder| server::run(folder, Launch::Background));
    if let Err(error) = &result {
        writeln!(io::stdout(), "{error:#}").ok();
    }
    process::exit(result.map_or_else(|error| if error.is::<Unwritable>() { CANNOT_WRITE } else { 1 }, |()| 0))
}

/// `thindb-ld` starts the `thindb` beside it, so that both mean the same daemon.
fn daemon_executable() -> Result<PathBuf> {
    let own = env::current_exe().context("cannot find thindb's own executable")?;
    Ok(Some(own.with_file_name("thindb")).filter(|sibling| sibling.is_file()).unwrap_or(own))
}

/// Differs between any two builds, released or not.
pub(crate) fn build_id() -> Result<String> {
    let file = daemon_executable()?.metadata().context("cannot find thindb's own executable")?;
    Ok(format!("{} {} {}.{}", env!("CARGO_PKG_VERSION"), file.size(), file.mtime(), file.mtime_nsec()))
}

/// The daemon is not our child. In a container nobody may reap it, so a zombie soon counts as gone.
fn wait_for_exit(pid: u32) {
    let mut last_seen_running = Instant::now();
    while let Ok(status) = fs::read_to_string(format!("/proc/{pid}/status")) {
        if !status.contains("\nState:\tZ") || !status.contains("\nThreads:\t1\n") {
            last_seen_running = Instant::now();
        } else if last_seen_running.elapsed() > REAPING_TIME {
            break;
        }
        thread::sleep(RETRY_PAUSE);
    }
}
