//! Turns the difference between two keys of one module into words.

use hashbrown::HashMap;
use itertools::{EitherOrBoth, Itertools};
use thindb_backend::Fingerprint;
use thindb_backend::plan::{Entry, Identity, KeyParts, Origin, identities};
use thindb_bitcode::{DefinitionKind, Flags, Linkage, VariableFlags};
use thindb_link::{Class, CommandLine};
use thindb_queries::Decisions;

use crate::protocol::{KeyPart, Reason};
use crate::questions::names::{Naming, module_name};
use crate::subject::Subject;

/// In one clause. The rest are counted.
const MOST_NAMED: usize = 3;

pub struct Explainer<'a> {
    subject: &'a Subject<'a>,
    decisions: &'a Decisions,
    ranks: HashMap<Identity, usize>,
    old_options: &'a [String],
    new_options: &'a [String],
    is_first_link: bool,
}

/// The options that backends follow, as the user wrote them.
pub fn spelled_options(command: &CommandLine) -> Vec<String> {
    let options = command.options().iter();
    let options =
        options.filter(|it| it.class == Class::Backend || ["lto-O", "pie", "shared"].contains(&it.name));
    options.map(|option| command.quote(option)).collect()
}

impl<'a> Explainer<'a> {
    pub fn new(
        subject: &'a Subject<'a>,
        old_options: &'a [String],
        new_options: &'a [String],
        is_first_link: bool,
    ) -> Self {
        let decisions = subject.decisions().expect("a plan has just been made from them");
        let ranks = identities(subject.resolver).into_iter().zip(0..).collect();
        Self { subject, decisions, ranks, old_options, new_options, is_first_link }
    }

    pub fn newcomer(&self) -> Vec<Reason> {
        vec![reason(
            KeyPart::None,
            if self.is_first_link { "had not been built" } else { "is new to the link" },
        )]
    }

    pub fn compare(&self, module: Identity, old: Option<&KeyParts>, new: &KeyParts) -> Vec<Reason> {
        let Some(old) = old else { return vec![reason(KeyPart::None, "has no record of its previous key")] };
        let mut reasons = self.changed_sources(module, old, new);
        let files =
            new.files.iter().filter(|file| old.files.iter().any(|it| it.0 == file.0 && it.1 != file.1));
        let files = files.map(|(path, _)| path.as_path()).unique();
        reasons.extend(
            files.map(|path| reason(KeyPart::File, format!("reads {}, which changed", path.display()))),
        );
        if old.compiler != new.compiler {
            reasons.push(reason(KeyPart::Compiler, "was built by another compiler"));
        }
        if old.options != new.options {
            reasons.push(reason(KeyPart::Options, self.changed_options()));
        }
        // An edit changes a module's own summaries, and that needs no further words.
        if old.index != new.index && reasons.iter().all(|reason| reason.part != KeyPart::Module) {
            reasons.extend(self.changed_decisions(old, new));
        }
        if reasons.is_empty() && old.lines != new.lines {
            reasons.push(reason(KeyPart::Lines, "has lines that moved in a way that no patch can follow"));
        }
        if reasons.is_empty() && old.key() == new.key() {
            reasons.push(reason(KeyPart::None, "was no longer in the cache"));
        } else if reasons.is_empty() {
            reasons.push(reason(KeyPart::Decision, "is affected by a change in the link as a whole"));
        }
        reasons
    }

    fn changed_sources(&self, module: Identity, old: &KeyParts, new: &KeyParts) -> Vec<Reason> {
        let before: HashMap<Identity, Fingerprint> =
            old.sources.iter().map(|it| (it.module, it.contents)).collect();
        let sources = new.sources.iter().enumerate();
        let changed = sources.filter(|(_, it)| before.get(&it.module).is_some_and(|&old| old != it.contents));
        let reasons = changed.filter_map(|(position, source)| match self.source_name(source.module) {
            _ if source.module == module => Some(reason(KeyPart::Module, self.change_of_module(old, new))),
            name if module == Identity::MERGED => {
                Some(reason(KeyPart::Module, format!("includes {name}, which changed")))
            }
            name => Some(reason(KeyPart::Import, self.change_of_imports(old, new, position, &name)?)),
        });
        reasons.sorted_by_key(|reason| reason.part != KeyPart::Module).collect()
    }

    fn change_of_module(&self, old: &KeyParts, new: &KeyParts) -> String {
        let own = new.entries.iter().filter(|entry| entry.origin == Origin::Own);
        // A constant's name follows from its contents, so its users change with it.
        let edited =
            own.filter(|it| !it.is_renamed && earlier(old, it).is_none_or(|old| old.gist != it.gist));
        let is_users = |entry: &&Entry| !self.decisions.symbol_name(entry.guid).starts_with("llvm.");
        match edited.filter(is_users).collect_vec() {
            none if none.is_empty() => "changed".into(),
            edited => format!("changed in {}", self.symbols(edited)),
        }
    }

    /// `None` if it is only the choice of imports that differs.
    fn change_of_imports(
        &self,
        old: &KeyParts,
        new: &KeyParts,
        position: usize,
        name: &str,
    ) -> Option<String> {
        let source = Some(new.sources[position].module);
        let from_source = |parts| move |entry: &&Entry| source_of(parts, entry) == source;
        let imports = new.entries.iter().filter(from_source(new)).collect_vec();
        let is_edited = |it: &&Entry| earlier(old, it).is_some_and(|old| old.gist != it.gist || it.gist == 0);
        let edited = imports.iter().copied().filter(is_edited).collect_vec();
        if !edited.is_empty() {
            return Some(format!("imports {} from {name}, which changed", self.symbols(edited)));
        }
        let before = old.entries.iter().filter(from_source(old)).map(|entry| entry.guid);
        before.eq(imports.iter().map(|entry| entry.guid)).then(|| {
            format!("imports {} from {name}, whose metadata or declarations changed", self.symbols(imports))
        })
    }

