//! Follows a command line through libraries, archives and scripts to the objects that it offers.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;

use super::file::{FileKind, LinkFile, MemberPlace};
use crate::error::{Result, invalid, unmodelled};
use crate::script::{self, Command};
use crate::search::{Found, Search, thin_member_path};
use crate::{CommandLine, Content, Digest, Files, InputFile, InputKind, InputMode, Unit};

/// A position among the discovered files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FileId(pub u32);

impl FileId {
    /// Stands for the linker's own mentions.
    pub const LINKER: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One naming of an object, archive or shared library. A path may have several.
pub(super) struct Listing {
    found: Found,
    pub path: PathBuf,
    mode: InputMode,
    input: Option<usize>,
    in_script: bool,
    /// Positions among the discovered files.
    pub files: Range<usize>,
}

pub(super) struct Discovery<'a> {
    command: &'a CommandLine,
    search: Search<'a>,
    source: &'a mut dyn Files,
    dependent_objects: HashSet<Digest>,
    open_scripts: Vec<BString>,
    scripts_read: usize,
    pub listings: Vec<Listing>,
    pub files: Vec<LinkFile>,
    /// What the scripts and `--defsym` say about symbols, in order.
    pub script: Vec<Command>,
}

const MAX_SCRIPT_DEPTH: usize = 32;
/// A few scripts that each include the next one twice would otherwise expand without bound. Each use counts.
const MAX_SCRIPTS: usize = 20_000;

/// Where in the command line discovery stands.
#[derive(Clone, Copy)]
struct Place {
    mode: InputMode,
    input: Option<usize>,
}

impl<'a> Discovery<'a> {
    pub fn run(command: &'a CommandLine, source: &'a mut dyn Files) -> Result<Self> {
        let search = Search::new(command);
        let (dependent_objects, open_scripts, scripts_read, listings, files, script) = Default::default();
        let mut this = Self {
            command,
            search,
            source,
            dependent_objects,
            open_scripts,
            scripts_read,
            listings,
            files,
            script,
        };
        let batch = this.load_batch();
        for (position, (input, loaded)) in command.inputs().iter().zip(batch).enumerate() {
            let place = Place { mode: input.mode, input: Some(position) };
            let name = input.value.as_bytes();
            match (loaded, input.kind) {
                (Some((found, file)), _) => this.add_loaded(found, &*file?, place)?,
                (None, InputKind::File | InputKind::Library) => {
                    let found = this.search.library(name, input.mode, this.source)?;
                    this.add(found, place)?;
                }
                (None, InputKind::Script) => this.include(name, place)?,
                (None, InputKind::Assignment) => {
                    let commands = script::parse_assignment(name);
                    this.script
                        .extend(commands.map_err(|it| it.within(format!("--defsym={}", name.as_bstr())))?);
                }
            }
        }
        Ok(this)
    }

    pub fn add_dependent_library(&mut self, name: &[u8]) -> Result<()> {
        let found = self.search.dependent_library(name, self.source)?;
        let earlier = self.files.len();
        self.add(found, Place { mode: self.command.final_mode, input: None })?;
        // lld links it once for each request, and never ends if the requests form a cycle.
        let mut eager =
            self.files[earlier..].iter().filter(|it| !it.lazy && it.kind != FileKind::SharedLibrary);
        let repeated = eager.find(|file| !self.dependent_objects.insert(file.unit.digest));
        repeated.map_or(Ok(()), |file| Err(unmodelled!("{file} is linked as a dependent library twice")))
    }

    /// Loads at once all the inputs that can be found without reading a script.
    fn load_batch(&mut self) -> Vec<Option<(Found, Result<Arc<InputFile>>)>> {
        let inputs = self.command.inputs().iter().map(|input| match input.kind {
            InputKind::File => Some(Found::direct(input.value.as_bytes())),
            InputKind::Library => self.search.library(input.value.as_bytes(), input.mode, self.source).ok(),
            InputKind::Script | InputKind::Assignment => None,
        });
        let found: Vec<_> = inputs.collect();
        let paths: Vec<_> = found.iter().flatten().map(|found| self.search.absolute(&found.path)).collect();
        let mut loaded = self.source.load(&paths).into_iter();
        found.into_iter().map(|found| Some((found?, loaded.next()?))).collect()
    }

    fn add(&mut self, found: Found, place: Place) -> Result<()> {
        let file = load(&self.search.absolute(&found.path), self.source)?;
        self.add_loaded(found, &file, place)
    }

    fn add_loaded(&mut self, found: Found, file: &InputFile, place: Place) -> Result<()> {
        if let InputFile::Script(text) = file {
            return self.follow_script(&found.path, text, place);
        }
        let (path, start) = (self.search.absolute(&found.path), self.files.len());
        let (input, in_script) = (place.input, !self.open_scripts.is_empty());
        let mut listing = Listing { found, path, mode: place.mode, input, in_script, files: start..start };
        self.files.extend(listing.expand(file, self.command, self.source)?);
        listing.files.end = self.files.len();
        self.listings.push(listing);
        Ok(())
    }

