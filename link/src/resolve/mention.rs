//! Reduces the symbol tables of all kinds of file to one compact form.

use bitflags::bitflags;
use bstr::ByteSlice;
use thindb_bitcode::{Module, Symbol, SymbolFlags};

use super::names::{Hashed, NameId, Names};
use crate::input::{Binding, ElfFile, ElfSymbol, Placement, SymbolType, Visibility};
use crate::target::Family;

/// One thing that a file, or the linker itself, says about a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Mention {
    pub name: NameId,
    pub fact: Fact,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fact {
    pub action: Action,
    pub origin: Origin,
    pub traits: Traits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Origin {
    Bitcode,
    Object,
    SharedLibrary,
    #[default]
    Linker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Define,
    DefineCommon,
    Refer,
    /// A lazy file could define it.
    Offer,
    /// It is only the signature of a comdat here.
    Claim,

    // The linker's, in the order in which they can happen.
    /// `--trace-symbol`
    Insert,
    /// `-u`
    Require,
    Enter,
    MatchGlob,
    ReferFromScript,
    /// `-u` again, `-init` or `-fini`.
    KeepIfDefined,
    Libcall,
    /// `--wrap` looks for a definition without counting as a reference.
    Seek,
    Rebind,
    Redirect,
    KeepAfterWrap,

    // The linker's, after it has checked the definitions.
    Assign,
    Provide,
    /// Such as `__ehdr_start`.
    Reserve,
    ReserveOffsetTable,
    /// A target may define it, by rules that we do not follow.
    ReserveForTarget,
}

impl Action {
    pub fn is_late(self) -> bool {
        use Action::*;
        matches!(self, Assign | Provide | Reserve | ReserveOffsetTable | ReserveForTarget)
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub(super) struct Traits: u16 {
        const WEAK = 1 << 0;
        const UNIQUE = 1 << 1;
        const HIDDEN = 1 << 2;
        const PROTECTED = 1 << 3;
        const THREAD_LOCAL = 1 << 4;
        /// A native symbol with a type other than thread-local.
        const ORDINARY_TYPE = 1 << 5;
        const ABSOLUTE = 1 << 6;
        const MAY_OMIT = 1 << 7;
        /// LLVM's `used`, runtime library calls included.
        const USED = 1 << 8;
        /// A runtime library call on some targets, and we do not know this one.
        const PERHAPS_USED = 1 << 9;
        /// The file has a comdat of this name. A definition with this trait is a member of it.
        const CLAIMS_COMDAT = 1 << 10;
        /// A member of a comdat of another name.
        const IN_OTHER_COMDAT = 1 << 11;
        const HAS_OTHER_IR_NAME = 1 << 12;
        /// A bitcode symbol with a section or a common size.
        const UNCOMMON = 1 << 13;
        /// Spelled with `@`.
        const VERSIONED = 1 << 14;
        /// Spelled `name@@VERSION`, and resolved as `name`.
        const DEFAULT_VERSION = 1 << 15;
    }
}

impl Traits {
    pub const VISIBILITY: Self = Self::HIDDEN.union(Self::PROTECTED);
    pub const VERSION: Self = Self::VERSIONED.union(Self::DEFAULT_VERSION);

    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::empty() }
    }

    pub fn of_binding(binding: Binding) -> Self {
        Self::WEAK.when(binding == Binding::Weak) | Self::UNIQUE.when(binding == Binding::Unique)
    }

    pub fn binding(self) -> Binding {
        match (self.contains(Self::WEAK), self.contains(Self::UNIQUE)) {
            (true, _) => Binding::Weak,
            (false, true) => Binding::Unique,
            (false, false) => Binding::Global,
        }
    }
}

impl Fact {
    /// Whether the fact says all that matters, so that two symbols with this fact are interchangeable.
    pub fn is_complete(self) -> bool {
        let has_details =
            Traits::IN_OTHER_COMDAT | Traits::HAS_OTHER_IR_NAME | Traits::UNCOMMON | Traits::DEFAULT_VERSION;
        (self.origin == Origin::Bitcode || self.action == Action::Offer)
            && !self.traits.intersects(has_details)
    }
}

