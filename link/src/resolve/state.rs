//! lld's rules for one name, as a state machine. The replay runs it for all names at once; everything later
//! runs it again over one name's history.

use bitflags::bitflags;

use super::discovery::FileId;
use super::mention::{Action, Fact, Origin, Traits};
use crate::input::Binding;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct State {
    pub kind: Kind,
    pub binding: Binding,
    pub marks: Marks,
    /// Of the mention that gave the name its kind.
    pub origin: Origin,
    pub source: Source,
    common_size: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Placeholder,
    Undefined,
    Lazy,
    Shared,
    Common,
    Defined,
}

/// A position in a file's mentions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Source {
    pub file: FileId,
    pub symbol: u32,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default)]
    pub(super) struct Marks: u16 {
        /// lld's symbol table has it.
        const EXISTS = 1 << 0;
        const REFERENCED = 1 << 1;
        const USED_IN_REGULAR_OBJECT = 1 << 2;
        const REFERENCED_AFTER_WRAP = 1 << 3;
        /// A shared library defines it or refers to it.
        const IN_SHARED_LIBRARY = 1 << 4;
        const REDEFINED = 1 << 5;
        const MAY_OMIT = 1 << 6;
        const HIDDEN = 1 << 7;
        const PROTECTED = 1 << 8;
        const THREAD_LOCAL = 1 << 9;
        /// The definition lies in no section.
        const ABSOLUTE = 1 << 10;
        const VERSIONED = 1 << 11;
        const DEFAULT_VERSION = 1 << 12;
    }
}

impl State {
    pub fn has(&self, marks: Marks) -> bool {
        self.marks.intersects(marks)
    }

    pub fn has_default_visibility(&self) -> bool {
        !self.has(Marks::HIDDEN | Marks::PROTECTED)
    }

    /// Within the output, that is.
    pub fn is_defined_or_common(&self) -> bool {
        matches!(self.kind, Kind::Defined | Kind::Common)
    }

    /// Whether version scripts and dynamic lists see it.
    pub fn takes_version(&self) -> bool {
        self.is_defined_or_common() || self.kind == Kind::Lazy
    }

    /// Returns the lazy file that has to be extracted now.
    #[inline]
    pub fn apply(&mut self, fact: Fact, source: Source, size_of: impl Fn(Source) -> u32) -> Option<FileId> {
        let exists = self.has(Marks::EXISTS);
        match fact.action {
            Action::Claim | Action::ReserveForTarget => {}
            Action::Define if fact.origin == Origin::SharedLibrary => self.share(fact, source, size_of),
            Action::Define => self.define(fact, source),
            Action::DefineCommon => self.define_common(fact, source, size_of),
            Action::Offer => return self.offer(fact, source),
            Action::Refer | Action::Require | Action::Seek => return self.refer(fact, source),
            Action::ReferFromScript => {
                self.marks |= Marks::USED_IN_REGULAR_OBJECT;
                return self.refer(fact, source);
            }
            Action::Insert => self.insert(fact),
            Action::Enter | Action::MatchGlob if exists => {
                self.marks |= Marks::USED_IN_REGULAR_OBJECT;
                return self.lazy_file();
            }
            Action::KeepIfDefined if self.kind == Kind::Defined => {
                self.marks |= Marks::USED_IN_REGULAR_OBJECT
            }
            Action::Libcall if self.origin == Origin::Bitcode => return self.lazy_file(),
            Action::Rebind => self.binding = fact.traits.binding(),
            Action::Redirect => self.marks |= Marks::REDEFINED,
            Action::KeepAfterWrap => self.marks |= Marks::REFERENCED_AFTER_WRAP,
            Action::Assign => self.assign(fact, source),
            Action::Provide if self.wants_definition() => self.assign(fact, source),
            Action::Reserve if self.wants_definition() => {
                self.define(fact, source);
                self.marks |= Marks::USED_IN_REGULAR_OBJECT;
            }
            Action::ReserveOffsetTable if exists => self.define(fact, source),
            Action::Enter | Action::MatchGlob | Action::KeepIfDefined | Action::Libcall => {}
            Action::Provide | Action::Reserve | Action::ReserveOffsetTable => {}
        }
        None
    }

    /// Whether the linker supplies a definition that is optional.
    pub fn wants_definition(&self) -> bool {
        self.has(Marks::EXISTS) && !self.is_defined_or_common()
    }

    fn lazy_file(&self) -> Option<FileId> {
        (self.kind == Kind::Lazy).then_some(self.source.file)
    }

