//! Prints a module as LLVM IR, leaving out attributes that the verifier forbids for a linkage.

use std::collections::BTreeSet;
use std::fmt::{Display, Formatter, Result};

use md5::{Digest, Md5};

use super::{Binding, Body, Definition, Function, Hotness, Linkage, Module, Step, Symbol, Variable};

const TARGET: &str = r#"target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu""#;

const PERSONALITY: &str = "@__gxx_personality_v0";

/// A sample profile puts a count on each call. This one makes 1,000 and up hot, and 10 and down cold.
pub const PROFILE_SUMMARY: &str = r#"!llvm.module.flags = !{!0}
!0 = !{i32 1, !"ProfileSummary", !{
  !{!"ProfileFormat", !"SampleProfile"}, !{!"TotalCount", i64 100000}, !{!"MaxCount", i64 5000},
  !{!"MaxInternalCount", i64 5000}, !{!"MaxFunctionCount", i64 5000}, !{!"NumCounts", i64 30},
  !{!"NumFunctions", i64 10},
  !{!"DetailedSummary", !{!{i32 990000, i64 1000, i32 10}, !{i32 999999, i64 10, i32 30}}}}}"#;

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "source_filename = \"{}\"\n{TARGET}", self.source_filename)?;
        let comdats: BTreeSet<_> = self.definitions.iter().filter_map(comdat).collect();
        for name in comdats {
            writeln!(f, "${name} = comdat any")?;
        }
        for definition in &self.definitions {
            write!(f, "{definition}")?;
        }
        print_declarations(f, self)?;
        if !self.used.is_empty() {
            let (count, members) = (self.used.len(), pointers(&self.used));
            writeln!(
                f,
                "@llvm.used = appending global [{count} x ptr] {members}, section \"llvm.metadata\""
            )?;
        }
        if functions(self).any(|function| function.may_throw) {
            writeln!(f, "declare i32 {PERSONALITY}(...)")?;
        }
        if steps(self).any(is_profiled) {
            writeln!(f, "{PROFILE_SUMMARY}")?;
        }
        Ok(())
    }
}

fn print_declarations(f: &mut Formatter, module: &Module) -> Result {
    let mut printed: BTreeSet<_> = module.definitions.iter().map(|definition| &definition.symbol).collect();
    let explicit = module.declarations.iter().map(|it| (&it.symbol, it.is_weak, it.binding));
    let implied = mentions(module).map(|symbol| (symbol, false, Binding::Preemptible));
    for (symbol, is_weak, binding) in explicit.chain(implied) {
        if !printed.insert(symbol) {
            continue;
        }
        let linkage = if is_weak { "extern_weak" } else { "external" };
        if symbol.is_function {
            writeln!(f, "declare {linkage} {binding} i32 {symbol}(i32)")?;
        } else {
            writeln!(f, "{symbol} = {linkage} {binding} global i32")?;
        }
    }
    Ok(())
}

impl Display for Definition {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Definition { symbol, linkage, unnamed_addr, .. } = self;
        let binding = if linkage.is_local() { Binding::DsoLocal } else { self.binding };
        let section = self.section.filter(|_| linkage.has_own_storage());
        let section = section.map(|name| format!("section \"{name}\""));
        let mut placement = section.into_iter().chain(comdat(self).map(|name| format!("comdat(${name})")));
        match &self.body {
            Body::Function(function) => {
                let attributes = function.attributes.join(" ");
                write!(f, "define {linkage} {binding} i32 {symbol}(i32 %v0) {unnamed_addr} {attributes}")?;
                placement.try_for_each(|part| write!(f, " {part}"))?;
                write!(f, "{function}")
            }
            Body::Variable(variable) => {
                write!(f, "{symbol} = {linkage} {binding} {unnamed_addr} ")?;
                match linkage {
                    Linkage::Common => write!(f, "global [{} x i32] zeroinitializer", 1 + variable.value % 4),
                    _ => write!(f, "{variable}"),
                }?;
                placement.try_for_each(|part| write!(f, ", {part}"))?;
                writeln!(f, ", align 8")
            }
            Body::Alias(aliasee) => {
                let value_type = if symbol.is_function { "i32 (i32)" } else { "i32" };
                writeln!(f, "{symbol} = {linkage} {binding} {unnamed_addr} alias {value_type}, ptr {aliasee}")
            }
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if self.may_throw {
            write!(f, " personality ptr {PERSONALITY}")?;
        }
        if self.steps.iter().any(is_profiled) {
            write!(f, " !prof !{{!\"function_entry_count\", i64 100")?;
            for step in &self.steps {
                if let Step::ProfiledCallee(callee) = step {
                    write!(f, ", i64 {}", guid(&callee.name).cast_signed())?;
                }
            }
            write!(f, "}}")?;
        }
        writeln!(f, " {{")?;
        for (index, step) in self.steps.iter().enumerate() {
            print_step(f, step, index)?;
        }
        let padding = self.size() - self.unpadded_size();
        for index in 0..padding {
            let operation = ["add", "xor", "mul"][index as usize % 3];
            writeln!(f, "  %v{} = {operation} i32 %v{index}, {}", index + 1, self.constant)?;
        }
        writeln!(f, "  ret i32 %v{padding}")?;
        if self.may_throw {
            writeln!(f, "throw:\n  resume {{ ptr, i32 }} zeroinitializer")?;
        }
        writeln!(f, "}}")
    }
}

