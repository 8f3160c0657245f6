//! From lld's options to clang's. Backends bypass clang's driver, which would add a target's defaults that lld
//! does not have, and would read configuration files and the environment.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use thindb_link::{Class, CommandLine, CommandOption, OutputKind};

use super::{SideOutput, Step, files};
use crate::{Distributor, Failure, Fingerprint, OsText, Tool};

/// lld's options that clang's ThinLTO backend has no counterpart of.
const BEYOND_CLANG: [&str; 4] =
    ["lto-aa-pipeline", "lto-newpm-passes", "load-pass-plugin", "lto-debug-pass-manager"];
/// LLVM's options that clang accepts, and then overrides.
const OVERRIDDEN_BY_CLANG: [&str; 3] = ["enable-loopinterchange", "dwarf-version", "target-abi"];
/// LLVM's options that lld accepts, and then overrides.
const OVERRIDDEN_BY_LLD: [&str; 3] = ["function-sections", "data-sections", "addrsig"];
/// LLVM's switches that are flags of clang: the name, and the flags for on and for off.
const SWITCHES: [(&str, Option<&str>, Option<&str>); 9] = [
    ("unique-section-names", None, Some("-fno-unique-section-names")),
    ("strict-dwarf", Some("-gstrict-dwarf"), None),
    ("emulated-tls", Some("-femulated-tls"), None),
    ("enable-tlsdesc", Some("-enable-tlsdesc"), None),
    ("stack-size-section", Some("-fstack-size-section"), None),
    ("call-graph-section", Some("-fexperimental-call-graph-section"), None),
    ("split-machine-functions", Some("-fsplit-machine-functions"), None),
    ("implicit-mapsyms", Some("-mmapsyms=implicit"), None),
    ("crel", Some("--crel"), None),
];
/// LLVM's options whose value follows a flag of clang.
const VALUES: [(&str, &str); 5] = [
    ("debugger-tune", "-debugger-tuning="),
    ("code-model", "-mcmodel="),
    ("pass-remarks", "-Rpass="),
    ("pass-remarks-missed", "-Rpass-missed="),
    ("pass-remarks-analysis", "-Rpass-analysis="),
];

/// LLVM's options that are known not to look at lines.
const BLIND_TO_LINES: [&str; 4] =
    ["-generate-arange-section", "-generate-type-units", "-crash-diagnostics-dir=", "-inline-threshold="];
/// clang's flags that look at lines, print them in other ways than a warning does, or pack the relocations.
const NEEDING_TRUE_LINES: [&str; 4] = ["-fprofile-sample-use=", "-R", "-opt-record-file", "--crel"];

/// How all the backends of a link are run.
pub struct Recipe<'a> {
    command: &'a CommandLine,
    /// Stands for the compiler that will run them.
    pub compiler: Fingerprint,
    arguments: Vec<OsText>,
    optimization_level: u8,
    code_generation_level: u8,
    /// lld numbers its tasks, and the first ones are the partitions of the full-LTO module.
    pub partitions: usize,
    /// The profiles and lists that the arguments name.
    pub files: Vec<PathBuf>,
}

impl<'a> Recipe<'a> {
    pub fn new(command: &'a CommandLine, clang: &Tool) -> Result<Self, Failure> {
        let distributor = Distributor::of(command);
        let optimization_level = command.settings().optimization_level;
        let number = |name, range: std::ops::RangeInclusive<u8>| {
            let parse = |option: &CommandOption| {
                let number = option.value.to_str().and_then(|text| text.parse().ok());
                number.filter(|number| range.contains(number)).ok_or_else(|| beyond_clang(command, option))
            };
            command.all(name).next_back().map(parse).transpose()
        };
        let mut recipe = Self {
            command,
            compiler: distributor.as_ref().map_or(clang.build, |it| it.compiler_build(clang)),
            arguments: Vec::new(),
            optimization_level,
            code_generation_level: number("lto-CGO", 0..=3)?.unwrap_or(optimization_level.max(2)),
            partitions: number("lto-partitions", 1..=u8::MAX)?.unwrap_or(1).into(),
            files: Vec::new(),
        };
        if let Some(option) = command.options().iter().find(|option| BEYOND_CLANG.contains(&option.name)) {
            return Err(beyond_clang(command, option));
        }
        recipe.add_defaults()?;
        recipe.add_llvm_options()?;
        recipe.add_block_sections();
        recipe.add_profiles();
        recipe.add_remarks()?;
        if distributor.is_some() {
            recipe.add_remote_arguments()?;
        }
        Ok(recipe)
    }

    /// Whether marks cannot stand in for lines.
    pub fn needs_true_lines(&self) -> bool {
        let is_among =
            |starts: &[&str], it: &OsText| starts.iter().any(|start| it.0.as_bytes().starts_with_str(start));
        self.arguments.iter().any(|argument| is_among(&NEEDING_TRUE_LINES, argument))
            || self.llvm_options().any(|option| !is_among(&BLIND_TO_LINES, option))
            || self.command.values("thinlto-remote-compiler-arg").any(|argument| argument == b"-Xclang")
    }

