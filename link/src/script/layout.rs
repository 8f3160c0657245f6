//! Walks `SECTIONS`, `MEMORY` and `PHDRS` for the symbols in them.

use bstr::{BString, ByteSlice};

use super::lexer::Mode;
use super::{Command, Parser};
use crate::error::{Result, unmodelled};

impl Parser<'_> {
    pub(super) fn sections(&mut self) -> Result<()> {
        self.lexer.expect("{")?;
        while let Some(token) = self.lexer.until("}")? {
            if let b"OVERLAY" | b"CLASS" | b"INCLUDE" = token {
                return Err(unmodelled!("{} within SECTIONS is not modelled", token.as_bstr()));
            }
            if !self.assignment(token)? {
                self.output_section()?;
            }
        }
        if self.lexer.eat("INSERT")? {
            // BEFORE or AFTER, and a section.
            self.lexer.next()?;
            self.lexer.next()?;
        } else {
            self.commands.push(Command::ReplaceLayout);
        }
        Ok(())
    }

    pub(super) fn memory(&mut self) -> Result<()> {
        self.lexer.expect("{")?;
        while let Some(token) = self.lexer.until("}")? {
            match token {
                b"INCLUDE" => return Err(unmodelled!("INCLUDE within MEMORY is not modelled")),
                b"=" => self.expression(None)?,
                _ if token.contains(&b'=') => return Err(self.lexer.error("expected spaces around =")),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn program_headers(&mut self) -> Result<()> {
        self.lexer.expect("{")?;
        while let Some(token) = self.lexer.until("}")? {
            if let b"AT" | b"FLAGS" = token {
                self.parenthesized_expression()?;
            }
        }
        Ok(())
    }

    /// Parses what follows the section's name.
    fn output_section(&mut self) -> Result<()> {
        self.address_and_type()?;
        self.lexer.expect(":")?;
        for keyword in ["AT", "ALIGN", "SUBALIGN"] {
            if self.lexer.eat(keyword)? {
                self.parenthesized_expression()?;
            }
        }
        let conditional = self.lexer.eat("ONLY_IF_RO")? | self.lexer.eat("ONLY_IF_RW")?;
        let earlier = self.commands.len();
        self.section_contents()?;
        if conditional {
            // lld defines these symbols only after LTO, when it knows whether the section exists.
            self.commands
                .extract_if(earlier.., |command| matches!(command, Command::Assign(_)))
                .for_each(drop);
        }
        self.section_placement()
    }

    fn address_and_type(&mut self) -> Result<()> {
        while self.lexer.peek()? != b":" {
            self.lexer.mode = Mode::Expression;
            if !self.lexer.eat("(")? {
                self.expression(None)?;
            } else if let b"NOLOAD" | b"COPY" | b"INFO" | b"OVERLAY" = self.lexer.peek()? {
                self.lexer.next()?;
                self.lexer.expect(")")?;
            } else if self.lexer.peek()? == b"TYPE" {
                return Err(unmodelled!("a section's TYPE is not modelled"));
            } else {
                self.expression(None)?;
                self.lexer.expect(")")?;
            }
            self.lexer.mode = Mode::Commands;
        }
        Ok(())
    }

    fn section_contents(&mut self) -> Result<()> {
        self.lexer.expect("{")?;
        while let Some(token) = self.lexer.until("}")? {
            match token {
                b";" => {}
                _ if self.assignment(token)? => {}
                b"BYTE" | b"SHORT" | b"LONG" | b"QUAD" | b"FILL" => self.parenthesized_expression()?,
                b"INCLUDE" => return Err(unmodelled!("INCLUDE within SECTIONS is not modelled")),
                _ => self.input_sections(token.into())?,
            }
        }
        Ok(())
    }

    /// Patterns name no symbols, but may name files. Any word that can be one counts.
    fn input_sections(&mut self, mut word: BString) -> Result<()> {
        let mut depth = 0usize;
        loop {
            let opens = self.lexer.peek()? == b"(";
            let is_keyword = word.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
            let is_path = word.find_byteset(":/").is_some() || word.ends_with(b".o") || word.ends_with(b".a");
            match &word[..] {
                b"(" => depth += 1,
                b")" => depth = depth.saturating_sub(1),
                [b'*', ..] => {}
                _ if is_path || !is_keyword && (opens || depth == 0) => {
                    self.commands.push(Command::PickFile(word.clone()))
                }
                _ => {}
            }
            if depth == 0 && (!opens || word == ")") {
                return Ok(());
            }
            word = self.lexer.next()?.into();
        }
    }

    /// The regions, segments and filler after the closing brace.
    fn section_placement(&mut self) -> Result<()> {
        loop {
            match self.lexer.peek()? {
                b">" | b":" => self.lexer.next().and_then(|_| self.lexer.next())?,
                b"AT" | [b':', ..] => self.lexer.next()?,
                _ => break,
            };
        }
        if self.lexer.peek()?.starts_with(b"=") {
            self.lexer.mode = Mode::Expression;
            self.lexer.expect("=")?;
            self.lexer.mode = Mode::Commands;
            self.filler()?;
        }
        self.lexer.eat(",").map(drop)
    }

    /// A single operand, lest a following `/DISCARD/` be read as a division.
    fn filler(&mut self) -> Result<()> {
        match self.lexer.peek()? {
            b"(" => self.parenthesized_expression(),
            [b'0'..=b'9', ..] => self.lexer.next().map(drop),
            other => Err(unmodelled!("the filler {} is not modelled", other.as_bstr())),
        }
    }
}
