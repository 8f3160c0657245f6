//! Walks the files as lld does, to learn which lazy ones are extracted and in what order.

use std::sync::{Arc, mpsc};
use std::thread;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use object::elf::Machine;

use super::discovery::{Discovery, FileId};
use super::file::{FileKind, LinkFile};
use super::mention::{Action, Mention, Traits};
use super::names::{NameId, Names};
use super::state::{Marks, Source, State};
use super::timeline::{Moment, Pass, Progress, Time, Timeline};
use crate::error::{Result, invalid, unmodelled};
use crate::{CommandLine, Digest, OutputKind, target};

/// Bounds the memory of drafts that wait to be interned.
const DRAFTS_AHEAD: usize = 256;

/// Mentions that an earlier replay has worked out.
pub(super) type KnownMentions = HashMap<(Digest, FileKind), Arc<Vec<Mention>>>;

pub(super) struct Replay<'a> {
    pub command: &'a CommandLine,
    pub discovery: Discovery<'a>,
    pub names: &'a mut Names,
    pub timeline: Timeline,
    /// Of `-m`, or else of the first file.
    pub machine: Option<Machine>,
    /// The order of lld's symbol table, kept only if `--undefined-glob` will walk it.
    pub table_order: Option<Vec<NameId>>,
    known: KnownMentions,
    states: Vec<State>,
    sonames: HashSet<BString>,
    /// Innermost last. Chains of extractions can be as long as the link.
    tasks: Vec<Task>,
}

enum Task {
    Link(FileId),
    Walk { file: FileId, pass: Pass, from: u32 },
    AddDependentLibraries(FileId),
}

impl<'a> Replay<'a> {
    pub fn new(
        command: &'a CommandLine,
        discovery: Discovery<'a>,
        names: &'a mut Names,
        known: KnownMentions,
    ) -> Self {
        let machine = match command.value("m") {
            Some(emulation) => target::machine_of_emulation(&String::from_utf8_lossy(emulation)),
            None => discovery.files.iter().find_map(LinkFile::machine),
        };
        let table_order = command.flag("undefined-glob").then(Vec::new);
        let (timeline, states, sonames, tasks) = Default::default();
        Self { command, discovery, names, timeline, machine, table_order, known, states, sonames, tasks }
    }

    pub fn finish(self) -> (Discovery<'a>, Timeline) {
        (self.discovery, self.timeline)
    }

    pub fn state(&self, name: NameId) -> State {
        self.states.get(name.index()).copied().unwrap_or_default()
    }

    /// The name must exist.
    pub fn text(&self, name: NameId) -> &[u8] {
        self.names.own_text(name).unwrap_or_else(|| {
            let Source { file, symbol } = self.state(name).source;
            self.discovery.files[file.index()].name(symbol)
        })
    }

    /// Reads the discovered files in order, and the dependent libraries that join them meanwhile.
    pub fn read_files(&mut self) -> Result<()> {
        self.admit_new_files();
        let mut file = FileId(0);
        while let Some(next) = self.discovery.files.get(file.index()) {
            if self.machine.zip(next.machine()).is_some_and(|(expected, found)| expected != found) {
                return Err(invalid!("{next} is for another machine than the rest of the link"));
            }
            self.run(if next.lazy {
                Task::Walk { file, pass: Pass::Offers, from: 0 }
            } else {
                Task::Link(file)
            })?;
            file.0 += 1;
        }
        Ok(())
    }

    /// Makes a mention in the linker's name, and extracts what that calls for.
    pub fn act(&mut self, spelling: &[u8], action: Action, traits: Traits) -> Result<()> {
        let mention = Mention::by_linker(spelling, action, traits, self.names);
        let from = self.timeline.linker_mentions.len() as u32;
        self.timeline.linker_mentions.push(mention);
        self.states.resize(self.names.len(), State::default());
        self.run(Task::Walk { file: FileId::LINKER, pass: Pass::Everything, from })
    }

