//! What resolution needs to know about a target: its ELF machine and its runtime library calls.

use std::sync::LazyLock;

use object::elf::{self, Machine};

use crate::glob::Glob;

/// `None` for a target that has no ELF machine, or one that we need not tell from others.
pub(crate) fn machine_of_triple(triple: &str) -> Option<Machine> {
    machine_by_prefix(
        triple,
        &[
            ("x86_64", elf::EM_X86_64),
            ("i386 i486 i586 i686", elf::EM_386),
            ("aarch64 arm64", elf::EM_AARCH64),
            ("arm thumb", elf::EM_ARM),
            ("riscv", elf::EM_RISCV),
            ("mips", elf::EM_MIPS),
            ("powerpc64 ppc64", elf::EM_PPC64),
            ("powerpc ppc", elf::EM_PPC),
        ],
    )
}

/// The same for the value of `-m`.
pub(crate) fn machine_of_emulation(emulation: &str) -> Option<Machine> {
    machine_by_prefix(
        emulation,
        &[
            ("elf_x86_64 elf32_x86_64 elf_amd64", elf::EM_X86_64),
            ("elf_i386", elf::EM_386),
            ("aarch64", elf::EM_AARCH64),
            ("armelf", elf::EM_ARM),
            ("elf32lriscv elf64lriscv", elf::EM_RISCV),
            ("elf32btsmip elf32ltsmip elf64btsmip elf64ltsmip", elf::EM_MIPS),
            ("elf64ppc elf64lppc", elf::EM_PPC64),
            ("elf32ppc elf32lppc", elf::EM_PPC),
        ],
    )
}

fn machine_by_prefix(name: &str, table: &[(&str, Machine)]) -> Option<Machine> {
    let row = table.iter().find(|(prefixes, _)| prefixes.split(' ').any(|prefix| name.starts_with(prefix)));
    row.map(|&(_, machine)| machine)
}

/// Triples that have the same runtime library calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Family(u32);

impl Family {
    pub fn of(triple: &str) -> Option<Self> {
        TABLE
            .families
            .iter()
            .find(|(pattern, _)| pattern.matches(triple.as_bytes()))
            .map(|&(_, family)| family)
    }
}

/// A function that code generation may call on some target, though the bitcode never names it.
pub(crate) struct Libcall {
    pub name: &'static str,
    families: u32,
}

impl Libcall {
    /// In alphabetical order, which is also the order in which lld extracts them.
    pub fn all() -> &'static [Self] {
        &TABLE.libcalls
    }

    /// `None` if we do not know the target.
    pub fn exists_in(&self, family: Option<Family>) -> Option<bool> {
        family.map(|Family(bit)| self.families & bit != 0)
    }
}

#[derive(Default)]
struct Table {
    families: Vec<(Glob, Family)>,
    libcalls: Vec<Libcall>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let bits = |letters: Option<&str>| letters.unwrap_or_default().bytes().map(|it| 1 << (it - b'a')).sum();
    let mut table = Table::default();
    let mut families = 0;
    for line in include_str!("libcalls.txt").lines() {
        let mut words = line.split(' ');
        match words.next() {
            Some("#") => {}
            Some("=") => {
                let family = Family(bits(words.next()));
                let pattern =
                    |word: &str| Glob::new(word.as_bytes()).expect("the table's patterns are valid");
                table.families.extend(words.map(|word| (pattern(word), family)));
            }
            Some(":") => families = bits(words.next()),
            _ => table.libcalls.extend(line.split(' ').map(|name| Libcall { name, families })),
        }
    }
    table.libcalls.sort_unstable_by_key(|libcall| libcall.name);
    table
});
