//! All the links of one database, and the one place where requests are handled.

mod asking;
mod collect;
mod editing;
mod storage;

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use anyhow::{Context as _, Result, bail};
use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use serde_json::{Value, to_value};
use thindb_backend::Failure;
use thindb_db::{Command, CommandFiles, LinkHeader, LinkId, Store};
use thindb_link::LinkError;

use crate::backends::Ahead;
use crate::link::Link;
use crate::protocol::{Context, Daemon, LinkStatus, Linked, Request, Status, Tools, Version};
use crate::questions::names::unique_end;
use crate::sentry::Sentry;
use crate::server::Outbox;
use crate::units::Units;
use crate::{Folder, indexing, insight};

/// How often a question is tried, if files keep changing under it.
const MOST_ATTEMPTS: usize = 4;

pub struct Workspace {
    pub shared: Shared,
    build: String,
    command_files: CommandFiles,
    /// The links that nobody has asked about for a while.
    stored: Vec<LinkHeader>,
    pub loaded: HashMap<LinkId, Link>,
    last_used: HashMap<LinkId, Instant>,
    /// The loaded links whose command files could not be written.
    unrecorded: HashSet<LinkId>,
    next_rewrite: Option<Instant>,
    /// Whether a client has been told that saving fails.
    has_told_of_unsaved: bool,
    daemon: Option<Daemon>,
    subscribers: Vec<Outbox>,
    reading: insight::Reading,
    /// Grows whenever an answer may have changed.
    revision: u64,
}

pub struct Shared {
    pub folder: Folder,
    pub store: Store,
    pub units: Units,
    pub ahead: Ahead,
    /// Only a daemon lives long enough to gain by one.
    pub sentry: Option<Sentry>,
}

impl Workspace {
    pub fn open(folder: Folder, build: &str, daemon: Option<Daemon>) -> Result<Self> {
        let command_files = CommandFiles::new(folder.commands());
        let (store, stored) = storage::open(&folder, build, &command_files, daemon.is_some())?;
        let sentry = daemon.is_some().then(Sentry::default);
        let shared = Shared { folder, store, units: Units::default(), ahead: Ahead::default(), sentry };
        let mut workspace = Self {
            shared,
            build: build.to_owned(),
            command_files,
            stored,
            loaded: HashMap::new(),
            last_used: HashMap::new(),
            unrecorded: HashSet::new(),
            next_rewrite: None,
            has_told_of_unsaved: false,
            daemon,
            subscribers: Vec::new(),
            reading: insight::Reading::default(),
            revision: 0,
        };
        workspace.follow_command_files();
        workspace.forget_if_moved();
        Ok(workspace)
    }

    pub fn handle(&mut self, request: Request, outbox: Option<&Outbox>) -> Result<Value> {
        // A link's client tries again by itself.
        let is_link = matches!(request, Request::Link { .. } | Request::Report { .. });
        for _ in 1..if is_link { 1 } else { MOST_ATTEMPTS } {
            match self.attempt(request.clone(), outbox) {
                Err(error) if may_pass(&error) => {}
                result => return result,
            }
        }
        self.attempt(request, outbox)
    }

    fn attempt(&mut self, request: Request, outbox: Option<&Outbox>) -> Result<Value> {
        let result = self.dispatch(request, outbox);
        self.announce();
        self.look_after_database()?;
        result
    }

