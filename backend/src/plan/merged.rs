//! The full-LTO modules. Only lld can merge them, so it runs on the original command line and stops after that.

use hashbrown::HashSet;
use itertools::Itertools;
use thindb_bitcode::SymbolFlags;
use thindb_link::{Class, CommandLine};
use thindb_queries::{Decisions, ModuleId};

use super::final_link::arguments_without;
use crate::{Fingerprint, OsText};

/// lld compiles only the thin modules whose names contain this. No path is that long a run of slashes.
const NO_THIN_MODULE: &str = "--thinlto-single-module=////////////////";
/// They would have effects besides the object.
const LEFT_OUT: [&str; 14] = [
    "thinlto-remote-compiler",
    "thinlto-remote-compiler-arg",
    "thinlto-remote-compiler-prepend-arg",
    "thinlto-distributor",
    "thinlto-distributor-arg",
    "error-handling-script",
    "thinlto-index-only",
    "thinlto-emit-imports-files",
    "thinlto-prefix-replace",
    "thinlto-cache-dir",
    "lto-obj-path",
    "dependency-file",
    "Map",
    "no-warnings",
];
/// Options for backends that leave the code alone.
const WITHOUT_EFFECT: [&str; 3] = ["threads", "thinlto-jobs", "thinlto-cache-policy"];

pub fn arguments(command: &CommandLine) -> Vec<OsText> {
    let left_out = command.options().iter().filter(|option| LEFT_OUT.contains(&option.name));
    let kept = arguments_without(command, left_out.map(|option| &option.arguments));
    // lld tries out the output's path even when it will not write it.
    kept.chain([NO_THIN_MODULE, "--output=/dev/null"].map(Into::into)).collect()
}

pub fn options(command: &CommandLine) -> Fingerprint {
    let relevant = command.options().iter().filter(|option| {
        (option.class == Class::Backend || option.llvm_option().is_some() || option.name.starts_with("lto"))
            && !LEFT_OUT.contains(&option.name)
            && !WITHOUT_EFFECT.contains(&option.name)
    });
    let spelled = relevant.map(|option| (option.name, option.negated, &option.value)).collect_vec();
    Fingerprint::of((spelled, command.output_kind() as u8))
}

/// What the rest of the link decides about the modules' symbols.
pub fn decisions(decisions: &Decisions, merged: &[ModuleId]) -> Fingerprint {
    let symbols = |module: ModuleId| {
        let table = &decisions.linked(module).module().symbols;
        table.symbols.iter().map(|symbol| (table.text(symbol.name), symbol.flags))
    };
    let names: HashSet<&[u8]> =
        merged.iter().flat_map(|&module| symbols(module)).map(|(name, _)| name).collect();
    // One mention anywhere makes a symbol's address significant.
    let significant = decisions.thin_modules().filter(|_| !names.is_empty()).flat_map(symbols);
    let significant = significant
        .filter(|(name, flags)| !flags.contains(SymbolFlags::UNNAMED_ADDR) && names.contains(name))
        .map(|(name, _)| name);
    let fates = merged.iter().map(|&module| {
        let flags = decisions
            .definitions(module)
            .map(|place| (decisions.outcome(place).flags.bits(), decisions.is_live(place)));
        (&decisions.linked(module).resolutions, flags.collect_vec())
    });
    let triple = decisions.modules().first().map(|&first| &decisions.linked(first).module().triple);
    Fingerprint::of((significant.sorted_unstable().dedup().collect_vec(), fates.collect_vec(), triple))
}