impl Mention {
    pub fn by_linker(spelling: &[u8], action: Action, traits: Traits, names: &mut Names) -> Self {
        let (stem, version) = split_version(spelling);
        Self {
            name: names.intern(stem),
            fact: Fact { action, origin: Origin::Linker, traits: traits | version },
        }
    }
}

/// The name that a spelling resolves as.
pub(super) fn split_version(spelling: &[u8]) -> (&[u8], Traits) {
    match spelling.find_byte(b'@') {
        None => (spelling, Traits::empty()),
        Some(at) if spelling.get(at + 1) == Some(&b'@') => (&spelling[..at], Traits::VERSION),
        Some(_) => (spelling, Traits::VERSIONED),
    }
}

/// A file's symbols, as far as they can be prepared without the link's names.
pub(super) struct Draft<'a> {
    origin: Origin,
    stems: Vec<Hashed<'a>>,
    facts: Vec<Fact>,
}

impl<'a> Draft<'a> {
    pub fn of_bitcode(Module { symbols: table, .. }: &'a Module) -> Self {
        Self::new(table.symbols.iter().map(|it| (table.text(it.name), describe_bitcode(it))), Origin::Bitcode)
    }

    pub fn of_elf(elf: &'a ElfFile, origin: Origin) -> Self {
        Self::new(elf.symbols.iter().map(|it| (elf.text(it.name), describe_elf(it))), origin)
    }

