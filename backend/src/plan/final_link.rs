//! The command line of the final link. It has to select what the original one did, without the bitcode:
//!
//! 1. the selected native objects and archive members, all forced in, in link order;
//! 2. the backends' objects, which is where lld puts them;
//! 3. the options, scripts and shared libraries, as they were;
//! 4. the native members that stayed lazy, for the library calls that code generation has added.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use thindb_bitcode::{Guid, SymbolFlags, Visibility};
use thindb_link::{CommandLine, CommandOption, FileKind, LinkFile, OutputKind, Resolution, Resolver};
use thindb_queries::Decisions;

use super::naming::file_name;
use super::{Argument, CopiedFile, CopiedMember, DependencyFile, FinalLink, Request};
use crate::elf::Losses;
use crate::{Bytes, OsText};

const LEFT_OUT: [&str; 8] = [
    "thinlto-distributor",
    "flavor",
    "start-group",
    "end-group",
    "start-lib",
    "end-lib",
    "thinlto-cache-dir",
    "dependency-file",
];
/// With these, lld prints, writes files that are not tracked, or draws random numbers.
const NOT_REPEATABLE: [&str; 10] = [
    "print-map",
    "cref",
    "print-gc-sections",
    "print-icf-sections",
    "print-memory-usage",
    "print-symbol-order",
    "why-live",
    "verbose-bp-section-orderer",
    "out-implib",
    "shuffle-sections",
];
const NOT_REHEARSED: [&str; 3] = ["output", "Map", "error-handling-script"];
/// Options whose files only the final link reads.
pub const FILE_OPTIONS: [&str; 3] = ["symbol-ordering-file", "call-graph-ordering-file", "irpgo-profile"];

struct Builder<'a> {
    resolver: &'a Resolver,
    kept_path: &'a dyn Fn(&Path) -> PathBuf,
    arguments: Vec<Argument>,
}

pub fn plan(&Request { resolver, decisions, kept_path, is_rehearsal, .. }: &Request<'_>) -> FinalLink {
    let command = resolver.command();
    let mut builder = Builder { resolver, kept_path, arguments: Vec::new() };
    builder.add_selected();
    builder.arguments.push(Argument::Objects);
    builder.add_hiding(decisions);
    let found_by_lld = builder.add_original_line(is_rehearsal);
    builder.add_lazy(&found_by_lld);
    if is_rehearsal {
        return FinalLink { arguments: builder.arguments, ..FinalLink::default() };
    }

    let absolute =
        |path: &[u8]| OsText::from(command.directory().join(OsText::from(path.to_vec()).as_path()));
    let dependency_file = command.value("dependency-file").filter(|path| !path.is_empty()).map(|path| {
        let inputs = resolver.offered().flat_map(|(file, _)| {
            let is_thin_member = file.member.as_ref().is_some_and(|member| member.data.is_none());
            [Some(&*file.given), is_thin_member.then(|| file.path.as_os_str().as_bytes())]
        });
        DependencyFile {
            path: absolute(path),
            inputs: inputs.flatten().unique().map(|it| it.to_vec().into()).collect(),
        }
    });
    let is_repeatable = !command.options().iter().any(is_unrepeatable)
        && command.value("Map") != Some(b"-")
        && command.output() != Path::new("-");
    let map = command.value("Map").map(absolute);
    FinalLink { arguments: builder.arguments, dependency_file, map, is_repeatable, ..FinalLink::default() }
}

pub fn arguments_without<'a>(
    command: &'a CommandLine,
    ranges: impl Iterator<Item = &'a Range<usize>>,
) -> impl Iterator<Item = OsText> {
    let mut arguments = command.arguments().iter().map(Some).collect_vec();
    ranges.for_each(|range| arguments[range.clone()].fill(None));
    arguments.into_iter().flatten().cloned().map(OsText)
}

