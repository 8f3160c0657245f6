//! Where the tokens of the text that was compiled have gone in the text being edited.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use super::source::{Source, Token, is_in_word};

/// After this a diff turns coarse, and some marks are left out.
const DIFF_TIME: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Drift {
    unchanged_lines: HashMap<usize, usize>,
    /// Those that have survived within changed lines.
    tokens: HashMap<Token, Token>,
}

impl Drift {
    pub fn between(old: &Source, new: &Source) -> Self {
        let (mut drift, deadline) = (Self::default(), Some(Instant::now() + DIFF_TIME));
        for hunk in capture_diff_slices_deadline(Algorithm::Patience, &old.lines, &new.lines, deadline) {
            drift.unchanged_lines.extend(equal_pairs(hunk));
            // Compared together, signs would outvote the names that matter.
            for are_words in [true, false].into_iter().filter(|_| hunk.tag() == DiffTag::Replace) {
                let (before, old_texts) = tokens(old, hunk.old_range(), are_words);
                let (after, new_texts) = tokens(new, hunk.new_range(), are_words);
                let runs =
                    capture_diff_slices_deadline(Algorithm::Patience, &old_texts, &new_texts, deadline);
                let pairs = runs.into_iter().flat_map(equal_pairs);
                drift.tokens.extend(pairs.map(|(from, to)| (before[from].clone(), after[to].clone())));
            }
        }
        drift
    }

    /// `None` if the token is gone.
    pub fn follow(&self, token: Token) -> Option<Token> {
        match self.unchanged_lines.get(&token.line) {
            Some(&line) => Some(Token { line, ..token }),
            None => self.tokens.get(&token).cloned(),
        }
    }
}

/// The words or the signs of some lines, and their texts.
fn tokens(source: &Source, lines: Range<usize>, are_words: bool) -> (Vec<Token>, Vec<&[u8]>) {
    let all = lines.flat_map(|line| source.tokens(line)).map(|token| (token.clone(), source.text(&token)));
    all.filter(|(_, text)| is_in_word(text[0]) == are_words).unzip()
}

fn equal_pairs(run: DiffOp) -> impl Iterator<Item = (usize, usize)> {
    run.old_range().zip(run.new_range()).filter(move |_| run.tag() == DiffTag::Equal)
}
