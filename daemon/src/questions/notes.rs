//! The usual reasons why a module takes no part in importing, with the flags that would change that.

use thindb_queries::{Decisions, ModuleId};

use super::names::Naming;
use crate::survey::looks_unoptimized;

pub fn about_link(decisions: &Decisions) -> Option<String> {
    let note = "the link runs at --lto-O0, which imports nothing; link with -O2, or pass --lto-O2";
    (decisions.settings().optimization_level == 0).then(|| note.to_owned())
}

pub fn about_module(decisions: &Decisions, module: ModuleId) -> Option<String> {
    let name = || decisions.module_name(module);
    if !decisions.is_thin(module) {
        return Some(format!(
            "{} is built for full LTO, which has no imports; compile it with -flto=thin",
            name()
        ));
    }
    looks_unoptimized(decisions.linked(module).module()).then(|| {
        format!(
            "every function in {} is noinline, as at -O0; if it is built so, use -O2 -flto=thin instead",
            name()
        )
    })
}
