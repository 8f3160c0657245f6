//! Splits scripts into tokens. What makes a token depends on where it stands.

use bstr::{BString, ByteSlice};

use crate::LinkError;
use crate::error::{Result, invalid};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// File names and section patterns are single tokens.
    Commands,
    Expression,
    /// Like `Commands`, but a single colon ends a token.
    Versions,
}

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    rest: &'a [u8],
    pub mode: Mode,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], mode: Mode) -> Self {
        Self { text, rest: text, mode }
    }

    /// Empty at the end of the text. A quoted token keeps its quotes.
    pub fn peek(&mut self) -> Result<&'a [u8]> {
        self.skip_space()?;
        let length = match (self.rest, self.mode) {
            ([], _) => 0,
            ([b'"', quoted @ ..], _) => {
                2 + quoted.find_byte(b'"').ok_or_else(|| self.error("unclosed quote"))?
            }
            (_, Mode::Versions) => self.word_length(),
            ([b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..], _) => 3,
            ([first, b'=', ..], _) if b"+-*/!&^|".contains(first) => 2,
            ([first, b'=', ..], Mode::Expression) if b"=<>".contains(first) => 2,
            ([first, second, ..], Mode::Expression) if first == second && b"<>&|".contains(first) => 2,
            _ => self.word_length(),
        };
        Ok(&self.rest[..length])
    }

    pub fn next(&mut self) -> Result<&'a [u8]> {
        let token = self.peek()?;
        if token.is_empty() {
            return Err(self.error("unexpected end of file"));
        }
        self.rest = &self.rest[token.len()..];
        Ok(token)
    }

    pub fn name(&mut self) -> Result<BString> {
        self.next().map(unquote)
    }

    /// The next token, unless it is `end`, which is consumed.
    pub fn until(&mut self, end: &str) -> Result<Option<&'a [u8]>> {
        Ok(Some(self.next()?).filter(|token| *token != end.as_bytes()))
    }

    pub fn eat(&mut self, token: &str) -> Result<bool> {
        Ok(self.peek()? == token.as_bytes() && self.next().is_ok())
    }

    pub fn expect(&mut self, expected: &str) -> Result<()> {
        match self.until(expected)? {
            None => Ok(()),
            Some(found) => Err(self.error(&format!("expected {expected}, found {}", found.as_bstr()))),
        }
    }

    pub fn expect_end(&mut self) -> Result<()> {
        match self.peek()? {
            [] => Ok(()),
            found => Err(self.error(&format!("expected the end, found {}", found.as_bstr()))),
        }
    }

    pub fn error(&self, message: &str) -> LinkError {
        let line = 1 + self.text[..self.text.len() - self.rest.len()].find_iter("\n").count();
        // No editor shows the mark, and the token that it spoils is unreadable.
        let has_mark = matches!(self.text, [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let hint = if has_mark { "; lld accepts no byte order mark in a script" } else { "" };
        invalid!("line {line}: {message}{hint}")
    }

    /// At least one byte.
    fn word_length(&self) -> usize {
        let mut length = 0;
        loop {
            length += match (&self.rest[length..], self.mode) {
                ([byte, ..], _) if is_symbol_byte(*byte) => 1,
                ([b':', b':', ..], Mode::Versions) => 2,
                ([b':', ..], Mode::Commands) => 1,
                ([byte, ..], Mode::Commands | Mode::Versions) if b"/\\~=+[]*?-!^".contains(byte) => 1,
                _ => return length.max(1),
            };
        }
    }

    fn skip_space(&mut self) -> Result<()> {
        loop {
            self.rest = match self.rest {
                [b'/', b'*', comment @ ..] => {
                    comment.split_once_str("*/").ok_or_else(|| self.error("unclosed comment"))?.1
                }
                [b'#', comment @ ..] => comment.split_once_str("\n").unwrap_or_default().1,
                [b' ' | b'\t'..=b'\r', rest @ ..] => rest,
                _ => return Ok(()),
            };
        }
    }
}

pub(super) fn is_symbol_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$".contains(&byte)
}

pub(super) fn unquote(token: &[u8]) -> BString {
    match token {
        [b'"', inner @ .., b'"'] | inner => inner.into(),
    }
}
