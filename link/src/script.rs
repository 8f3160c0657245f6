//! Linker scripts, as far as they name files and symbols.

mod expression;
mod layout;
mod lexer;
mod versions;

use bstr::{BString, ByteSlice};

use self::lexer::{Lexer, Mode, unquote};
pub(crate) use self::versions::{Pattern, VersionNode, parse_dynamic_list, parse_version_script};
use crate::error::{Result, unmodelled};

#[derive(Clone, Debug)]
pub(crate) enum Command {
    /// An entry of `INPUT` or `GROUP`. lld extracts from any archive at any time, so groups mean nothing.
    Input(BString),
    Include(BString),
    SearchDirectory(BString),
    Entry(BString),
    Extern(BString),
    Assign(Assignment),
    /// A symbol in an expression. Within `PROVIDE`, it counts only if that symbol is needed.
    Refer {
        name: BString,
        if_provided: Option<BString>,
    },
    Versions(Vec<VersionNode>),
    /// A pattern that picks input sections by the whole path of their file.
    PickFile(BString),
    /// `SECTIONS` without `INSERT`.
    ReplaceLayout,
}

#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    pub name: BString,
    pub provide: bool,
    pub hidden: bool,
}

pub(crate) fn parse(text: &[u8]) -> Result<Vec<Command>> {
    let mut parser = Parser { lexer: Lexer::new(text, Mode::Commands), commands: Vec::new() };
    while !parser.lexer.peek()?.is_empty() {
        parser.command()?;
    }
    Ok(parser.commands)
}

/// The value of `--defsym`.
pub(crate) fn parse_assignment(text: &[u8]) -> Result<Vec<Command>> {
    let mut parser = Parser { lexer: Lexer::new(text, Mode::Expression), commands: Vec::new() };
    let name = parser.lexer.name()?;
    parser.lexer.expect("=")?;
    parser.assigned_value(Assignment { name, provide: false, hidden: false })?;
    parser.lexer.expect_end()?;
    Ok(parser.commands)
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    commands: Vec<Command>,
}

impl Parser<'_> {
    fn command(&mut self) -> Result<()> {
        match self.lexer.next()? {
            b";" => {}
            b"INPUT" | b"GROUP" => self.inputs()?,
            b"INCLUDE" => self.commands.push(Command::Include(self.lexer.name()?)),
            b"SEARCH_DIR" => {
                self.parenthesized_name().map(|it| self.commands.push(Command::SearchDirectory(it)))?
            }
            b"ENTRY" => self.parenthesized_name().map(|name| self.commands.push(Command::Entry(name)))?,
            b"EXTERN" => {
                self.lexer.expect("(")?;
                while let Some(name) = self.lexer.until(")")? {
                    self.commands.push(Command::Extern(unquote(name)));
                }
            }
            b"VERSION" => {
                self.lexer.expect("{")?;
                self.lexer.mode = Mode::Versions;
                self.commands.push(Command::Versions(versions::nodes(&mut self.lexer)?));
                self.lexer.mode = Mode::Commands;
                self.lexer.expect("}")?;
            }
            b"SECTIONS" => self.sections()?,
            b"MEMORY" => self.memory()?,
            b"PHDRS" => self.program_headers()?,
            b"OUTPUT_ARCH" | b"OUTPUT_FORMAT" | b"REGION_ALIAS" | b"NOCROSSREFS" | b"NOCROSSREFS_TO" => {
                self.skip_parentheses()?;
            }
            command @ (b"OUTPUT" | b"OVERWRITE_SECTIONS" | b"TARGET") => {
                return Err(unmodelled!("{} is not modelled", command.as_bstr()));
            }
            first if self.assignment(first)? => {}
            unknown => {
                return Err(self.lexer.error(&format!("unknown script command {}", unknown.as_bstr())));
            }
        }
        Ok(())
    }

    fn inputs(&mut self) -> Result<()> {
        self.lexer.expect("(")?;
        while let Some(token) = self.lexer.until(")")? {
            if token == b"AS_NEEDED" {
                self.lexer.expect("(")?;
                while let Some(name) = self.lexer.until(")")? {
                    self.commands.push(Command::Input(unquote(name)));
                }
            } else {
                self.commands.push(Command::Input(unquote(token)));
            }
        }
        Ok(())
    }

    fn parenthesized_name(&mut self) -> Result<BString> {
        self.lexer.expect("(")?;
        let name = self.lexer.name()?;
        self.lexer.expect(")")?;
        Ok(name)
    }

    fn skip_parentheses(&mut self) -> Result<()> {
        self.lexer.expect("(")?;
        let mut depth = 1usize;
        while depth > 0 {
            match self.lexer.next()? {
                b"(" => depth += 1,
                b")" => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }
}
