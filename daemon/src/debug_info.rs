//! Questions about debug info. Nothing here is read or computed until one is asked.

mod answers;
mod details;
mod lookup;
mod odr;
mod overview;
mod receivers;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use thindb_link::LinkedModule;
use thindb_queries::debug_info::{self, Coverage, DebugMerge};

pub use self::answers::*;
use crate::protocol::Position;
use crate::questions::names::module_name;
use crate::subject::Subject;

/// Summaries are merged this many at a time, so that their duplicates are not all in memory at once.
const BATCH: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// The result is an [`OdrAnswer`].
    Odr { accepted: Vec<String> },
    /// The result is an [`Overview`].
    Overview,
    /// The result is the [`Details`] of what has this name, or of everything.
    Details { name: Option<String> },
}

#[derive(Default)]
pub(crate) struct State {
    merge: Option<DebugMerge>,
    /// What watchers know of.
    reported: Vec<Conflict>,
}

/// A merge that is up to date, with the modules that its positions stand for.
#[derive(Clone, Copy)]
struct Merged<'a> {
    merge: &'a DebugMerge,
    modules: &'a [LinkedModule],
}

#[derive(PartialEq)]
enum Depth {
    Types,
    Code,
}

impl State {
    pub fn answer(&mut self, subject: &Subject<'_>, question: Question) -> Result<Value> {
        Ok(match question {
            Question::Odr { accepted } => to_value(self.odr(subject, accepted)?)?,
            Question::Overview => to_value(overview::overview(self.merged(subject, Depth::Code)?))?,
            Question::Details { name } => {
                let merged = self.merged(subject, Depth::Code)?;
                to_value(details::details(subject, merged, lookup::find(merged, name.as_deref())?))?
            }
        })
    }

    pub fn odr(&mut self, subject: &Subject<'_>, accepted: Vec<String>) -> Result<OdrAnswer> {
        Ok(odr::check(self.merged(subject, Depth::Types)?, accepted))
    }

    pub fn start_watching(&mut self, subject: &Subject<'_>) {
        self.news(subject);
    }

    pub fn news(&mut self, subject: &Subject<'_>) -> News {
        match self.merged(subject, Depth::Types).map(odr::conflicts) {
            Ok(now) => odr::news(&std::mem::replace(&mut self.reported, now), &self.reported),
            Err(error) => News { error: Some(format!("{error:#}")), ..News::default() },
        }
    }

    fn merged<'a>(&'a mut self, subject: &Subject<'a>, depth: Depth) -> Result<Merged<'a>> {
        let modules = subject.resolver.modules();
        let select = |ranks: &[usize]| ranks.iter().map(|&rank| &modules[rank]).collect::<Vec<_>>();
        let merge = self.merge.get_or_insert_default();
        merge.arrange(modules.iter().map(|module| (&module.key, module.unit.digest)));
        for ranks in merge.lacking_types().chunks(BATCH) {
            let summaries = subject.extract(&select(ranks))?;
            merge.set_types(ranks.iter().copied().zip(summaries));
        }
        if depth == Depth::Code {
            for ranks in merge.lacking_code().chunks(BATCH) {
                let summaries = subject.extract(&select(ranks))?;
                merge.set_code(ranks.iter().copied().zip(summaries));
            }
        }
        Ok(Merged { merge, modules })
    }
}

impl Merged<'_> {
    fn name(self, rank: usize) -> String {
        module_name(&self.modules[rank])
    }

    fn names(self, ranks: &[usize]) -> Vec<String> {
        ranks.iter().map(|&rank| self.name(rank)).collect()
    }

    fn checked(self) -> Checked {
        let unchecked = |rank| {
            let reason = match self.merge.coverage(rank) {
                Coverage::None => Omission::NoDebugInfo,
                Coverage::LineTables => Omission::LineTablesOnly,
                Coverage::Types => return None,
            };
            Some(Unchecked { module: self.name(rank), reason })
        };
        let unchecked: Vec<_> = (0..self.modules.len()).filter_map(unchecked).collect();
        Checked { checked: self.modules.len() - unchecked.len(), unchecked }
    }
}

fn position(position: &debug_info::Position) -> Position {
    Position { file: position.file.to_string(), line: position.line }
}
