//! Tells `thindb watch` what an edit did.

use hashbrown::HashMap;
use itertools::{EitherOrBoth, Itertools};
use thindb_bitcode::Guid;
use thindb_link::{LinkError, LinkedModule};
use thindb_queries::{Decisions, Import, ModuleId, Update};

use super::Link;
use crate::protocol::{Change, ImportChange, Notification};
use crate::questions::names::{module_name, readable};
use crate::server::Outbox;
use crate::workspace::Shared;

impl Link {
    pub fn add_watcher(&mut self, watcher: Outbox, shared: &Shared) {
        self.watchers.push(watcher);
        if let Ok((subject, analyses)) = self.subject(shared) {
            analyses.debug_info.start_watching(&subject);
        }
    }

    pub fn is_watched(&self) -> bool {
        self.watchers.iter().any(Outbox::is_connected)
    }

    pub(super) fn report(&mut self, update: &Update, error_before: Option<LinkError>, shared: &Shared) {
        let mut change = match self.decisions() {
            Ok(decisions) => Names::new(decisions, update).describe(update),
            Err(error) if Some(&error) == error_before.as_ref() => return,
            Err(error) => Change { error: Some(error.to_string()), ..Change::default() },
        };
        if let Ok((subject, analyses)) = self.subject(shared) {
            change.debug_info = analyses.debug_info.news(&subject);
        }
        change.has_recovered = error_before.is_some() && self.resolver.is_ok();
        if change != Change::default() {
            let notification = Notification::Changed(Box::new(change));
            self.watchers.retain(|watcher| watcher.notify(&notification));
        }
    }
}

/// Knows the names of what an update took away, too.
struct Names<'a> {
    decisions: &'a Decisions,
    earlier: HashMap<ModuleId, &'a LinkedModule>,
}

impl<'a> Names<'a> {
    fn new(decisions: &'a Decisions, update: &'a Update) -> Self {
        let earlier =
            update.replaced.iter().filter_map(|(id, module)| Some((*id, module.as_ref()?))).collect();
        Self { decisions, earlier }
    }

    fn describe(&self, update: &Update) -> Change {
        let decisions = self.decisions;
        let mut change = Change { stale_indexes: update.stale_indexes.len(), ..Change::default() };
        for (id, earlier) in &update.replaced {
            match (earlier, decisions.contains(*id).then(|| decisions.linked(*id))) {
                (Some(old), Some(new)) if old.unit.digest == new.unit.digest => {}
                (Some(_), Some(new)) => change.edited.push(module_name(new)),
                (None, Some(new)) => change.added.push(module_name(new)),
                (Some(old), None) => change.removed.push(module_name(old)),
                (None, None) => {}
            }
        }
        for (importer, before) in
            update.reimported.iter().filter(|(importer, _)| decisions.contains(*importer))
        {
            for pair in before.all().iter().merge_join_by(decisions.imports(*importer).all(), Ord::cmp) {
                match pair {
                    EitherOrBoth::Left(lost) => change.imports_lost.push(self.import(*importer, lost)),
                    EitherOrBoth::Right(gained) => change.imports_gained.push(self.import(*importer, gained)),
                    EitherOrBoth::Both(..) => {}
                }
            }
        }
        for &guid in &update.flipped {
            let Some(&copy) = decisions.copies(guid).first() else { continue };
            let list = if decisions.is_live(copy) { &mut change.now_live } else { &mut change.now_dead };
            list.push(self.symbol(copy.module, guid));
        }
        change.imports_gained.sort_unstable();
        change.imports_lost.sort_unstable();
        change.now_live.sort_unstable();
        change.now_dead.sort_unstable();
        change
    }

    fn versions(&self, module: ModuleId) -> impl Iterator<Item = &'a LinkedModule> {
        let current = self.decisions.contains(module).then(|| self.decisions.linked(module));
        current.into_iter().chain(self.earlier.get(&module).copied())
    }

    fn import(&self, importer: ModuleId, import: &Import) -> ImportChange {
        let name = |module| self.versions(module).next().map(module_name).unwrap_or_default();
        let symbol = self.symbol(import.source, import.guid);
        ImportChange { into: name(importer), symbol, from: name(import.source), kind: import.kind }
    }

    fn symbol(&self, definer: ModuleId, guid: Guid) -> String {
        let mut versions = self.versions(definer).map(LinkedModule::module);
        readable(versions.find_map(|module| module.name(module.summary.find(guid)?)), guid)
    }
}
