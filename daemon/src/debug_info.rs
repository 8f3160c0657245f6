//! Questions about debug info.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use thindb_link::LinkedModule;

use crate::protocol::{Context, Position};
use crate::subject::Subject;

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {}

/// What an edit did to the merge, for `thindb watch`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct News {}

#[derive(Default)]
pub(crate) struct State {}

impl State {
    pub fn answer(&mut self, _: &Subject<'_>, _: &Context, question: Question) -> Result<serde_json::Value> {
        match question {}
    }

    pub fn start_watching(&mut self, _: &Subject<'_>) {}

    pub fn news(&mut self, _: &Subject<'_>) -> News {
        News {}
    }

    /// Where `module` defines the symbol with this IR name.
    pub fn definition_site(
        &mut self,
        _: &Subject<'_>,
        _module: &LinkedModule,
        _name: &[u8],
    ) -> Option<Position> {
        None
    }

    /// Where the function `caller` of `module` first calls `callee`.
    pub fn call_site(
        &mut self,
        _: &Subject<'_>,
        _module: &LinkedModule,
        _caller: &[u8],
        _callee: &[u8],
    ) -> Option<Position> {
        None
    }
}