    fn admit_new_files(&mut self) {
        let files = &self.discovery.files[self.timeline.files.len()..];
        let key = |file: &LinkFile| (file.unit.digest, file.kind);
        let unknown: Vec<_> = files.iter().filter(|file| !self.known.contains_key(&key(file))).collect();
        // Interning has to go in order, so another thread does the hashing.
        thread::scope(|scope| {
            let (sender, drafts) = mpsc::sync_channel(DRAFTS_AHEAD);
            scope.spawn(move || unknown.into_iter().try_for_each(|it| sender.send((it, it.draft())).ok()));
            for (file, draft) in drafts {
                self.known.entry(key(file)).or_insert_with(|| file.mentions(&draft, self.names));
            }
        });
        for file in files {
            let mentions = self.known[&key(file)].clone();
            let lto_kind = file.module().map(|module| module.kind);
            self.timeline.files.push(Progress {
                mentions,
                moments: Default::default(),
                position: None,
                lto_kind,
            });
        }
        self.states.resize(self.names.len(), State::default());
    }

    fn run(&mut self, first: Task) -> Result<()> {
        self.tasks.push(first);
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Link(file) => self.link(file)?,
                Task::Walk { file, pass, from } => self.walk(file, pass, from),
                Task::AddDependentLibraries(file) => self.add_dependent_libraries(file)?,
            }
        }
        Ok(())
    }

    fn link(&mut self, id: FileId) -> Result<()> {
        let file = &self.discovery.files[id.index()];
        if file.soname().is_some_and(|soname| !self.sonames.insert(soname.into())) {
            return Ok(());
        }
        let position = self.timeline.linked.len() as u32;
        if self.timeline.files[id.index()].position.replace(position).is_some() {
            return Err(unmodelled!("{file} would be extracted twice"));
        }
        self.timeline.linked.push(id);

        let walk = |pass| Task::Walk { file: id, pass, from: 0 };
        let libraries = Task::AddDependentLibraries(id);
        // The tasks are listed last first.
        match file.kind {
            FileKind::Bitcode => {
                self.tasks.extend([libraries, walk(Pass::References), walk(Pass::Definitions)])
            }
            FileKind::SharedLibrary => self.tasks.push(walk(Pass::Everything)),
            FileKind::Object => {
                self.tasks.extend([walk(Pass::References), walk(Pass::Definitions)]);
                self.tasks
                    .extend((self.command.output_kind() != OutputKind::Relocatable).then_some(libraries));
                // lld enters all the names of a native object before it resolves any.
                if let Some(order) = &mut self.table_order {
                    let symbols =
                        self.timeline.mentions(id).iter().filter(|it| it.fact.action != Action::Claim);
                    order.extend(symbols.map(|mention| mention.name));
                }
            }
        }
        Ok(())
    }

    /// Goes on until the pass ends or a mention extracts a file.
    fn walk(&mut self, file: FileId, pass: Pass, from: u32) {
        let mentions = self.timeline.mentions(file);
        let mut moment = Moment { file, pass, symbols: from..mentions.len() as u32, extracts: None };
        let size_of = |source: Source| self.discovery.files[source.file.index()].size(source.symbol);
        for (mention, symbol) in mentions[from as usize..].iter().zip(from..) {
            let Some(fact) = pass.take(mention.fact) else { continue };
            let state = &mut self.states[mention.name.index()];
            let was_new = !state.has(Marks::EXISTS);
            moment.extracts = state.apply(fact, Source { file, symbol }, size_of);
            if let Some(order) = self.table_order.as_mut().filter(|_| was_new && state.has(Marks::EXISTS)) {
                order.push(mention.name);
            }
            if let Some(extracted) = moment.extracts {
                moment.symbols.end = symbol + 1;
                // A file that has just been extracted has nothing left to offer.
                if pass != Pass::Offers && file != FileId::LINKER {
                    self.tasks.push(Task::Walk { file, pass, from: symbol + 1 });
                }
                self.tasks.push(Task::Link(extracted));
                break;
            }
        }
        if let Some(progress) = self.timeline.files.get_mut(file.index()) {
            progress.moments.push(self.timeline.moments.len() as Time);
        }
        self.timeline.moments.push(moment);
    }

    /// They go to the end of the line. Once lld is past that, it finds them but reads no symbols from them.
    fn add_dependent_libraries(&mut self, file: FileId) -> Result<()> {
        let libraries = self.discovery.files[file.index()].dependent_libraries();
        if libraries.is_empty() || !self.command.flag_or("dependent-libraries", true) {
            return Ok(());
        }
        for name in libraries.into_iter().map(BString::from).collect::<Vec<_>>() {
            let added = self.discovery.add_dependent_library(&name);
            added.map_err(|error| error.within(&self.discovery.files[file.index()]))?;
        }
        self.admit_new_files();
        Ok(())
    }
}