    fn changed_options(&self) -> String {
        let only_in =
            |these: &[String], those: &[String]| these.iter().filter(|it| !those.contains(it)).join(" ");
        match (only_in(self.new_options, self.old_options), only_in(self.old_options, self.new_options)) {
            (added, removed) if added.is_empty() && removed.is_empty() => {
                "needs another backend command".into()
            }
            (added, removed) if removed.is_empty() => format!("is now built with {added}"),
            (added, removed) if added.is_empty() => format!("is now built without {removed}"),
            (added, removed) => format!("is now built with {added} instead of {removed}"),
        }
    }

    fn changed_decisions(&self, old: &KeyParts, new: &KeyParts) -> Vec<Reason> {
        let mut clauses: Vec<((String, String), &Entry)> = Vec::new();
        for pair in old.entries.iter().merge_join_by(new.entries.iter(), |old, new| old.guid.cmp(&new.guid)) {
            let sources = (
                pair.left().and_then(|it| source_of(old, it)),
                pair.right().and_then(|it| source_of(new, it)),
            );
            let around = match (sources, &pair) {
                ((before, Some(now)), _) if before != Some(now) => {
                    ("now imports ".into(), format!(" from {}", self.source_name(now)))
                }
                ((Some(_), None), _) => ("no longer imports ".into(), String::new()),
                // An edit changes a definition's summary too, and has been named already.
                (_, EitherOrBoth::Both(old, new)) if old.gist != new.gist => continue,
                (_, EitherOrBoth::Both(old, new)) => match self.change_of_flags(old, new) {
                    Some(change) => ("has ".into(), format!(" {change}")),
                    None => continue,
                },
                (_, EitherOrBoth::Left(_)) => ("no longer has ".into(), " as dso_local".into()),
                (_, EitherOrBoth::Right(_)) => ("has ".into(), " now dso_local".into()),
            };
            clauses.push((around, pair.reduce(|entry, _| entry)));
        }
        let clauses =
            clauses.into_iter().into_group_map().into_iter().sorted_by(|one, other| one.0.cmp(&other.0));
        let say = |((before, after), entries)| format!("{before}{}{after}", self.symbols(entries));
        clauses.map(|clause: ((String, String), _)| reason(KeyPart::Decision, say(clause))).collect()
    }

    fn change_of_flags(&self, old: &Entry, new: &Entry) -> Option<&'static str> {
        let flipped = |flag, on, off| {
            (old.flags ^ new.flags).contains(flag).then_some(if new.flags.contains(flag) { on } else { off })
        };
        let linkage = || match (old.flags.linkage(), new.flags.linkage()) {
            (old, new) if old == new => None,
            (_, Linkage::Internal | Linkage::Private) => Some("no longer exported"),
            (Linkage::Internal | Linkage::Private, _) => Some("now exported"),
            (_, Linkage::AvailableExternally) => Some("no longer prevailing"),
            (Linkage::AvailableExternally, _) => Some("now prevailing"),
            _ => Some("with another linkage"),
        };
        let attributes = || {
            let copy = self.decisions.copies(new.guid).first();
            let is_variable =
                copy.is_some_and(|&it| self.decisions.definition(it).kind == DefinitionKind::Variable);
            let access = VariableFlags::from_bits_retain(new.kind_flags) & VariableFlags::ACCESS;
            (old.kind_flags != new.kind_flags).then_some(match access {
                _ if !is_variable => "with other function attributes",
                VariableFlags::READ_ONLY => "now read-only",
                VariableFlags::WRITE_ONLY => "now write-only",
                VariableFlags::ACCESS => "now neither read nor written",
                _ => "now read and written",
            })
        };
        flipped(Flags::LIVE, "now live", "now dead")
            .or_else(linkage)
            .or_else(|| flipped(Flags::DSO_LOCAL, "now dso_local", "no longer dso_local"))
            .or_else(attributes)
            .or_else(|| (old.flags != new.flags).then_some("with another visibility"))
    }

    fn source_name(&self, source: Identity) -> String {
        module_name(&self.subject.resolver.modules()[self.ranks[&source]])
    }

    fn symbols(&self, entries: Vec<&Entry>) -> String {
        let (constants, named): (Vec<&Entry>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.is_renamed);
        let mut names =
            named.iter().map(|entry| self.decisions.symbol_name(entry.guid)).sorted().collect_vec();
        match constants.len() {
            0 => {}
            1 => names.push("a constant".into()),
            count => names.push(format!("{count} constants")),
        }
        if names.len() > MOST_NAMED + 1 {
            let rest = names.split_off(MOST_NAMED).len();
            names.push(format!("{rest} more"));
        }
        match names.split_last() {
            Some((last, earlier @ [_, ..])) => format!("{} and {last}", earlier.join(", ")),
            _ => names.concat(),
        }
    }
}

fn source_of(parts: &KeyParts, entry: &Entry) -> Option<Identity> {
    match entry.origin {
        Origin::Imported(position) => Some(parts.sources[position as usize].module),
        Origin::Own | Origin::Declared => None,
    }
}

fn earlier<'a>(old: &'a KeyParts, entry: &Entry) -> Option<&'a Entry> {
    old.entries.binary_search_by_key(&entry.guid, |it| it.guid).ok().map(|position| &old.entries[position])
}

fn reason(part: KeyPart, text: impl Into<String>) -> Reason {
    Reason { part, text: text.into() }
}
