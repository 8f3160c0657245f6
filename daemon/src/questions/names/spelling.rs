//! Compares what a user typed with a demangled name.

/// From the closest to the loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    Whole,
    /// Parameters, template arguments or the return type are left out.
    Abridged,
    /// So are outer scopes.
    Unqualified,
    /// The parameters are given without the `const` or `&` after them.
    OtherQualifiers,
}

pub fn compare(demangled: &str, query: &str) -> Option<Match> {
    let (demangled, query) = (as_in_source(demangled), as_in_source(query.trim_start_matches("::")));
    if without_spaces(&demangled) == without_spaces(&query) {
        return Some(Match::Whole);
    }
    // `vtable for Shape` is compared by what follows.
    if let (Some((kind, found)), Some((wanted_kind, wanted))) =
        (demangled.split_once(" for "), query.split_once(" for "))
    {
        return compare(found, wanted).filter(|_| kind == wanted_kind);
    }
    let (wanted, found) = (Parts::of(&query), Parts::of(&demangled));
    let mut loosest = Match::Abridged;
    if let Some(given) = wanted.parameters {
        let (given, own) = (parameter_words(given), parameter_words(found.parameters?));
        own.starts_with(&given).then_some(())?;
        if own != given {
            loosest = Match::OtherQualifiers;
        }
    }
    let wanted = without_spaces(wanted.name);
    let names = [found.name.to_owned()].into_iter().chain(method_of_type(found.name));
    let spellings = names.flat_map(|name| {
        [Brackets::Kept, Brackets::LastDropped, Brackets::Dropped].map(|it| it.apply(&name))
    });
    let closeness = |spelling: String| match without_spaces(&spelling).strip_suffix(&wanted)? {
        "" => Some(Match::Abridged),
        scopes => scopes.ends_with("::").then_some(Match::Unqualified),
    };
    spellings.filter_map(closeness).min().map(|found| found.max(loosest))
}

/// Undoes what the standard libraries add to the names that people write.
fn as_in_source(name: &str) -> String {
    const STRING: &str = "basic_string<char, std::char_traits<char>, std::allocator<char> >";
    name.replace("std::__cxx11::", "std::").replace("std::__1::", "std::").replace(STRING, "string")
}

/// Without spaces, and with each `const T` as `T const`, as demanglers write it.
fn parameter_words(parameters: &str) -> String {
    let east_const = |parameter: &str| match parameter.trim_start().strip_prefix("const ") {
        Some(rest) => {
            let (name, declarator) = rest.split_at(rest.find(['*', '&', ',', ')']).unwrap_or(rest.len()));
            format!("{name} const{declarator}")
        }
        None => parameter.to_owned(),
    };
    without_spaces(&parameters.split_inclusive(['(', ',']).map(east_const).collect::<String>())
}

/// Rust's `<Type as Trait>::method` as `Type::method`.
fn method_of_type(name: &str) -> Option<String> {
    let (implementation, method) = name.strip_prefix('<')?.split_once(">::")?;
    Some(format!("{}::{method}", implementation.split(" as ").next()?))
}

/// A word that every mangled name which can match `query` contains. It spares demangling all the others.
pub fn key_word(query: &str) -> String {
    // Mangling abbreviates these.
    const ABBREVIATED: [&str; 12] = [
        "std",
        "operator",
        "new",
        "delete",
        "allocator",
        "string",
        "basic_string",
        "istream",
        "ostream",
        "iostream",
        "basic_istream",
        "basic_ostream",
    ];
    let name = Brackets::Dropped.apply(Parts::of(query).name);
    let plain =
        name.split(['{', '[']).next().unwrap_or_default().split("operator ").next().unwrap_or_default();
    let mut words = plain.rsplit(|character: char| !character.is_alphanumeric() && character != '_');
    words.find(|word| !word.is_empty() && !ABBREVIATED.contains(word)).unwrap_or_default().to_owned()
}

/// The name as a call spells it: without scopes, template arguments and parameters.
pub fn unscoped(demangled: &str) -> String {
    let name = Brackets::Dropped.apply(Parts::of(demangled).name);
    name.trim_end_matches(':').rsplit("::").next().unwrap_or_default().to_owned()
}

pub fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

struct Parts<'a> {
    /// Without the return type.
    name: &'a str,
    /// With their parentheses, and the qualifiers after them.
    parameters: Option<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(signature: &'a str) -> Self {
        let outermost =
            |wanted: char| outside_brackets(signature).filter(move |&(_, character)| character == wanted);
        let is_last_part = |&(position, _): &(usize, char)| {
            let is_operator = signature[..position].ends_with("operator");
            !is_operator && !outermost(':').any(|(later, _)| later > position)
        };
        let end = outermost('(').find(is_last_part).map_or(signature.len(), |(position, _)| position);

        let before_name =
            |&(position, _): &(usize, char)| position < end && !signature[..position].contains("operator");
        let start = outermost(' ')
            .filter(before_name)
            .last()
            .filter(|_| end < signature.len())
            .map_or(0, |(space, _)| space + 1);
        Self {
            name: &signature[start..end],
            parameters: Some(&signature[end..]).filter(|rest| !rest.is_empty()),
        }
    }
}

