//! The pool of names that all modules of a random link define and mention.

use fastrand::Rng;

use crate::draw::Draw;
use crate::ir::{Linkage, Symbol};

pub const ENTRY_POINT: &str = "_start";

/// A section that is named like a C identifier, so that `__start_slots` keeps its members.
pub const SECTION: &str = "slots";

/// Each is a runtime libcall to some of LLVM 16, 19 and 22, which disagree.
const LIBCALLS: [&str; 8] =
    ["malloc", "calloc", "memcpy", "sqrt", "tan", "ldexp", "__gnu_f2h_ieee", "__gcc_qadd"];

pub struct Names {
    pool: Vec<(Symbol, Copies)>,
    pub wrapped: Option<Symbol>,
}

/// What the non-local copies of a name may be.
#[derive(Clone, Copy, PartialEq)]
enum Copies {
    Odr,
    Interposable,
    /// LLVM aborts on this mix unless one of the bitcode copies prevails.
    Mixed,
}

impl Names {
    pub fn random(rng: &mut Rng) -> Names {
        // A salt moves the GUIDs, and with them the order in which LLVM visits symbols.
        let salt = rng.u16(..);
        let mut symbols: Vec<_> =
            (0..rng.u32(8..16)).map(|n| Symbol::function(format!("f{n}_{salt}"))).collect();
        let wrapped = rng.chance(15).then(|| rng.pick(&symbols));
        if let Some(Symbol { name, .. }) = &wrapped {
            symbols.extend(["__wrap_", "__real_"].map(|prefix| Symbol::function(format!("{prefix}{name}"))));
        }
        symbols.extend(LIBCALLS.into_iter().filter(|_| rng.chance(10)).map(Symbol::function));
        symbols.extend((0..rng.u32(4..9)).map(|n| Symbol::variable(format!("v{n}_{salt}"))));

        let mut copies = || rng.weighted(&[(6, Copies::Odr), (2, Copies::Interposable), (2, Copies::Mixed)]);
        Names { pool: symbols.into_iter().map(|symbol| (symbol, copies())).collect(), wrapped }
    }

    pub fn any(&self, rng: &mut Rng) -> Symbol {
        self.matching(rng, |_| true)
    }

    pub fn function(&self, rng: &mut Rng) -> Symbol {
        self.matching(rng, |symbol| symbol.is_function)
    }

    pub fn variable(&self, rng: &mut Rng) -> Symbol {
        self.matching(rng, |symbol| !symbol.is_function)
    }

    pub fn linkage(&self, rng: &mut Rng, symbol: &Symbol) -> Linkage {
        let mut choices = vec![(45, Linkage::External), (12, Linkage::Internal), (4, Linkage::Private)];
        if self.copies(symbol) != Copies::Interposable {
            choices.extend([
                (25, Linkage::LinkOnceOdr),
                (8, Linkage::WeakOdr),
                (8, Linkage::AvailableExternally),
            ]);
        }
        if self.copies(symbol) != Copies::Odr {
            choices.extend([(15, Linkage::Weak), (10, Linkage::LinkOnce), (15, Linkage::Common)]);
        }
        rng.weighted(&choices)
    }

    /// A linkage that any definition of the symbol can have.
    pub fn weak_linkage(&self, symbol: &Symbol) -> Linkage {
        if self.copies(symbol) == Copies::Interposable { Linkage::Weak } else { Linkage::LinkOnceOdr }
    }

    /// Whether something other than bitcode may define the symbol.
    pub fn may_be_native(&self, symbol: &Symbol) -> bool {
        self.copies(symbol) != Copies::Mixed
    }

    fn copies(&self, symbol: &Symbol) -> Copies {
        self.pool.iter().find(|(it, _)| it == symbol).map_or(Copies::Odr, |(_, copies)| *copies)
    }

    fn matching(&self, rng: &mut Rng, filter: impl Fn(&Symbol) -> bool) -> Symbol {
        let symbols: Vec<_> = self.pool.iter().map(|(symbol, _)| symbol).filter(|it| filter(it)).collect();
        rng.pick(&symbols).clone()
    }
}