    fn refer(&mut self, fact: Fact, source: Source) -> Option<FileId> {
        self.merge(fact);
        let weak = fact.traits.contains(Traits::WEAK);
        let from_library = fact.origin == Origin::SharedLibrary;
        match self.kind {
            Kind::Placeholder => self.replace(Kind::Undefined, fact, source),
            // Only the output itself can satisfy a reference of restricted visibility.
            Kind::Shared if fact.traits.intersects(Traits::VISIBILITY) => {
                self.replace(Kind::Undefined, fact, source)
            }
            Kind::Lazy if weak => {
                self.binding = Binding::Weak;
                self.marks.set(Marks::THREAD_LOCAL, fact.traits.contains(Traits::THREAD_LOCAL));
            }
            // It stays weak only while every reference is.
            Kind::Undefined | Kind::Shared if !from_library && (!weak || !self.has(Marks::REFERENCED)) => {
                self.binding = fact.traits.binding();
            }
            _ => {}
        }
        if !from_library && fact.action != Action::Seek {
            self.marks |= Marks::REFERENCED;
        }
        self.lazy_file().filter(|_| !weak)
    }

    fn define(&mut self, fact: Fact, source: Source) {
        self.merge(fact);
        if fact.origin == Origin::Bitcode {
            let others_agree = self.kind != Kind::Defined || self.has(Marks::MAY_OMIT);
            self.marks.set(Marks::MAY_OMIT, others_agree && fact.traits.contains(Traits::MAY_OMIT));
        }
        let wins = match self.kind {
            Kind::Common => fact.traits.binding() != Binding::Weak,
            Kind::Defined => self.binding != Binding::Global && fact.traits.binding() == Binding::Global,
            _ => true,
        };
        if wins {
            self.replace(Kind::Defined, fact, source);
        }
    }

    fn define_common(&mut self, fact: Fact, source: Source, size_of: impl Fn(Source) -> u32) {
        self.merge(fact);
        let size = size_of(source);
        match self.kind {
            Kind::Defined if self.binding != Binding::Weak => {}
            Kind::Common if size <= self.common_size => {}
            Kind::Common => (self.origin, self.source, self.common_size) = (fact.origin, source, size),
            kind => {
                self.common_size = if kind == Kind::Shared { size.max(size_of(self.source)) } else { size };
                self.replace(Kind::Common, fact, source);
            }
        }
    }

    fn offer(&mut self, fact: Fact, source: Source) -> Option<FileId> {
        self.insert(fact);
        match (self.kind, self.binding) {
            (Kind::Placeholder, _) => self.replace(Kind::Lazy, fact, source),
            (Kind::Undefined, Binding::Weak) => {
                (self.kind, self.origin, self.source) = (Kind::Lazy, fact.origin, source)
            }
            (Kind::Undefined, _) => return Some(source.file),
            _ => {}
        }
        None
    }

    fn share(&mut self, fact: Fact, source: Source, size_of: impl Fn(Source) -> u32) {
        self.insert(fact);
        self.marks |= Marks::IN_SHARED_LIBRARY;
        match self.kind {
            Kind::Placeholder => self.replace(Kind::Shared, fact, source),
            Kind::Common => self.common_size = self.common_size.max(size_of(source)),
            Kind::Undefined | Kind::Lazy if self.has_default_visibility() => {
                let binding = self.binding;
                self.replace(Kind::Shared, fact, source);
                self.binding = binding;
            }
            _ => {}
        }
    }

    fn assign(&mut self, fact: Fact, source: Source) {
        self.merge(fact);
        self.replace(Kind::Defined, fact, source);
        self.marks |= Marks::USED_IN_REGULAR_OBJECT | Marks::REDEFINED | Marks::ABSOLUTE;
    }

    fn insert(&mut self, fact: Fact) {
        self.marks |= Marks::EXISTS;
        self.mark_if(Marks::VERSIONED, fact.traits.contains(Traits::VERSIONED));
        self.mark_if(Marks::DEFAULT_VERSION, fact.traits.contains(Traits::DEFAULT_VERSION));
    }

    /// What a mention leaves behind even if it loses.
    fn merge(&mut self, fact: Fact) {
        self.insert(fact);
        self.mark_if(Marks::HIDDEN, fact.traits.contains(Traits::HIDDEN));
        self.mark_if(Marks::PROTECTED, fact.traits.contains(Traits::PROTECTED));
        self.mark_if(Marks::USED_IN_REGULAR_OBJECT, fact.origin == Origin::Object);
        self.mark_if(Marks::IN_SHARED_LIBRARY, fact.origin == Origin::SharedLibrary);
    }

    fn mark_if(&mut self, marks: Marks, condition: bool) {
        self.marks |= if condition { marks } else { Marks::empty() };
    }

    fn replace(&mut self, kind: Kind, fact: Fact, source: Source) {
        (self.kind, self.binding, self.origin, self.source) =
            (kind, fact.traits.binding(), fact.origin, source);
        self.marks.set(Marks::THREAD_LOCAL, fact.traits.contains(Traits::THREAD_LOCAL));
        self.marks.set(Marks::ABSOLUTE, fact.traits.contains(Traits::ABSOLUTE));
    }
}