    fn new(symbols: impl Iterator<Item = (&'a [u8], (Action, Traits))>, origin: Origin) -> Self {
        let symbols = symbols.map(|(spelling, (action, traits))| {
            let (stem, version) = split_version(spelling);
            (Hashed::new(stem), Fact { action, origin, traits: traits | version })
        });
        let (stems, facts) = symbols.unzip();
        Self { origin, stems, facts }
    }

    fn intern(&self, names: &mut Names) -> Vec<Mention> {
        let ids = names.intern_symbols(&self.stems);
        ids.into_iter().zip(&self.facts).map(|(name, &fact)| Mention { name, fact }).collect()
    }
}

/// One mention for each symbol, in order, and then one for each comdat that no symbol claims.
pub(super) fn of_bitcode(module: &Module, draft: &Draft<'_>, names: &mut Names) -> Vec<Mention> {
    let table = &module.symbols;
    let family = Family::of(&module.triple);
    let signatures = table.comdats.iter().map(|comdat| comdat.deduplicates.then(|| table.text(comdat.name)));
    let mut comdats = Comdats::new(signatures);
    let mut mentions = draft.intern(names);
    for (symbol, mention) in table.symbols.iter().zip(&mut mentions) {
        let spelling = table.text(symbol.name);
        let ir_name = table.text(symbol.ir_name);
        let renamed = symbol.ir_name != symbol.name && ir_name != spelling;
        let by_ir_name = match renamed || mention.fact.traits.contains(Traits::VERSIONED) {
            true => names.find(ir_name),
            false => Some(mention.name),
        };
        let is_libcall = by_ir_name.and_then(NameId::libcall).map_or(Some(false), |it| it.exists_in(family));
        mention.fact.traits |= Traits::HAS_OTHER_IR_NAME.when(renamed)
            | is_libcall.map_or(Traits::PERHAPS_USED, |certain| Traits::USED.when(certain));
        if let Some(comdat) = symbol.comdat().filter(|_| mention.fact.action != Action::Refer) {
            comdats.join(comdat, spelling, mention, names);
        }
    }
    mentions.extend(comdats.unclaimed(Origin::Bitcode, names));
    mentions
}

/// Likewise for a native object or shared library.
pub(super) fn of_elf(elf: &ElfFile, draft: &Draft<'_>, names: &mut Names) -> Vec<Mention> {
    let mut comdats = Comdats::new(elf.comdats.iter().map(|&signature| Some(elf.text(signature))));
    let mut mentions = draft.intern(names);
    for (symbol, mention) in elf.symbols.iter().zip(&mut mentions) {
        if let Placement::Comdat(comdat) = symbol.placement {
            comdats.join(comdat as usize, elf.text(symbol.name), mention, names);
        }
    }
    mentions.extend(comdats.unclaimed(draft.origin, names));
    mentions
}

fn describe_bitcode(symbol: &Symbol) -> (Action, Traits) {
    let has = |flag| symbol.flags.contains(flag);
    let action = match (has(SymbolFlags::UNDEFINED), has(SymbolFlags::COMMON)) {
        (true, _) => Action::Refer,
        (false, true) => Action::DefineCommon,
        (false, false) => Action::Define,
    };
    let traits = Traits::WEAK.when(has(SymbolFlags::WEAK))
        | Traits::HIDDEN.when(has(SymbolFlags::HIDDEN))
        | Traits::PROTECTED.when(has(SymbolFlags::PROTECTED))
        | Traits::THREAD_LOCAL.when(has(SymbolFlags::TLS) && action != Action::DefineCommon)
        | Traits::MAY_OMIT.when(has(SymbolFlags::MAY_OMIT))
        | Traits::USED.when(has(SymbolFlags::USED))
        | Traits::UNCOMMON.when(has(SymbolFlags::HAS_UNCOMMON));
    (action, traits)
}

fn describe_elf(symbol: &ElfSymbol) -> (Action, Traits) {
    let action = match symbol.placement {
        Placement::Undefined => Action::Refer,
        Placement::Common => Action::DefineCommon,
        Placement::Absolute(_) | Placement::Section | Placement::Comdat(_) => Action::Define,
    };
    let traits = Traits::of_binding(symbol.binding)
        | Traits::HIDDEN.when(symbol.visibility == Visibility::Hidden)
        | Traits::PROTECTED.when(symbol.visibility == Visibility::Protected)
        | Traits::THREAD_LOCAL.when(symbol.symbol_type == SymbolType::ThreadLocal)
        | Traits::ORDINARY_TYPE.when(symbol.symbol_type == SymbolType::Ordinary)
        | Traits::ABSOLUTE.when(matches!(symbol.placement, Placement::Absolute(_)));
    (action, traits)
}

/// A file's comdats. Nearly all are named after a member, whose mention can then stand for the comdat too.
struct Comdats<'a>(Vec<Comdat<'a>>);

struct Comdat<'a> {
    /// `None` if every copy is kept.
    signature: Option<&'a [u8]>,
    claimed: bool,
}

impl<'a> Comdats<'a> {
    fn new(signatures: impl Iterator<Item = Option<&'a [u8]>>) -> Self {
        Self(signatures.map(|signature| Comdat { signature, claimed: false }).collect())
    }

    fn join(&mut self, comdat: usize, spelling: &[u8], member: &mut Mention, names: &mut Names) {
        let Some(Comdat { signature: Some(signature), claimed }) = self.0.get_mut(comdat) else { return };
        if spelling == *signature && !member.fact.traits.contains(Traits::DEFAULT_VERSION) {
            member.fact.traits |= Traits::CLAIMS_COMDAT;
            *claimed = true;
            return;
        }
        member.fact.traits |= Traits::IN_OTHER_COMDAT;
        // Nothing happens to a weak bitcode symbol whose comdat loses.
        if member.fact.origin != Origin::Bitcode || !member.fact.traits.contains(Traits::WEAK) {
            let signature = names.intern(signature);
            names.entangle(signature);
        }
    }

    fn unclaimed(self, origin: Origin, names: &mut Names) -> impl Iterator<Item = Mention> {
        let fact = Fact { action: Action::Claim, origin, traits: Traits::CLAIMS_COMDAT };
        let signatures = self.0.into_iter().filter(|comdat| !comdat.claimed).filter_map(|it| it.signature);
        signatures.map(move |signature| Mention { name: names.intern(signature), fact })
    }
}
