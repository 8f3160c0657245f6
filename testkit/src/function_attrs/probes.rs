//! Rewrites that let LLVM confirm facts about values. Each keeps a confirmation a proof.

use std::collections::{BTreeMap, BTreeSet};

use super::claim::{Claim, Claims};
use super::text::{Call, PROBE, split};

/// The function that receives all that is passed to one parameter.
pub fn witness(function: &str, key: &str) -> String {
    format!("thindb.{}.{function}", key.replace(' ', "."))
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

/// Hands each argument that has a reported fact, poison apart, to its witness too. A witness has no attributes
/// to blur a range, and passes its parameter to an unknown function, where a constant will show.
///
/// Also puts a stack slot in place of each argument that is a global or that its call marks `nonnull`. `ipsccp`
/// ignores the mark, and finds nothing in common between a global and any other pointer.
pub fn with_witnesses(program: &str, reported: &BTreeMap<&str, Claims>) -> String {
    let weak =
        program.lines().filter(|line| line.contains(" extern_weak ")).filter_map(|it| it.split('@').nth(1));
    let weak: BTreeSet<&str> = weak.filter_map(|rest| rest.split(['(', ' ']).next()).collect();
    let is_global = |word: &str| word.strip_prefix('@').is_some_and(|name| !weak.contains(name));
    let (mut text, mut witnesses, mut needs_slot) = (String::new(), BTreeMap::new(), false);
    for line in program.lines() {
        if line.starts_with("  ") && std::mem::take(&mut needs_slot) {
            text.push_str("  %thindb.slot = alloca i8\n");
        }
        needs_slot |= line.starts_with("define ");
        let call = Call::parse(line).filter(Call::is_instruction);
        let Some((claims, mut call)) = call.and_then(|call| Some((reported.get(call.name)?, call))) else {
            text.extend([line, "\n"]);
            continue;
        };
        for (position, operand) in call.operands.iter_mut().enumerate() {
            let key = format!("argument {position} value");
            if !claims.contains_key(&key) {
                continue;
            }
            if split(operand, ' ').iter().any(|&word| word == "nonnull" || is_global(word)) {
                *operand = "ptr %thindb.slot";
            }
            let name = witness(call.name, &key);
            if !operand.ends_with(" poison") {
                text.push_str(&format!("  call void @\"{name}\"({operand})\n"));
            }
            witnesses.insert(name, split(operand, ' ')[0]);
        }
        text.push_str(&format!(
            "{}@\"{}\"({}){}\n",
            call.before,
            call.name,
            call.operands.join(", "),
            call.after
        ));
    }
    for (name, kind) in witnesses {
        text.push_str(&format!(
            "define internal void @\"{name}\"({kind} %it) {{\n{PROBE}{kind} %it)\n  ret void\n}}\n"
        ));
    }
    text + "declare void @thindb.probe(...)\n"
}

/// Marks each call with the reported range of its callee. If every function then shows its own range, all the
/// ranges hold, by induction on the depth of calls.
pub fn assuming_results(program: &str, reported: &BTreeMap<&str, Claims>) -> String {
    let marked = |line: &str| {
        let call =
            Call::parse(line).filter(|call| call.is_instruction() && !call.before.contains("range("))?;
        let &Claim::Range { modulus, first, count } = reported.get(call.name)?.get("return value")? else {
            return None;
        };
        let kind = format!("i{}", modulus.ilog2());
        let end = (first + count + modulus / 2).rem_euclid(modulus) - modulus / 2;
        Some(line.replacen(&format!(" {kind} "), &format!(" range({kind} {first}, {end}) {kind} "), 1))
    };
    program.lines().map(|line| marked(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}
