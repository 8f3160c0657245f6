//! Replaces the marks in a backend's warnings and errors.

use bstr::ByteSlice;
use itertools::Itertools;

use super::Truth;

/// Rewrites each `file:mark`. A distributor mixes the messages of several backends; if those disagree about a
/// mark, its line becomes 0, which stands for an unknown one.
pub fn with_true_lines(messages: &[u8], truths: &[&Truth]) -> Vec<u8> {
    let mut rewritten = Vec::with_capacity(messages.len());
    let mut before: &[u8] = &[];
    for piece in messages.split_inclusive(|&byte| byte == b':') {
        let (digits, rest) = piece.split_at(piece.find_not_byteset("0123456789").unwrap_or(piece.len()));
        let mark = digits.to_str().ok().and_then(|text| text.parse().ok());
        let places = truths.iter().filter_map(|truth| truth.place(mark?));
        let path = before.strip_suffix(b":").unwrap_or_default();
        let lines = places.filter(|place| ends_with_file(path, place)).map(|place| place.line);
        match lines.unique().at_most_one() {
            Ok(None) => rewritten.extend_from_slice(digits),
            Ok(Some(line)) => rewritten.extend(line.to_string().bytes()),
            Err(_) => rewritten.push(b'0'),
        }
        rewritten.extend_from_slice(rest);
        before = piece;
    }
    rewritten
}

/// A file's name may hold spaces, and so it is not known where the words before it end.
fn ends_with_file(text: &[u8], place: &thindb_bitcode::rewrite::Place) -> bool {
    let starts = text.iter().positions(|byte| b" \n(".contains(byte)).map(|position| position + 1);
    starts.chain([0]).any(|start| place.may_be_in(&text[start..]))
}
