//! Salsa's side: one input for each function of the link.

use std::sync::Arc;

use thindb_link::ModuleKey;

use super::local::{LocalBody, LocalFacts, Stated, Symbol};

#[salsa::input(singleton)]
pub struct Rules {
    /// If so, the allocator's state is ordinary memory.
    #[returns(copy)]
    pub defines_allocator: bool,
}

/// Callers read only `membership`, so an edit reaches them only if it changes the facts.
#[salsa::input]
pub struct Function {
    /// The bodies that may run under this name, in link order.
    #[default]
    #[returns(ref)]
    pub copies: Vec<Mention>,
    /// `None` if the bodies say nothing about calls of this name.
    #[default]
    #[returns(copy)]
    pub membership: Option<Membership>,
    /// Empty unless the function leads a component. In link order.
    #[default]
    #[returns(ref)]
    pub members: Vec<Function>,
    /// `None` unless all are known. In link order.
    #[default]
    #[returns(ref)]
    pub callers: Option<Vec<Function>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Membership {
    pub leader: Function,
    pub position: usize,
    pub signature: u64,
}

pub struct Module {
    pub key: ModuleKey,
    pub facts: Arc<LocalFacts>,
    /// By slot, with the number that the driver knows each by.
    pub functions: Vec<(Function, u32)>,
}

/// One module's definition or declaration of a function.
#[derive(Clone)]
pub struct Mention {
    pub module: Arc<Module>,
    pub slot: u32,
}

impl PartialEq for Mention {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.module, &other.module) && self.slot == other.slot
    }
}

impl Mention {
    pub fn symbol(&self) -> &Symbol {
        &self.module.facts.symbols[self.slot as usize]
    }

    pub fn stated(&self) -> &Stated {
        &self.module.facts.statements[self.symbol().stated as usize]
    }

    pub fn body(&self) -> &LocalBody {
        self.symbol().body.as_ref().expect("only definitions become copies")
    }
}
