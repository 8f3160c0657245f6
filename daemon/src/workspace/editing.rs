//! Finds what the links have to say about a file that is open in an editor.

use std::path::Path;

use anyhow::Result;
use bstr::BString;
use itertools::Itertools;
use serde_json::{Value, to_value};
use thindb_bitcode::Guid;
use thindb_db::LinkId;
use thindb_queries::Place;

use super::{Workspace, explain_error};
use crate::insight::{self, Marks};
use crate::protocol::Context;
use crate::questions::names::is_compiled_from;

/// Each takes memory, and a project may have hundreds of test programs.
const MOST_LINKS_FOR_LIVENESS: usize = 8;
const SOURCE_EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "cxx", "c++", "C", "m", "mm"];

impl Workspace {
    pub(super) fn marks(
        &mut self,
        context: &Context,
        file: &Path,
        accepted: &[String],
        hurry: bool,
    ) -> Result<Value> {
        let (id, mut marks) = self.find_marks(context, file, accepted, hurry)?;
        let header = &self.loaded[&id].header;
        (marks.link, marks.link_name) = (header.output.to_string_lossy().into_owned(), self.name_of(header));
        if context.link.is_none() {
            self.find_life_elsewhere(id, &mut marks);
        }
        Ok(self.with_names_for(context, id, to_value(marks)?))
    }

    /// Stores what has been read for editors, and has them ask again once that is all.
    pub fn follow_reading(&mut self) {
        if self.reading.save(&self.shared.store) {
            self.outdate_answers();
            self.announce();
        }
    }

    /// Unless a link is named, a file that the latest one does not know is looked for in those that compile it.
    fn find_marks(
        &mut self,
        context: &Context,
        file: &Path,
        accepted: &[String],
        hurry: bool,
    ) -> Result<(LinkId, Marks)> {
        let (first, file) = (self.find(context)?, context.directory.as_path().join(file));
        let marks = self.marks_in(first, &file, accepted, hurry);
        let is_source = file.extension().is_some_and(|it| SOURCE_EXTENSIONS.iter().any(|known| it == *known));
        let is_known = marks.as_ref().is_ok_and(|marks| !marks.versions.is_empty());
        let is_pending = marks.as_ref().is_ok_and(|marks| marks.is_pending);
        // Whether the link knows a header shows only once it has been read.
        let is_worth_waiting = is_pending && (!is_source || self.compiles(first, &file)?);
        if context.link.is_some() || is_known || is_worth_waiting {
            return Ok((first, marks?));
        }
        for id in self.links_besides(first) {
            if self.compiles(id, &file)?
                && let Ok(marks) = self.marks_in(id, &file, accepted, hurry)
                && (marks.is_pending || !marks.versions.is_empty())
            {
                return Ok((id, marks));
            }
        }
        Ok((first, marks?))
    }

    fn compiles(&mut self, id: LinkId, file: &Path) -> Result<bool> {
        let mut modules = self.current(id)?.0.resolver().into_iter().flat_map(|resolver| resolver.modules());
        Ok(modules.any(|it| is_compiled_from(it, file)))
    }

    fn marks_in(&mut self, id: LinkId, file: &Path, accepted: &[String], hurry: bool) -> Result<Marks> {
        let measurements = self.prepare(id)?;
        let link = self.loaded.get_mut(&id).expect("it has just been prepared");
        let (subject, analyses) = link.subject(&self.shared).map_err(explain_error)?;
        if hurry && subject.decisions.is_ok() && self.reading.is_behind(&subject, &analyses.insight) {
            return Ok(Marks { is_pending: true, ..Marks::default() });
        }
        insight::marks(&subject, analyses, &measurements, file, accepted.to_vec())
    }

    /// What one program leaves dead, another often needs.
    fn find_life_elsewhere(&mut self, asked: LinkId, marks: &mut Marks) {
        let definitions = marks.versions.iter_mut().flat_map(|version| &mut version.definitions);
        let mut dead = definitions.filter(|it| !it.dead_holders.is_empty()).collect_vec();
        for id in self.links_besides(asked).into_iter().take(MOST_LINKS_FOR_LIVENESS) {
            if dead.is_empty() || self.current(id).is_err() {
                continue;
            }
            let link = &self.loaded[&id];
            let Ok(decisions) = link.decisions() else { continue };
            // Programs have unrelated functions of the same name.
            let is_live = |(guid, source): &(Guid, BString)| {
                let is_it = |copy: &Place| decisions.linked(copy.module).module().source_name == *source;
                decisions.copies(*guid).iter().any(|copy| is_it(copy) && decisions.is_live(*copy))
            };
            for definition in dead.extract_if(.., |it| it.dead_holders.iter().any(is_live)) {
                definition.live_in = Some(self.name_of(&link.header));
            }
        }
    }

    /// The latest first.
    fn links_besides(&self, id: LinkId) -> Vec<LinkId> {
        self.latest_first().filter(|&other| other != id).collect()
    }
}
