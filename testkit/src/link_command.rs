//! An `ld.lld` command line that can be replayed with any linker.

use std::path::PathBuf;
use std::process::Command;

use crate::tools;

#[derive(Clone, Debug)]
pub struct LinkCommand {
    pub directory: PathBuf,
    pub arguments: Vec<String>,
}

impl LinkCommand {
    /// The same link with further arguments, which override earlier ones.
    pub fn with(&self, extra: impl IntoIterator<Item = impl Into<String>>) -> LinkCommand {
        let mut link = self.clone();
        link.arguments.extend(extra.into_iter().map(Into::into));
        link
    }

    pub fn for_lld(&self) -> Command {
        self.for_linker(Command::new(tools::LLD))
    }

    pub fn for_linker(&self, mut linker: Command) -> Command {
        linker.current_dir(&self.directory).args(&self.arguments);
        linker
    }

    /// The arguments as the text of a response file.
    pub fn response_file(&self) -> String {
        let is_special = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\\');
        let mut text = String::new();
        for argument in &self.arguments {
            for c in argument.chars() {
                if is_special(c) {
                    text.push('\\');
                }
                text.push(c);
            }
            text.push('\n');
        }
        text
    }
}