    fn include(&mut self, name: &[u8], place: Place) -> Result<()> {
        let path = self.search.script(name, self.source)?;
        let text = self.source.read(&self.search.absolute(&path))?;
        self.follow_script(&path, &text, place)
    }

    fn follow_script(&mut self, path: &BString, text: &[u8], place: Place) -> Result<()> {
        if self.open_scripts.contains(path) {
            return Err(invalid!("{path}: the script includes itself"));
        }
        if self.open_scripts.len() == MAX_SCRIPT_DEPTH || self.scripts_read == MAX_SCRIPTS {
            return Err(unmodelled!(
                "{path}: more than {MAX_SCRIPTS} scripts, or {MAX_SCRIPT_DEPTH} within each other"
            ));
        }
        self.scripts_read += 1;
        self.open_scripts.push(path.clone());
        for command in script::parse(text).map_err(|error| error.within(path))? {
            match command {
                Command::Input(name) => {
                    let found = self.search.script_input(&name, path, place.mode, self.source)?;
                    self.add(found, place)?;
                }
                Command::Include(name) => self.include(&name, place)?,
                Command::SearchDirectory(directory) => self.search.add_directory(directory),
                about_symbols => self.script.push(about_symbols),
            }
        }
        self.open_scripts.pop();
        Ok(())
    }
}

pub(super) fn load(path: &Path, source: &mut dyn Files) -> Result<Arc<InputFile>> {
    source.load(&[path.into()]).remove(0)
}

impl Listing {
    /// The objects that `file` offers when it is listed this way.
    pub fn expand(
        &self,
        file: &InputFile,
        command: &CommandLine,
        source: &mut dyn Files,
    ) -> Result<Vec<LinkFile>> {
        let (given, path) = (Arc::<[u8]>::from(self.found.path.as_bytes()), Arc::<Path>::from(&*self.path));
        let fat_objects = command.flag("fat-lto-objects");
        let mut files = Vec::new();
        let mut add = |unit: &Arc<Unit>, path: &Arc<Path>, member: Option<MemberPlace>| {
            let kind = self.kind_of(unit, member.is_some(), fat_objects).map_err(|error| match &member {
                Some(member) => error.within(format_args!("{}({})", self.found.path, member.name.as_bstr())),
                None => error.within(&self.found.path),
            })?;
            let lazy = if member.is_some() { !self.mode.whole_archive } else { self.mode.lazy };
            files.extend(kind.map(|kind| LinkFile {
                kind,
                given: given.clone(),
                path: path.clone(),
                member,
                unit: unit.clone(),
                lazy: lazy && kind != FileKind::SharedLibrary,
                input: self.input,
                in_script: self.in_script,
                searched: self.found.searched,
            }));
            Ok(())
        };
        let place = |name: &BString, header_offset, data| {
            Some(MemberPlace { name: name.as_bytes().into(), header_offset, data })
        };
        match file {
            InputFile::Single(unit) => add(unit, &path, None)?,
            InputFile::Archive(members) => members.iter().try_for_each(|member| {
                add(&member.unit, &path, place(&member.name, member.header_offset, Some(member.data.clone())))
            })?,
            InputFile::ThinArchive(members) => {
                let paths: Vec<_> =
                    members.iter().map(|member| thin_member_path(&path, &member.path)).collect();
                for ((member, loaded), path) in members.iter().zip(source.load(&paths)).zip(&paths) {
                    let InputFile::Single(unit) = &*loaded? else {
                        return Err(unmodelled!(
                            "{}: the member {} is not an object",
                            self.found.path,
                            member.path
                        ));
                    };
                    add(unit, &path.as_path().into(), place(&member.path, member.header_offset, None))?;
                }
            }
            InputFile::Script(_) => {
                return Err(invalid!("{}: expected an object or an archive", self.found.path));
            }
        }
        Ok(files)
    }

    /// `None` for a member that lld passes over.
    fn kind_of(&self, unit: &Unit, is_member: bool, fat_objects: bool) -> Result<Option<FileKind>> {
        Ok(Some(match &unit.content {
            Content::Bitcode(_) => FileKind::Bitcode,
            Content::Object { embedded: Some(embedded), .. } if fat_objects => {
                embedded.module.as_ref().map(|_| FileKind::Bitcode).map_err(Clone::clone)?
            }
            Content::Object { .. } => FileKind::Object,
            Content::SharedLibrary(_) | Content::Other if is_member && !self.mode.whole_archive => {
                return Ok(None);
            }
            Content::SharedLibrary(_) if is_member => {
                return Err(unmodelled!("a shared library in an archive"));
            }
            Content::SharedLibrary(_) if self.mode.static_only => {
                return Err(invalid!("a shared library cannot be linked statically"));
            }
            Content::SharedLibrary(_) => FileKind::SharedLibrary,
            Content::Other => return Err(invalid!("not bitcode, an ELF object or a shared library")),
        }))
    }
}
