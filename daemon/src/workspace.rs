//! All the links of one database, and the one place where requests are handled.

mod asking;
mod collect;

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use hashbrown::HashMap;
use itertools::Itertools;
use serde_json::{Value, to_value};
use thindb_db::{Command, LinkHeader, LinkId, Store};
use thindb_link::LinkError;

use crate::backends::Ahead;
use crate::link::Link;
use crate::protocol::{Context, Daemon, LinkStatus, Linked, Notification, Request, Status, Tools, Version};
use crate::questions::names::unique_end;
use crate::sentry::Sentry;
use crate::server::{Outbox, notify_client};
use crate::units::Units;
use crate::{Folder, indexing, insight};

pub struct Workspace {
    pub shared: Shared,
    build: String,
    /// The links that nobody has asked about since the start.
    stored: Vec<LinkHeader>,
    pub loaded: HashMap<LinkId, Link>,
    daemon: Option<Daemon>,
    subscribers: Vec<Outbox>,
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
        let open = || Store::open(&folder.database(), build).and_then(|store| Ok((store.links()?, store)));
        let opened = open().or_else(|error| {
            if error.is_damage() { set_aside(&folder).and_then(|()| open()) } else { Err(error) }
        });
        let (stored, store) =
            opened.with_context(|| format!("cannot open {}", folder.database().display()))?;
        let sentry = daemon.is_some().then(Sentry::default);
        let shared = Shared { folder, store, units: Units::default(), ahead: Ahead::default(), sentry };
        let mut workspace = Self {
            shared,
            build: build.to_owned(),
            stored,
            loaded: HashMap::new(),
            daemon,
            subscribers: Vec::new(),
            revision: 0,
        };
        workspace.forget_if_moved()?;
        Ok(workspace)
    }

    pub fn handle(&mut self, request: Request, outbox: Option<&Outbox>) -> Result<Value> {
        let result = self.dispatch(request, outbox);
        self.announce();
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
            Request::Collect { cache_bytes } => Ok(to_value(self.collect(cache_bytes)?)?),
            Request::Index { directory, output, paths } => {
                let indexed_paths = paths.into_iter().map(OsString::from).collect();
                let command = Command { directory: directory.into(), arguments: Vec::new(), indexed_paths };
                let (link, _) = self.relink(output.as_path(), command, None)?;
                let id = link.resolver().map(|_| link.header.id)?;
                Ok(to_value(self.link_status(id)?)?)
            }
            Request::Ask { context, question } => self.ask(&context, question),
            Request::Overview { context } => self.overview(&context),
            Request::Marks { context, file, accepted } => {
                let (id, marks) = self.marks(&context, file.as_path(), &accepted)?;
                Ok(self.with_names_for(&context, id, to_value(marks)?))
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
                    None => self
                        .headers()
                        .sorted_by_key(|header| -header.recency)
                        .map(|header| header.id)
                        .collect(),
                };
                let links = ids.into_iter().map(|id| self.link_status(id)).collect::<Result<_>>()?;
                let folder = Some(self.shared.folder.path().to_string_lossy().into_owned());
                Ok(to_value(Status { daemon: self.daemon.clone(), folder, links })?)
            }
            Request::Start => {
                if let Some(latest) =
                    self.headers().max_by_key(|header| header.recency).map(|header| header.id)
                {
                    self.current(latest)?;
                }
                Ok(to_value(&self.daemon)?)
            }
            Request::Stop => {
                // This keeps the inputs that have vanished a moment ago.
                self.loaded.values_mut().for_each(|link| link.refresh(&self.shared));
                self.save();
                self.shared.store.flush()?;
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

    pub fn save(&mut self) {
        self.loaded.values_mut().for_each(|link| link.save(&self.shared.store));
    }

    /// After a panic, what is in memory cannot be trusted. What is stored can.
    pub fn unload_all(&mut self) -> Result<()> {
        self.loaded.clear();
        self.shared.store.flush()?;
        self.stored = self.shared.store.links()?;
        Ok(())
    }

    fn headers(&self) -> impl Iterator<Item = &LinkHeader> + Clone {
        self.stored.iter().chain(self.loaded.values().map(|link| &link.header))
    }

    fn relink(
        &mut self,
        output: &Path,
        command: Command,
        other_lld: Option<u32>,
    ) -> Result<(&mut Link, &Shared)> {
        let output = normalized(&command.directory.join(output));
        let recency = self.headers().map(|header| header.recency).max().unwrap_or(0) + 1;
        let known = self.headers().find(|header| header.output == output).map(|header| header.id);
        let id = known.unwrap_or_else(|| {
            let id = LinkId(self.headers().map(|header| header.id.0).max().unwrap_or(0) + 1);
            let header = LinkHeader { id, output, recency, handed_over: None, other_lld };
            self.loaded.insert(id, Link::new(header, command.clone(), &self.shared.folder));
            id
        });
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
        if let Some(position) = self.stored.iter().position(|header| header.id == id) {
            match Link::restore(self.stored[position].clone(), &self.shared) {
                Ok(link) => {
                    self.stored.swap_remove(position);
                    self.loaded.insert(id, link);
                }
                Err(error) if error.is_damage() => self.replace_database()?,
                Err(error) => return Err(error.into()),
            }
        }
        let link =
            self.loaded.get_mut(&id).context("the link was lost with the damaged database; link again")?;
        Ok((link, &self.shared))
    }

    /// Carries over each link whose command can still be read. All else follows from the files.
    fn replace_database(&mut self) -> Result<()> {
        let Shared { folder, store, .. } = &mut self.shared;
        for header in std::mem::take(&mut self.stored) {
            if let Ok(command) = store.command(header.id) {
                self.loaded.insert(header.id, Link::new(header, command, folder));
            }
        }
        store.close();
        set_aside(folder)?;
        *store = Store::open(&folder.database(), &self.build)?;
        self.loaded.values_mut().for_each(Link::forget_saved);
        Ok(())
    }

    fn find(&self, context: &Context) -> Result<LinkId> {
        let Some(latest) = self.headers().max_by_key(|header| header.recency) else {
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
        match matching[..] {
            [only] => Ok(only.id),
            [] => of_cargo.map(|latest| latest.id).with_context(|| {
                format!("no link is called {name}; there are: {}", names(self.headers().collect()))
            }),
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

/// Cargo links `my-app` as `my_app-0123456789abcdef`.
fn is_cargo_output(output: &Path, name: &str) -> bool {
    let parts = output.file_name().and_then(|file| file.to_str()?.rsplit_once('-'));
    parts.is_some_and(|(stem, hash)| stem == name.replace('-', "_") && hash.len() == 16)
}

fn explain_error(error: LinkError) -> anyhow::Error {
    match error {
        LinkError::Unmodelled(cause) => {
            anyhow::anyhow!("lld resolves this link, so thindb cannot tell: {cause}")
        }
        error => error.into(),
    }
}

fn set_aside(folder: &Folder) -> Result<(), thindb_db::Error> {
    let damaged = folder.database().with_extension("damaged");
    fs::rename(folder.database(), &damaged)?;
    for leftover in ["sqlite-wal", "sqlite-shm"] {
        fs::remove_file(folder.database().with_extension(leftover)).ok();
    }
    let text =
        format!("the database was damaged; it is now {}, and a new one takes its place", damaged.display());
    notify_client(Notification::Note(text));
    Ok(())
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
