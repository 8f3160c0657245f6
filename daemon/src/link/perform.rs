//! A link's answer to `ld`, and its backends between two calls.

use std::path::Path;

use anyhow::{Result, bail};
use thindb_backend::plan::{Identity, Keyed, identities};
use thindb_backend::{Cache, Failure, Fingerprint, MODELLED_VERSION, Plan, Runner, Scratch};
use thindb_bitcode::LtoKind;
use thindb_link::LinkError;

use super::{Link, subject};
use crate::attributes::DeclarationPolicy;
use crate::backends::{Build, Pending, Plans, Purpose};
use crate::client::build_id;
use crate::protocol::{Linked, RebuildAnswer, Rehearsal, Report, Setup, Tools, Warm};
use crate::questions::names::{find_module, module_name};
use crate::subject::Subject;
use crate::verify;
use crate::workspace::Shared;

#[derive(Default)]
pub struct Backends {
    pub(super) plans: Plans,
    pub build: Build,
    pending: Option<Pending>,
    /// That of the latest `ld` call to this process. It is never stored, so no database can name a program to run.
    pub(super) live: Option<Box<Setup>>,
    /// Whether inputs have changed since the latest plan.
    pub(super) is_behind: bool,
}

impl Link {
    pub fn perform(
        &mut self,
        tools: Tools,
        declarations: Option<DeclarationPolicy>,
        shared: &Shared,
    ) -> Linked {
        self.backends.is_behind = false;
        let linked = self.try_perform(tools, declarations, shared).unwrap_or_else(|failure| match failure {
            Failure::Changed(path) => Linked::Changed { path },
            Failure::Rejected(message) => Linked::Failed { message },
            other => {
                Linked::ForLld { cause: other.to_string(), has_thin_modules: self.may_have_thin_modules() }
            }
        });
        let plan = if let Linked::Planned { plan, .. } = &linked { Some(&**plan) } else { None };
        shared.ahead.supersede(self.header.id, plan);
        self.set_handed_over(if let Linked::ForLld { cause, .. } = &linked {
            Some(cause.clone())
        } else {
            None
        });
        if !matches!(linked, Linked::Current) {
            self.backends.build.clear_counts();
        }
        self.unsaved.build = true;
        linked
    }

    /// Takes in what the client did with a plan.
    pub fn conclude(&mut self, mut report: Report, shared: &Shared) {
        let Some(pending) = self.backends.pending.take_if(|pending| pending.id == report.ticket) else {
            // An overtaken call may have replaced the output just before the latest one took its stamp.
            self.backends.pending.iter_mut().for_each(|pending| pending.is_contested = true);
            self.backends.build.drop_receipt();
            self.unsaved.build = true;
            return;
        };
        if !report.outputs.is_empty() && self.current_ticket(shared) != Some(pending.ticket) {
            // lld may have read the later version, and a symbolic link or a renamed folder can bring back the earlier.
            report.outputs.clear();
        }
        self.backends.live.take_if(|_| report.handed_over.is_some());
        self.set_handed_over(report.handed_over.take());
        let id = self.header.id;
        let (ahead, cache) = (shared.ahead.take_started(id), Cache::open(shared.folder.path()));
        self.backends.build.conclude(id, pending, report, &ahead, &shared.store, &cache);
    }

    /// Starts the backends that the next link will need.
    pub fn get_ahead(&mut self, shared: &Shared) {
        let is_behind = std::mem::take(&mut self.backends.is_behind);
        let Some(setup) = self.backends.live.clone().filter(|it| is_behind && it.settings.ahead_jobs > 0)
        else {
            return;
        };
        let cache = Cache::open(shared.folder.path());
        let runner = Scratch::new(shared.folder.path()).map_err(Failure::Other).and_then(|scratch| {
            let purpose =
                Purpose { setup: &setup, cache: &cache, scratch: scratch.path(), is_rehearsal: false };
            Ok(Runner::new(self.plan(&purpose, shared)?.plan, setup.toolchain.clone(), cache, scratch))
        });
        match runner {
            Ok(runner) => shared.ahead.start(self.header.id, runner, &setup.settings),
            Err(failure) => tracing::debug!(%failure, "cannot get ahead of the link"),
        }
    }

    /// `None` unless thindb has performed the link. `cold_scratch` is also the home of the cold plan's cache.
    pub fn rehearse(
        &mut self,
        tools: Tools,
        cold_scratch: &Path,
        shared: &Shared,
    ) -> Result<Option<Rehearsal>> {
        if self.backends.build.objects().is_empty() || self.header.handed_over.is_some() {
            return Ok(None);
        }
        let setup = &match tools {
            Tools::Ready(setup) => setup,
            Tools::Unfit { cause, .. } => bail!(cause),
            Tools::Unchecked | Tools::None => return Ok(None),
        };
        let output = self.backends.build.current_output(self.ticket(setup)?).cloned();
        let (subject, plans) = self.for_planning(shared)?;
        verify::check_may_run(&subject)?;
        let plan = |plans: &mut Plans, home: &Path, scratch: &Path| {
            let mut plan = plans
                .make(&subject, &Purpose { setup, cache: &Cache::open(home), scratch, is_rehearsal: true })?
                .plan;
            verify::use_kept_copies(&subject, plan.lld_arguments_mut().map(|text| &mut text.0).collect())?;
            anyhow::Ok(plan)
        };
        let warm = match output {
            Some(output) => Warm::Output(output),
            None => Warm::Plan(Box::new(plan(plans, shared.folder.path(), setup.scratch.as_path())?)),
        };
        Ok(Some(Rehearsal { warm, cold: plan(&mut Plans::default(), cold_scratch, cold_scratch)? }))
    }

