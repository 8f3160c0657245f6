//! What a module of the synthetic link holds. Each is made from the seed and its own number alone.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use fastrand::Rng;

use super::{SyntheticLink, names};
use crate::draw::Draw;
use crate::ir::{Body, Definition, Function, Linkage, Module, Step, Symbol, Variable};

/// The function of every module that live code in another module is sure to call.
pub const ALWAYS_CALLED: usize = 1;

/// The rank of the template of which every module has a copy.
pub const UBIQUITOUS_TEMPLATE: usize = 0;

const FUNCTIONS: usize = 50;
/// The first so many functions are external, and the rest internal.
const PUBLIC_FUNCTIONS: usize = 35;
const MEDIAN_INSTRUCTIONS: f64 = 30.0;

const TEMPLATE_COPIES: usize = 35;
const POOL_TEMPLATES_PER_MODULE: usize = 10;

const STRINGS: usize = 30;
const VARIABLES: usize = 25;
/// The first so many variables are external, and the rest internal.
const PUBLIC_VARIABLES: usize = 12;

/// Modules that one calls directly. It imports from more, since imported code makes calls too.
const DEPENDENCIES: usize = 5;
const FOREIGN_CALLS: usize = 13;
const FOREIGN_LOADS: usize = 5;
const LOCAL_CALLS: usize = 30;

/// The share of a module's functions that its first function reaches.
const REACHED_PERCENT: u32 = 85;

impl SyntheticLink {
    pub(super) fn module(self, index: usize) -> Module {
        let rng = &mut self.rng(index, 0);
        let templates = self.templates(rng);
        let mut functions: Vec<_> = (0..FUNCTIONS).map(|_| function(rng)).collect();
        self.add_backbone(rng, index, &mut functions);
        for step in self.scattered_steps(rng, index, &templates) {
            functions[rng.usize(..FUNCTIONS)].steps.push(step);
        }

        let mut definitions = Vec::new();
        for (number, function) in functions.into_iter().enumerate() {
            let linkage = if number < PUBLIC_FUNCTIONS { Linkage::External } else { Linkage::Internal };
            definitions.push(Definition::new(
                names::function(index, number),
                linkage,
                Body::Function(function),
            ));
        }
        definitions.extend(templates.into_iter().map(|rank| self.template_copy(rank)));
        definitions.extend((0..VARIABLES).map(|number| variable(rng, index, number)));
        definitions.extend((0..STRINGS).map(string));
        Module { source_filename: format!("src/unit{index}.cpp"), definitions, ..Module::default() }
    }

    /// The calls that keep most of the link live: a tree over the modules, and one within each.
    fn add_backbone(self, rng: &mut Rng, index: usize, functions: &mut [Function]) {
        let children = [2 * index + 1, 2 * index + 2].into_iter().filter(|&child| child < self.modules);
        let first = &mut functions[0];
        first.steps.extend(children.map(|child| Step::call(names::function(child, 0))));
        first.steps.push(Step::call(names::function((index + 1) % self.modules, ALWAYS_CALLED)));
        first.instructions = rng.u32(150..400);
        for callee in 1..FUNCTIONS {
            if rng.chance(REACHED_PERCENT) {
                functions[rng.usize(..callee)].steps.push(Step::call(names::function(index, callee)));
            }
        }
    }

    fn scattered_steps(self, rng: &mut Rng, index: usize, templates: &BTreeSet<usize>) -> Vec<Step> {
        let dependencies: Vec<_> = (0..DEPENDENCIES).map(|_| self.dependency(rng, index)).collect();
        let mut steps = Vec::new();
        for _ in 0..FOREIGN_CALLS {
            steps.push(Step::call(names::function(rng.pick(&dependencies), public_function(rng))));
        }
        for _ in 0..FOREIGN_LOADS {
            steps.push(Step::Load(names::variable(rng.pick(&dependencies), rng.usize(..PUBLIC_VARIABLES))));
        }
        steps.extend((0..LOCAL_CALLS).map(|_| Step::call(names::function(index, rng.usize(1..FUNCTIONS)))));
        steps.extend(templates.iter().map(|&rank| Step::call(names::template_instance(rank))));
        steps.extend((0..STRINGS).map(|number| Step::TakeAddress(names::string(number))));
        for number in 0..VARIABLES {
            steps.push(Step::Load(names::variable(index, number)));
            if !is_table(number) && rng.bool() {
                steps.push(Step::Store(names::variable(index, number)));
            }
        }
        steps
    }

