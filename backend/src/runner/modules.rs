//! The bitcode that a plan's backends read. Many import from the same few modules, so those stay open.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self_cell::self_cell;
use thindb_bitcode::rewrite::{Marks, Source};

use crate::plan::{Form, Work, files};
use crate::{Bytes, Failure, Plan};

/// Of bitcode. What is read from it takes about as much again.
const MOST_OPEN_BYTES: usize = 64 << 20;

pub struct Modules {
    /// By position in [`Plan::bitcode`].
    modules: Vec<Mutex<Module>>,
    open_bytes: AtomicUsize,
}

struct Module {
    original: Bytes,
    /// Where its bytes are safe from the compiler.
    copy: PathBuf,
    is_copied: bool,
    /// The jobs that have yet to read it.
    readers: usize,
    open: Option<Arc<Open>>,
}

self_cell!(
    struct Open {
        owner: Vec<u8>,
        #[covariant]
        dependent: Source,
    }
);

impl Modules {
    pub fn new(plan: &Plan, scratch: &Path) -> Self {
        let module = |(position, original): (usize, &Bytes)| Module {
            original: original.clone(),
            copy: scratch.join(files::module(position)),
            is_copied: false,
            readers: 0,
            open: None,
        };
        let mut modules: Vec<Module> = plan.bitcode.iter().enumerate().map(module).collect();
        for job in &plan.jobs {
            let Work::Thin { inputs, .. } = &job.work else { continue };
            inputs.iter().for_each(|&input| modules[input].readers += 1);
        }
        Self { modules: modules.into_iter().map(Mutex::new).collect(), open_bytes: AtomicUsize::new(0) }
    }

    pub fn copy(&self, input: usize) -> Result<(), Failure> {
        self.lock(input).ensure_copy()
    }

    pub fn rewrite(&self, input: usize, form: &Form, marks: &mut Marks) -> Result<Vec<u8>, Failure> {
        let rewritten = match form {
            Form::Original => return self.lock(input).read(),
            Form::Whole => self.open(input)?.borrow_dependent().whole(marks),
            Form::Slice(selection) => self.open(input)?.borrow_dependent().slice(selection, marks),
        };
        Ok(rewritten.map_err(anyhow::Error::new)?)
    }

    fn open(&self, input: usize) -> Result<Arc<Open>, Failure> {
        let mut module = self.lock(input);
        let open = match module.open.take() {
            Some(open) => {
                self.open_bytes.fetch_sub(open.borrow_owner().len(), Ordering::Relaxed);
                open
            }
            None => {
                Arc::new(Open::try_new(module.read()?, |it| Source::open(it)).map_err(anyhow::Error::new)?)
            }
        };
        module.readers = module.readers.saturating_sub(1);
        let add = |held: usize| Some(held + open.borrow_owner().len()).filter(|&sum| sum <= MOST_OPEN_BYTES);
        if module.readers > 0 && self.open_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
        {
            module.open = Some(open.clone());
        }
        Ok(open)
    }

    fn lock(&self, input: usize) -> MutexGuard<'_, Module> {
        self.modules[input].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Module {
    fn ensure_copy(&mut self) -> Result<(), Failure> {
        if !self.is_copied {
            fs::write(&self.copy, self.original.read()?)?;
            self.is_copied = true;
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Vec<u8>, Failure> {
        self.ensure_copy()?;
        Ok(fs::read(&self.copy)?)
    }
}
