//! A link's way into the database and back.

use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use thindb_db::{Command, Error, LinkChanges, LinkHeader, Store, Value};
use thindb_link::{ModuleKey, Resolver};
use thindb_queries::{Imports, ModuleId, ThinLink};
use tracing::instrument;

use super::{Link, Unsaved, parse};
use crate::backends::Build;
use crate::outputs::Written;
use crate::server::progress;
use crate::workspace::Shared;

#[derive(Serialize, Deserialize)]
struct SavedModule {
    key: ModuleKey,
    imports: Arc<Imports>,
    written: Written,
}

impl Link {
    /// The link as it was saved. Whatever has changed since is then an ordinary edit.
    #[instrument(level = "debug", skip_all)]
    pub fn restore(header: LinkHeader, command: Command, shared: &Shared) -> Result<Self, Error> {
        progress(|| "loading the database".into());
        let Shared { store, units, folder, .. } = shared;
        let id = header.id;
        let mut link = Self::new(header, command, folder);
        link.backends.build = Build::load(id, store);
        link.inputs.restore(id, store, units)?;
        if link.refuse_if_foreign() {
            return Ok(link);
        }
        let saved = store.decisions::<SavedModule>(id)?;
        let mut saved: HashMap<_, _> =
            saved.into_iter().map(|(id, it)| (it.key.clone(), (ModuleId(id), it))).collect();

        let resolver =
            parse(&link.command).and_then(|line| Resolver::new(line, &mut link.inputs.files(store, units)));
        let Ok(resolver) = resolver else { return Ok(link) };
        let in_order: Option<Vec<_>> =
            resolver.modules().iter().map(|module| saved.remove(&module.key)).collect();
        // Without saved decisions the link stays unresolved, and its first refresh decides everything.
        if let Some(in_order) = in_order.filter(|_| saved.is_empty()) {
            in_order.iter().for_each(|(id, module)| link.ledger.note(*id, module.written));
            let imports = in_order.into_iter().map(|(id, module)| (id, module.imports)).collect();
            link.thin_link =
                ThinLink::restore(resolver.command().settings().clone(), resolver.modules(), imports);
            link.resolver = Ok(resolver);
            link.unsaved = Unsaved::default();
        }
        Ok(link)
    }

    /// Queues what has changed since the last call.
    pub fn save(&mut self, store: &Store) {
        let Unsaved { everything, header, command, build, mut modules } = std::mem::take(&mut self.unsaved);
        if build {
            self.backends.build.save(self.header.id, store);
        }
        let is_complete = everything || store.needs_rewrite(self.header.id);
        let inputs = self.inputs.take_unsaved(is_complete);
        if !(is_complete || header || command) && modules.is_empty() && inputs.is_empty() {
            return;
        }
        let decisions = self.thin_link.decisions();
        if is_complete {
            modules.extend(decisions.modules());
        }
        let saved = |module: ModuleId| -> Box<dyn Value> {
            Box::new(SavedModule {
                key: decisions.linked(module).key.clone(),
                imports: decisions.imports(module).clone(),
                written: self.ledger.written(module),
            })
        };
        let mut modules: Vec<ModuleId> = modules.into_iter().collect();
        modules.sort_unstable();
        store.save(LinkChanges {
            header: self.header.clone(),
            is_complete,
            is_decided: self.resolver.is_ok(),
            command: (is_complete || command).then(|| self.command.clone()),
            inputs,
            decisions: modules
                .into_iter()
                .map(|id| (id.0, decisions.contains(id).then(|| saved(id))))
                .collect(),
        });
    }

    /// Goes ahead of the rest, which can take seconds, so that a crash meanwhile does not lose the link.
    pub(super) fn save_command(&self, store: &Store) {
        store.save(LinkChanges {
            header: self.header.clone(),
            is_complete: false,
            is_decided: false,
            command: Some(self.command.clone()),
            inputs: Vec::new(),
            decisions: Vec::new(),
        });
    }

    /// For when the database has been replaced.
    pub fn forget_saved(&mut self) {
        self.unsaved.everything = true;
    }
}
