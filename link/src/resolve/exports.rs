//! Version scripts, dynamic lists and `--exclude-libs`.

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};

use super::file::LinkFile;
use super::link::Link;
use super::names::NameId;
use super::patterns::{Patterns, Reach, Verdict, llvm_spelling, uncertain_match};
use crate::error::{Result, invalid};
use crate::glob::Glob;
use crate::script::{self, Command, Pattern, VersionNode};
use crate::search::{Search, file_name};
use crate::{CommandLine, Files, OutputKind};

#[derive(Default)]
pub(super) struct ExportRules {
    pub versions: Patterns,
    /// A name is listed if its verdict is global.
    pub dynamic_list: Patterns,
    version_names: HashSet<BString>,
    /// Patterns that must match something, each in its two spellings.
    required: Vec<[Pattern; 2]>,
    excluded_archives: HashSet<BString>,
}

/// The files that options name. lld reads them before any input.
pub(super) struct ExportFiles {
    nodes: Vec<VersionNode>,
    listed: Vec<Pattern>,
    retained: Option<Vec<Pattern>>,
}

impl ExportFiles {
    pub fn read(command: &CommandLine, files: &mut dyn Files) -> Result<Self> {
        let search = Search::new(command);
        let listed = command.values("export-dynamic-symbol").map(Pattern::plain).collect();
        let mut this = Self { nodes: Vec::new(), listed, retained: None };
        if let Some(path) = command.value("retain-symbols-file") {
            let text = files.read(&search.absolute(path))?;
            let trimmed = text.lines().map(|line| line.trim_with(|it| matches!(it, ' ' | '\t'..='\r')));
            let names = trimmed.filter(|line| !matches!(line, [] | [b'#', ..]));
            this.retained =
                Some(names.map(|name| Pattern { wildcard: false, ..Pattern::plain(name) }).collect());
        }
        for path in command.values("dynamic-list").chain(command.values("export-dynamic-symbol-list")) {
            let patterns = script::parse_dynamic_list(&files.read(&search.absolute(path))?);
            this.listed.extend(patterns.map_err(|error| error.within(path.as_bstr()))?);
        }
        for name in command.values("version-script") {
            let path = search.script(name, files)?;
            let nodes = script::parse_version_script(&files.read(&search.absolute(&path))?);
            this.nodes.extend(nodes.map_err(|error| error.within(path))?);
        }
        Ok(this)
    }

    /// lld's list: two built-in versions, which take the patterns of unnamed nodes, and then the named ones.
    fn versions(&self, script: &[Command]) -> Vec<Version> {
        let built_in = |name: &str| Version { name: name.into(), patterns: Vec::new() };
        let mut versions = vec![built_in("local"), built_in("global")];
        if let Some(retained) = &self.retained {
            versions[0].add(&[Pattern::plain(b"*")], Verdict::Local);
            versions[1].add(retained, Verdict::Global);
        }
        let from_scripts = script.iter().flat_map(|command| match command {
            Command::Versions(nodes) => &nodes[..],
            _ => &[],
        });
        for node in self.nodes.iter().chain(from_scripts) {
            let (for_globals, for_locals) = match &node.name {
                None => (1, 0),
                Some(name) => {
                    versions.push(Version { name: name.clone(), patterns: Vec::new() });
                    (versions.len() - 1, versions.len() - 1)
                }
            };
            versions[for_globals].add(&node.globals, Verdict::Global);
            versions[for_locals].add(&node.locals, Verdict::Local);
        }
        versions
    }
}

struct Version {
    name: BString,
    /// The global ones first.
    patterns: Vec<(Pattern, Verdict)>,
}

impl Version {
    fn add(&mut self, patterns: &[Pattern], verdict: Verdict) {
        self.patterns.extend(patterns.iter().map(|pattern| (pattern.clone(), verdict)));
    }

