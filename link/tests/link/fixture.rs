//! Builds objects from a short description of their symbols, such as `main U:puts W:copy,hidden`.
//!
//! | Prefix | Symbol |
//! |---|---|
//! | none | A strong function |
//! | `W:`, `O:` | A weak one; a `linkonce_odr` one that may be omitted, in its own comdat |
//! | `U:`, `u:` | A strong reference; a weak one |
//! | `C4:` | A common variable of that size |
//! | `A:` | An `available_externally` function |
//!
//! Attributes follow commas: `hidden`, `protected`, `comdat=NAME` and `section=NAME`. Two more entries are
//! `asm:LINE`, with `~` for a space, and `lib:NAME` for a dependent library.

use std::collections::BTreeSet;
use std::fmt::Write;

use thindb_testkit::{Producer, Project};

pub const X86_64: &str = "x86_64-pc-linux-gnu";

/// The name's ending picks the kind: `.so`, `.native.o`, `.full.o`, `.bare.o` for no summary, or else thin.
pub fn object(project: &Project, file: &str, symbols: &str) {
    object_for(project, X86_64, file, symbols);
}

/// A project with these objects.
pub fn project(objects: &[(&str, &str)]) -> Project {
    let project = Project::new();
    objects.iter().for_each(|(file, symbols)| object(&project, file, symbols));
    project
}

pub fn object_for(project: &Project, triple: &str, file: &str, symbols: &str) {
    let source = format!("{file}.ll");
    project.write(&source, ir(triple, symbols));
    let clang = |flags: &str, output: &str| {
        project
            .run(Producer::Clang22.program(), &format!("--target={triple} -c {source} {flags} -o {output}"))
    };
    match file.split_once('.').map(|(_, ending)| ending) {
        Some("so") => {
            clang("-fPIC", "for-library.o");
            project.shared_library(file, &["for-library.o"]);
        }
        Some("native.o") => _ = clang("-fPIC", file),
        Some("full.o") => _ = clang("-flto=full", file),
        Some("bare.o") => _ = clang("-emit-llvm", file),
        _ => _ = clang("-flto=thin", file),
    }
}

fn ir(triple: &str, symbols: &str) -> String {
    let mut text = format!("target triple = \"{triple}\"\n");
    let (mut references, mut comdats, mut libraries) = (Vec::new(), BTreeSet::new(), Vec::new());
    for symbol in symbols.split_whitespace() {
        let (kind, rest) = symbol.split_once(':').unwrap_or(("", symbol));
        let mut parts = rest.split(',');
        let name = parts.next().unwrap();
        let attributes: Vec<_> = parts.collect();
        let value = |key| attributes.iter().find_map(|attribute| attribute.strip_prefix(key));
        let visibility = attributes.iter().find(|attribute| !attribute.contains('=')).unwrap_or(&"");
        let section = value("section=").map_or(String::new(), |name| format!("section \"{name}\""));
        let comdat = value("comdat=").or((kind == "O").then_some(name));
        comdats.extend(comdat);
        let comdat = comdat.map_or(String::new(), |name| format!("comdat($\"{name}\")"));
        let function = |linkage, address| {
            format!(
                "define {linkage} {visibility} void @\"{name}\"() {address} {section} {comdat} {{ ret void }}"
            )
        };
        let line = match kind {
            "" => function("", ""),
            "W" => function("weak", ""),
            "O" => function("linkonce_odr", "unnamed_addr"),
            "A" => function("available_externally", ""),
            "U" => format!("declare {visibility} void @\"{name}\"()"),
            "u" => format!("declare extern_weak {visibility} void @\"{name}\"()"),
            "asm" => format!("module asm \"{}\"", rest.replace('~', " ")),
            "lib" => format!("!{} = !{{!\"{name}\"}}", libraries.len()),
            common => {
                format!("@\"{name}\" = common {visibility} global [{} x i8] zeroinitializer", &common[1..])
            }
        };
        writeln!(text, "{line}").unwrap();
        match kind {
            "U" | "u" | "A" => references.push(format!("ptr @\"{name}\"")),
            "lib" => libraries.push(format!("!{}", libraries.len())),
            _ => {}
        }
    }
    writeln!(text, "@references = internal global [{} x ptr] [{}]", references.len(), references.join(", "))
        .unwrap();
    writeln!(text, "!llvm.dependent-libraries = !{{{}}}", libraries.join(", ")).unwrap();
    comdats.iter().for_each(|name| writeln!(text, "$\"{name}\" = comdat any").unwrap());
    text
}