    /// Whether an import takes more than a slice holds.
    pub fn needs_whole_sources(&self) -> bool {
        self.llvm_options().any(|option| option.0.as_bytes().contains_str("import-full-type-definitions"))
    }

    fn llvm_options(&self) -> impl Iterator<Item = &OsText> {
        self.arguments.array_windows().filter(|[flag, _]| flag.0 == "-mllvm").map(|[_, option]| option)
    }

    /// `own` is the module's position in its index, and `task` lld's number for it.
    pub fn steps(&self, triple: &str, own: usize, task: usize, assembly_reads_files: bool) -> Vec<Step> {
        let step = |level: u8, action: &[&str], input: &str, output: &str| {
            let level = format!("-O{level}");
            let head = ["-cc1", "-triple", triple, &level].into_iter().chain(action.iter().copied());
            let mut arguments: Vec<OsText> =
                head.map(Into::into).chain(self.arguments.iter().cloned()).collect();
            if assembly_reads_files {
                arguments.extend(["-I".into(), self.command.directory().into()]);
            }
            if let Some(name) = self.split_dwarf_name(task).filter(|_| output == files::OBJECT) {
                let written = files::side_output(SideOutput::SplitDwarf);
                arguments.extend([
                    "-split-dwarf-file".into(),
                    name.into(),
                    "-split-dwarf-output".into(),
                    written.into(),
                ]);
            }
            arguments.extend(["-x", "ir", input].map(Into::into));
            Step { arguments, output: output.into() }
        };
        let (module, index) = (&files::module(own), &format!("-fthinlto-index={}", files::INDEX));
        if self.optimization_level == self.code_generation_level {
            return vec![step(self.optimization_level, &["-emit-obj", index], module, files::OBJECT)];
        }
        // One run of clang has one level.
        vec![
            step(
                self.optimization_level,
                &["-emit-llvm-bc", "-emit-llvm-uselists", index],
                module,
                files::OPTIMIZED,
            ),
            step(
                self.code_generation_level,
                &["-emit-obj", "-disable-llvm-passes"],
                files::OPTIMIZED,
                files::OBJECT,
            ),
        ]
    }

    /// Where lld would put them.
    pub fn side_outputs(&self, task: usize) -> Vec<(SideOutput, OsText)> {
        let remarks = self.value("opt-remarks-filename").map(|name| {
            let format = self.value("opt-remarks-format").unwrap_or_default();
            let ending = format!(".thin.{task}.{}", format.display());
            let ending = if task < self.partitions { "" } else { &ending };
            PathBuf::from([name, ending.as_ref()].into_iter().collect::<OsString>())
        });
        let paths = [(SideOutput::SplitDwarf, self.split_dwarf_name(task)), (SideOutput::Remarks, remarks)];
        paths
            .into_iter()
            .filter_map(|(kind, path)| Some((kind, self.command.directory().join(path?).into())))
            .collect()
    }

    fn split_dwarf_name(&self, task: usize) -> Option<PathBuf> {
        self.value("plugin-opt=dwo_dir").map(|folder| Path::new(folder).join(format!("{task}.dwo")))
    }

    fn add_defaults(&mut self) -> Result<(), Failure> {
        let model = match self.command.output_kind() {
            OutputKind::Executable => "static",
            OutputKind::PositionIndependentExecutable | OutputKind::SharedLibrary => "pic",
            // The promoted locals of two such outputs could meet in a later link.
            OutputKind::Relocatable => return Err(Failure::Unsupported("only lld links with -r".into())),
        };
        self.add(["-mrelocation-model", model, "-ffunction-sections", "-fdata-sections", "-faddrsig"]);
        self.add(["-funroll-loops", "-discard-value-names", "-disable-free", "-fno-caret-diagnostics"]);
        if self.optimization_level > 1 {
            self.add(["-vectorize-loops", "-vectorize-slp"]);
        }
        if let Some(cpu) = self.value("plugin-opt=mcpu") {
            self.add(["-target-cpu".as_ref(), cpu]);
        }
        Ok(())
    }

