//! Between `file:` URIs and paths.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// `None` for a buffer without a file.
pub fn to_path(uri: &Uri) -> Option<PathBuf> {
    let bytes = percent_decode_str(uri.path().as_str()).collect();
    uri.as_str().starts_with("file:").then(|| OsString::from_vec(bytes).into())
}

/// `path` is absolute.
pub fn from_path(path: &Path) -> Uri {
    let uri = format!("file://{}", percent_encode(path.as_os_str().as_bytes(), ENCODED));
    uri.parse().expect("all that could be wrong is encoded")
}
