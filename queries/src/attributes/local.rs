//! What one module says about its functions, without a look at any other. It depends on nothing but the
//! module's bytes, and holds no source positions, so an edit that only moves lines leaves it equal.

mod control;
mod effects;
mod initializes;
mod module;
mod origin;
mod pointers;
mod reader;
mod stated;
mod values;

use std::ops::Range;

use bitflags::bitflags;
use bstr::BString;
use serde::{Deserialize, Serialize};
use thindb_bitcode::Guid;

use super::facts::{ByteRanges, Effects, Facts, Handling, Known, Memory};

/// The default stands for a module that cannot be read: whatever it names, anything may happen to.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LocalFacts {
    /// The functions, and the aliases of functions. A position in this list is called a slot.
    pub(super) symbols: Vec<Symbol>,
    pub(super) statements: Vec<Stated>,
    /// The words in module and inline assembly.
    pub(super) assembly_words: Vec<BString>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Symbol {
    pub name: BString,
    /// Of the name alone, so it means nothing for a local.
    pub guid: Guid,
    /// The position among the module's globals.
    pub global: u32,
    pub binding: Binding,
    /// A hash of the function type.
    pub signature: u64,
    pub parameter_count: u32,
    /// A position in [`LocalFacts::statements`].
    pub stated: u32,
    /// Whether the module does anything with it other than call it.
    pub escapes: bool,
    pub aliasee: Option<u32>,
    pub body: Option<Box<LocalBody>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Binding {
    Declared,
    Local,
    Strong,
    /// It counts even if another copy prevails, since it may be inlined.
    Odr,
    Interposable,
}

/// The attributes that are written on a function or a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stated {
    pub facts: Facts,
    pub traits: Traits,
    pub arguments: Vec<Known>,
    pub by_value: Vec<u32>,
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub(super) struct Traits: u8 {
        const MUST_PROGRESS = 1 << 0;
        const CONVERGENT = 1 << 1;
        const NO_CALLBACK = 1 << 2;
        /// LLVM's verifier refuses such a parameter on a function that only reads.
        const WRITABLE_PARAMETER = 1 << 3;
        const ALLOCATOR = 1 << 4;
    }
}

/// Instructions are named by their position in the function.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LocalBody {
    /// False if the rules forbid a look inside. The calls are listed all the same.
    pub is_analysed: bool,
    /// The first instruction to cause each effect, calls apart.
    pub deeds: Vec<Deed<Effects>>,
    pub calls: Vec<Call>,
    pub arguments: Vec<Argument>,
    /// The slots that `calls` name, ascending.
    pub callees: Vec<u32>,
    pub parameters: Vec<Parameter>,
    pub regions: Vec<Region>,
    pub values: Vec<Sources>,
    pub result_kind: ValueKind,
    /// Each `ret`, with a position in `values`.
    pub returns: Vec<(u32, u32)>,
}

impl LocalBody {
    pub fn arguments_of(&self, call: &Call) -> &[Argument] {
        &self.arguments[call.arguments.start as usize..call.arguments.end as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Deed<T> {
    pub act: Act,
    pub instruction: Option<u32>,
    pub effect: T,
}

/// Why a function loses a fact by its own doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Act {
    Loads,
    Stores,
    Volatile,
    Atomic,
    Throws,
    Loops,
    StoresPointer,
    ComparesPointer,
    ReturnsPointer,
    CallsPointer,
    LosesPointer,
    OptimizeNone,
    Naked,
    Coroutine,
    UnknownInstruction,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Call {
    pub callee: Callee,
    pub instruction: u32,
    /// A position in [`LocalFacts::statements`].
    pub stated: u32,
    pub arguments: Range<u32>,
    /// What an `invoke` does with an exception is the function's own deed.
    pub is_invoke: bool,
    pub has_result: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Callee {
    Slot(u32),
    Pointer,
    Assembly,
    /// Through an alias, with another type than the callee's, or with operand bundles.
    Irregular,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Argument {
    /// What becomes of the callee's accesses through it, in the caller's terms.
    pub reaches: Memory,
    /// A position in [`LocalBody::values`].
    pub value: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ValueKind {
    Pointer,
    Integer,
    #[default]
    Other,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Parameter {
    pub kind: ValueKind,
    /// For a pointer, a position in [`LocalBody::regions`].
    pub region: Option<u32>,
    /// What the entry block does with the pointer, in order.
    pub opening: Vec<Touch>,
    /// What the other blocks initialise on every path.
    pub later: ByteRanges,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Touch {
    Write(i64, i64),
    Read(i64, i64),
    Pass { call: u32, argument: u32, offset: i64 },
    Unknown,
}

/// The uses of a parameter or a call's result, and of the pointers that the function derives from it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Region {
    pub use_count: u32,
    pub deeds: Vec<Deed<Handling>>,
    pub passes: Vec<Pass>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pass {
    pub call: u32,
    pub argument: u32,
    /// The region of the call's result.
    pub result: Option<u32>,
}

/// A value is as `known` says, or one of the parameters, or the result of one of the calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Sources {
    pub known: Known,
    pub parameters: Vec<u32>,
    pub calls: Vec<u32>,
}
