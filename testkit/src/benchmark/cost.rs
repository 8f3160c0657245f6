//! What a command or a daemon costs in time and memory.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use crate::{Thindb, tools};

/// The unit of times in `/proc`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// A daemon that uses no CPU for this long is idle.
const QUIET_PERIOD: Duration = Duration::from_millis(150);

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: Duration,
    pub usage: Usage,
}

#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu: Duration,
    pub peak_kib: u64,
}

/// Runs `prelude` and then the command, with both inside the timed span.
pub fn of_command(command: &Command, prelude: impl FnOnce() -> Result<()>) -> Result<Cost> {
    // A direct child would inherit this process's peak memory. GNU time is small, and adds a millisecond.
    let mut timed = Command::new("time");
    timed.args(["--format", "\n%U %S %M"]).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(directory) = command.get_current_dir() {
        timed.current_dir(directory);
    }

    let start = Instant::now();
    prelude()?;
    let output = tools::attempt(&mut timed)?;
    let wall = start.elapsed();

    let stderr = String::from_utf8_lossy(&output.stderr);
    let report: Vec<_> = stderr.lines().last().unwrap_or_default().split(' ').collect();
    let (true, [user, system, peak_kib]) = (output.status.success(), report.as_slice()) else {
        bail!("{command:?} failed:\n{stderr}");
    };
    let cpu = Duration::from_secs_f64(user.parse::<f64>()? + system.parse::<f64>()?);
    Ok(Cost { wall, usage: Usage { cpu, peak_kib: peak_kib.parse()? } })
}

impl Cost {
    /// Of two commands, one after the other.
    pub fn then(self, next: Cost) -> Cost {
        let (cpu, peak_kib) = (self.usage.cpu + next.usage.cpu, self.usage.peak_kib.max(next.usage.peak_kib));
        Cost { wall: self.wall + next.wall, usage: Usage { cpu, peak_kib } }
    }

    pub fn plus(self, other: Usage) -> Cost {
        let usage = Usage { cpu: self.usage.cpu + other.cpu, peak_kib: self.usage.peak_kib + other.peak_kib };
        Cost { usage, ..self }
    }
}

impl Usage {
    pub fn since(self, earlier: Usage) -> Usage {
        Usage { cpu: self.cpu - earlier.cpu, ..self }
    }
}

pub struct Daemon {
    pid: u64,
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.resume().ok();
    }
}

impl Daemon {
    pub fn of(thindb: &Thindb) -> Result<Daemon> {
        Ok(Daemon { pid: thindb.status()?["daemon"]["pid"].as_u64().context("no daemon is running")? })
    }

    /// Stops the process until [`Self::resume`], or until this is dropped.
    pub fn pause(&self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    pub fn resume(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_raw(self.pid as i32).context("no such process")?, signal)?)
    }

    pub fn usage_once_idle(&self) -> Result<Usage> {
        let mut earlier = self.usage()?;
        loop {
            thread::sleep(QUIET_PERIOD);
            let usage = self.usage()?;
            if usage.cpu == earlier.cpu {
                return Ok(usage);
            }
            earlier = usage;
        }
    }

    /// The last reading before `stop` ends the daemon.
    pub fn usage_until(&self, stop: impl FnOnce() -> Result<()> + Send) -> Result<Usage> {
        let mut usage = self.usage()?;
        thread::scope(|scope| {
            let stopping = scope.spawn(stop);
            while !stopping.is_finished() {
                usage = self.usage().unwrap_or(usage);
                thread::sleep(Duration::from_millis(1));
            }
            stopping.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| usage)
        })
    }

    pub fn resident_kib(&self) -> Result<u64> {
        self.memory_kib("VmRSS:")
    }

    fn usage(&self) -> Result<Usage> {
        let stat = self.read("stat")?;
        let (_, after_name) = stat.rsplit_once(") ").context("no name in the daemon's stat file")?;
        // User and system time, of the daemon and then of its children.
        let times = after_name.split(' ').skip(11).take(4);
        let ticks: u32 = times.map(str::parse::<u32>).sum::<Result<_, _>>()?;
        Ok(Usage { cpu: ticks * CLOCK_TICK, peak_kib: self.memory_kib("VmHWM:")? })
    }

    fn memory_kib(&self, field: &str) -> Result<u64> {
        let status = self.read("status")?;
        let size = status.lines().find_map(|line| line.strip_prefix(field)).context("the daemon is gone")?;
        Ok(size.trim_end_matches("kB").trim().parse()?)
    }

    fn read(&self, file: &str) -> Result<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.pid)).context("the daemon is gone")
    }
}
