//! Asks for source positions, which are only read on demand.

use thindb_bitcode::ir::Ir;
use thindb_queries::debug_info::Sources;

/// Each question reads a function anew.
const MOST_GLOBALS: usize = 8;

/// How many of the first globals, and of their uses of each other, have a position.
pub fn count(module: &[u8]) -> usize {
    let (Ok(Some(sources)), Ok(ir)) = (Sources::open(module), Ir::parse(module)) else { return 0 };
    let names = || ir.globals.iter().take(MOST_GLOBALS).map(|global| global.name);
    let uses = names().flat_map(|user| names().map(move |used| (user, used)));
    let definitions = names().filter_map(|name| sources.definition(name));
    definitions.chain(uses.filter_map(|(user, used)| sources.first_use(user, used))).count()
}
