//! What an analysis takes from a module's bitcode. The database keeps it under the module's digest.

use serde::Serialize;
use serde::de::DeserializeOwned;
use thindb_backend::plan::Scan;
use thindb_bitcode::Error;
use thindb_queries::attributes::LocalFacts;
use thindb_queries::debug_info::{ModuleCode, ModuleTypes, Outline};

pub trait Extract: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Names it in the database, and in progress messages.
    const KIND: &str;
    const READ: fn(&[u8]) -> Result<Self, Error>;
}

impl Extract for Scan {
    const KIND: &str = "contents";
    const READ: fn(&[u8]) -> Result<Self, Error> = Self::of;
}

impl Extract for LocalFacts {
    const KIND: &str = "function bodies";
    const READ: fn(&[u8]) -> Result<Self, Error> = Self::read;
}

impl Extract for ModuleTypes {
    const KIND: &str = "debug types";
    const READ: fn(&[u8]) -> Result<Self, Error> = Self::read;
}

impl Extract for ModuleCode {
    const KIND: &str = "subprograms";
    const READ: fn(&[u8]) -> Result<Self, Error> = Self::read;
}

impl Extract for Outline {
    const KIND: &str = "source outlines";
    const READ: fn(&[u8]) -> Result<Self, Error> = Self::read;
}
