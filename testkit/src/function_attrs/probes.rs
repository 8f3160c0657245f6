//! Rewrites that let LLVM confirm facts about values. Each keeps a confirmation a proof.

use std::collections::{BTreeMap, BTreeSet};

use super::claim::{Claim, Claims};
use super::text::{Call, PROBE, split};

/// How the names of one parameter's witnesses start. Each call has its own, since `ipsccp` gives up on a range
/// that grows in many steps.
pub fn witnesses(function: &str, key: &str) -> String {
    format!("thindb.{}.{function}:", key.replace(' ', "."))
}

/// The globals that the program names other than to define or call them.
pub fn escaping(program: &str) -> BTreeSet<&str> {
    let names = program.lines().flat_map(|line| {
        let is_head =
            line.starts_with("define ") || Call::parse(line).is_some_and(|call| call.is_instruction());
        line.split('@').skip(1 + usize::from(is_head))
    });
    names.filter_map(|rest| rest.trim_start_matches('"').split(['"', ',', '(', ')', ' ']).next()).collect()
}

/// Hands each argument that has a reported fact, poison apart, to a witness too. A witness has no attributes
/// to blur a range, and passes its parameter to an unknown function, where a constant will show.
///
/// Also puts a stack slot in place of each argument that is a global, is marked `nonnull`, or is a result that is
/// reported as such. `ipsccp` ignores marks, and finds nothing in common between a global and another pointer.
pub fn with_witnesses(program: &str, reported: &BTreeMap<&str, Claims>) -> String {
    let weak =
        program.lines().filter(|line| line.contains(" extern_weak ")).filter_map(|it| it.split('@').nth(1));
    let weak: BTreeSet<&str> = weak.filter_map(|rest| rest.split(['(', ' ']).next()).collect();
    let is_global = |word: &str| word.strip_prefix('@').is_some_and(|name| !weak.contains(name));
    let (mut text, mut added, mut needs_slot) = (String::new(), Vec::new(), false);
    let mut non_null_results = BTreeSet::new();
    for line in program.lines() {
        if line.starts_with("  ") && std::mem::take(&mut needs_slot) {
            text.push_str("  %thindb.slot = alloca i8\n");
        }
        if line.starts_with("define ") {
            needs_slot = true;
            non_null_results.clear();
        }
        let call = Call::parse(line).filter(Call::is_instruction);
        let Some((claims, mut call)) = call.and_then(|call| Some((reported.get(call.name)?, call))) else {
            text.extend([line, "\n"]);
            continue;
        };
        if claims.get("return value") == Some(&Claim::Holds) {
            non_null_results.extend(call.before.split_whitespace().next());
        }
        for (position, operand) in call.operands.iter_mut().enumerate() {
            let key = format!("argument {position} value");
            if !claims.contains_key(&key) {
                continue;
            }
            if split(operand, ' ')
                .iter()
                .any(|&word| word == "nonnull" || is_global(word) || non_null_results.contains(word))
            {
                *operand = "ptr %thindb.slot";
            } else if !operand.ends_with(" poison") {
                let name = format!("{}{}", witnesses(call.name, &key), added.len());
                text.push_str(&format!("  call void @\"{name}\"({operand})\n"));
                added.push((name, split(operand, ' ')[0]));
            }
        }
        text.push_str(&format!(
            "{}@\"{}\"({}){}\n",
            call.before,
            call.name,
            call.operands.join(", "),
            call.after
        ));
    }
    for (name, kind) in added {
        text.push_str(&format!(
            "define internal void @\"{name}\"({kind} %it) {{\n{PROBE}{kind} %it)\n  ret void\n}}\n"
        ));
    }
    text + "declare void @thindb.probe(...)\n"
}

/// Marks each call with the reported range of its callee. If every function then shows its own range, all the
/// ranges hold, by induction on the depth of calls.
pub fn assuming_results(program: &str, reported: &BTreeMap<&str, Claims>) -> String {
    rewritten(program, |line| {
        let call =
            Call::parse(line).filter(|call| call.is_instruction() && !call.before.contains("range("))?;
        let (kind, range) = spelled(reported.get(call.name)?.get("return value")?)?;
        Some(line.replacen(&format!(" {kind} "), &format!(" {range} {kind} "), 1))
    })
}

/// Marks each parameter with its reported range. If every call then passes such a value, all the ranges hold,
/// by induction on the order of calls.
pub fn assuming_arguments(program: &str, reported: &BTreeMap<&str, Claims>) -> String {
    rewritten(program, |line| {
        let head = Call::parse(line).filter(|_| line.starts_with("define "))?;
        let claims = reported.get(head.name)?;
        let marked = head.operands.iter().enumerate().map(|(position, &parameter)| {
            let claim =
                claims.get(&format!("argument {position} value")).filter(|_| !parameter.contains("range("));
            claim
                .and_then(spelled)
                .map_or(parameter.to_owned(), |(_, range)| parameter.replacen(' ', &format!(" {range} "), 1))
        });
        Some(format!(
            "{}@\"{}\"({}){}",
            head.before,
            head.name,
            marked.collect::<Vec<_>>().join(", "),
            head.after
        ))
    })
}

/// A range's type and attribute.
fn spelled(claim: &Claim) -> Option<(String, String)> {
    let &Claim::Range { modulus, first, count } = claim else { return None };
    let end = (first + count + modulus / 2).rem_euclid(modulus) - modulus / 2;
    let kind = format!("i{}", modulus.ilog2());
    let attribute = format!("range({kind} {first}, {end})");
    Some((kind, attribute))
}

fn rewritten(program: &str, marked: impl Fn(&str) -> Option<String>) -> String {
    program.lines().map(|line| marked(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}
