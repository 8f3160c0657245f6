//! The files on a command line, and the positional options in force at each.

use std::ffi::OsString;
use std::ops::Range;

use super::CommandOption;
use crate::error::{Result, invalid};

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub kind: InputKind,
    pub value: OsString,
    pub mode: InputMode,
    /// Positions in [`CommandLine::arguments`](super::CommandLine::arguments).
    pub arguments: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    File,
    /// `-l`
    Library,
    /// `-T` or `--default-script`
    Script,
    /// `--defsym`
    Assignment,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputMode {
    /// `-Bstatic`
    pub static_only: bool,
    pub whole_archive: bool,
    /// Between `--start-lib` and `--end-lib`.
    pub lazy: bool,
    pub as_needed: bool,
}

/// Returns the inputs in order, and the mode at the end of the line. `files` holds positions in `arguments`.
pub(super) fn collect(
    arguments: &[OsString],
    files: &[usize],
    options: &[CommandOption],
    relocatable: bool,
) -> Result<(Vec<Input>, InputMode)> {
    let mut inputs = Vec::with_capacity(files.len());
    let mode = InputMode { static_only: relocatable, ..InputMode::default() };
    let mut modes = Modes { mode, relocatable, in_group: false, pushed: Vec::new() };
    let mut files = files.iter().copied().peekable();
    let file = |position: usize, mode| Input {
        kind: InputKind::File,
        value: arguments[position].clone(),
        mode,
        arguments: position..position + 1,
    };
    let named = |option: &CommandOption, kind, mode| Input {
        kind,
        value: option.value.clone(),
        mode,
        arguments: option.arguments.clone(),
    };
    for option in options {
        while let Some(position) = files.next_if(|&position| position < option.arguments.start) {
            inputs.push(file(position, modes.mode));
        }
        match option.name {
            "library" => inputs.push(named(option, InputKind::Library, modes.mode)),
            "script" => inputs.push(named(option, InputKind::Script, modes.mode)),
            "defsym" => inputs.push(named(option, InputKind::Assignment, modes.mode)),
            _ => modes.apply(option)?,
        }
    }
    inputs.extend(files.map(|position| file(position, modes.mode)));
    if !options.iter().any(|option| option.name == "script") {
        let default = options.iter().rfind(|option| option.name == "default-script");
        inputs.extend(default.map(|option| named(option, InputKind::Script, modes.mode)));
    }
    Ok((inputs, modes.mode))
}

struct Modes {
    mode: InputMode,
    relocatable: bool,
    in_group: bool,
    pushed: Vec<InputMode>,
}

impl Modes {
    fn apply(&mut self, option: &CommandOption) -> Result<()> {
        let name = option.name;
        match name {
            "Bstatic" | "nmagic" | "omagic" => self.mode.static_only = true,
            "Bdynamic" => self.mode.static_only = self.relocatable,
            "whole-archive" => self.mode.whole_archive = !option.negated,
            "as-needed" => self.mode.as_needed = !option.negated,
            "start-group" | "start-lib" if self.in_group => {
                return Err(invalid!("--{name} cannot be nested in a group or a library"));
            }
            "start-group" => self.in_group = true,
            "start-lib" => (self.in_group, self.mode.lazy) = (true, true),
            "end-group" if self.in_group => self.in_group = false,
            "end-lib" if self.mode.lazy => (self.in_group, self.mode.lazy) = (false, false),
            "end-group" | "end-lib" => return Err(invalid!("--{name} has nothing to end")),
            "push-state" => self.pushed.push(self.mode),
            "pop-state" => {
                let pushed = self.pushed.pop().ok_or_else(|| invalid!("--pop-state has no --push-state"))?;
                self.mode = InputMode { lazy: self.mode.lazy, ..pushed };
            }
            _ => {}
        }
        Ok(())
    }
}
