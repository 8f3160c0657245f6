//! Turns a link's decisions into answers.

pub mod imports;
mod lists;
pub mod liveness;
pub mod names;
mod notes;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, to_value};

use self::imports::Interest;
use crate::insight::{self, Measurements};
use crate::protocol::{Context, Notification, Question};
use crate::server::notify_client;
use crate::subject::{Analyses, Subject};
use crate::{attributes, verify};

pub fn answer(
    subject: &Subject<'_>,
    analyses: &mut Analyses,
    measurements: &Measurements,
    context: &Context,
    question: Question,
) -> Result<Value> {
    for path in subject.inputs.empty_objects() {
        notify_client(Notification::Note(format!(
            "{} is empty, so it adds nothing to the link",
            path.display()
        )));
    }
    let directory = PathBuf::from(context.directory.clone());
    let find_module = |name: &str| {
        let decisions = subject.decisions()?;
        names::find_module(subject.resolver, &directory, name).map(|rank| decisions.modules()[rank])
    };
    let mut explain = |symbol: &str, into: Option<String>, interest| {
        let into = into.as_deref().map(find_module).transpose()?;
        let guid = names::find_symbol(subject, symbol)?;
        anyhow::Ok(to_value(imports::explain(subject, &mut analyses.positions, guid, into, interest)?)?)
    };
    Ok(match question {
        Question::WhyImported { symbol, into } => explain(&symbol, into, Interest::Imports)?,
        Question::WhyNotImported { symbol, into } => explain(&symbol, into, Interest::Refusals)?,
        Question::WhyLive { symbol } => {
            to_value(liveness::explain(subject, names::find_symbol(subject, &symbol)?)?)?
        }
        Question::Imports { module } => {
            to_value(lists::imports(subject.decisions()?, find_module(&module)?))?
        }
        Question::Exports { module } => {
            to_value(lists::exports(subject.decisions()?, find_module(&module)?))?
        }
        Question::Impact { target } => {
            to_value(insight::impact(subject, &mut analyses.insight, measurements, &directory, &target)?)?
        }
        Question::HotSpots { most } => {
            to_value(insight::hot_spots(subject, &mut analyses.insight, measurements, most)?)?
        }
        Question::WhatIf { options } => to_value(insight::what_if(subject, &options)?)?,
        Question::Glance { symbol, into } => {
            let into = into.as_deref().map(find_module).transpose()?;
            to_value(insight::glance(subject, analyses, names::find_symbol(subject, &symbol)?, into)?)?
        }
        Question::Verify { lld } => to_value(verify::run(subject, lld.into())?)?,
        Question::DebugInfo(question) => analyses.debug_info.answer(subject, question)?,
        Question::Survey => to_value(crate::Survey::of_link(subject))?,
        Question::Attributes(question) => attributes::answer(subject, analyses, context, question)?,
    })
}