    fn dispatch(&mut self, request: Request, outbox: Option<&Outbox>) -> Result<Value> {
        match request {
            Request::Version => Ok(to_value(Version::current())?),
            Request::Link { directory, output, arguments, tools, declarations } => {
                let arguments = arguments.into_iter().map(OsString::from).collect();
                let command = Command { directory: directory.into(), arguments, indexed_paths: Vec::new() };
                let other_lld = if let Tools::Unfit { other_lld, .. } = tools { other_lld } else { None };
                let (link, shared) = self.relink(output.as_path(), command, other_lld)?;
                let linked = link.perform(tools, declarations, shared);
                if matches!(linked, Linked::Current | Linked::ForLld { .. }) {
                    insight::remember(link, &shared.store);
                }
                Ok(to_value(linked)?)
            }
            Request::Report { output, report } => {
                let output = normalized(output.as_path());
                if let Some(link) = self.loaded.values_mut().find(|link| link.header.output == output) {
                    link.conclude(report, &self.shared);
                    link.has_news = true;
                    insight::remember(link, &self.shared.store);
                }
                Ok(Value::Null)
            }
            Request::Rehearse { context, tools, cold_scratch } => {
                let (link, shared) = self.current(self.find(&context)?)?;
                Ok(to_value(link.rehearse(tools, cold_scratch.as_path(), shared)?)?)
            }
            Request::WhyRebuilt { context, module } => {
                let id = self.find(&context)?;
                self.current(id)?;
                let link = &self.loaded[&id];
                let name = self.name_of(&link.header);
                let answer = link.why_rebuilt(name, context.directory.as_path(), module.as_deref())?;
                Ok(self.with_names_for(&context, id, to_value(answer)?))
            }
            Request::Collect { capacity } => Ok(to_value(self.collect(capacity))?),
            Request::Index { directory, output, paths } => {
                let indexed_paths = paths.into_iter().map(OsString::from).collect();
                let command = Command { directory: directory.into(), arguments: Vec::new(), indexed_paths };
                let (link, _) = self.relink(output.as_path(), command, None)?;
                let id = link.resolver().map(|_| link.header.id)?;
                Ok(to_value(self.link_status(id)?)?)
            }
            Request::Ask { context, question } => self.ask(&context, question),
            Request::Overview { context } => self.overview(&context),
            Request::Marks { context, file, accepted, hurry } => {
                self.marks(&context, file.as_path(), &accepted, hurry)
            }
            Request::Revision { context } => {
                self.current(self.find(&context)?)?;
                Ok(to_value(self.announce())?)
            }
            Request::Subscribe => {
                // Only a loaded link is watched.
                self.dispatch(Request::Start, None)?;
                let revision = self.announce();
                self.subscribers.push(outbox.context("subscribing takes a daemon")?.clone());
                Ok(to_value(revision)?)
            }
            Request::Watch { context } => {
                let id = self.find(&context)?;
                let (link, shared) = self.current(id)?;
                link.add_watcher(outbox.context("watching takes a daemon")?.clone(), shared);
                Ok(to_value(self.link_status(id)?)?)
            }
            Request::Status { context } => {
                let ids = match context.link {
                    Some(_) => vec![self.find(&context)?],
                    None => self.latest_first().collect(),
                };
                let links = ids.into_iter().map(|id| self.link_status(id)).collect::<Result<_>>()?;
                let folder = Some(self.shared.folder.path().to_string_lossy().into_owned());
                Ok(to_value(Status { daemon: self.daemon.clone(), folder, links })?)
            }
            Request::Start => {
                if let Some(latest) = self.latest().map(|header| header.id) {
                    self.current(latest)?;
                }
                Ok(to_value(&self.daemon)?)
            }
            Request::Stop => {
                // This keeps the inputs that have vanished a moment ago.
                self.loaded.values_mut().for_each(|link| link.refresh(&self.shared));
                self.save_and_wait();
                Ok(to_value(&self.daemon)?)
            }
        }
    }

    /// Follows file events.
    pub fn refresh_all(&mut self) {
        for link in self.loaded.values_mut() {
            link.refresh(&self.shared);
            link.get_ahead(&self.shared);
            link.guard_outputs(&self.shared);
        }
        self.announce();
    }

    fn headers(&self) -> impl Iterator<Item = &LinkHeader> + Clone {
        self.stored.iter().chain(self.loaded.values().map(|link| &link.header))
    }

    fn latest(&self) -> Option<&LinkHeader> {
        self.headers().max_by_key(|header| header.recency)
    }

    fn latest_first(&self) -> impl Iterator<Item = LinkId> {
        self.headers().sorted_by_key(|header| Reverse(header.recency)).map(|header| header.id)
    }

    fn relink(
        &mut self,
        output: &Path,
        command: Command,
        other_lld: Option<u32>,
    ) -> Result<(&mut Link, &Shared)> {
        let output = normalized(&command.directory.join(output));
        let known = self.headers().find(|header| header.output == output).map(|header| header.id);
        let id = known.unwrap_or_else(|| LinkId(self.headers().map(|it| it.id.0).max().unwrap_or(0) + 1));
        let latest = self.latest().map(|header| (header.id, header.recency));
        let recency = latest.map_or(1, |(_, recency)| recency.saturating_add(1));
        let header = LinkHeader { id, output, recency, handed_over: None, other_lld };
        self.restore(id)?;
        let is_repeated = self.loaded.get(&id).is_some_and(|link| {
            latest.is_some_and(|(latest, _)| latest == id)
                && link.header.other_lld == other_lld
                && link.command.is_given_like(&command)
        });
        if !is_repeated {
            self.record(&header, &command);
        }
        self.loaded.entry(id).or_insert_with(|| Link::new(header, command.clone(), &self.shared.folder));
        let (link, shared) = self.load(id)?;
        link.relink(command, recency, other_lld, shared);
        Ok((link, shared))
    }