fn print_step(f: &mut Formatter, step: &Step, index: usize) -> Result {
    match step {
        Step::Call { callee, hotness, is_tail } => {
            let tail = if *is_tail { "tail" } else { "" };
            writeln!(f, "  %s{index} = {tail} call i32 {callee}(i32 %v0){hotness}")
        }
        Step::ProfiledCallee(_) => Ok(()),
        Step::Load(variable) => writeln!(f, "  %s{index} = load i32, ptr {variable}"),
        Step::Store(variable) => writeln!(f, "  store i32 %v0, ptr {variable}"),
        Step::TakeAddress(symbol) => writeln!(f, "  %s{index} = ptrtoint ptr {symbol} to i64"),
        Step::IndirectCall => writeln!(f, "  %s{index} = inttoptr i32 %v0 to ptr\n  call void %s{index}()"),
        Step::InlineAssembly => writeln!(f, "  call void asm sideeffect \"nop\", \"\"()"),
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Variable { is_constant, value, references } = self;
        write!(f, "{} ", if *is_constant { "constant" } else { "global" })?;
        match references.len() {
            0 => write!(f, "i32 {value}"),
            n => write!(f, "{{ i32, [{n} x ptr] }} {{ i32 {value}, [{n} x ptr] {} }}", pointers(references)),
        }
    }
}

impl Display for Symbol {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "@{}", self.name)
    }
}

impl Display for Linkage {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Linkage::External => "",
            Linkage::AvailableExternally => "available_externally",
            Linkage::LinkOnce => "linkonce",
            Linkage::LinkOnceOdr => "linkonce_odr",
            Linkage::Weak => "weak",
            Linkage::WeakOdr => "weak_odr",
            Linkage::Common => "common",
            Linkage::Internal => "internal",
            Linkage::Private => "private",
        })
    }
}

impl Display for Binding {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Binding::Preemptible => "",
            Binding::DsoLocal => "dso_local",
            Binding::Protected => "protected",
            Binding::Hidden => "hidden",
        })
    }
}

impl Display for Hotness {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let count = match self {
            Hotness::Unknown => return Ok(()),
            Hotness::Cold => 1,
            Hotness::None => 100,
            Hotness::Hot => 5000,
        };
        write!(f, ", !prof !{{!\"branch_weights\", i32 {count}}}")
    }
}

fn comdat(definition: &Definition) -> Option<&str> {
    let can_join = definition.linkage.has_own_storage() && !matches!(definition.body, Body::Alias(_));
    definition.comdat.as_deref().filter(|_| can_join)
}

fn functions(module: &Module) -> impl Iterator<Item = &Function> {
    module.definitions.iter().filter_map(|definition| match &definition.body {
        Body::Function(function) => Some(function),
        _ => None,
    })
}

fn steps(module: &Module) -> impl Iterator<Item = &Step> {
    functions(module).flat_map(|function| &function.steps)
}

fn mentions(module: &Module) -> impl Iterator<Item = &Symbol> {
    let in_code = steps(module).filter_map(|step| match step {
        Step::Call { callee, .. } => Some(callee),
        Step::Load(symbol) | Step::Store(symbol) | Step::TakeAddress(symbol) => Some(symbol),
        Step::ProfiledCallee(_) | Step::IndirectCall | Step::InlineAssembly => None,
    });
    let in_data = module.definitions.iter().flat_map(|definition| match &definition.body {
        Body::Variable(variable) => variable.references.as_slice(),
        _ => &[],
    });
    in_code.chain(in_data).chain(&module.used)
}

fn is_profiled(step: &Step) -> bool {
    match step {
        Step::Call { hotness, .. } => *hotness != Hotness::Unknown,
        step => matches!(step, Step::ProfiledCallee(_)),
    }
}

fn pointers(symbols: &[Symbol]) -> String {
    let elements: Vec<_> = symbols.iter().map(|symbol| format!("ptr {symbol}")).collect();
    format!("[{}]", elements.join(", "))
}

/// The GUID of an external name, or of a local one spelled `source_filename;name`.
pub fn guid(name: &str) -> u64 {
    let digest = Md5::digest(name);
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}
