//! Questions about attributes. No function body is read until one is asked, or a link is told to use the facts.

mod answers;
mod function;
mod overview;
mod phrases;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use thindb_link::ThinLinkSettings;
use thindb_queries::attributes::Attributes;
use thindb_queries::{Imports, ThinLink};

pub use self::answers::*;
pub(crate) use self::function::sourced_facts;
use crate::protocol::Context;
use crate::subject::{Analyses, Subject};

#[derive(Clone, Debug, Serialize, Deserialize)]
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
pub(crate) struct State {
    attributes: Option<Attributes>,
    /// The same link under `-import-declaration`, from which a policy picks.
    declaring: Option<ThinLink>,
}

impl State {
    pub fn up_to_date(&mut self, subject: &Subject<'_>) -> Result<&mut Attributes> {
        let attributes = self.attributes.get_or_insert_default();
        attributes.update(subject.resolver.modules(), |edited| subject.extract(edited))?;
        Ok(attributes)
    }

    /// For each policy, the imports of each module in link order.
    pub fn imports_under<const N: usize>(
        &mut self,
        policies: [DeclarationPolicy; N],
        subject: &Subject<'_>,
    ) -> Result<[Vec<Imports>; N]> {
        let decisions = subject.decisions()?;
        let settings = ThinLinkSettings { import_declarations: true, ..decisions.settings().clone() };
        let earlier = self.declaring.take().filter(|it| *it.decisions().settings() == settings);
        let mut declaring = earlier.unwrap_or_else(|| ThinLink::new(settings));
        declaring.update(subject.resolver.modules());
        let imports = self.up_to_date(subject)?.imports_under(policies, decisions, declaring.decisions());
        self.declaring = Some(declaring);
        Ok(imports)
    }
}

pub(crate) fn answer(
    subject: &Subject<'_>,
    analyses: &mut Analyses,
    _: &Context,
    question: Question,
) -> Result<Value> {
    let state = &mut analyses.attributes;
    Ok(match question {
        Question::Function { symbol } => to_value(function::answer(
            subject,
            state.up_to_date(subject)?,
            &mut analyses.positions,
            &symbol,
        )?)?,
        Question::Overview => to_value(overview::overview(subject, state)?)?,
        Question::Everything => to_value(function::listing(subject, state.up_to_date(subject)?))?,
    })
}
