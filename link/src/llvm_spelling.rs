//! What is certain about the way LLVM demangles a name. `extern "C++"` patterns are matched against that
//! spelling, and our demangler differs from it in templates, special names, lambdas and more.

use bstr::ByteSlice;

use crate::demangle::demangle_cpp;
use crate::glob::Glob;

#[derive(Debug)]
pub(crate) struct LlvmSpelling<'a> {
    mangled: &'a [u8],
    suffix: &'a [u8],
    start: Vec<u8>,
    complete: bool,
}

/// Names whose spelling is a phrase and then a type or variable.
const SPECIAL_NAMES: [(&str, &str); 7] = [
    ("_ZTV", "vtable for "),
    ("_ZTT", "VTT for "),
    ("_ZTI", "typeinfo for "),
    ("_ZTS", "typeinfo name for "),
    ("_ZGV", "guard variable for "),
    ("_ZTH", "thread-local initialization routine for "),
    ("_ZTW", "thread-local wrapper routine for "),
];

/// Every word that LLVM may print for a C++ name although the mangled name does not hold it.
const VOCABULARY: &str = "
    std allocator basic string istream ostream iostream char traits void wchar bool unsigned signed short
    int long float double bfloat Float BitInt Accum Fract Sat decimal half auto decltype nullptr const
    volatile restrict complex imaginary vector pixel struct union enum typename template requires operator
    new delete co await sizeof alignof typeid noexcept throw static dynamic reinterpret cast true false this
    friend lambda unnamed anonymous namespace abi block literal invocation function enable if vtable VTT
    typeinfo name for construction in guard variable reference temporary thread local initialization wrapper
    routine non virtual covariant return thunk to parameter object initializer module at offset transaction
    clone subobject ull fp TT id inf nan";

impl<'a> LlvmSpelling<'a> {
    /// `suffix` follows the demangled name.
    pub fn of(mangled: &'a [u8], suffix: &'a [u8]) -> Self {
        let after_underscores = &mangled[mangled.iter().take_while(|byte| b"._".contains(byte)).count()..];
        let prefixed = after_underscores.len() < mangled.len();
        let (mut start, complete) = match after_underscores {
            [b'Z', ..] if prefixed => {
                let (start, complete) = mangled.to_str().map(certain_start).unwrap_or_default();
                (start.into_bytes(), complete)
            }
            // Rust's, D's and Microsoft's schemes.
            [b'R', b'A'..=b'Z', ..] | [b'D', b'0'..=b'9' | b'm', ..] if prefixed => (Vec::new(), false),
            _ if mangled.starts_with(b"?") || mangled.starts_with(b".") => (Vec::new(), false),
            _ => (mangled.into(), true),
        };
        if complete {
            start.extend_from_slice(suffix);
        }
        Self { mangled, suffix, start, complete }
    }

    pub fn complete(&self) -> Option<&[u8]> {
        self.complete.then_some(&self.start)
    }

    /// `None` if the answer depends on the part that is not certain.
    pub fn matches(&self, glob: &Glob) -> Option<bool> {
        if self.complete {
            return Some(glob.matches(&self.start));
        }
        let lacks_a_word =
            || glob.words().take_while(|_| self.spells_out_its_words()).any(|it| self.lacks(&it));
        glob.matches_any_extension(&self.start).or_else(|| lacks_a_word().then_some(false))
    }

    /// Not so for other schemes, or with string literals as template arguments.
    fn spells_out_its_words(&self) -> bool {
        self.mangled.starts_with(b"_Z") && !self.mangled.contains_str("tlA")
    }

    fn lacks(&self, word: &[u8]) -> bool {
        // The digits of a floating-point argument may look like a word.
        let could_be_digits = word.iter().all(|byte| byte.is_ascii_hexdigit() || b"xpL".contains(byte));
        !could_be_digits
            && ![self.mangled, self.suffix, VOCABULARY.as_bytes()].iter().any(|it| it.contains_str(word))
    }
}