impl<'a> Builder<'a> {
    fn add_selected(&mut self) {
        let resolver = self.resolver;
        let lost_comdats = comdats_won_by_bitcode(resolver);
        self.add_text("--whole-archive");
        let mut previous: Option<&LinkFile> = None;
        for file in resolver.selected().filter(|file| file.kind == FileKind::Object) {
            let sorted = |names: Vec<&[u8]>| names.into_iter().sorted_unstable().map(BString::from).collect();
            let losses = Losses {
                symbols: sorted(
                    file.native_definitions().filter(|it| resolver.prevails_in_bitcode(it)).collect(),
                ),
                comdats: sorted(file.comdats().into_iter().filter(|it| lost_comdats.contains(it)).collect()),
            };
            self.add_object(file, losses, previous.replace(file));
        }
        self.add_text("--no-whole-archive");
    }

    /// A mention in bitcode may hide a symbol, and so may `--exclude-libs`. Neither need show in any object.
    fn add_hiding(&mut self, decisions: &Decisions) {
        let command = self.resolver.command();
        if command.output_kind() != OutputKind::SharedLibrary && !command.flag("export-dynamic") {
            return;
        }
        let excluded =
            command.values("exclude-libs").flat_map(|list| list.split(|byte| b",:".contains(byte)));
        let excluded = excluded.collect_vec();
        let mut candidates = HashSet::new();
        for module in self.resolver.modules() {
            let archive = module.member.as_ref().map(|_| file_name(&module.key.path));
            let is_excluded =
                archive.is_some_and(|name| excluded.iter().any(|&it| it == name || it == b"ALL"));
            let table = &module.module().symbols;
            for (symbol, resolution) in table.symbols.iter().zip(&*module.resolutions) {
                let hides = match resolution.contains(Resolution::PREVAILING) {
                    true => is_excluded && resolution.contains(Resolution::CROSS_MODULE),
                    false => symbol.flags.contains(SymbolFlags::HIDDEN),
                };
                candidates.extend(hides.then(|| table.text(symbol.name)));
            }
        }
        let would_show = |name: &&[u8]| match decisions.copies(Guid::of(name)).first() {
            Some(&copy) if self.resolver.prevails_in_bitcode(name) => {
                decisions.is_live(copy) && decisions.outcome(copy).flags.visibility() != Visibility::Hidden
            }
            _ => self.resolver.prevails_in_bitcode(name) || self.resolver.defined_in(name).is_some(),
        };
        let names =
            candidates.into_iter().filter(would_show).sorted_unstable().map(BString::from).collect_vec();
        if !names.is_empty() {
            let triple = self.resolver.modules()[0].module().triple.clone();
            self.arguments.push(Argument::Hiding { names, triple });
        }
    }

    /// Returns the archives that lld will find by itself, and that can stay as they are.
    fn add_original_line(&mut self, is_rehearsal: bool) -> HashSet<&'a [u8]> {
        let (resolver, command) = (self.resolver, self.resolver.command());
        let linkable =
            || resolver.offered().map(|(file, _)| file).filter(|it| it.kind != FileKind::SharedLibrary);
        let direct = linkable().filter(|file| !file.in_script).filter_map(|file| file.input).dedup();
        let options = command.options().iter().filter(|&option| {
            LEFT_OUT.contains(&option.name)
                || is_rehearsal && (is_unrepeatable(option) || NOT_REHEARSED.contains(&option.name))
        });
        let left_out =
            direct.map(|input| &command.inputs()[input].arguments).chain(options.map(|it| &it.arguments));
        self.arguments.extend(arguments_without(command, left_out).map(Argument::Text));

