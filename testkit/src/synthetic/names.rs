//! Mangled C++ names for the synthetic link. A name depends only on the symbol's numbers.

use fastrand::Rng;

use crate::draw::Draw;
use crate::ir::Symbol;

pub const MODULES_PER_COMPONENT: usize = 50;

const VERBS: [&str; 8] = ["get", "update", "parse", "visit", "serialize", "find", "handle", "register"];
const NOUNS: [&str; 8] =
    ["Header", "Buffer", "Request", "Expression", "Layout", "Connection", "Index", "Transaction"];
const PARAMETERS: [&str; 7] = [
    "v",
    "i",
    "PKcm",
    "RKS1_",
    "St17basic_string_viewIcSt11char_traitsIcEEb",
    "RSt6vectorIS1_SaIS1_EEj",
    "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
];
const TEMPLATES: [&str; 4] = ["SmallVector", "HashTable", "IntrusivePointer", "Optional"];

pub fn function(module: usize, index: usize) -> Symbol {
    let mut rng = Rng::with_seed((module * 1000 + index) as u64);
    let method = identifier(&format!("{}{}{index}", rng.pick(&VERBS), rng.pick(&NOUNS)));
    Symbol::function(format!("_ZN{}{method}E{}", class(module), rng.pick(&PARAMETERS)))
}

pub fn variable(module: usize, index: usize) -> Symbol {
    let member = identifier(&format!("default{}{index}", NOUNS[index % NOUNS.len()]));
    Symbol::variable(format!("_ZN{}{member}E", class(module)))
}

pub fn string(index: usize) -> Symbol {
    Symbol::variable(format!(".str.{index}"))
}

pub fn template_instance(rank: usize) -> Symbol {
    let mut rng = Rng::with_seed(rank as u64);
    let template = identifier(rng.pick(&TEMPLATES));
    let argument = identifier(&format!("{}{}{rank}", rng.pick(&NOUNS), rng.pick(&NOUNS)));
    let method = identifier(&format!("{}{}", rng.pick(&VERBS), rng.pick(&NOUNS)));
    let parameters = rng.pick(&PARAMETERS);
    Symbol::function(format!("_ZN7support{template}INS_{argument}ESaIS1_EE{method}E{parameters}"))
}

fn class(module: usize) -> String {
    let namespace = identifier(&format!("component{}", module / MODULES_PER_COMPONENT));
    let class = identifier(&format!("{}Unit{module}", NOUNS[module % NOUNS.len()]));
    format!("3app{namespace}{class}")
}

fn identifier(text: &str) -> String {
    format!("{}{text}", text.len())
}
