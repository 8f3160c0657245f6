//! Runs a link's backends in parallel, within its share of the machine.

use std::collections::VecDeque;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use jobserver::Acquired;
use tracing::instrument;

use super::{Performance, names};
use crate::plan::{Job, Work};
use crate::{Attempt, Distributor, Failure, Fingerprint, Runner, Stop};

/// How often a link looks whether another process has finished a backend.
const JOIN_PAUSE: Duration = Duration::from_millis(4);

/// How many backends may run at once.
#[derive(Clone)]
pub struct Slots {
    pub most: usize,
    /// Each backend beyond the first needs one of its tokens.
    pub jobserver: Option<jobserver::Client>,
    /// Gets every backend that can run elsewhere, all at once, and has limits of its own.
    pub distributor: Option<Distributor>,
}

enum Event {
    Slot(Option<Acquired>),
    Finished(Result<Option<Fingerprint>, Failure>),
    WorkerLeft,
}

/// Each job, with whether another process was found to be running it.
type Queue<'a> = Mutex<VecDeque<(&'a Job, bool)>>;

#[instrument(name = "backends", level = "debug", skip_all)]
pub fn run_backends(performance: &mut Performance<'_>, ran: &mut Vec<Fingerprint>) -> Result<(), Failure> {
    let Performance { runner, stop, ref slots, ref mut progress, .. } = *performance;
    let jobs = &runner.plan.jobs;
    if jobs.is_empty() {
        return Ok(());
    }
    if let Some(distributor) = &slots.distributor {
        progress(0, jobs.len());
        // The loop below finds these in the cache.
        ran.extend(distributor.run(runner, stop)?);
    }
    let queue: &Queue<'_> = &Mutex::new(jobs.iter().map(|job| (job, false)).collect());
    let (sender, events) = mpsc::channel();
    let further_slots = slots.most.clamp(1, jobs.len()) - 1;
    let tokens = sender.clone();
    let forward = move |token: std::io::Result<Acquired>| {
        token.map(|token| tokens.send(Event::Slot(Some(token)))).ok();
    };
    let jobserver = slots.jobserver.clone().filter(|_| further_slots > 0);
    let helper = jobserver.map(|jobserver| jobserver.into_helper_thread(forward)).transpose()?;
    sender.send(Event::Slot(None)).ok();
    for _ in 0..further_slots {
        match &helper {
            Some(helper) => helper.request_token(),
            None => drop(sender.send(Event::Slot(None))),
        }
    }

    let (mut workers, mut finished, mut outcome) = (0, 0, Ok(()));
    progress(finished, jobs.len());
    thread::scope(|scope| {
        for event in &events {
            match event {
                Event::Slot(token) => {
                    workers += 1;
                    let sender = sender.clone();
                    scope.spawn(move || {
                        work(runner, queue, stop, |result| drop(sender.send(Event::Finished(result))));
                        drop(token);
                        sender.send(Event::WorkerLeft).ok();
                    });
                }
                Event::Finished(Ok(key)) => {
                    ran.extend(key);
                    finished += 1;
                    progress(finished, jobs.len());
                }
                Event::Finished(Err(failure)) if outcome.is_ok() => outcome = Err(failure),
                Event::Finished(Err(_)) => {}
                Event::WorkerLeft if workers == 1 => break,
                Event::WorkerLeft => workers -= 1,
            }
        }
    });
    outcome
}

fn work(
    runner: &Runner,
    queue: &Queue<'_>,
    stop: &Stop,
    report: impl Fn(Result<Option<Fingerprint>, Failure>),
) {
    let queue = || queue.lock().expect("nothing panics under this lock");
    let next = || queue().pop_front();
    while let Some((job, was_busy)) = next() {
        if was_busy {
            thread::sleep(JOIN_PAUSE);
        }
        let key = runner.plan.objects[job.object].key;
        match stop.check().and_then(|()| runner.attempt(job, stop)) {
            Ok(Attempt::Busy) => queue().push_back((job, true)),
            Ok(attempt) => {
                // Another link may evict it before this one's last backend is done.
                runner.cache.pin(key, &names::object(runner, job.object));
                report(Ok((attempt == Attempt::Ran).then_some(key)));
            }
            Err(failure) => {
                // Patches are quick, and the next plan has to know of every object that they miss.
                queue().retain(|(other, _)| [job, other].iter().all(|it| matches!(it.work, Work::Patch)));
                report(Err(failure));
            }
        }
    }
}