    fn add_llvm_options(&mut self) -> Result<(), Failure> {
        let command = self.command;
        // The modelled ones have had their effect on the index.
        for option in
            command.all("plugin-opt=-").chain(command.all("mllvm")).filter(|it| it.class == Class::Backend)
        {
            let text = option.llvm_option().and_then(|text| text.to_str().ok());
            let text = text.ok_or_else(|| beyond_clang(command, option))?;
            let (name, value) = text.split_once('=').unwrap_or((text, ""));
            if let Some((_, on, off)) = SWITCHES.iter().find(|(known, ..)| *known == name) {
                self.arguments.retain(|earlier| ![on, off].contains(&&earlier.0.to_str()));
                self.add(*if matches!(value, "0" | "false" | "False" | "FALSE") { off } else { on });
            } else if let Some((_, flag)) = VALUES.iter().find(|(known, _)| *known == name) {
                self.add([format!("{flag}{value}")]);
            } else {
                match name {
                    "mcpu" => self.add(["-target-cpu", value]),
                    "mattr" => value.split_terminator(',').for_each(|feature| {
                        let sign = if feature.starts_with(['+', '-']) { "" } else { "+" };
                        self.add(["-target-feature", &format!("{sign}{feature}")]);
                    }),
                    "relocation-model" => self.add(["-mrelocation-model", value]),
                    _ if OVERRIDDEN_BY_LLD.contains(&name) => {}
                    _ if OVERRIDDEN_BY_CLANG.contains(&name) => return Err(beyond_clang(command, option)),
                    _ => self.add(["-mllvm", &format!("-{text}")]),
                }
            }
        }
        Ok(())
    }

    fn add_block_sections(&mut self) {
        match self.value("lto-basic-block-sections") {
            Some(all) if all == "all" => self.add(["-fbasic-block-sections=all"]),
            Some(list) if list != "none" && list != "labels" => {
                self.add_file("-fbasic-block-sections=list=", list)
            }
            _ => {}
        }
        let flags = [
            ("lto-basic-block-address-map", "-fbasic-block-address-map"),
            ("lto-unique-basic-block-section-names", "-funique-basic-block-section-names"),
        ];
        let command = self.command;
        self.add(flags.into_iter().filter(|(option, _)| command.flag(option)).map(|(_, flag)| flag));
    }

    fn add_profiles(&mut self) {
        let context_sensitive = self.value("lto-cs-profile-file");
        if let Some(profile) = self.value("lto-sample-profile") {
            self.add_file("-fprofile-sample-use=", profile);
        } else if self.command.flag("lto-cs-profile-generate") {
            self.add(["-fprofile-instrument=csllvm"]);
            self.add(context_sensitive.map(|path| joined("-fprofile-instrument-path=", path)));
        } else if let Some(profile) = context_sensitive {
            self.add(["-fprofile-instrument-use=csllvm"]);
            self.add_file("-fprofile-instrument-use-path=", profile);
            if !self.command.flag_or("lto-pgo-warn-mismatch", true) {
                self.add(["-Wno-backend-plugin"]);
            }
        }
    }

    fn add_remarks(&mut self) -> Result<(), Failure> {
        if let Some(option) = self.command.all("opt-remarks-filename").next_back() {
            if self.optimization_level != self.code_generation_level {
                return Err(beyond_clang(self.command, option));
            }
            self.add(["-opt-record-file", files::side_output(SideOutput::Remarks)]);
            for (option, flag) in
                [("opt-remarks-format", "-opt-record-format"), ("opt-remarks-passes", "-opt-record-passes")]
            {
                self.add(self.value(option).into_iter().flat_map(|value| [flag.as_ref(), value]));
            }
        }
        if self.command.flag("opt-remarks-with-hotness") {
            // The warning is about a profile missing from clang's own command line.
            self.add(["-fdiagnostics-show-hotness", "-Wno-unused-command-line-argument"]);
        }
        match self.command.all("opt-remarks-hotness-threshold").next_back() {
            Some(option) => Err(beyond_clang(self.command, option)),
            None => Ok(()),
        }
    }

    /// They are meant for clang's driver, so only those are taken that it would pass on as they are.
    fn add_remote_arguments(&mut self) -> Result<(), Failure> {
        let command = self.command;
        let mut options = command.all("thinlto-remote-compiler-arg");
        while let Some(option) = options.next() {
            let mut next = || options.next().map(|it| &it.value).ok_or_else(|| beyond_clang(command, option));
            match option.value.as_bytes() {
                b"-Xclang" => self.add([next()?]),
                b"-mllvm" => self.add([&option.value, next()?]),
                [b'-', b'W', _, b',', ..] => return Err(beyond_clang(command, option)),
                b"-w" | [b'-', b'W' | b'R', ..] => self.add([&option.value]),
                _ => return Err(beyond_clang(command, option)),
            }
        }
        Ok(())
    }

    fn add(&mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.arguments.extend(arguments.into_iter().map(|argument| OsText(argument.as_ref().into())));
    }

    fn add_file(&mut self, flag: &str, path: &OsStr) {
        let path = self.command.directory().join(path);
        self.add([joined(flag, path.as_ref())]);
        self.files.push(path);
    }

    /// To lld, an empty value means none.
    fn value(&self, option: &'static str) -> Option<&'a OsStr> {
        self.command.value(option).filter(|value| !value.is_empty()).map(OsStr::from_bytes)
    }
}

fn joined(flag: &str, value: &OsStr) -> OsString {
    [flag.as_ref(), value].into_iter().collect()
}

fn beyond_clang(command: &CommandLine, option: &CommandOption) -> Failure {
    Failure::Unsupported(format!("only lld's own backends can honour {}", command.quote(option)))
}
