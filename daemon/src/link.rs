//! One link: its command, its inputs, and everything that follows from them.

mod foreign;
mod perform;
mod persist;
mod report;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use hashbrown::HashSet;
use thindb_backend::MODELLED_VERSION;
use thindb_bitcode::LtoKind;
use thindb_db::{Command, LinkHeader};
use thindb_link::{CommandLine, IndexOutput, LinkError, Resolver, ThinLinkSettings};
use thindb_queries::{Decisions, ModuleId, ThinLink, Update};

use self::perform::Backends;
use crate::attributes::DeclarationPolicy;
use crate::folder::Trust;
use crate::inputs::{Inputs, Vanished};
use crate::outputs::{Ledger, Outputs};
use crate::server::{Outbox, progress};
use crate::subject::{Analyses, Subject};
use crate::workspace::Shared;
use crate::{Folder, indexing};

pub struct Link {
    pub header: LinkHeader,
    pub command: Command,
    pub inputs: Inputs,
    resolver: Result<Resolver, LinkError>,
    /// After an error it holds the last good state, so that the next good version is an ordinary edit.
    thin_link: ThinLink,
    ledger: Ledger,
    analyses: Analyses,
    pub backends: Backends,
    watchers: Vec<Outbox>,
    /// Whether answers may have changed since subscribers were last told.
    pub has_news: bool,
    unsaved: Unsaved,
}

#[derive(Default)]
struct Unsaved {
    everything: bool,
    header: bool,
    command: bool,
    build: bool,
    modules: HashSet<ModuleId>,
}

impl Link {
    /// A link that has yet to be resolved.
    pub fn new(header: LinkHeader, command: Command, folder: &Folder) -> Self {
        Self {
            inputs: Inputs::new(folder.kept_inputs(header.id), folder.trust(header.id, &command)),
            header,
            command,
            resolver: unread(),
            thin_link: ThinLink::new(ThinLinkSettings::default()),
            ledger: Ledger::default(),
            analyses: Analyses::default(),
            backends: Backends::default(),
            watchers: Vec::new(),
            has_news: false,
            unsaved: Unsaved { everything: true, ..Unsaved::default() },
        }
    }

    /// Takes a live `ld` or `index` call's command, and the files as they are.
    pub fn relink(&mut self, mut command: Command, recency: i64, other_lld: Option<u32>, shared: &Shared) {
        (self.header.recency, self.header.other_lld) = (recency, other_lld);
        self.unsaved.header = true;
        let was_sealed = std::mem::replace(&mut self.inputs.trust, Trust::Run) == Trust::Run;
        if was_sealed && !command.indexed_paths.is_empty() {
            command.arguments.clone_from(&self.command.arguments);
        }
        let has_new_command = !was_sealed || command != self.command;
        self.command = command;
        if has_new_command || self.unsaved.everything {
            shared.folder.seal(self.header.id, &self.command);
            self.save_command(&shared.store);
        }
        self.backends.live = None;
        self.has_news = true;
        self.catch_up(has_new_command, Vanished::IsMissing, shared);
    }

    pub fn refresh(&mut self, shared: &Shared) {
        if !self.refuse_if_foreign() {
            self.catch_up(false, Vanished::KeepsLastVersion, shared);
        }
    }

    fn catch_up(&mut self, has_new_command: bool, vanished: Vanished, shared: &Shared) {
        let changed = self.inputs.refresh(vanished, shared);
        self.has_news |= !changed.is_empty();
        let error_before = self.resolver.as_ref().err().cloned();
        if changed.is_empty() && !has_new_command && error_before.is_none() {
            return;
        }
        self.resolve(has_new_command, &changed, shared);
        let update = self.decide();
        self.backends.is_behind = true;
        self.unsaved.header |= self.resolver.is_ok() != error_before.is_none();
        if !self.watchers.is_empty() {
            self.report(&update, error_before, shared);
        }
    }

    fn resolve(&mut self, has_new_command: bool, changed: &[PathBuf], shared: &Shared) {
        let is_indexed = !self.command.indexed_paths.is_empty();
        if let (Ok(resolver), false) = (&mut self.resolver, has_new_command) {
            let files = &mut self.inputs.files(&shared.store, &shared.units);
            let Command { directory, arguments, indexed_paths } = &self.command;
            if !is_indexed || indexing::arguments(directory, indexed_paths, files).as_ref() == Ok(arguments) {
                let changed: Vec<PathBuf> =
                    changed.iter().filter(|path| !is_indexed || !path.is_dir()).cloned().collect();
                if let Err(error) = resolver.update(&changed, files) {
                    self.resolver = Err(error);
                }
                return;
            }
        }
        let is_sealed = self.inputs.trust == Trust::Run;
        let earlier = std::mem::replace(&mut self.resolver, unread());
        self.resolver = self.inputs.retain_needed(|inputs| {
            let files = &mut inputs.files(&shared.store, &shared.units);
            if is_indexed {
                let arguments =
                    indexing::arguments(&self.command.directory, &self.command.indexed_paths, files)?;
                self.unsaved.command |= arguments != self.command.arguments;
                self.command.arguments = arguments;
                if is_sealed {
                    shared.folder.seal(self.header.id, &self.command);
                }
            }
            let command = parse(&self.command)?;
            match earlier {
                Ok(earlier) => earlier.with_command(command, files),
                Err(_) => Resolver::new(command, files),
            }
        });
    }

