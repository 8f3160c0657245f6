//! Expands `@file` arguments.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::{fs, io, mem};

use bstr::ByteSlice;

use crate::error::{Result, invalid, unmodelled};
use crate::files::check_rereadable;

/// A few files that each name the next one twice would otherwise expand without bound. Each use counts.
const MOST_FILES: usize = 20_000;
const MOST_BYTES: usize = 256 << 20;

pub(super) fn expand(arguments: &[OsString], directory: &Path) -> Result<Vec<OsString>> {
    let mut expanded: Vec<OsString> = Vec::with_capacity(arguments.len());
    let mut open = vec![(OsString::new(), Vec::from(arguments).into_iter())];
    let (mut files, mut bytes) = (0, 0);
    while let Some((_, innermost)) = open.last_mut() {
        let Some(argument) = innermost.next() else {
            open.pop();
            continue;
        };
        if let Some(words) = read(&argument, directory).map_err(|error| error.within(argument.display()))? {
            if open.iter().any(|(name, _)| *name == argument) {
                return Err(invalid!("{}: the response file includes itself", argument.display()));
            }
            files += 1;
            bytes += words.iter().map(|word| size_of::<OsString>() + word.len()).sum::<usize>();
            if files > MOST_FILES || bytes > MOST_BYTES {
                return Err(unmodelled!(
                    "{}: more than {MOST_FILES} response files, or {} MiB of arguments",
                    argument.display(),
                    MOST_BYTES >> 20
                ));
            }
            open.push((argument, words.into_iter()));
        } else if let Some(last) = expanded.last_mut().filter(|last| is_bare_plugin_option(last)) {
            last.push("=");
            last.push(argument);
        } else {
            expanded.push(argument);
        }
    }
    Ok(expanded)
}

/// lld reads `-plugin-opt VALUE` as `-plugin-opt=VALUE`.
fn is_bare_plugin_option(argument: &OsStr) -> bool {
    argument == "-plugin-opt" || argument == "--plugin-opt"
}

/// An argument that names no existing file stays as it is.
fn read(argument: &OsStr, directory: &Path) -> Result<Option<Vec<OsString>>> {
    let Some(name) = argument.as_bytes().strip_prefix(b"@") else { return Ok(None) };
    let path = directory.join(OsStr::from_bytes(name));
    check_rereadable(&path)?;
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(invalid!("cannot read the response file: {error}")),
    };
    Ok(Some(match &bytes[..] {
        [0xff, 0xfe, text @ ..] => split(decode_utf16(text, u16::from_le_bytes)?.as_bytes()),
        [0xfe, 0xff, text @ ..] => split(decode_utf16(text, u16::from_be_bytes)?.as_bytes()),
        [0xef, 0xbb, 0xbf, text @ ..] | text => split(text),
    }))
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().filter(|_| odd_byte.is_empty()).ok_or_else(|| invalid!("the response file is not valid UTF-16"))
}

/// Unlike a shell, LLVM honours a backslash within either kind of quote, and drops empty words.
fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut quote = None;
    let mut rest = text;
    while let Some(special) = rest.iter().position(|byte| b"\\\"' \t\r\n".contains(byte)) {
        word.extend_from_slice(&rest[..special]);
        let byte = rest[special];
        rest = &rest[special + 1..];
        match (byte, quote) {
            (b'\\', _) => word.push(*rest.split_off_first().unwrap_or(&byte)),
            (_, Some(open)) if byte == open => quote = None,
            (_, Some(_)) => word.push(byte),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, None) => words.push(mem::take(&mut word)),
        }
    }
    word.extend_from_slice(rest);
    words.push(word);
    words.into_iter().filter(|word| !word.is_empty()).map(as_c_string).collect()
}

fn as_c_string(mut word: Vec<u8>) -> OsString {
    word.truncate(word.find_byte(0).unwrap_or(word.len()));
    OsString::from_vec(word)
}