    fn current(&mut self, id: LinkId) -> Result<(&mut Link, &Shared)> {
        let (link, shared) = self.load(id)?;
        link.refresh(shared);
        Ok((link, shared))
    }

    fn load(&mut self, id: LinkId) -> Result<(&mut Link, &Shared)> {
        self.restore(id)?;
        let link =
            self.loaded.get_mut(&id).context("the link was lost with the damaged database; link again")?;
        self.last_used.insert(id, Instant::now());
        Ok((link, &self.shared))
    }

    fn find(&self, context: &Context) -> Result<LinkId> {
        let Some(latest) = self.latest() else {
            bail!("no link has been recorded in {}", self.shared.folder.path().display());
        };
        let Some(name) = &context.link else { return Ok(latest.id) };
        let as_path = normalized(&PathBuf::from(context.directory.clone()).join(name));
        let exact = self.headers().find(|header| header.output == as_path);
        let is_named = |it: &&LinkHeader| Path::new(&*it.output.to_string_lossy()).ends_with(name);
        let matching = exact.map_or_else(|| self.headers().filter(is_named).collect(), |it| vec![it]);
        let of_cargo =
            self.headers().filter(|it| is_cargo_output(&it.output, name)).max_by_key(|it| it.recency);
        let names =
            |headers: Vec<&LinkHeader>| headers.into_iter().map(|it| self.name_of(it)).sorted().join(", ");
        match (&matching[..], of_cargo) {
            (&[found], _) | (_, Some(found)) => Ok(found.id),
            ([], None) => bail!("no link is called {name}; there are: {}", names(self.headers().collect())),
            _ => bail!("several links are called {name}: {}", names(matching)),
        }
    }

    fn name_of(&self, link: &LinkHeader) -> String {
        let outputs = self.headers().map(|header| header.output.as_path());
        unique_end(&link.output, outputs).to_string_lossy().into_owned()
    }

    fn link_status(&mut self, id: LinkId) -> Result<LinkStatus> {
        self.current(id)?;
        let link = &self.loaded[&id];
        let decisions = link.decisions();
        let modules = decisions.as_ref().map_or(0, |decisions| decisions.thin_modules().count());
        let imports = decisions.as_ref().map_or(0, |decisions| {
            decisions.thin_modules().map(|module| decisions.imports(module).all().len()).sum()
        });
        let is_indexed = !link.indexed_paths().is_empty();
        Ok(LinkStatus {
            name: self.name_of(&link.header),
            output: link.header.output.to_string_lossy().into_owned(),
            modules,
            other_modules: link.resolver().map_or(0, |resolver| resolver.modules().len() - modules),
            imports,
            backends_run: link.backends.build.count_rebuilt(false),
            backends_reused: link.backends.build.count_reused(),
            backends_patched: link.backends.build.patched as usize,
            backends_ahead: link.backends.build.count_rebuilt(true),
            roots: is_indexed.then(|| indexing::describe_roots(&link.command.arguments).to_owned()),
            handed_over: link.header.handed_over.clone(),
            error: decisions.err().map(|error| error.to_string()),
            gone: link.inputs.gone().iter().map(|path| path.to_string_lossy().into_owned()).collect(),
        })
    }
}

/// Cargo links `my-app` as `my_app-0123456789abcdef`, or as `0123456789abcdef/out/my_app`.
fn is_cargo_output(output: &Path, name: &str) -> bool {
    let (output, name) = (output.to_string_lossy(), name.replace('-', "_"));
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match output.rsplit('/').next_array() {
        Some([file, "out", hash]) if file == name => is_hash(hash),
        Some([file, ..]) => file.rsplit_once('-').is_some_and(|(stem, hash)| stem == name && is_hash(hash)),
        None => false,
    }
}

fn explain_error(error: LinkError) -> anyhow::Error {
    match error {
        LinkError::Unmodelled(cause) => {
            anyhow::anyhow!("lld resolves this link, so thindb cannot tell: {cause}")
        }
        error => error.into(),
    }
}

/// A file that changed while it was read has been looked at again, and a damaged database has been replaced.
fn may_pass(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Failure::Changed(_)))
        || error.downcast_ref().is_some_and(thindb_db::Error::is_damage)
}

/// One name for an output, however a command spells it.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            component => normal.push(component),
        }
    }
    normal
}