/// The start of LLVM's spelling, and whether that is all of it.
fn certain_start(mangled: &str) -> (String, bool) {
    let phrase = |phrase: &str| (phrase.to_owned(), false);
    let (intro, subject) = match SPECIAL_NAMES.iter().find(|(code, _)| mangled.starts_with(code)) {
        Some((code, intro)) => (*intro, format!("_Z{}", &mangled[code.len()..])),
        None if mangled.starts_with("_ZTh") => return phrase("non-virtual thunk to "),
        None if mangled.starts_with("_ZTv") => return phrase("virtual thunk to "),
        None if mangled.starts_with("_ZTC") => return phrase("construction vtable for "),
        None => ("", mangled.to_owned()),
    };
    // Of a function's local names LLVM omits the return type, and the rest of `_ZT` and `_ZG` is rare.
    let is_ordinary = subject.starts_with("_Z") && !subject[2..].starts_with(['T', 'G', 'Z']);
    let Some(ours) = demangle_cpp(&subject).filter(|_| is_ordinary && !mangled.contains(['.', '$'])) else {
        return phrase(intro);
    };
    // The demanglers disagree even on the start of names that involve a local entity, a conversion, an
    // inherited constructor or a parameter pack in the style of old GCC.
    if has_code(&subject[2..], &["Z", "cv", "CI", "II"]) {
        return phrase(intro);
    }
    let is_path = |character: char| character.is_ascii_alphanumeric() || "_:~".contains(character);
    let path = &ours[..ours.find(|character| !is_path(character)).unwrap_or(ours.len())];
    let is_parameter_list = |list: &str| {
        let list = list.strip_suffix(" const").unwrap_or(list);
        let inner = list.strip_prefix('(').and_then(|list| list.strip_suffix(')'));
        inner.is_some_and(|inner| inner.chars().all(|it| is_path(it) || " ,*&".contains(it)))
            // Our demangler misplaces a qualifier when an earlier type comes back as a scope.
            && !["&::", "*::", "const::"].iter().any(|slip| list.contains(slip))
    };
    let rest = &ours[path.len()..];
    // The standard library's abbreviations and the newer built-in types have several spellings.
    let has_variants = ["Ss", "Si", "So", "Sd", "D", "C", "V", "r", "U"];
    let is_plain = (rest.is_empty() || is_parameter_list(rest)) && !has_code(&subject, &has_variants);
    let certain = match path {
        _ if is_plain => &ours,
        _ if path.starts_with("std::") => "std::",
        _ if path.starts_with("decltype") => "",
        _ => path,
    };
    (format!("{intro}{certain}"), is_plain)
}

/// Whether one of `codes` stands outside the identifiers, constructors and destructors of a mangled name.
fn has_code(mangled: &str, codes: &[&str]) -> bool {
    let mut rest = mangled.as_bytes();
    loop {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let step = match rest {
            [] => return false,
            [b'C' | b'D', b'0'..=b'2', ..] | [b'S', b'0'..=b'9', ..] => 2,
            _ if codes.iter().any(|code| rest.starts_with(code.as_bytes())) => return true,
            _ if digits > 0 => rest[..digits]
                .to_str_lossy()
                .parse()
                .map_or(usize::MAX, |it: usize| it.saturating_add(digits)),
            _ => 1,
        };
        let Some(after) = rest.get(step..) else { return true };
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use thindb_testkit::{Project, tools};

    use super::*;

    #[test]
    fn what_is_called_certain_holds_for_the_standard_library() {
        let project = Project::new();
        let library = project.run(tools::CLANG_CXX, "-print-file-name=libstdc++.a");
        let list = |flags| project.run("llvm-nm-22", &format!("-j --no-sort {flags} {library}"));
        let (mangled, demangled) = (list(""), list("--demangle"));
        let (mut complete, mut wrong) = (0, Vec::new());
        for (mangled, expected) in mangled.lines().zip(demangled.lines()).filter(|(it, _)| !it.contains('@'))
        {
            let spelling = LlvmSpelling::of(mangled.as_bytes(), b"");
            let mut words = expected.split(|character: char| !character.is_ascii_alphabetic());
            let holds = match spelling.complete() {
                Some(whole) => whole == expected.as_bytes(),
                None => {
                    expected.as_bytes().starts_with(&spelling.start)
                        && !(spelling.spells_out_its_words()
                            && words.any(|word| spelling.lacks(word.as_bytes())))
                }
            };
            complete += usize::from(spelling.complete && mangled != expected);
            wrong.extend((!holds).then(|| format!("{mangled}\n{expected}\n{}\n", spelling.start.as_bstr())));
        }
        assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.concat());
        assert!(complete > 100, "only {complete} names are certain in full");
    }
}