    /// Each pattern in its plain spelling, and in the one that matches `name@VERSION`.
    fn spellings(&self) -> impl Iterator<Item = ([Pattern; 2], Verdict)> {
        self.patterns.iter().map(|(pattern, verdict)| {
            let text = [&pattern.text[..], b"@", &self.name].concat().into();
            ([pattern.clone(), Pattern { text, ..*pattern }], *verdict)
        })
    }
}

impl ExportRules {
    pub fn new(command: &CommandLine, files: ExportFiles, script: &[Command]) -> Result<Self> {
        let mut rules = Self::default();
        if command.output_kind() == OutputKind::Relocatable {
            return Ok(rules);
        }
        let archives =
            command.values("exclude-libs").flat_map(|list| list.split(|byte| b",:".contains(byte)));
        rules.excluded_archives = archives.map(BString::from).collect();

        // Exact names come first. Then come wildcards, those of later versions first, and a lone star last.
        let versions = files.versions(script);
        let required = !command.flag("undefined-version");
        for (spellings, verdict) in
            versions.iter().flat_map(Version::spellings).filter(|(it, _)| !it[0].wildcard)
        {
            rules.required.extend(required.then(|| spellings.clone()));
            let [plain, versioned] = spellings;
            let reach = if verdict == Verdict::Local { Reach::All } else { Reach::Unversioned };
            rules.versions.push(plain, reach, verdict)?;
            rules.versions.push(versioned, Reach::NonDefaultVersion, verdict)?;
        }
        for lone_star in [false, true] {
            for ([plain, versioned], verdict) in versions.iter().rev().flat_map(Version::spellings) {
                if plain.wildcard && (plain.text == "*") == lone_star {
                    rules.versions.push(plain, Reach::Unversioned, verdict)?;
                    rules.versions.push(versioned, Reach::NonDefaultVersion, verdict)?;
                }
            }
        }
        rules.version_names = versions.into_iter().skip(2).map(|version| version.name).collect();
        for pattern in files.listed {
            let reach = if pattern.wildcard { Reach::NotDefaultVersion } else { Reach::All };
            rules.dynamic_list.push(pattern, reach, Verdict::Global)?;
        }
        Ok(rules)
    }

    pub fn excludes(&self, file: &LinkFile) -> bool {
        let is_listed = |name: &[u8]| self.excluded_archives.contains(name.as_bstr());
        !self.excluded_archives.is_empty()
            && file.member.is_some()
            && (is_listed(b"ALL") || is_listed(file_name(&file.given)))
    }

    pub fn defines_version(&self, name: &[u8]) -> bool {
        self.version_names.contains(name.as_bstr())
    }

    /// Checks that every exact pattern matches a name, and returns those names.
    pub fn witnesses(&self, link: &Link) -> Result<HashSet<NameId>> {
        let names = &link.names;
        let takes_version = |name| link.settle(name).is_ok_and(|state| state.takes_version());
        let (mut spelled, mut uncertain) = (HashMap::<Vec<u8>, NameId>::new(), Vec::new());
        if self.required.iter().any(|[pattern, _]| pattern.demangled) {
            for name in names.ids().filter(|&name| takes_version(name)) {
                let spelling = llvm_spelling(link.text(name));
                match spelling.complete() {
                    Some(text) => _ = spelled.insert(text.into(), name),
                    None => uncertain.push((name, spelling)),
                }
            }
        }
        let find = |pattern: &Pattern| match pattern.demangled {
            true => spelled.get(&*pattern.text).copied(),
            false => names.find(&pattern.text).filter(|&name| takes_version(name)),
        };
        let missing = |pattern: &Pattern| {
            let glob = Glob::literal(&pattern.text);
            match uncertain
                .iter()
                .find(|(_, spelling)| pattern.demangled && spelling.matches(&glob).is_none())
            {
                Some(&(name, _)) => uncertain_match(pattern, link.text(name)),
                None => invalid!("the version script names {}, which is not defined", pattern.text),
            }
        };
        self.required.iter().map(|both| both.iter().find_map(find).ok_or_else(|| missing(&both[0]))).collect()
    }
}
