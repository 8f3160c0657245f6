//! Just enough of LLVM's assembly to read the attributes of definitions, and to plant probes.

use std::collections::{BTreeMap, BTreeSet};

use super::claim::{Claim, Claims};

pub const NEVER_CALLED: &str = "never called";
const PROBE: &str = "  call void (...) @thindb.probe(";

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

/// Makes each function hand its parameters to an unknown one, where constants will show.
///
/// Also passes a stack slot in place of each argument that is a global or that its call marks `nonnull`.
/// `ipsccp` ignores the mark, and finds nothing in common between a global and any other pointer.
pub fn with_probes(program: &str) -> String {
    let weak = program
        .lines()
        .filter(|line| line.contains(" extern_weak "))
        .filter_map(|line| line.split('@').nth(1));
    let weak: BTreeSet<&str> = weak.filter_map(|rest| rest.split(['(', ' ']).next()).collect();
    let mut text = String::new();
    let mut pending = None;
    for line in program.lines() {
        if line.starts_with("  ") {
            text.extend(pending.take());
        }
        match Call::parse(line) {
            Some(head) if line.starts_with("define ") => {
                let values = head.operands.iter().filter(|&&it| it != "...").map(|it| {
                    let words = split(it, ' ');
                    format!("{} {}", words[0], words[words.len() - 1])
                });
                let values = values.collect::<Vec<_>>().join(", ");
                pending = Some(format!("  %thindb.slot = alloca i8\n{PROBE}{values})\n"));
                text.push_str(line);
            }
            Some(call)
                if line.starts_with("  ") && !call.name.starts_with("llvm.") && call.is_instruction() =>
            {
                let is_global = |word: &str| word.strip_prefix('@').is_some_and(|name| !weak.contains(name));
                let is_non_null = |words: Vec<&str>| {
                    words[0] == "ptr" && words.iter().any(|&it| it == "nonnull" || is_global(it))
                };
                let operands = call
                    .operands
                    .iter()
                    .map(|&it| if is_non_null(split(it, ' ')) { "ptr %thindb.slot" } else { it });
                let operands = operands.collect::<Vec<_>>().join(", ");
                text.push_str(&format!("{}@\"{}\"({operands}){}", call.before, call.name, call.after));
            }
            _ => text.push_str(line),
        }
        text.push('\n');
    }
    text + "declare void @thindb.probe(...)\n"
}

/// `before @name(operands) after`, as in a definition or a direct call.
struct Call<'a> {
    before: &'a str,
    name: &'a str,
    operands: Vec<&'a str>,
    after: &'a str,
}

impl<'a> Call<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (before, rest) = line.split_once('@')?;
        let word = *split(rest, ' ').first()?;
        let (name, operands) = word.strip_suffix(',').unwrap_or(word).strip_suffix(')')?.split_once('(')?;
        let after = &rest[name.len() + operands.len() + 2..];
        Some(Self { before, name: name.trim_matches('"'), operands: split(operands, ','), after })
    }

    fn is_instruction(&self) -> bool {
        self.before.split(' ').any(|word| word == "call" || word == "invoke")
    }
}

/// Splits outside brackets and quotes.
fn split(text: &str, separator: char) -> Vec<&str> {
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