    fn decide(&mut self) -> Update {
        let Ok(resolver) = &self.resolver else { return Update::default() };
        let settings = resolver.command().settings();
        if settings != self.thin_link.decisions().settings() {
            self.thin_link = ThinLink::new(settings.clone());
            self.ledger = Ledger::default();
            self.backends.plans.planner = Default::default();
            self.unsaved.everything = true;
        }
        progress(|| format!("deciding the imports of {} modules", resolver.modules().len()));
        let update = self.thin_link.update(resolver.modules());
        let gone = update.replaced.iter().map(|&(module, _)| module);
        let gone = gone.filter(|&module| !self.thin_link.decisions().contains(module));
        for module in gone.chain(update.stale_indexes.iter().copied()) {
            self.ledger.forget(module);
            self.backends.plans.planner.forget(module);
            self.unsaved.modules.insert(module);
        }
        update
    }

    pub fn resolver(&self) -> Result<&Resolver, LinkError> {
        self.resolver.as_ref().map_err(Clone::clone)
    }

    /// An error unless they are exactly LLVM's.
    pub fn decisions(&self) -> Result<&Decisions, LinkError> {
        exact_decisions(&self.header, &self.resolver, &self.thin_link)
    }

    /// False only if the link is known to have none.
    fn may_have_thin_modules(&self) -> bool {
        let is_thin = |kind| matches!(kind, LtoKind::Thin | LtoKind::Split);
        self.resolver()
            .ok()
            .is_none_or(|resolver| resolver.modules().iter().any(|it| is_thin(it.module().kind)))
    }

    fn set_handed_over(&mut self, cause: Option<String>) {
        self.unsaved.header |= self.header.handed_over != cause;
        self.header.handed_over = cause;
    }

    /// Returns the objects list, if one is wanted. The client writes it, since it may be its standard output.
    fn write_indexes(
        &mut self,
        options: &IndexOutput,
        policy: Option<DeclarationPolicy>,
        shared: &Shared,
    ) -> Result<Option<Vec<u8>>> {
        let (subject, analyses) = self.subject(shared)?;
        let selected =
            policy.map(|policy| analyses.attributes.imports_under([policy], &subject)).transpose()?;
        let selected = selected.as_ref().map(|[imports]| &imports[..]);
        let decisions = exact_decisions(&self.header, &self.resolver, &self.thin_link)?;
        let resolver = self.resolver.as_ref().map_err(Clone::clone)?;
        let outputs = Outputs { options, resolver, decisions, selected };
        progress(|| "writing index files".into());
        self.unsaved.modules.extend(outputs.write(&mut self.ledger, shared.sentry.as_ref())?);
        Ok(options.objects_list.as_ref().map(|_| outputs.objects_list()))
    }

    pub fn guard_outputs(&mut self, shared: &Shared) {
        if let (Ok(resolver), Some(sentry)) = (&self.resolver, &shared.sentry)
            && let Some(options) = resolver.command().index_output()
        {
            let outputs =
                Outputs { options, resolver, decisions: self.thin_link.decisions(), selected: None };
            outputs.guard(&mut self.ledger, sentry);
        }
    }

    /// What questions look at, and the analyses that they may bring up to date.
    pub fn subject<'a>(
        &'a mut self,
        shared: &'a Shared,
    ) -> Result<(Subject<'a>, &'a mut Analyses), LinkError> {
        let subject = subject(&self.header, &self.resolver, &self.thin_link, &self.inputs, shared)?;
        Ok((subject, &mut self.analyses))
    }

    pub fn indexed_paths(&self) -> &[OsString] {
        &self.command.indexed_paths
    }
}

fn unread() -> Result<Resolver, LinkError> {
    Err(LinkError::Invalid("the link has not been read".into()))
}

fn parse(command: &Command) -> Result<Arc<CommandLine>, LinkError> {
    CommandLine::parse(&command.arguments, &command.directory).map(Arc::new)
}

/// Takes a link's fields apart, so that others can be borrowed beside the result.
fn subject<'a>(
    header: &LinkHeader,
    resolver: &'a Result<Resolver, LinkError>,
    thin_link: &'a ThinLink,
    inputs: &'a Inputs,
    shared: &'a Shared,
) -> Result<Subject<'a>, LinkError> {
    let decisions = exact_decisions(header, resolver, thin_link);
    Ok(Subject {
        resolver: resolver.as_ref().map_err(Clone::clone)?,
        decisions,
        inputs,
        store: &shared.store,
    })
}

fn exact_decisions<'a>(
    header: &LinkHeader,
    resolver: &Result<Resolver, LinkError>,
    thin_link: &'a ThinLink,
) -> Result<&'a Decisions, LinkError> {
    let option = resolver.as_ref().map_err(Clone::clone)?.command().unmodelled().map(str::to_owned);
    let release =
        header.other_lld.map(|it| format!("it is lld {it}, and thindb models lld {MODELLED_VERSION}"));
    match release.or(option).or_else(|| thin_link.decisions().unmodelled()) {
        Some(cause) => Err(LinkError::Unmodelled(cause)),
        None => Ok(thin_link.decisions()),
    }
}