/// What becomes of template arguments and ABI tags.
#[derive(Clone, Copy)]
enum Brackets {
    Kept,
    LastDropped,
    Dropped,
}

impl Brackets {
    fn apply(self, name: &str) -> String {
        let from = match self {
            Self::Kept => name.len(),
            Self::LastDropped => {
                outside_brackets(name).filter(|&(_, it)| it == ':').last().map_or(0, |(colon, _)| colon)
            }
            Self::Dropped => 0,
        };
        let is_bracket =
            |position: usize, character| matches!(character, '<' | '[' | '(') && !is_operator(name, position);
        let kept =
            outside_brackets(name).filter(|&(position, it)| position >= from && !is_bracket(position, it));
        let spelling: String = name[..from].chars().chain(kept.map(|(_, character)| character)).collect();
        // Rust puts `::` before generic arguments.
        spelling.trim_end_matches(':').to_owned()
    }
}

/// The characters at depth zero, opening brackets included.
fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_usize;
    text.char_indices().filter(move |&(position, character)| {
        let is_outside = depth == 0;
        match character {
            '<' | '(' | '[' | '{' if !is_operator(text, position) => depth += 1,
            '>' | ')' | ']' | '}' if !is_operator(text, position) => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outside
    })
}

/// Whether the character belongs to a name such as `operator<<` or `operator()`.
fn is_operator(text: &str, position: usize) -> bool {
    const SYMBOLS: [&str; 12] = ["()", "[]", "<<=", ">>=", "<=>", "->*", "<<", ">>", "<=", ">=", "->", "<"];
    let starts = (position.saturating_sub(2)..=position)
        .filter(|&start| text.get(..start).is_some_and(|it| it.ends_with("operator")));
    starts.into_iter().any(|start| {
        let symbol = SYMBOLS.iter().chain(&[">"]).find(|symbol| text[start..].starts_with(**symbol));
        symbol.is_some_and(|symbol| position < start + symbol.len())
    })
}

#[cfg(test)]
mod tests {
    use super::Match::{Abridged, OtherQualifiers, Unqualified, Whole};
    use super::*;

    #[test]
    fn a_name_matches_with_parts_left_out() {
        let cases = [
            ("net::parse(char const*, int)", "net::parse(char const *,int)", Some(Whole)),
            ("net::parse(char const*, int)", "net::parse", Some(Abridged)),
            ("net::parse(char const*, int)", "parse", Some(Unqualified)),
            ("net::parse(char const*, int)", "parse(char const*, int)", Some(Unqualified)),
            ("net::parse(char const*, int)", "parse(int)", None),
            ("net::reparse()", "parse", None),
            ("Box<int>::get() const", "Box<int>::get()", Some(OtherQualifiers)),
            ("net::parse(char const*, int)", "::net::parse(const char *, int)", Some(Abridged)),
            ("net::parse(int)", "int net::parse(int)", Some(Abridged)),
            (
                "f(std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > const&)",
                "f(const std::string&)",
                Some(Abridged),
            ),
            ("vtable for net::Conn", "vtable for Conn", Some(Unqualified)),
            ("typeinfo for net::Conn", "vtable for Conn", None),
            ("<app::Id as core::fmt::Display>::fmt", "Id::fmt", Some(Unqualified)),
            ("Box<int>::get() const", "Box::get", Some(Abridged)),
            ("Box<int>::get() const", "Box<long>::get", None),
            ("unsigned int lib::twice<int>(int)", "lib::twice<int>", Some(Abridged)),
            ("unsigned int lib::twice<int>(int)", "twice", Some(Unqualified)),
            ("(anonymous namespace)::helper(int)", "helper", Some(Unqualified)),
            ("name[abi:cxx11](int)", "name", Some(Abridged)),
            ("Less::operator()(int, int) const", "Less::operator()", Some(Abridged)),
            ("Vec::operator<(Vec const&)", "operator<", Some(Unqualified)),
            ("Vec::operator<<(int)", "operator<", None),
            ("Vec::~Vec()", "Vec::~Vec", Some(Abridged)),
            ("vtable for Shape", "vtable for Shape", Some(Whole)),
            ("<app::Id as core::fmt::Display>::fmt", "fmt", Some(Unqualified)),
            ("app::parse::<u8>", "app::parse", Some(Abridged)),
        ];
        for (demangled, query, expected) in cases {
            assert_eq!(compare(demangled, query), expected, "{query} against {demangled}");
        }
    }

    #[test]
    fn the_key_word_is_one_that_mangling_spells_out() {
        for (query, word) in [
            ("net::parse(char const*)", "parse"),
            ("int lib::twice<int>(int)", "twice"),
            ("Vec::operator<<(int)", "Vec"),
            ("Vec::operator bool() const", "Vec"),
            ("operator new(unsigned long)", ""),
            ("vtable for Shape", "Shape"),
            ("app::run::{{closure}}", "run"),
        ] {
            assert_eq!(key_word(query), word, "{query}");
        }
    }
}
