//! The words for causes. Each phrase continues a sentence about a function.

use thindb_bitcode::Guid;
use thindb_link::LinkedModule;
use thindb_queries::attributes::{Act, Action, Exposure, Opacity, Part};

use crate::questions::names::{module_name, readable};

pub fn name(linker_name: &[u8]) -> String {
    readable(Some(linker_name), Guid::default())
}

pub fn part(part: Part) -> String {
    match part {
        Part::Function => "function".into(),
        Part::Return => "return".into(),
        Part::Parameter(position) => format!("parameter {position}"),
        Part::Argument(position) => format!("argument {position}"),
    }
}

pub fn action(action: &Action) -> String {
    match action {
        Action::Does(deed) => act(*deed).into(),
        Action::Calls(callee) | Action::CallsOpaque(callee, _) | Action::CallsMistyped(callee) => {
            format!("calls {}", name(callee))
        }
        Action::SharesCycleWith(member) => format!("is in a cycle with {}", name(member)),
        Action::Recurses(callee) => format!("recurses through {}", name(callee)),
        Action::CallsPointer => "calls through a pointer".into(),
        Action::CallsIrregularly => "calls through an alias, a cast or an operand bundle".into(),
        Action::RunsAssembly => "runs inline assembly".into(),
        Action::UsesPointerTooOften => "uses the pointer more often than LLVM tracks".into(),
        Action::ReturnsUnknown => "returns an unknown value".into(),
        Action::PassesUnknown => "passes an unknown value".into(),
    }
}

/// Why nothing is known about the callee, if the action has such a one.
pub fn because(action: &Action) -> Option<&'static str> {
    match action {
        Action::CallsOpaque(callee, _) if callee.starts_with(b"llvm.") => Some("is an intrinsic"),
        Action::CallsOpaque(_, reason) => Some(opacity(*reason)),
        Action::CallsMistyped(_) => Some("is defined with another type"),
        _ => None,
    }
}

pub fn opacity(opacity: Opacity) -> &'static str {
    match opacity {
        Opacity::NotBitcode => "is not defined in bitcode",
        Opacity::Preemptible => "can be preempted at run time",
        Opacity::Redefined => "is redefined by the linker",
        Opacity::Alias => "is an alias",
        Opacity::Unreadable => "is named in a module whose code cannot be read",
        Opacity::ConflictingTypes => "has copies of different types",
    }
}

pub fn exposure(exposure: Exposure, modules: &[LinkedModule]) -> String {
    match exposure {
        Exposure::Visible => "is visible outside the bitcode".into(),
        Exposure::Escapes(rank) => format!("is used other than by a call in {}", module_name(&modules[rank])),
        Exposure::DeclaredDifferently(rank) => format!("has another type in {}", module_name(&modules[rank])),
    }
}

fn act(act: Act) -> &'static str {
    match act {
        Act::Loads => "loads",
        Act::Stores => "stores",
        Act::Volatile => "makes a volatile access",
        Act::Atomic => "makes an atomic access",
        Act::Throws => "lets an exception pass",
        Act::Loops => "loops",
        Act::StoresPointer => "stores the pointer",
        Act::ComparesPointer => "compares the pointer",
        Act::ReturnsPointer => "returns the pointer",
        Act::CallsPointer => "calls the pointer",
        Act::LosesPointer => "turns the pointer into another kind of value",
        Act::OptimizeNone => "is optnone",
        Act::Naked => "is naked",
        Act::Coroutine => "is an unsplit coroutine",
        Act::UnknownInstruction => "has code that cannot be read",
    }
}
