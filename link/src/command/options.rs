//! Matches arguments against the table, as LLVM's option parser does.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::llvm;
use super::table::{self, Class, Table};
use crate::error::{Result, invalid};

/// One option on a command line.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandOption {
    /// The table's first spelling, without dashes, `no-` or a final `=`: `entry` for `-e`, `lto-O` for
    /// `-plugin-opt=O2`. Empty for an unknown option.
    pub name: &'static str,
    pub class: Class,
    /// Spelled with `no-`.
    pub negated: bool,
    /// Empty for a flag.
    pub value: OsString,
    /// Positions in [`CommandLine::arguments`](super::CommandLine::arguments).
    pub arguments: Range<usize>,
}

impl CommandOption {
    pub(crate) fn bytes(&self) -> &[u8] {
        self.value.as_bytes()
    }

    /// For `-mllvm -name=value` and `-plugin-opt=-name=value`, the `name=value`.
    pub fn llvm_option(&self) -> Option<&[u8]> {
        let option = match self.name {
            "mllvm" => self.bytes().strip_prefix(b"-")?,
            "plugin-opt=-" => self.bytes(),
            _ => return None,
        };
        Some(option.strip_prefix(b"-").unwrap_or(option))
    }

    /// The class of an option whose value decides it.
    fn class_by_value(&self) -> Option<Class> {
        let value = self.bytes();
        let only = |known: bool, class| if known { class } else { Class::Unmodelled };
        Some(match self.name {
            "z" => class_in(table::Z_KEYWORDS, value.find_byte(b'=').map_or(value, |end| &value[..=end])),
            "mllvm" | "plugin-opt=-" => self
                .llvm_option()
                .map_or(Class::Unmodelled, |option| class_in(table::LLVM_OPTIONS, llvm::split(option).0)),
            // GCC's driver names its own plugin.
            "plugin-opt" => only(value.ends_with(b"lto-wrapper"), Class::Irrelevant),
            "flavor" => only(value == b"gnu" && self.arguments.start == 0, Class::Irrelevant),
            "format" => only(matches!(value, b"elf" | b"default"), Class::Irrelevant),
            "lto" => only(value == b"default", Class::Irrelevant),
            "rsp-quoting" => only(value == b"posix", Class::Irrelevant),
            _ => return None,
        })
    }
}

/// Parses the option that starts at `position`.
pub(super) fn parse(arguments: &[OsString], position: usize) -> Result<CommandOption> {
    let argument = arguments[position].as_bytes();
    let mut option = CommandOption {
        name: "",
        class: Class::Unmodelled,
        negated: false,
        value: OsString::new(),
        arguments: position..position + 1,
    };
    let Some((spelling, rest)) = longest_match(argument) else { return Ok(option) };
    if rest.is_empty() && matches!(spelling.form, Form::Separate | Form::JoinedOrSeparate) {
        let next = arguments.get(position + 1);
        option.value = next.ok_or_else(|| invalid!("{}: missing argument", argument.as_bstr()))?.clone();
        option.arguments.end += 1;
    } else {
        option.value = OsStr::from_bytes(rest).to_owned();
    }
    (option.name, option.negated) = (spelling.name, spelling.negated);
    option.class = option.class_by_value().unwrap_or(spelling.class);
    Ok(option)
}

pub(super) fn is_name(name: &str) -> bool {
    SPELLINGS.values().any(|spelling| spelling.name == name)
}

fn longest_match(argument: &[u8]) -> Option<(Spelling, &[u8])> {
    (2..=argument.len().min(LONGEST_SPELLING)).rev().find_map(|length| {
        let (start, rest) = argument.split_at(length);
        let spelling = *SPELLINGS.get(start)?;
        (rest.is_empty() || matches!(spelling.form, Form::Joined | Form::JoinedOrSeparate))
            .then_some((spelling, rest))
    })
}

fn class_in(table: &Table, word: &[u8]) -> Class {
    let row = table.iter().find(|(_, words)| words.split_whitespace().any(|known| known.as_bytes() == word));
    row.map_or(Class::Unmodelled, |&(class, _)| class)
}

#[derive(Clone, Copy)]
struct Spelling {
    name: &'static str,
    class: Class,
    negated: bool,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Flag,
    Joined,
    Separate,
    JoinedOrSeparate,
}

const LONGEST_SPELLING: usize = 64;

/// The table, keyed by each way to start an argument, dashes included.
static SPELLINGS: LazyLock<HashMap<Vec<u8>, Spelling>> = LazyLock::new(|| {
    let mut spellings = HashMap::with_capacity(1024);
    for &(class, options) in table::OPTIONS {
        for option in options.split_whitespace() {
            let mut name = None;
            for alias in option.split('|') {
                let undashed = alias.trim_start_matches('-');
                let dashes = match &alias[..alias.len() - undashed.len()] {
                    "" => &["-", "--"][..],
                    dashes => &[dashes],
                };
                let positive = undashed.trim_start_matches("[no-]");
                let negations: &[&str] = if positive == undashed { &[""] } else { &["", "no-"] };
                let (stem, forms) = forms(positive);
                let name = *name.get_or_insert(stem.trim_end_matches('='));
                for dashes in dashes {
                    for negation in negations {
                        for &(ending, form) in forms {
                            let spelling = Spelling { name, class, negated: !negation.is_empty(), form };
                            spellings
                                .insert([dashes, negation, stem, ending].concat().into_bytes(), spelling);
                        }
                    }
                }
            }
        }
    }
    spellings
});

fn forms(alias: &str) -> (&str, &'static [(&'static str, Form)]) {
    let (stem, mark) = alias.split_at(alias.len() - 1);
    match mark {
        "=" => (stem, &[("", Form::Separate), ("=", Form::Joined)]),
        "*" => (stem, &[("", Form::Joined)]),
        "+" => (stem, &[("", Form::JoinedOrSeparate)]),
        ":" => (stem, &[("", Form::Separate)]),
        _ => (alias, &[("", Form::Flag)]),
    }
}
