//! Runs backends before a link asks for them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use hashbrown::HashSet;
use thindb_backend::plan::Work;
use thindb_backend::{Attempt, Fingerprint, Plan, Runner, Stop};
use thindb_db::LinkId;

use crate::protocol::Settings;
use crate::server::note;

/// One queue for all links, so that the cap on cores holds for the daemon as a whole.
#[derive(Clone, Default)]
pub struct Ahead(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    queue: VecDeque<Task>,
    running: Vec<Task>,
    workers: usize,
    /// The families of the backends that have been started here, and have not failed or been superseded.
    started: HashSet<(LinkId, u64)>,
}

#[derive(Clone)]
struct Task {
    link: LinkId,
    runner: Arc<Runner>,
    job: usize,
    stop: Arc<Stop>,
}

impl Ahead {
    /// Empties the link's queue, and ends those of its backends that `plan` has no use for.
    pub fn supersede(&self, link: LinkId, plan: Option<&Plan>) {
        // A backend outlasts an edit that only moves its lines.
        let wanted: HashSet<u64> =
            plan.iter().flat_map(|plan| &plan.objects).map(|it| it.key.family()).collect();
        let mut state = self.state();
        state.queue.retain(|task| task.link != link);
        state.started.retain(|(owner, family)| *owner != link || wanted.contains(family));
        let superseded =
            state.running.iter().filter(|task| task.link == link && !wanted.contains(&task.key().family()));
        superseded.for_each(|task| task.stop.stop());
    }

    pub fn start(&self, link: LinkId, runner: Runner, settings: &Settings) {
        self.supersede(link, Some(&runner.plan));
        let runner = Arc::new(runner);
        // The full-LTO job is a run of the link's own command, which writes into the build folder.
        let jobs =
            runner.plan.jobs.iter().enumerate().filter(|(_, job)| !matches!(job.work, Work::Merged { .. }));
        let task =
            |(job, _)| Task { link, runner: runner.clone(), job, stop: Arc::new(Stop::in_background()) };
        let mut state = self.state();
        state.queue.extend(jobs.map(task));
        while state.workers < settings.ahead_jobs.min(state.running.len() + state.queue.len()) {
            state.workers += 1;
            let (ahead, cache, capacity) = (self.clone(), runner.cache.clone(), settings.cache_capacity);
            thread::spawn(move || {
                ahead.work();
                cache.shrink_to(capacity);
            });
        }
    }

    /// The families of the backends that have run for the link since the last call.
    pub fn take_started(&self, link: LinkId) -> HashSet<u64> {
        self.state().started.extract_if(|&(owner, _)| owner == link).map(|(_, family)| family).collect()
    }

    fn work(&self) {
        while let Some(task) = self.next() {
            // The link will meet any failure for itself, and has a terminal to report it on.
            let attempt = task.runner.attempt(&task.runner.plan.jobs[task.job], &task.stop);
            task.runner.cache.take_damage_note().into_iter().for_each(note);
            let mut state = self.state();
            state.running.retain(|running| !Arc::ptr_eq(&running.stop, &task.stop));
            if task.runs_backend() && !matches!(attempt, Ok(Attempt::Ran)) {
                state.started.remove(&(task.link, task.key().family()));
            }
        }
    }

    fn next(&self) -> Option<Task> {
        let state = &mut *self.state();
        while let Some(task) = state.queue.pop_front() {
            // A backend that outlasts a change is in the new plan too.
            if state.running.iter().all(|running| running.key().family() != task.key().family())
                && !task.runner.cache.contains(task.key())
            {
                state.started.extend(task.runs_backend().then_some((task.link, task.key().family())));
                state.running.push(task.clone());
                return Some(task);
            }
        }
        state.workers -= 1;
        None
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Task {
    fn runs_backend(&self) -> bool {
        !matches!(self.runner.plan.jobs[self.job].work, Work::Patch)
    }

    fn key(&self) -> Fingerprint {
        let plan = &self.runner.plan;
        plan.objects[plan.jobs[self.job].object].key
    }
}
