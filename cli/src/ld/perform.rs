//! Performs a plan in this process, with its terminal and its signals.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::thread;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use thindb_backend::{Failure, Performance, Performed, Runner, Slots, Stop};

use crate::terminal::Messages;

static INTERRUPTION: Mutex<Interruption> = Mutex::new(Interruption { running: None, signal: None });

struct Interruption {
    running: Option<Arc<Stop>>,
    signal: Option<i32>,
}

/// On a signal, it stops the tools, gives back the jobserver's tokens, deletes its files, and then dies of it.
pub fn perform(runner: Runner, slots: Slots, performed: &mut Performed) -> Result<(), Failure> {
    let stop = Arc::new(Stop::default());
    interruption().running = Some(stop.clone());
    listen();

    let mut messages = Messages::default();
    let progress = &mut |finished, total| messages.progress(&format!("{finished} of {total} backends"));
    let wants_colour = io::stderr().is_terminal();
    let outcome = Performance { runner: &runner, slots, stop: &stop, progress, wants_colour }.run(performed);
    drop((messages, runner));

    let mut interruption = interruption();
    interruption.running = None;
    interruption.signal.map_or(Ok(()), emulate_default_handler)?;
    outcome
}

/// A handler stays for good, so outside a performance, and the second time, it does what the signal would have.
fn listen() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
        thread::spawn(move || {
            for signal in &mut signals {
                let mut interruption = interruption();
                interruption.signal = Some(signal);
                match interruption.running.take() {
                    Some(stop) => stop.stop(),
                    None => drop(emulate_default_handler(signal)),
                }
            }
        });
    });
}

fn interruption() -> MutexGuard<'static, Interruption> {
    INTERRUPTION.lock().expect("nothing panics under this lock")
}
