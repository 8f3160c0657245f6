//! Questions about attributes. No function body is read until one is asked, or a link is told to use the facts.

mod answers;
mod function;
mod overview;
mod phrases;
mod positions;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use thindb_queries::attributes::{Attributes, LocalFacts};

pub use self::answers::*;
use crate::protocol::Context;
use crate::subject::{Analyses, Subject};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// The result is a [`FunctionAnswer`].
    Function { symbol: String },
    /// The result is an [`Overview`].
    Overview,
    /// The result is a [`Listing`].
    Everything,
}

#[derive(Default)]
pub(crate) struct State(Option<Attributes>);

impl State {
    pub fn up_to_date(&mut self, subject: &Subject<'_>) -> Result<&mut Attributes> {
        let attributes = self.0.get_or_insert_default();
        let read = |edited: &[&_]| subject.extract("function bodies", edited, LocalFacts::read);
        attributes.update(subject.resolver.modules(), read)?;
        Ok(attributes)
    }
}

pub(crate) fn answer(
    subject: &Subject<'_>,
    analyses: &mut Analyses,
    _: &Context,
    question: Question,
) -> Result<Value> {
    let attributes = analyses.attributes.up_to_date(subject)?;
    Ok(match question {
        Question::Function { symbol } => to_value(function::answer(subject, attributes, &symbol)?)?,
        Question::Overview => to_value(overview::overview(subject, attributes))?,
        Question::Everything => to_value(function::listing(subject, attributes))?,
    })
}
