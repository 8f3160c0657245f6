//! Overwrites the marks in debug names. A name only gets shorter, so every string stays where it is.

use anyhow::{Context, Result};
use bstr::ByteSlice;
use thindb_bitcode::rewrite::{NAME_MARK_DIGITS, NAME_MARK_PREFIX};

/// `lines` is by rank. The freed bytes become empty strings, which the linker merges.
pub fn rebase(mut strings: &mut [u8], lines: &[u32]) -> Result<()> {
    while let Some(start) = strings.find(NAME_MARK_PREFIX) {
        let end = start + strings[start..].find_byte(0).context("a debug name has no end")?;
        let (marked, rest) = strings[start..].split_at_mut(end - start);
        let mut name = Vec::with_capacity(marked.len());
        for piece in marked.split_str(NAME_MARK_PREFIX).skip(1) {
            let (line, text) =
                true_line(piece, lines).context("a name is in none of the backend's inputs")?;
            name.extend(line.to_string().bytes().chain(text.iter().copied()));
        }
        name.resize(marked.len(), 0);
        marked.copy_from_slice(&name);
        strings = rest;
    }
    Ok(())
}

fn true_line<'a>(piece: &'a [u8], lines: &[u32]) -> Option<(u32, &'a [u8])> {
    let (rank, text) = piece.split_at_checked(NAME_MARK_DIGITS)?;
    Some((*lines.get(usize::from_str_radix(rank.to_str().ok()?, 16).ok()?)?, text))
}