        let indirect = || linkable().filter(|file| is_indirect(file));
        let to_empty =
            indirect().filter(|file| !file.lazy || file.member.is_none() || file.kind == FileKind::Bitcode);
        let to_empty = to_empty.map(|file| &*file.given).unique().collect_vec();
        for path in &to_empty {
            // The option takes a pattern, and splits at `=`.
            let is_plain = path.find_byteset("?*[=").is_none();
            let pattern =
                path.iter().map(|&it| if is_plain || !b"?*[=\\{".contains(&it) { it } else { b'?' });
            self.add_text([b"--remap-inputs=", &pattern.collect_vec()[..], b"=/dev/null"].concat());
        }
        // The names that a version script lists have been checked, and LTO may have dropped some since.
        self.add_text("--undefined-version");
        self.add_text("--no-whole-archive");
        indirect().map(|file| &*file.given).filter(|path| !to_empty.contains(path)).collect()
    }

    fn add_lazy(&mut self, found_by_lld: &HashSet<&[u8]>) {
        let resolver = self.resolver;
        for (_, files) in &resolver.offered().chunk_by(|(file, _)| (&file.given, file.input)) {
            let files = files.collect_vec();
            let unused = files.iter().filter(|(file, is_linked)| !is_linked && file.has_native_symbols());
            let unused = unused.map(|&(file, _)| file).collect_vec();
            match unused[..] {
                [] => {}
                [first, ..] if is_indirect(first) && found_by_lld.contains(&*first.given) => {}
                [first, ..] if first.member.is_none() => {
                    self.add_text("--start-lib");
                    self.add_object(first, Losses::default(), None);
                    self.add_text("--end-lib");
                }
                [first, ..] if files.iter().all(|(file, _)| file.kind == FileKind::Object) => {
                    self.add_text(as_file(&first.given));
                }
                _ => (0..unused.len()).for_each(|position| {
                    self.add_object(unused[position], Losses::default(), unused[..position].last().copied());
                }),
            }
        }
    }

    /// A member joins the `previous` object's archive, if they come from the same.
    fn add_object(&mut self, file: &LinkFile, losses: Losses, previous: Option<&LinkFile>) {
        if file.member.is_none() && !is_indirect(file) && losses.is_empty() {
            return self.add_text(as_file(&file.given));
        }
        let name = file.member.as_ref().map_or(&file.given, |member| &member.name).to_vec().into();
        let member =
            CopiedMember { name, bytes: Bytes::of_object(file, (self.kept_path)(&file.path)), losses };
        match self.arguments.last_mut() {
            Some(Argument::Copy(archive))
                if archive.is_archive && previous.is_some_and(|it| it.given == file.given) =>
            {
                archive.members.push(member);
            }
            _ => self.arguments.push(Argument::Copy(CopiedFile {
                name: file.given.to_vec().into(),
                is_archive: file.member.is_some(),
                members: vec![member],
            })),
        }
    }

    fn add_text(&mut self, text: impl Into<OsText>) {
        self.arguments.push(Argument::Text(text.into()));
    }
}

/// A script names it, or it is a dependent library. It cannot be taken off the line, only made to look empty.
fn is_indirect(file: &LinkFile) -> bool {
    file.in_script || file.input.is_none()
}

fn is_unrepeatable(option: &CommandOption) -> bool {
    NOT_REPEATABLE.contains(&option.name) && !option.negated
        || option.name == "build-id" && option.value == "uuid"
}

/// Of the groups that native objects have, those that a bitcode module brings first.
fn comdats_won_by_bitcode(resolver: &Resolver) -> HashSet<&[u8]> {
    let native = resolver.selected().filter(|file| file.kind == FileKind::Object).flat_map(LinkFile::comdats);
    let mut winners: HashMap<&[u8], Option<FileKind>> = native.map(|signature| (signature, None)).collect();
    if !winners.is_empty() {
        for file in resolver.selected() {
            for signature in file.comdats() {
                winners.get_mut(signature).map(|winner| winner.get_or_insert(file.kind));
            }
        }
    }
    winners.into_iter().filter(|&(_, winner)| winner == Some(FileKind::Bitcode)).map(|(it, _)| it).collect()
}

/// A path that a search has found may look like an option or a response file.
fn as_file(path: &[u8]) -> Vec<u8> {
    if matches!(path, [b'-' | b'@', ..]) { [b"./", path].concat() } else { path.to_vec() }
}
