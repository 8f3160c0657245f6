//! Modules whose functions have exactly the size and the calls that a test states.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::{Producer, Project};

/// A name, a number of instructions, and the functions that it calls.
pub type Sketch<'a> = (&'a str, usize, &'a [&'a str]);

impl Project {
    /// Builds `NAME.o` for ThinLTO. A function's name may follow its linkage, as in `internal helper`.
    pub fn sketch(&self, name: &str, functions: &[Sketch<'_>]) {
        let mut text = String::from("target triple = \"x86_64-pc-linux-gnu\"\n");
        let mut undefined: BTreeSet<&str> =
            functions.iter().flat_map(|function| function.2).copied().collect();
        for &(head, size, callees) in functions {
            let (linkage, name) = head.rsplit_once(' ').unwrap_or(("", head));
            undefined.remove(name);
            let calls: String =
                callees.iter().map(|callee| format!("  call void @\"{callee}\"()\n")).collect();
            let padding = "  fence seq_cst\n".repeat(size - callees.len() - 1);
            writeln!(text, "define {linkage} void @\"{name}\"() {{\n{calls}{padding}  ret void\n}}").unwrap();
        }
        for callee in undefined {
            writeln!(text, "declare void @\"{callee}\"()").unwrap();
        }
        let source = format!("{name}.ll");
        self.write(&source, text);
        // Nothing is optimised at -O0, so the summary counts what is written here.
        self.compile(Producer::Clang22, &source, "-O0 -flto=thin");
    }
}