    /// A module nearby, or one from anywhere, of which a few are used by everyone.
    fn dependency(self, rng: &mut Rng, index: usize) -> usize {
        if rng.bool() {
            (index + rng.usize(1..names::MODULES_PER_COMPONENT)) % self.modules
        } else {
            skewed(rng, self.modules)
        }
    }

    /// The ranks of the templates that a module has copies of, with those that they call.
    fn templates(self, rng: &mut Rng) -> BTreeSet<usize> {
        let pool = (self.modules * POOL_TEMPLATES_PER_MODULE).max(4 * TEMPLATE_COPIES);
        let mut ranks = BTreeSet::from([UBIQUITOUS_TEMPLATE]);
        while ranks.len() < TEMPLATE_COPIES {
            ranks.extend(std::iter::successors(Some(skewed(rng, pool)), |&rank| self.template_callee(rank)));
        }
        ranks
    }

    fn template_callee(self, rank: usize) -> Option<usize> {
        let rng = &mut self.rng(rank, 1);
        (rank > 0 && rng.chance(40)).then(|| skewed(rng, rank))
    }

    fn template_copy(self, rank: usize) -> Definition {
        let mut function = function(&mut self.rng(rank, 2));
        function.steps.extend(self.template_callee(rank).map(names::template_instance).map(Step::call));
        let symbol = names::template_instance(rank);
        let comdat = Some(symbol.name.clone());
        let definition = Definition::new(symbol, Linkage::LinkOnceOdr, Body::Function(function));
        Definition { comdat, unnamed_addr: "local_unnamed_addr", ..definition }
    }

    fn rng(self, item: usize, purpose: u64) -> Rng {
        let base = Rng::with_seed(self.seed).u64(..);
        Rng::with_seed(base ^ ((item as u64) << 2 | purpose))
    }
}

/// A function without steps, of log-normal size.
pub fn function(rng: &mut Rng) -> Function {
    let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
    Function {
        instructions: (MEDIAN_INSTRUCTIONS * normal.exp()).min(2000.0) as u32,
        constant: rng.u32(..1000),
        attributes: if rng.bool() { vec!["nounwind"] } else { Vec::new() },
        may_throw: false,
        steps: Vec::new(),
    }
}

pub fn public_function(rng: &mut Rng) -> usize {
    rng.usize(1..PUBLIC_FUNCTIONS)
}

fn variable(rng: &mut Rng, module: usize, number: usize) -> Definition {
    let entries = if is_table(number) { rng.usize(2..6) } else { 0 };
    let references: Vec<Symbol> =
        (0..entries).map(|_| names::function(module, rng.usize(1..FUNCTIONS))).collect();
    let body = Body::Variable(Variable { is_constant: is_table(number), value: rng.u32(..1000), references });
    let linkage = if number < PUBLIC_VARIABLES { Linkage::External } else { Linkage::Internal };
    Definition::new(names::variable(module, number), linkage, body)
}

/// Whether the variable is a constant table of functions, as a vtable is.
fn is_table(number: usize) -> bool {
    number.is_multiple_of(8)
}

fn string(number: usize) -> Definition {
    let body = Body::Variable(Variable { is_constant: true, value: number as u32, references: Vec::new() });
    Definition {
        unnamed_addr: "unnamed_addr",
        ..Definition::new(names::string(number), Linkage::Private, body)
    }
}

/// A rank below `count`, with a chance that falls as one over the rank, as in Zipf's law.
fn skewed(rng: &mut Rng, count: usize) -> usize {
    (((count + 1) as f64).powf(rng.f64()) as usize - 1).min(count - 1)
}