    /// `module` is what the user typed in `directory`.
    pub fn why_rebuilt(&self, link: String, directory: &Path, module: Option<&str>) -> Result<RebuildAnswer> {
        let find = |name| {
            let resolver = self.resolver()?;
            let rank = find_module(resolver, directory, name)?;
            let module = &resolver.modules()[rank];
            let is_thin = module.module().kind == LtoKind::Thin;
            let identity = if is_thin { identities(resolver)[rank] } else { Identity::MERGED };
            anyhow::Ok((identity, module_name(module)))
        };
        let (wanted, module) = module.map(find).transpose()?.unzip();
        let build = &self.backends.build;
        let rebuilt =
            build.rebuilt.iter().filter(|(identity, _)| wanted.is_none_or(|wanted| wanted == *identity));
        Ok(RebuildAnswer {
            link,
            module,
            rebuilt: rebuilt.map(|(_, rebuilt)| rebuilt.clone()).collect(),
            objects: build.objects().len(),
            handed_over: self.header.handed_over.clone(),
        })
    }

    fn try_perform(
        &mut self,
        tools: Tools,
        declarations: Option<DeclarationPolicy>,
        shared: &Shared,
    ) -> Result<Linked, Failure> {
        let setup = match tools {
            Tools::Unchecked if !self.needs_modelled_lld() => return Ok(Linked::CheckLld),
            Tools::Unchecked | Tools::None => None,
            Tools::Ready(setup) => Some(setup),
            Tools::Unfit { cause, .. } => return Err(Failure::Unsupported(cause)),
        };
        self.decisions().map_err(as_failure)?;
        let command = self.resolver().map_err(as_failure)?.command().clone();
        if let Some(cause) = command.needs_lld() {
            return Err(Failure::Unsupported(cause.into()));
        }
        if let Some(options) = command.index_output() {
            let plan = setup.map(|setup| self.plan_for_client(&setup, shared)).transpose()?;
            let objects_list = self
                .write_indexes(options, declarations, shared)
                .map_err(|error| Failure::Rejected(format!("{error:#}")))?;
            let plan: Option<Box<Plan>> = plan.map(|keyed| Box::new(keyed.plan));
            return Ok(Linked::Indexed { objects_list: objects_list.map(Into::into), plan });
        }
        let setup = match setup {
            _ if !self.may_have_thin_modules() => {
                return Err(Failure::Unsupported("it has no ThinLTO module".into()));
            }
            None => return Err(Failure::Unsupported("the client has no tools for backends".into())),
            Some(setup) => setup,
        };

        let ticket = self.ticket(&setup)?;
        let linked = if self.backends.build.repeat(ticket) {
            Linked::Current
        } else {
            let mut keyed = self.plan_for_client(&setup, shared)?;
            let (id, build) = (self.header.id, self.backends.build.clone());
            let pending = build.prepare(id, ticket, &mut keyed, &self.for_planning(shared)?.0);
            Linked::Planned { plan: Box::new(keyed.plan), ticket: self.backends.pending.insert(pending).id }
        };
        self.backends.live = Some(setup);
        Ok(linked)
    }

    /// Whether some module is too new for any older lld.
    fn needs_modelled_lld(&self) -> bool {
        let release = format!("{MODELLED_VERSION}.");
        let modules = self.resolver.iter().flat_map(|resolver| resolver.modules());
        modules.map(|linked| &linked.module().producer).any(|producer| producer.starts_with(&release))
    }

    /// Covers all that the output depends on, except the files that only a plan can name.
    fn ticket(&self, Setup { toolchain, settings, .. }: &Setup) -> Result<Fingerprint> {
        let command = (&self.command.directory, &self.command.arguments);
        let environment = (
            build_id()?,
            toolchain,
            settings.uses_lld_suffixes,
            settings.applies_attributes,
            &settings.lld_banner,
        );
        Ok(Fingerprint::of((command, environment, self.inputs.version())))
    }

    fn current_ticket(&mut self, shared: &Shared) -> Option<Fingerprint> {
        self.refresh(shared);
        self.ticket(self.backends.live.as_ref()?).ok()
    }

    fn plan_for_client(&mut self, setup: &Setup, shared: &Shared) -> Result<Keyed, Failure> {
        let cache = &Cache::open(shared.folder.path());
        self.plan(&Purpose { setup, cache, scratch: setup.scratch.as_path(), is_rehearsal: false }, shared)
    }

    fn plan(&mut self, purpose: &Purpose<'_>, shared: &Shared) -> Result<Keyed, Failure> {
        let (subject, plans) = self.for_planning(shared)?;
        plans.make(&subject, purpose)
    }

    fn for_planning<'a>(&'a mut self, shared: &'a Shared) -> Result<(Subject<'a>, &'a mut Plans), Failure> {
        let subject = subject(&self.header, &self.resolver, &self.thin_link, &self.inputs, shared)
            .map_err(as_failure)?;
        Ok((subject, &mut self.backends.plans))
    }
}

/// lld has the better words for a link that it rejects.
fn as_failure(error: LinkError) -> Failure {
    match error {
        LinkError::Damaged(message) => Failure::Rejected(message),
        LinkError::Invalid(cause) | LinkError::Unmodelled(cause) => Failure::Unsupported(cause),
    }
}
