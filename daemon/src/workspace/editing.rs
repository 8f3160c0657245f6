//! Finds what the links have to say about a file that is open in an editor.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;
use serde_json::{Value, to_value};
use thindb_db::LinkId;

use super::{Workspace, explain_error};
use crate::insight::{self, Marks};
use crate::protocol::Context;

/// Each takes memory, and a project may have hundreds of test programs.
const MOST_LINKS_LOADED_FOR_LIVENESS: usize = 8;

impl Workspace {
    pub(super) fn marks(
        &mut self,
        context: &Context,
        file: &Path,
        accepted: &[String],
        hurry: bool,
    ) -> Result<Value> {
        let (id, mut marks) = self.find_marks(context, file, accepted, hurry)?;
        if context.link.is_none() {
            self.find_life_elsewhere(id, &mut marks)?;
        }
        Ok(self.with_names_for(context, id, to_value(marks)?))
    }

    /// Stores what has been read for editors, and has them ask again once that is all.
    pub fn follow_reading(&mut self) {
        if self.reading.save(&self.shared.store) {
            self.loaded.values_mut().for_each(|link| link.has_news = true);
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
        let is_found = |(_, marks): &(LinkId, Marks)| marks.is_pending || !marks.versions.is_empty();
        if context.link.is_some() || marks.as_ref().is_ok_and(is_found) {
            return marks;
        }
        for id in self.links_besides(first) {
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
        if hurry && subject.decisions.is_ok() && self.reading.is_behind(&subject) {
            return Ok((id, Marks { link: output, is_pending: true, ..Marks::default() }));
        }
        Ok((id, insight::marks(&subject, analyses, &measurements, output, file, accepted.to_vec())?))
    }

    /// What one program leaves dead, another often needs.
    fn find_life_elsewhere(&mut self, asked: LinkId, marks: &mut Marks) -> Result<()> {
        let definitions = marks.versions.iter_mut().flat_map(|version| &mut version.definitions);
        let mut dead = definitions.filter(|it| !it.live).collect_vec();
        for (age, id) in self.links_besides(asked).into_iter().enumerate() {
            if age < MOST_LINKS_LOADED_FOR_LIVENESS && !dead.is_empty() {
                self.current(id)?;
            }
            let Some(link) = self.loaded.get(&id) else { continue };
            let Ok(decisions) = link.decisions() else { continue };
            let is_live = |guid| decisions.copies(guid).iter().any(|&copy| decisions.is_live(copy));
            for definition in dead.extract_if(.., |it| it.holders.iter().copied().any(is_live)) {
                definition.live_in = Some(self.name_of(&link.header));
            }
        }
        Ok(())
    }

    /// The latest first.
    fn links_besides(&self, id: LinkId) -> Vec<LinkId> {
        let others = self.headers().filter(|link| link.id != id);
        others.sorted_by_key(|link| -link.recency).map(|link| link.id).collect()
    }
}
