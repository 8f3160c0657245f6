//! Finds the link that a question is about, and tells subscribers when answers may have changed.

use std::path::Path;
use std::process;

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;
use serde_json::{Value, to_value};
use thindb_backend::{Cache, Failure};
use thindb_db::LinkId;

use super::{Workspace, explain_error};
use crate::insight::{self, Marks, Measurements};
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

    /// Unless a link is named, a file that the latest one does not know is looked for in those that compile it.
    pub(super) fn marks(
        &mut self,
        context: &Context,
        file: &Path,
        accepted: &[String],
        hurry: bool,
    ) -> Result<(LinkId, Marks)> {
        let (first, file) = (self.find(context)?, context.directory.as_path().join(file));
        let marks = self.marks_in(first, &file, accepted, hurry);
        let is_found = |(_, marks): &(LinkId, Marks)| marks.is_pending || !marks.versions.is_empty();
        if context.link.is_some() || marks.as_ref().is_ok_and(is_found) {
            return marks;
        }
        let others = self.headers().filter(|link| link.id != first).sorted_by_key(|link| -link.recency);
        for id in others.map(|link| link.id).collect_vec() {
            let mut modules =
                self.current(id)?.0.resolver().into_iter().flat_map(|resolver| resolver.modules());
            let compiles_it =
                modules.any(|it| it.module().source_name.to_path_lossy().file_name() == file.file_name());
            drop(modules);
            if compiles_it
                && let Some(marks) = self.marks_in(id, &file, accepted, hurry).ok().filter(is_found)
            {
                return Ok(marks);
            }
        }
        marks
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

    /// Stores what has been read for editors, and has them ask again once that is all.
    pub fn follow_reading(&mut self) {
        if self.reading.save(&self.shared.store) {
            self.loaded.values_mut().for_each(|link| link.has_news = true);
            self.announce();
        }
    }

    fn marks_in(
        &mut self,
        id: LinkId,
        file: &Path,
        accepted: &[String],
        hurry: bool,
    ) -> Result<(LinkId, Marks)> {
        let measurements = self.prepare(id)?;
        let link = self.loaded.get_mut(&id).expect("it has just been prepared");
        let output = link.header.output.to_string_lossy().into_owned();
        let (subject, analyses) = link.subject(&self.shared).map_err(explain_error)?;
        if hurry && subject.decisions.is_ok() && self.reading.is_behind(&subject)? {
            return Ok((id, Marks { link: output, is_pending: true, ..Marks::default() }));
        }
        Ok((id, insight::marks(&subject, analyses, &measurements, output, file, accepted.to_vec())?))
    }

    /// Brings the link up to date with its files.
    fn prepare(&mut self, id: LinkId) -> Result<Measurements> {
        let keys = self.current(id)?.0.backends.build.keys.clone();
        self.announce();
        Ok(Measurements { keys, cache: Cache::open(self.shared.folder.path()), revision: self.revision })
    }
}
