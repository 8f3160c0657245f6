//! Just enough of LLVM's assembly to read the attributes of definitions.

use std::collections::{BTreeMap, BTreeSet};

use super::claim::{Claim, Claims};

pub const NEVER_CALLED: &str = "never called";
pub const PROBE: &str = "  call void (...) @thindb.probe(";

/// By function.
pub fn claims(program: &str) -> BTreeMap<String, Claims> {
    let groups: BTreeMap<&str, &str> =
        program.lines().filter_map(|it| it.strip_prefix("attributes ")?.split_once(" = { ")).collect();
    let mut functions = BTreeMap::new();
    for definition in program.split("\ndefine ").skip(1).filter(|it| !it.starts_with("available_externally"))
    {
        let (head, body) = definition.split_once('\n').unwrap_or_default();
        let body = body.split("\n}").next().unwrap_or_default();
        let Some(Call { before, name, operands, after }) = Call::parse(head) else { continue };
        let mut claims = Claims::new();
        let mut note = |part: &str, attributes| {
            let parsed = split(attributes, ' ').into_iter().filter_map(Claim::parse);
            claims.extend(parsed.map(|(kind, claim)| (format!("{part} {kind}"), claim)));
        };
        note("function", after.split(' ').find_map(|word| groups.get(word)).unwrap_or(&""));
        note("return", before);
        for (position, parameter) in operands.iter().enumerate() {
            note(&format!("parameter {position}"), parameter);
        }
        // On a parameter, `nonnull` and `range` are about what callers pass.
        let passed: Vec<_> =
            claims.extract_if(.., |key, _| key.starts_with("parameter") && key.ends_with("value")).collect();
        claims.extend(passed.into_iter().map(|(key, claim)| (key.replace("parameter", "argument"), claim)));
        note_constants(body, &mut claims);
        functions.insert(name.to_owned(), claims);
    }
    functions
}

/// `ipsccp` shows a constant by putting it in place of the value.
fn note_constants(body: &str, claims: &mut Claims) {
    let returned = body
        .lines()
        .filter_map(|line| line.strip_prefix("  ret "))
        .map(|it| it.split(", !").next().unwrap_or(it));
    match Vec::from_iter(returned.collect::<BTreeSet<_>>())[..] {
        [] => claims.extend([("return value".to_owned(), Claim::Vacuous)]),
        [only] => claims.extend(constant(only).map(|claim| ("return value".to_owned(), claim))),
        _ => {}
    }
    let Some(probe) = body.lines().find(|line| line.starts_with(PROBE)).and_then(Call::parse) else {
        return claims.extend([(NEVER_CALLED.to_owned(), Claim::Holds)]);
    };
    for (position, operand) in probe.operands.iter().enumerate() {
        claims.extend(constant(operand).map(|claim| (format!("argument {position} value"), claim)));
    }
}

fn constant(typed_value: &str) -> Option<Claim> {
    let (kind, value) = typed_value.split_once(' ')?;
    let number = match value {
        "poison" | "undef" => return Some(Claim::Vacuous),
        _ if value.starts_with('@') || value.starts_with("getelementptr inbounds") => {
            return Some(Claim::Holds);
        }
        "true" => 1,
        "false" => 0,
        _ => value.parse().ok()?,
    };
    Some(Claim::range(kind.strip_prefix('i')?.parse().ok().filter(|&bits| bits <= 64)?, number, number + 1))
}

/// `before @name(operands) after`, as in a definition or a direct call.
pub struct Call<'a> {
    pub before: &'a str,
    pub name: &'a str,
    pub operands: Vec<&'a str>,
    pub after: &'a str,
}

impl<'a> Call<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (before, rest) = line.split_once('@')?;
        let word = *split(rest, ' ').first()?;
        let (name, operands) = word.strip_suffix(',').unwrap_or(word).strip_suffix(')')?.split_once('(')?;
        let after = &rest[name.len() + operands.len() + 2..];
        Some(Self { before, name: name.trim_matches('"'), operands: split(operands, ','), after })
    }

    pub fn is_instruction(&self) -> bool {
        self.before.starts_with("  ") && self.before.split(' ').any(|word| word == "call" || word == "invoke")
    }
}

/// Splits outside brackets and quotes.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut is_quoted) = (0, false);
    let is_boundary = |character| {
        match character {
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' | '<' if !is_quoted => depth += 1,
            ')' | ']' | '}' | '>' if !is_quoted => depth -= 1,
            _ => {}
        }
        character == separator && depth == 0 && !is_quoted
    };
    text.split(is_boundary).map(str::trim).filter(|part| !part.is_empty()).collect()
}
