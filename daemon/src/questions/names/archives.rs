//! lld names a member after its archive's whole path. People need only enough of it to tell archives apart.

use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;
use itertools::Itertools;
use serde_json::Value;
use thindb_link::Resolver;

use super::unique_end;

/// The paths of a link's archives, by file name.
pub struct Archives<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Archives<'a> {
    pub fn of(resolver: &'a Resolver) -> Self {
        let members = resolver.modules().iter().filter(|module| module.key.member.is_some());
        Self::new(members.map(|module| &*module.key.path).dedup().filter_map(|path| path.to_str().ok()))
    }

    fn new(paths: impl Iterator<Item = &'a str>) -> Self {
        Self(paths.unique().into_group_map_by(|&path| file_name(path)).into_iter().collect())
    }

    /// Also within sentences, some of which an earlier link has stored.
    pub fn shorten_all(&self, answer: &mut Value) {
        match answer {
            Value::String(text) if text.contains('/') => *text = self.shorten(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.shorten_all(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.shorten_all(member)),
            _ => {}
        }
    }

    fn shorten(&self, text: &str) -> String {
        let (mut short, mut copied) = (String::new(), 0);
        for (end, _) in text.match_indices('(') {
            let before = &text[copied..end];
            let Some(namesakes) = self.0.get(file_name(before)) else { continue };
            let splits = namesakes.iter().filter_map(|path| Some((before.strip_suffix(*path)?, *path)));
            let mut whole = splits.filter(|(words, _)| words.is_empty() || words.ends_with(' '));
            if let Some((words, path)) = whole.next() {
                short.push_str(words);
                short.push_str(
                    &unique_end(Path::new(path), namesakes.iter().map(Path::new)).to_string_lossy(),
                );
                copied = end;
            }
        }
        short + &text[copied..]
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_keeps_the_folders_that_tell_it_from_its_namesakes() {
        let archives = Archives::new(["/é (2)/net.a", "/b/old/z.a", "/b/new/z.a", "lib/io.a"].into_iter());
        assert_eq!(
            archives.shorten("f(int) is in /é (2)/net.a(f.o at 8) and /b/new/z.a(f.o at 8)"),
            "f(int) is in net.a(f.o at 8) and new/z.a(f.o at 8)"
        );
        for other in ["/usr/lib/io.a(f.o at 8)", "reads lib/io.a, which changed"] {
            assert_eq!(archives.shorten(other), other);
        }
    }
}
