//! The random contents of one module.

use fastrand::Rng;

use super::names::{ENTRY_POINT, Names, SECTION};
use crate::draw::Draw;
use crate::ir::{
    Binding, Body, Declaration, Definition, Function, Hotness, Linkage, Module, Step, Symbol, Variable,
};

/// Limits that the default options reach along short chains of hot and ordinary calls.
const IMPORT_LIMITS: [u32; 8] = [100, 100, 70, 70, 49, 34, 23, 16];
const HOT_IMPORT_LIMITS: [u32; 3] = [490, 700, 1000];

pub fn module(rng: &mut Rng, names: &Names, source_filename: String) -> Module {
    let mut module = Module { source_filename, ..Module::default() };
    for _ in 0..rng.u32(4..12) {
        let definition = definition(rng, names, &module);
        module.definitions.push(definition);
    }
    for _ in 0..rng.u32(..4) {
        let symbol = names.any(rng);
        module.declarations.push(Declaration { symbol, is_weak: rng.chance(30), binding: binding(rng) });
    }
    if rng.chance(10) {
        let symbol = Symbol::variable(format!("__start_{SECTION}"));
        module.declarations.push(Declaration { symbol, is_weak: false, binding: Binding::Preemptible });
    }
    if rng.chance(20) {
        module.used.push(rng.pick(&module.definitions).symbol);
    }
    if rng.chance(15) {
        // LLVM's table of a module's symbols, whose order matters, grows at 48 and at 96 entries.
        for index in 0..rng.pick(&[36, 84]) + rng.u32(..10) {
            let variable = Variable { is_constant: true, value: index, references: Vec::new() };
            let symbol = Symbol::variable(format!("filler{index}"));
            module.definitions.push(Definition::new(symbol, Linkage::Internal, Body::Variable(variable)));
        }
    }
    module
}

/// A function that makes much of the link live.
pub fn entry_point(rng: &mut Rng, names: &Names) -> Definition {
    let mut function = function(rng, names);
    function.steps.extend((0..6).map(|_| Step::call(names.function(rng))));
    Definition::new(Symbol::function(ENTRY_POINT), Linkage::External, Body::Function(function))
}

pub fn definition(rng: &mut Rng, names: &Names, module: &Module) -> Definition {
    let symbol = names.any(rng);
    let aliasee = module.definitions.iter().rfind(|it| it.symbol.is_function == symbol.is_function);
    let body = match aliasee {
        Some(aliasee) if rng.chance(15) => Body::Alias(aliasee.symbol.clone()),
        _ if symbol.is_function => Body::Function(function(rng, names)),
        _ => Body::Variable(variable(rng, names)),
    };
    let linkage = names.linkage(rng, &symbol);
    let mut definition = Definition::new(symbol, linkage, body);
    draw_attributes(rng, &mut definition);
    definition
}

pub fn draw_attributes(rng: &mut Rng, definition: &mut Definition) {
    definition.binding = binding(rng);
    definition.unnamed_addr = rng.pick(&["", "unnamed_addr", "local_unnamed_addr"]);
    definition.section = (!definition.symbol.is_function && rng.chance(6)).then_some(SECTION);
    definition.comdat = rng.weighted(&[
        (65, None),
        (30, Some(definition.symbol.name.clone())),
        (5, Some("shared_group".to_owned())),
    ]);
    match &mut definition.body {
        Body::Function(function) => {
            function.attributes = ["nounwind", "norecurse"].into_iter().filter(|_| rng.chance(30)).collect();
            function.attributes.push(rng.weighted(&[(84, ""), (8, "noinline"), (8, "alwaysinline")]));
            function.may_throw = rng.chance(12);
        }
        Body::Variable(variable) => variable.is_constant = rng.chance(30),
        Body::Alias(_) => {}
    }
}

pub fn size(rng: &mut Rng) -> u32 {
    match rng.u32(..100) {
        0..45 => rng.u32(2..16),
        45..94 => rng.pick(&IMPORT_LIMITS) + rng.u32(..=1),
        _ => rng.pick(&HOT_IMPORT_LIMITS) + rng.u32(..=1),
    }
}

pub fn step(rng: &mut Rng, names: &Names) -> Step {
    match rng.u32(..100) {
        0..55 => Step::Call {
            callee: names.function(rng),
            hotness: rng.weighted(&[
                (65, Hotness::Unknown),
                (8, Hotness::Cold),
                (9, Hotness::None),
                (18, Hotness::Hot),
            ]),
            is_tail: rng.chance(25),
        },
        55..60 => Step::ProfiledCallee(names.function(rng)),
        60..78 => Step::Load(names.variable(rng)),
        78..87 => Step::Store(names.variable(rng)),
        87..93 => Step::TakeAddress(names.any(rng)),
        93..96 => Step::IndirectCall,
        _ => Step::InlineAssembly,
    }
}

fn function(rng: &mut Rng, names: &Names) -> Function {
    Function {
        instructions: size(rng),
        constant: rng.u32(..1000),
        attributes: Vec::new(),
        may_throw: false,
        steps: (0..rng.u32(..5)).map(|_| step(rng, names)).collect(),
    }
}

fn variable(rng: &mut Rng, names: &Names) -> Variable {
    let reference_count = rng.weighted(&[(55, 0), (30, 1), (15, 2)]);
    let references = (0..reference_count).map(|_| names.any(rng)).collect();
    Variable { is_constant: false, value: rng.u32(..1000), references }
}

fn binding(rng: &mut Rng) -> Binding {
    rng.weighted(&[
        (45, Binding::Preemptible),
        (40, Binding::DsoLocal),
        (5, Binding::Protected),
        (10, Binding::Hidden),
    ])
}
