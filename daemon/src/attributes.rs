//! Questions about attributes.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::protocol::Context;
use crate::subject::Subject;

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {}

#[derive(Default)]
pub(crate) struct State {}

/// `debug_info` knows source positions.
pub(crate) fn answer(
    _: &Subject<'_>,
    analyses: &mut crate::subject::Analyses,
    _: &Context,
    question: Question,
) -> Result<serde_json::Value> {
    let State {} = analyses.attributes;
    match question {}
}
