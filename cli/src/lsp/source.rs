//! One text of a source file, in lines and words.

use std::ops::Range;

use lsp_types::Position;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Bytes, since columns in debug info count them and a source file need not be UTF-8.
#[derive(Default, PartialEq)]
pub struct Source {
    /// Without their ends.
    pub lines: Vec<Vec<u8>>,
}

/// A word or a sign. Lines and bytes count from zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Token {
    pub line: usize,
    pub bytes: Range<usize>,
}

impl Source {
    /// Lines end as clang and the protocol both have it: in LF, CRLF or CR.
    pub fn new(text: &[u8]) -> Self {
        let lines = text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        Self { lines: lines.flat_map(|line| line.split(|&byte| byte == b'\r')).map(Vec::from).collect() }
    }

    pub fn text(&self, token: &Token) -> &[u8] {
        &self.lines[token.line][token.bytes.clone()]
    }

    /// None past the last line.
    pub fn tokens(&self, line: usize) -> Vec<Token> {
        let text = self.lines.get(line).map_or(&[][..], Vec::as_slice);
        let mut end = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let runs = text[end..].chunk_by(|&left, &right| is_in_word(left) && is_in_word(right));
        let token = |run: &[u8]| {
            end += run.len();
            (!run[0].is_ascii_whitespace()).then_some(Token { line, bytes: end - run.len()..end })
        };
        runs.filter_map(token).collect()
    }

    /// The name in a definition on this line, counted from one. In `Grid::Grid(` that is the second.
    pub fn defined_name(&self, line: u32, name: &str) -> Option<Token> {
        let tokens = self.tokens(line.checked_sub(1)? as usize);
        let named = tokens.into_iter().filter(|token| self.text(token) == first_word(name));
        named.min_by_key(|token| !self.is_before_parenthesis(token))
    }

    /// The callee's name in a call whose expression starts at this column. Both numbers count from one.
    pub fn called_name(&self, line: u32, column: u32, name: &str) -> Option<Token> {
        let tokens = self.tokens_from(line, column).into_iter();
        let mut path =
            tokens.take_while(|token| column == 0 || !matches!(self.text(token), b"(" | b";" | b"}"));
        path.find(|token| self.text(token) == first_word(name))
    }

    /// Both numbers count from one.
    pub fn tokens_from(&self, line: u32, column: u32) -> Vec<Token> {
        let tokens = self.tokens((line as usize).wrapping_sub(1)).into_iter();
        tokens.filter(|token| token.bytes.end >= column as usize).collect()
    }

    pub fn is_before_parenthesis(&self, token: &Token) -> bool {
        self.lines[token.line][token.bytes.end..].trim_ascii_start().starts_with(b"(")
    }

    /// Behind the arguments that follow `name`, or at the line's end if they go on.
    pub fn end_of_call(&self, name: &Token) -> Position {
        let line = &self.lines[name.line];
        if !self.is_before_parenthesis(name) {
            return self.position(name.line, name.bytes.end);
        }
        let (mut depth, mut quote, mut bytes) = (0, None, line.iter().enumerate().skip(name.bytes.end));
        while let Some((offset, &byte)) = bytes.next() {
            match (quote, byte) {
                (Some(_), b'\\') => drop(bytes.next()),
                (Some(open), _) => quote = (byte != open).then_some(open),
                (None, b'"' | b'\'') => quote = Some(byte),
                (None, b'(') => depth += 1,
                (None, b')') if depth == 1 => return self.position(name.line, offset + 1),
                (None, b')') => depth -= 1,
                (None, _) => {}
            }
        }
        self.position(name.line, line.len())
    }

    pub fn range(&self, token: &Token) -> lsp_types::Range {
        let [start, end] =
            [token.bytes.start, token.bytes.end].map(|offset| self.position(token.line, offset));
        lsp_types::Range { start, end }
    }

    /// A cursor just behind a word is on it, unless another token starts there.
    pub fn tokens_at(&self, cursor: Position) -> impl Iterator<Item = Token> {
        self.tokens(cursor.line as usize).into_iter().rev().filter(move |token| {
            let range = self.range(token);
            range.start <= cursor && cursor <= range.end
        })
    }

    /// The protocol counts UTF-16 code units.
    fn position(&self, line: usize, offset: usize) -> Position {
        let units = String::from_utf8_lossy(&self.lines[line][..offset]).encode_utf16().count();
        Position::new(line as u32, units as u32)
    }
}

/// Of `~Grid` it is `Grid`, and of `operator+=` it is `operator`.
pub fn first_word(name: &str) -> &[u8] {
    name.as_bytes().split(|&byte| !is_in_word(byte)).find(|word| !word.is_empty()).unwrap_or_default()
}

pub fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_ends_behind_its_own_parenthesis() {
        let source = Source::new("a\rb\r\n  \"😀\" + net::put(f(1), \")\\\"\") + put(2,\n".as_bytes());
        let first = source.called_name(3, 12, "put").unwrap();
        assert_eq!(source.range(&first).start, Position::new(2, 14));
        assert_eq!(source.end_of_call(&first), Position::new(2, 30));
        assert_eq!(source.end_of_call(&source.called_name(3, 36, "put").unwrap()), Position::new(2, 39));
        assert_eq!(source.called_name(3, 21, "put"), None);
    }

    #[test]
    fn a_constructor_is_named_before_its_parameters() {
        let source = Source::new(b"Grid::~Grid() {}");
        assert_eq!(source.defined_name(1, "~Grid"), Some(Token { line: 0, bytes: 7..11 }));
    }
}
