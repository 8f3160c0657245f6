//! Child processes that can be stopped, and never outlive their parent.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Context;
use bstr::ByteSlice;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use wait4::{ResUse, Wait4};

use crate::Failure;

/// Low, yet high enough that a link that waits for such a process is not starved by other work.
pub const BACKGROUND_NICENESS: i32 = 10;
/// Well below the least that Linux allows for a command line.
const MOST_ARGUMENT_BYTES: usize = 1 << 16;

/// Ends the processes that were started through it, and refuses further ones.
#[derive(Default)]
pub struct Stop {
    state: Mutex<State>,
    is_background: bool,
}

#[derive(Default)]
struct State {
    is_stopped: bool,
    children: Vec<Pid>,
}

pub(crate) struct Exit {
    pub status: ExitStatus,
    pub stderr: Vec<u8>,
    pub cpu: Duration,
}

impl Stop {
    /// Its processes run at low priority.
    pub fn in_background() -> Self {
        Self { is_background: true, ..Self::default() }
    }

    pub fn stop(&self) {
        let mut state = self.state();
        state.is_stopped = true;
        for &child in &state.children {
            process::kill_process_group(child, Signal::TERM).ok();
        }
    }

    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.state().is_stopped { Err(Failure::Stopped) } else { Ok(()) }
    }

    pub(crate) fn run(&self, command: &mut Command) -> Result<Exit, Failure> {
        self.check()?;
        let is_background = self.is_background;
        #[expect(unsafe_code, reason = "these settings have to be made in the child")]
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(move || {
                if is_background {
                    process::nice(BACKGROUND_NICENESS).ok();
                }
                Ok(process::set_parent_process_death_signal(Some(Signal::TERM))?)
            });
        }
        // In a group of its own, a wrapper script ends together with the tool that it has started.
        let child = command.process_group(0).stdin(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let pid = Pid::from_child(&child);
        self.state().children.push(pid);
        if self.check().is_err() {
            self.stop();
        }
        let mut stderr = Vec::new();
        let read = child.stderr.take().expect("it is piped").read_to_end(&mut stderr);
        // It is reaped only once it is off the list, so that its id cannot go to another process.
        process::waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).ok();
        self.state().children.retain(|&child| child != pid);
        let ResUse { status, rusage } = child.wait4().and_then(|usage| read.map(|_| usage))?;
        self.check().map(|()| Exit { status, stderr, cpu: rusage.utime + rusage.stime })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

/// Gives lld its arguments, through `response_file` if they are many.
pub fn pass_arguments(lld: &mut Command, arguments: &[OsString], response_file: &Path) -> io::Result<()> {
    if arguments.iter().map(|argument| argument.len() + size_of::<usize>()).sum::<usize>()
        < MOST_ARGUMENT_BYTES
    {
        lld.args(arguments);
        return Ok(());
    }
    // lld drops an empty word, but ends one at a zero.
    let words = arguments.iter().map(|it| if it.is_empty() { b"\0" } else { it.as_bytes() });
    let escaped = words.map(|word| word.replace("\\", "\\\\").replace("\"", "\\\""));
    let lines: Vec<Vec<u8>> = escaped.map(|argument| [b"\"", &argument[..], b"\"\n"].concat()).collect();
    let mut argument = OsString::from("@");
    argument.push(response_file);
    lld.arg(argument);
    fs::write(response_file, lines.concat())
}
