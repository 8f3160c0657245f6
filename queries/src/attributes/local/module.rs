//! A module's symbols, and which of them are used in ways that calls do not show.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use thindb_bitcode::ir::{Body, Global, GlobalKind, Ir, Opcode, Operation, Type, TypeId};
use thindb_bitcode::{Container, Error, Guid, Linkage, without_escape};
use thindb_link::Digest;

use super::reader::{Tables, read_body, unknown_body};
use super::stated::stated;
use super::{Binding, LocalFacts, Stated, Symbol};

impl LocalFacts {
    /// Fails only for damaged bitcode. What is merely beyond the reader counts as able to do anything.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let container = Container::parse(bytes)?;
        let ir = match Ir::read(container.modules[0], container.string_table) {
            Err(error) if error.is_unsupported() => return Ok(Self::default()),
            ir => ir?,
        };
        let (statements, statement_of_list) = distinct_statements(&ir);
        let mut symbols = Vec::new();
        let tables = Tables::new(&ir, slots(&ir), statement_of_list);
        // The other half of a split unit holds the vtables.
        let mut mentions = Mentions::new(&ir, container.modules.len() > 1);
        let signatures = type_hashes(&ir);
        for (position, global) in ir.globals.iter().enumerate().filter(|&(it, _)| tables.slots[it].is_some())
        {
            let body = match ir.body(position) {
                Ok(Some(body)) => {
                    mentions.note_body(&body);
                    Some(read_body(&body, global, &tables))
                }
                Ok(None) if !global.is_function() || !global.is_defined => None,
                Err(error) if !error.is_unsupported() => return Err(error),
                _ => {
                    mentions.is_incomplete = true;
                    Some(unknown_body(&ir, global))
                }
            };
            symbols.push(Symbol {
                name: global.name.into(),
                guid: Guid::of(without_escape(global.name)),
                global: position as u32,
                binding: binding(global),
                signature: signatures[global.value_type.index()],
                parameter_count: ir
                    .types
                    .signature(global.value_type)
                    .map_or(0, |it| it.parameters.len() as u32),
                stated: tables.statement_of_list[global.attributes as usize],
                escapes: false,
                aliasee: aliasee(&ir, global).and_then(|function| tables.slots[function]),
                body: body.map(Box::new),
            });
        }
        for symbol in &mut symbols {
            symbol.escapes = mentions.is_incomplete
                || mentions.escaped[symbol.global as usize]
                || mentions.words.contains(symbol.name.as_bstr());
        }
        Ok(Self { symbols, statements, assembly_words: mentions.words.into_iter().collect() })
    }
}

/// Most lists differ only in attributes that do not matter here.
fn distinct_statements(ir: &Ir<'_>) -> (Vec<Stated>, Vec<u32>) {
    let (mut statements, mut numbers) = (Vec::new(), HashMap::new());
    let number = |list| {
        *numbers.entry(stated(list)).or_insert_with_key(|new: &Stated| {
            statements.push(new.clone());
            statements.len() as u32 - 1
        })
    };
    let statement_of_list = ir.attribute_lists.iter().map(number).collect();
    (statements, statement_of_list)
}

fn slots(ir: &Ir<'_>) -> Vec<Option<u32>> {
    let mut next = 0..;
    let has_slot = |global: &Global<'_>| global.is_function() || aliasee(ir, global).is_some();
    ir.globals.iter().map(|global| has_slot(global).then(|| next.next()).flatten()).collect()
}

fn aliasee(ir: &Ir<'_>, alias: &Global<'_>) -> Option<usize> {
    let target = alias.operands.first().filter(|_| alias.kind == GlobalKind::Alias)?.index();
    ir.globals.get(target).filter(|it| it.is_function() && it.value_type == alias.value_type).map(|_| target)
}

fn binding(global: &Global<'_>) -> Binding {
    match global.linkage {
        _ if !global.is_defined => Binding::Declared,
        Linkage::External => Binding::Strong,
        linkage if linkage.is_local() => Binding::Local,
        linkage if linkage.is_odr() => Binding::Odr,
        _ => Binding::Interposable,
    }
}

/// By type, a hash of its structure, which is the same in every module.
fn type_hashes(ir: &Ir<'_>) -> Vec<u64> {
    let mut hashes = Vec::<u64>::with_capacity(ir.types.iter().len());
    for entry in ir.types.iter() {
        let hash = |id: &TypeId| hashes[id.index()];
        let words = match entry {
            Type::Void => vec![0],
            Type::Label => vec![1],
            Type::Metadata => vec![2],
            Type::Integer { bits } => vec![3, u64::from(*bits)],
            Type::Float { bits } => vec![4, u64::from(*bits)],
            Type::Pointer { address_space } => vec![5, *address_space],
            Type::Array { length, element } => vec![6, *length, hash(element)],
            Type::Vector { length, element, is_scalable } => {
                vec![7, *length, hash(element), u64::from(*is_scalable)]
            }
            Type::Struct { is_packed, fields, .. } => {
                [8, u64::from(*is_packed)].into_iter().chain(fields.iter().map(hash)).collect()
            }
            Type::Function(signature) => {
                let head = [9, u64::from(signature.is_variadic), hash(&signature.result)];
                head.into_iter().chain(signature.parameters.iter().map(hash)).collect()
            }
            Type::Other { code, fields } => [&[10, u64::from(*code)], &**fields].concat(),
        };
        let bytes: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        hashes.push(Digest::of(&bytes).0 as u64);
    }
    hashes
}

struct Mentions {
    /// By global.
    escaped: Vec<bool>,
    words: BTreeSet<BString>,
    is_incomplete: bool,
}

impl Mentions {
    fn new(ir: &Ir<'_>, is_incomplete: bool) -> Self {
        let mut mentions =
            Self { escaped: vec![false; ir.globals.len()], words: BTreeSet::new(), is_incomplete };
        mentions.note_assembly(&ir.assembly);
        ir.globals
            .iter()
            .flat_map(|global| &global.operands)
            .for_each(|operand| mentions.escape(operand.index()));
        ir.constants().for_each(|constant| mentions.note_constant(constant));
        mentions
    }

    fn note_body(&mut self, body: &Body<'_>) {
        body.constants().for_each(|constant| self.note_constant(constant));
        for instruction in body.instructions() {
            let is_call_of_function = super::reader::regular_callee(body, &instruction).is_some();
            let operands = &instruction.operands[usize::from(is_call_of_function)..];
            operands.iter().for_each(|operand| self.escape(operand.index()));
        }
    }

    fn note_constant(&mut self, constant: Operation<'_>) {
        constant.operands.iter().for_each(|operand| self.escape(operand.index()));
        match (constant.opcode, constant.literals) {
            (Opcode::UnknownConstant, _) => self.is_incomplete = true,
            (Opcode::InlineAssembly, [_flags, length, rest @ ..]) => {
                let text: Vec<u8> = rest.iter().take(*length as usize).map(|&byte| byte as u8).collect();
                self.note_assembly(&text);
            }
            _ => {}
        }
    }

    fn note_assembly(&mut self, text: &[u8]) {
        let words = text.split(|&byte| !byte.is_ascii_alphanumeric() && !b"_.$".contains(&byte));
        // A `$` may be part of a name, or mark an immediate operand.
        let words = words.flat_map(|word| [word, word.trim_start_with(|first| first == '$')]);
        self.words.extend(words.filter(|word| !word.is_empty()).map(BString::from));
    }

    fn escape(&mut self, value: usize) {
        if let Some(escaped) = self.escaped.get_mut(value) {
            *escaped = true;
        }
    }
}
