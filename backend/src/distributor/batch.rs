//! The JSON file that a DTLTO distributor is given.

use std::iter;

use serde::{Deserialize, Serialize};

/// Each command runs in the distributor's working directory, as [`Common::args`] and then its own.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub common: Common,
    pub jobs: Vec<Compilation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Common {
    pub linker_output: String,
    /// The compiler comes first.
    pub args: Vec<String>,
    pub inputs: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Compilation {
    pub args: Vec<String>,
    /// The module comes first, and its index second.
    pub inputs: Vec<String>,
    /// The object comes first.
    pub outputs: Vec<String>,
}

impl Batch {
    /// Adds to `common` the arguments that all the compilations start with.
    pub(super) fn new(mut common: Common, mut jobs: Vec<Compilation>) -> Self {
        if let Some(first) = jobs.first() {
            let shared_with = |job: &Compilation| {
                let names_own_file = |argument: &str| job.inputs.iter().any(|it| argument.ends_with(it));
                iter::zip(&first.args, &job.args).take_while(|(a, b)| a == b && !names_own_file(a)).count()
            };
            let shared = jobs.iter().map(shared_with).min().unwrap_or_default();
            common.args.extend_from_slice(&first.args[..shared]);
            jobs.iter_mut().for_each(|job| drop(job.args.drain(..shared)));
        }
        Self { common, jobs }
    }
}
