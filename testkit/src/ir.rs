//! A model of an LLVM module with only what a summary can see. It prints as IR that clang 16 to 22 read.
//!
//! Compile it at `-O0`, where the summary mirrors the model. `-disable-llvm-passes` would omit the summary.

mod print;

pub use print::{PROFILE_SUMMARY, guid};

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub source_filename: String,
    pub definitions: Vec<Definition>,
    /// Declarations with attributes. Any other symbol that the module lacks is declared plainly.
    pub declarations: Vec<Declaration>,
    /// The members of `llvm.used`.
    pub used: Vec<Symbol>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub name: String,
    pub is_function: bool,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub symbol: Symbol,
    pub is_weak: bool,
    pub binding: Binding,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub symbol: Symbol,
    pub linkage: Linkage,
    pub binding: Binding,
    /// `unnamed_addr`, `local_unnamed_addr` or nothing.
    pub unnamed_addr: &'static str,
    pub comdat: Option<String>,
    pub section: Option<&'static str>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Common,
    Internal,
    Private,
}

/// Visibility and `dso_local` in one, since every visibility but the default implies `dso_local`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Preemptible,
    DsoLocal,
    Protected,
    Hidden,
}

#[derive(Clone, Debug)]
pub enum Body {
    Function(Function),
    Variable(Variable),
    Alias(Symbol),
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Arithmetic pads the steps up to this count.
    pub instructions: u32,
    /// Appears in the code, but not in the summary.
    pub constant: u32,
    pub attributes: Vec<&'static str>,
    /// Adds a `resume`. Calls alone do not set the summary's may-throw flag.
    pub may_throw: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Call {
        callee: Symbol,
        hotness: Hotness,
        is_tail: bool,
    },
    /// A callee that a sample profile names by GUID. It makes a critical edge, and no instruction.
    ProfiledCallee(Symbol),
    Load(Symbol),
    Store(Symbol),
    TakeAddress(Symbol),
    IndirectCall,
    InlineAssembly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hotness {
    Unknown,
    Cold,
    None,
    Hot,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub is_constant: bool,
    pub value: u32,
    pub references: Vec<Symbol>,
}

impl Module {
    pub fn definition(&self, symbol: &Symbol) -> Option<&Definition> {
        self.definitions.iter().find(|definition| definition.symbol == *symbol)
    }

    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.definitions.iter_mut().filter_map(|definition| match &mut definition.body {
            Body::Function(function) => Some(function),
            _ => None,
        })
    }
}

impl Symbol {
    pub fn function(name: impl Into<String>) -> Symbol {
        Symbol { name: name.into(), is_function: true }
    }

    pub fn variable(name: impl Into<String>) -> Symbol {
        Symbol { name: name.into(), is_function: false }
    }
}

impl Definition {
    pub fn new(symbol: Symbol, linkage: Linkage, body: Body) -> Definition {
        let binding = Binding::DsoLocal;
        Definition { symbol, linkage, binding, unnamed_addr: "", comdat: None, section: None, body }
    }
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Internal | Linkage::Private)
    }

    /// Whether the definition has an address of its own, as an aliasee or a comdat member needs.
    pub fn has_own_storage(self) -> bool {
        !matches!(self, Linkage::AvailableExternally | Linkage::Common)
    }
}

impl Function {
    /// The instruction count in the summary.
    pub fn size(&self) -> u32 {
        // One instruction of padding always remains, to hold the constant.
        self.instructions.max(self.unpadded_size() + 1)
    }

    fn unpadded_size(&self) -> u32 {
        let terminators = 1 + u32::from(self.may_throw);
        self.steps.iter().map(Step::size).sum::<u32>() + terminators
    }
}

impl Step {
    fn size(&self) -> u32 {
        match self {
            Step::ProfiledCallee(_) => 0,
            Step::IndirectCall => 2,
            _ => 1,
        }
    }

    pub fn call(callee: Symbol) -> Step {
        Step::Call { callee, hotness: Hotness::Unknown, is_tail: false }
    }
}
