//! An `ld.lld` command line.

mod index_output;
mod inputs;
mod llvm;
mod options;
mod response;
mod table;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

pub use self::index_output::IndexOutput;
pub use self::inputs::{Input, InputKind, InputMode};
pub use self::options::CommandOption;
pub use self::table::Class;
use crate::error::{Result, invalid};
use crate::{LinkError, ThinLinkSettings};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandLine {
    arguments: Vec<OsString>,
    directory: PathBuf,
    options: Vec<CommandOption>,
    inputs: Vec<Input>,
    /// Dependent libraries are looked up in the mode that the line ends in.
    pub(crate) final_mode: InputMode,
    output_kind: OutputKind,
    settings: ThinLinkSettings,
    index_output: Option<IndexOutput>,
    unmodelled: Option<String>,
    needs_lld: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputKind {
    #[default]
    Executable,
    PositionIndependentExecutable,
    SharedLibrary,
    Relocatable,
}

impl CommandLine {
    /// `arguments` leaves out the program's name. Every relative path starts at `directory`.
    pub fn parse(arguments: &[OsString], directory: &Path) -> Result<Self> {
        let arguments = response::expand(arguments, directory)?;
        let (mut files, mut options) = (Vec::new(), Vec::new());
        let mut position = 0;
        while let Some(argument) = arguments.get(position) {
            match argument.as_bytes() {
                [] => {}
                [b'-', _, ..] => {
                    let option = options::parse(&arguments, position)?;
                    position = option.arguments.end - 1;
                    options.push(option);
                }
                _ => files.push(position),
            }
            position += 1;
        }

        let mut command = Self { arguments, options, directory: directory.into(), ..Self::default() };
        command.unmodelled = command.options.iter().find_map(|option| command.why_unmodelled(option));
        let for_lld = command.options.iter().find(|option| option.class == Class::NeedsLld);
        command.needs_lld = for_lld.map(|option| format!("only lld can honour {}", command.quote(option)));
        command.output_kind = command.parse_output_kind()?;
        command.index_output = IndexOutput::parse(&command)?;
        (command.inputs, command.final_mode) =
            inputs::collect(&command.arguments, &files, &command.options, command.flag("relocatable"))?;
        match command.parse_settings() {
            Ok(settings) => command.settings = settings,
            Err(LinkError::Unmodelled(why)) => command.unmodelled = command.unmodelled.or(Some(why)),
            Err(error) => return Err(error),
        }
        Ok(command)
    }

    /// With response files expanded. Parsing these again gives the same command line.
    pub fn arguments(&self) -> &[OsString] {
        &self.arguments
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// As given, so perhaps relative to [`Self::directory`].
    pub fn output(&self) -> &Path {
        as_path(self.value("output").filter(|path| !path.is_empty()).unwrap_or(b"a.out"))
    }

    pub fn output_kind(&self) -> OutputKind {
        self.output_kind
    }

    pub fn settings(&self) -> &ThinLinkSettings {
        &self.settings
    }

    /// Present with `--thinlto-index-only`.
    pub fn index_output(&self) -> Option<&IndexOutput> {
        self.index_output.as_ref()
    }

    /// Names an option that makes the thin link's decisions unknowable.
    pub fn unmodelled(&self) -> Option<&str> {
        self.unmodelled.as_deref()
    }

    /// Names an option that leaves the decisions alone, but asks for something that only lld can produce.
    pub fn needs_lld(&self) -> Option<&str> {
        self.needs_lld.as_deref()
    }

    /// Every argument but the plain files, in order.
    pub fn options(&self) -> &[CommandOption] {
        &self.options
    }

    /// Files, libraries, scripts and `--defsym`, in the order that lld reads them.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Each use of the option with this [`CommandOption::name`].
    pub fn all(&self, name: &'static str) -> impl DoubleEndedIterator<Item = &CommandOption> {
        debug_assert!(options::is_name(name), "no option is called {name}");
        self.options.iter().filter(move |option| option.name == name)
    }

    /// The value of the option's last use.
    pub fn value(&self, name: &'static str) -> Option<&[u8]> {
        self.values(name).next_back()
    }

    pub fn values(&self, name: &'static str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.all(name).map(CommandOption::bytes)
    }

    /// Whether the option is used, and not negated in the end.
    pub fn flag(&self, name: &'static str) -> bool {
        self.flag_or(name, false)
    }

    pub fn flag_or(&self, name: &'static str, default: bool) -> bool {
        self.all(name).next_back().map_or(default, |option| !option.negated)
    }

    /// The option as the user wrote it.
    pub fn quote(&self, option: &CommandOption) -> String {
        self.arguments[option.arguments.clone()].join(OsStr::new(" ")).to_string_lossy().into_owned()
    }

    /// LLVM's own options can spoil the thin link, but not symbol resolution.
    pub(crate) fn check_resolvable(&self) -> Result<()> {
        let mut options = self.options.iter().filter(|option| option.llvm_option().is_none());
        options.find_map(|option| self.why_unmodelled(option)).map(LinkError::Unmodelled).map_or(Ok(()), Err)
    }

    fn why_unmodelled(&self, option: &CommandOption) -> Option<String> {
        let verdict = if option.name.is_empty() { "unknown" } else { "not modelled" };
        (option.class == Class::Unmodelled).then(|| format!("the option {} is {verdict}", self.quote(option)))
    }

    fn parse_output_kind(&self) -> Result<OutputKind> {
        match (self.flag("relocatable"), self.flag("shared"), self.flag("pie")) {
            (false, false, false) => Ok(OutputKind::Executable),
            (false, false, true) => Ok(OutputKind::PositionIndependentExecutable),
            (false, true, false) => Ok(OutputKind::SharedLibrary),
            (true, false, false) if self.flag("export-dynamic") => {
                Err(invalid!("-r and --export-dynamic exclude each other"))
            }
            (true, false, false) => Ok(OutputKind::Relocatable),
            _ => Err(invalid!("-r, -shared and -pie exclude each other")),
        }
    }

    fn parse_settings(&self) -> Result<ThinLinkSettings> {
        let whole_program_visibility = self.flag("lto-whole-program-visibility");
        let mut settings = ThinLinkSettings { whole_program_visibility, ..ThinLinkSettings::default() };
        if let Some(option) = self.all("lto-O").next_back() {
            let level = option.bytes().to_str().ok().and_then(|level| level.parse().ok());
            settings.optimization_level = level
                .filter(|level| *level <= 3)
                .ok_or_else(|| invalid!("{}: the level must be 0, 1, 2 or 3", self.quote(option)))?;
        }
        // lld applies every `-plugin-opt` before the first `-mllvm`.
        for option in self.all("plugin-opt=-").chain(self.all("mllvm")) {
            if let (Class::Modelled, Some(text)) = (option.class, option.llvm_option()) {
                llvm::apply(text, &mut settings).map_err(|error| error.within(self.quote(option)))?;
            }
        }
        Ok(settings)
    }
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
