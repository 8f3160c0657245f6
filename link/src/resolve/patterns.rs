//! An ordered list of version script or dynamic list patterns, of which the first to match decides.

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::state::{Marks, State};
use crate::error::{Result, unmodelled};
use crate::glob::Glob;
use crate::llvm_spelling::LlvmSpelling;
use crate::script::Pattern;

#[derive(Default)]
pub(super) struct Patterns {
    rules: Vec<Rule>,
    /// The rules that can be looked up by name, and the others, as positions in `rules`.
    exact: HashMap<BString, SmallVec<usize, 1>>,
    searched: Vec<usize>,
}

struct Rule {
    pattern: Pattern,
    glob: Glob,
    reach: Reach,
    verdict: Verdict,
}

/// The spellings that a pattern applies to.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    All,
    /// Without `@`.
    Unversioned,
    /// `name@VERSION`
    NonDefaultVersion,
    /// Anything but `name@@VERSION`.
    NotDefaultVersion,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Global,
    Local,
}

impl Patterns {
    pub fn push(&mut self, pattern: Pattern, reach: Reach, verdict: Verdict) -> Result<()> {
        if pattern.wildcard || pattern.demangled {
            self.searched.push(self.rules.len());
        } else {
            self.exact.entry(pattern.text.clone()).or_default().push(self.rules.len());
        }
        let glob = if pattern.wildcard { Glob::new(&pattern.text)? } else { Glob::literal(&pattern.text) };
        self.rules.push(Rule { pattern, glob, reach, verdict });
        Ok(())
    }

    /// `name` lacks any default version.
    pub fn judge<'a>(
        &self,
        name: impl FnOnce() -> &'a [u8],
        state: &State,
        default: Verdict,
    ) -> Result<Verdict> {
        if self.rules.is_empty() {
            return Ok(default);
        }
        let name = name();
        let applies = |&position: &usize| self.rules[position].reach.covers(state);
        let exact = self.exact.get(name.as_bstr()).and_then(|rules| rules.iter().copied().find(applies));
        let mut verdict = exact.map_or(default, |position| self.rules[position].verdict);
        let mut spelling = None;
        let mut uncertain = Vec::new();
        let earlier = self.searched.iter().copied().take_while(|&it| exact.is_none_or(|exact| it < exact));
        for rule in earlier.filter(applies).map(|position| &self.rules[position]) {
            let matches = match rule.pattern.demangled {
                true => spelling.get_or_insert_with(|| llvm_spelling(name)).matches(&rule.glob),
                false => Some(rule.glob.matches(name)),
            };
            match matches {
                Some(true) => {
                    verdict = rule.verdict;
                    break;
                }
                Some(false) => {}
                None => uncertain.push(rule),
            }
        }
        match uncertain.into_iter().find(|rule| rule.verdict != verdict) {
            Some(rule) => Err(uncertain_match(&rule.pattern, name)),
            None => Ok(verdict),
        }
    }
}

impl Reach {
    fn covers(self, state: &State) -> bool {
        match self {
            Self::All => true,
            Self::Unversioned => !state.has(Marks::VERSIONED),
            Self::NonDefaultVersion => state.has(Marks::VERSIONED) && !state.has(Marks::DEFAULT_VERSION),
            Self::NotDefaultVersion => !state.has(Marks::DEFAULT_VERSION),
        }
    }
}

/// A version stays attached to the demangled name.
pub(super) fn llvm_spelling(name: &[u8]) -> LlvmSpelling<'_> {
    let (stem, version) = name.split_at(name.find_byte(b'@').unwrap_or(name.len()));
    LlvmSpelling::of(stem, if version == b"@" { b"" } else { version })
}

pub(super) fn uncertain_match(pattern: &Pattern, name: &[u8]) -> crate::LinkError {
    unmodelled!(
        "whether the C++ pattern {} matches {} depends on LLVM's demangler",
        pattern.text,
        name.as_bstr()
    )
}
