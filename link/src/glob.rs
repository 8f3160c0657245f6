//! Glob patterns as lld reads them: over bytes, with `*`, `?`, `[…]` and `\`, and no special `/`.

use std::ops::RangeInclusive;

use bstr::ByteSlice;

use crate::error::{Result, invalid};

#[derive(Clone, Debug)]
pub(crate) struct Glob(Vec<Token>);

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Byte(u8),
    Set { ranges: Vec<RangeInclusive<u8>>, inverted: bool },
    AnyByte,
    Star,
}

impl Glob {
    pub fn has_wildcard(pattern: &[u8]) -> bool {
        pattern.find_byteset("?*[").is_some()
    }

    pub fn new(pattern: &[u8]) -> Result<Self> {
        let mut tokens = Vec::new();
        let mut rest = pattern;
        while let Some(&byte) = rest.split_off_first() {
            let token = match byte {
                b'*' => Some(Token::Star),
                b'?' => Some(Token::AnyByte),
                b'\\' => rest.split_off_first().copied().map(Token::Byte),
                b'[' => parse_set(&mut rest),
                _ => Some(Token::Byte(byte)),
            };
            tokens.push(token.ok_or_else(|| invalid!("invalid glob pattern {}", pattern.as_bstr()))?);
        }
        Ok(Self(tokens))
    }

    /// Matches `text` and nothing else.
    pub fn literal(text: &[u8]) -> Self {
        Self(text.iter().copied().map(Token::Byte).collect())
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        let (mut token, mut position) = (0, 0);
        // Only the latest star ever needs to take more.
        let mut retry = None;
        while let Some(&byte) = text.get(position) {
            (token, position) = match (self.0.get(token), retry) {
                (Some(Token::Star), _) if token + 1 == self.0.len() => return true,
                (Some(Token::Star), _) => *retry.insert((token + 1, position)),
                (Some(single), _) if single.accepts(byte) => (token + 1, position + 1),
                (_, Some((after_star, taken))) => *retry.insert((after_star, taken + 1)),
                (_, None) => return false,
            };
        }
        self.0[token..].iter().all(|token| *token == Token::Star)
    }

    /// The answer for every text that starts with `prefix`, if it is plainly the same for all.
    pub fn matches_any_extension(&self, prefix: &[u8]) -> Option<bool> {
        let anchored = self.0.iter().take_while(|token| **token != Token::Star);
        if anchored.zip(prefix).any(|(token, &byte)| !token.accepts(byte)) {
            return Some(false);
        }
        (self.0.last() == Some(&Token::Star) && self.matches(prefix)).then_some(true)
    }

    /// Runs of letters that every match contains.
    pub fn words(&self) -> impl Iterator<Item = Vec<u8>> {
        let letter = |token: &Token| match *token {
            Token::Byte(byte) if byte.is_ascii_alphabetic() => Some(byte),
            _ => None,
        };
        self.0
            .split(move |token| letter(token).is_none())
            .map(move |run| run.iter().filter_map(letter).collect())
    }
}

impl Token {
    fn accepts(&self, byte: u8) -> bool {
        match self {
            Self::Byte(expected) => *expected == byte,
            Self::Set { ranges, inverted } => ranges.iter().any(|range| range.contains(&byte)) != *inverted,
            Self::AnyByte | Self::Star => true,
        }
    }
}

/// Parses what follows `[`. The first byte never closes the set.
fn parse_set(rest: &mut &[u8]) -> Option<Token> {
    let end = 1 + rest.get(1..)?.find_byte(b']')?;
    let inverted = matches!(rest[0], b'^' | b'!');
    let mut members = &rest[usize::from(inverted)..end];
    *rest = &rest[end + 1..];
    let mut ranges = Vec::new();
    while let [first, b'-', last, others @ ..] | [first @ last, others @ ..] = members {
        ranges.push((first <= last).then_some(*first..=*last)?);
        members = others;
    }
    Some(Token::Set { ranges, inverted })
}
