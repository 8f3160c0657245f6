//! Turns linker names back into source names.

use std::fmt;

use bstr::ByteSlice;

/// Substitutions can double the length of a spelling every few bytes. rustc-demangle has the same limit.
const LONGEST_SPELLING: usize = 1_000_000;

/// For people to read. `None` if the name is neither C++ nor Rust.
pub fn demangle(name: &[u8]) -> Option<String> {
    let name = name.to_str().ok()?;
    // Mach-O puts an underscore before every name.
    let name = name.strip_prefix('_').filter(|rest| rest.starts_with('_')).unwrap_or(name);
    if (name.starts_with("_R") || has_rust_hash(name))
        && let Ok(rust) = rustc_demangle::try_demangle(name)
    {
        return Some(format!("{rust:#}"));
    }
    demangle_cpp(name)
}

/// Rust's older scheme is C++'s, with a hash as the last component.
fn has_rust_hash(name: &str) -> bool {
    name.rmatch_indices("17h").any(|(start, _)| {
        let rest = &name.as_bytes()[start + 3..];
        rest.get(16) == Some(&b'E') && rest[..16].iter().all(u8::is_ascii_hexdigit)
    })
}

pub(crate) fn demangle_cpp(name: &str) -> Option<String> {
    // Without this check a C name such as `f` would be read as a type.
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok())??;
    let mut spelling = Spelling(String::new());
    symbol.structured_demangle(&mut spelling, &Default::default()).ok().map(|()| spelling.0)
}

struct Spelling(String);

impl fmt::Write for Spelling {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() <= LONGEST_SPELLING { Ok(()) } else { Err(fmt::Error) }
    }
}
