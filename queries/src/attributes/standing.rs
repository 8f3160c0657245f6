//! What symbol resolution means for one function: which bodies speak for it, and whether its callers are known.

use bstr::ByteSlice;
use thindb_link::Resolution;

use super::database::Mention;
use super::local::{Binding, Traits};

/// Why no body says what a call of this name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opacity {
    NotBitcode,
    Preemptible,
    Redefined,
    Alias,
    Unreadable,
    ConflictingTypes,
}

/// Why a function may have callers other than the direct calls in bitcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    Visible,
    /// In the module at this position in link order.
    Escapes(usize),
    DeclaredDifferently(usize),
}

#[derive(Default)]
pub struct Standing {
    pub copies: Vec<Mention>,
    pub prevailing: Option<Mention>,
    pub exposure: Option<Exposure>,
    obstacle: Option<Opacity>,
    is_allocator: bool,
}

impl Standing {
    pub fn opacity(&self) -> Option<Opacity> {
        self.obstacle.or(self.prevailing.is_none().then_some(Opacity::NotBitcode))
    }

    pub fn defines_allocator(&self) -> bool {
        self.prevailing.as_ref().is_some_and(|it| self.is_allocator || names_allocator(&it.symbol().name))
    }

    pub fn obstruct(&mut self, obstacle: Opacity) {
        self.obstacle.get_or_insert(obstacle);
    }

    pub fn expose(&mut self, exposure: Exposure) {
        self.exposure.get_or_insert(exposure);
    }

    pub fn note_resolution(&mut self, resolution: Resolution) {
        let outside =
            Resolution::PRESERVED | Resolution::VISIBLE_TO_REGULAR_OBJECT | Resolution::EXPORT_DYNAMIC;
        if resolution.intersects(outside) {
            self.expose(Exposure::Visible);
        }
        if resolution.contains(Resolution::LINKER_REDEFINED) {
            self.obstruct(Opacity::Redefined);
        }
        if resolution & (Resolution::PREVAILING | Resolution::FINAL_DEFINITION) == Resolution::PREVAILING {
            self.obstruct(Opacity::Preemptible);
        }
    }

    /// Returns whether the module's body, if it has one, is set aside.
    pub fn note_mention(&mut self, mention: Mention, rank: usize, prevails: bool) -> bool {
        let symbol = mention.symbol();
        self.is_allocator |= mention.stated().traits.contains(Traits::ALLOCATOR);
        if symbol.escapes {
            self.expose(Exposure::Escapes(rank));
        }
        // A reference to `name` reaches `name@@VERSION`.
        if symbol.name.contains(&b'@') {
            self.expose(Exposure::Visible);
        }
        // A losing copy can still be inlined in its own module, unless it is interposable.
        if symbol.binding == Binding::Declared || (symbol.binding == Binding::Interposable && !prevails) {
            return true;
        }
        match symbol.body {
            Some(_) => self.copies.push(mention.clone()),
            None => self.obstruct(Opacity::Alias),
        }
        if prevails {
            self.prevailing = Some(mention);
        }
        false
    }

    /// Once the prevailing copy is known.
    pub fn check_type(&mut self, signature: u64, binding: Binding, rank: usize) {
        if self.prevailing.as_ref().is_some_and(|it| it.symbol().signature != signature) {
            match binding {
                Binding::Declared | Binding::Interposable => self.expose(Exposure::DeclaredDifferently(rank)),
                _ => self.obstruct(Opacity::ConflictingTypes),
            }
        }
    }
}

fn names_allocator(name: &[u8]) -> bool {
    const C: [&str; 7] =
        ["malloc", "calloc", "realloc", "free", "aligned_alloc", "posix_memalign", "memalign"];
    // Plain `new` and `delete`, which every replacement includes.
    const CXX: [&str; 8] = ["_Znwm", "_Znam", "_Znwj", "_Znaj", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"];
    name.to_str().is_ok_and(|name| C.contains(&name) || CXX.contains(&name))
}
