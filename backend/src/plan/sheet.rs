//! The bulky part of a job, which goes from planner to runner in a file.

use std::fs;
use std::path::Path;

use anyhow::Result;
use bincode::config::legacy;
use serde::{Deserialize, Serialize};

use super::{Form, files};
use crate::Fingerprint;
use crate::rebase::Truth;

#[derive(Serialize, Deserialize)]
pub(crate) struct Sheet {
    /// For each of the job's inputs.
    pub forms: Vec<Form>,
    pub index: Vec<u8>,
    pub truth: Truth,
}

impl Sheet {
    pub fn save(&self, scratch: &Path, key: Fingerprint) -> Result<()> {
        Ok(fs::write(files::sheet(scratch, key), bincode::serde::encode_to_vec(self, legacy())?)?)
    }

    pub fn load(scratch: &Path, key: Fingerprint) -> Result<Self> {
        Ok(bincode::serde::decode_from_slice(&fs::read(files::sheet(scratch, key))?, legacy())?.0)
    }
}
