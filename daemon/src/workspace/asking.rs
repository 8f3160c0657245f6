//! Finds the link that a question is about, and tells subscribers when answers may have changed.

use std::process;

use anyhow::Result;
use serde_json::{Value, to_value};
use thindb_backend::{Cache, Failure};
use thindb_db::LinkId;

use super::{Workspace, explain_error};
use crate::insight::{self, Measurements};
use crate::protocol::{Context, Notification, Question, Revision};
use crate::questions;
use crate::questions::names::Archives;

impl Workspace {
    pub(super) fn ask(&mut self, context: &Context, question: Question) -> Result<Value> {
        let id = self.find(context)?;
        let measurements = self.prepare(id)?;
        let (link, shared) = self.load(id)?;
        let (subject, analyses) = link.subject(shared).map_err(explain_error)?;
        let rereads_inputs = matches!(question, Question::Verify { .. });
        let answer = questions::answer(&subject, analyses, &measurements, context, question);
        if rereads_inputs && self.current(id)?.0.has_news {
            return Err(Failure::Changed("an input".into()).into());
        }
        Ok(self.with_names_for(context, id, answer?))
    }

    /// `answer` is about the link `id`, which is loaded.
    pub(super) fn with_names_for(&self, context: &Context, id: LinkId, mut answer: Value) -> Value {
        if context.short_names
            && let Ok(resolver) = self.loaded[&id].resolver()
        {
            Archives::of(resolver).shorten_all(&mut answer);
        }
        answer
    }

    pub(super) fn overview(&mut self, context: &Context) -> Result<Value> {
        let id = self.find(context)?;
        let measurements = self.prepare(id)?;
        let name = self.name_of(&self.loaded[&id].header);
        self.shared.store.flush().ok();
        let history = self.shared.store.history(id)?;
        let (link, shared) = self.load(id)?;
        let (subject, analyses) = link.subject(shared).map_err(explain_error)?;
        Ok(to_value(insight::report(&subject, analyses, &measurements, name, history)?)?)
    }

    /// Counts the links that have changed since the last call, and says so to subscribers.
    pub(super) fn announce(&mut self) -> Revision {
        let changed =
            self.loaded.values_mut().filter_map(|link| std::mem::take(&mut link.has_news).then_some(link));
        let links: Vec<String> =
            changed.map(|link| link.header.output.to_string_lossy().into_owned()).collect();
        self.revision += u64::from(!links.is_empty());
        let revision = Revision { revision: format!("{}.{}", process::id(), self.revision) };
        if !links.is_empty() {
            let notification = Notification::Updated { revision: revision.revision.clone(), links };
            self.subscribers.retain(|subscriber| subscriber.notify(&notification));
        }
        revision
    }

    /// For a change that may alter the answers about any link.
    pub(super) fn outdate_answers(&mut self) {
        self.loaded.values_mut().for_each(|link| link.has_news = true);
    }

    /// Brings the link up to date with its files.
    pub(super) fn prepare(&mut self, id: LinkId) -> Result<Measurements> {
        let keys = self.current(id)?.0.backends.build.keys.clone();
        self.announce();
        Ok(Measurements { keys, cache: Cache::open(self.shared.folder.path()), revision: self.revision })
    }
}
