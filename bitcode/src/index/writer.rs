use super::{Index, IndexEntry, TypeId};
use crate::bitstream::Encoding::{Array, Fixed, Literal, Vbr};
use crate::bitstream::{AbbreviationId, Writer};
use crate::codes::{block, module, module_strtab, summary as code};
use crate::{DefinitionKind, Guid, GuidMap, ModuleHash, VariableFlags};

const FLAG_BITS: u32 = 11;
const KIND_FLAG_BITS: u32 = 10;
const UNKNOWN_TYPE_TEST: u64 = 5;

/// From a position in [`Index::modules`] and a GUID there to the one to write. Locals of two modules can share one.
pub type Rename<'a> = &'a dyn Fn(usize, Guid) -> Guid;

impl Index<'_> {
    pub fn encode(&self) -> Vec<u8> {
        self.write(None)
    }

    /// Without references and calls, which no backend reads, and with some GUIDs replaced.
    pub fn encode_decisions(&self, renamed: Rename<'_>) -> Vec<u8> {
        self.write(Some(renamed))
    }

    fn write(&self, renamed: Option<Rename<'_>>) -> Vec<u8> {
        let mut writer = Writer::with_capacity(256 + 96 * self.modules.len() + 32 * self.entries.len());
        let mut strings = Vec::new();
        writer.block(block::MODULE, 3, |writer| {
            writer.record(module::VERSION, &[module::CURRENT_VERSION]);
            writer.block(block::MODULE_STRTAB, 3, |writer| self.write_modules(writer));
            writer.block(block::GLOBALVAL_SUMMARY, 4, |writer| {
                self.write_summaries(writer, renamed, &mut strings)
            });
        });
        writer.string_table(&strings);
        writer.finish()
    }

    fn write_modules(&self, writer: &mut Writer) {
        let path =
            writer.define_abbreviation(&[Literal(module_strtab::ENTRY.into()), Vbr(8), Array, Fixed(8)]);
        let hash = writer.define_abbreviation(&[Literal(module_strtab::HASH.into()), Array, Fixed(32)]);
        for (number, module) in self.modules.iter().enumerate() {
            writer.begin(path);
            writer.vbr(number as u64, 8);
            writer.array(module.path.iter().map(|&byte| byte.into()), 8);
            if module.hash != ModuleHash::default() {
                writer.begin(hash);
                writer.array(module.hash.0.into_iter().map(u64::from), 32);
            }
        }
    }

    fn write_summaries(&self, writer: &mut Writer, renamed: Option<Rename<'_>>, strings: &mut Vec<u8>) {
        writer.record(code::VERSION, &[code::CURRENT_VERSION]);
        writer.record(code::FLAGS, &[self.flags.bits()]);
        let mut records = Records::start(writer, self, renamed);
        // LLVM's reader wants an aliasee before its aliases.
        let is_alias = |entry: &&IndexEntry<'_>| entry.kind() == DefinitionKind::Alias;
        for entry in
            self.entries.iter().filter(|entry| !is_alias(entry)).chain(self.entries.iter().filter(is_alias))
        {
            records.write(entry);
        }
        for type_id in &self.type_ids {
            writer.record(code::TYPE_ID, &type_id_operands(type_id, strings));
        }
        if self.block_count != 0 {
            writer.record(code::BLOCK_COUNT, &[self.block_count]);
        }
    }
}

impl IndexEntry<'_> {
    fn guid(&self, slot: usize, renamed: Option<Rename<'_>>) -> Guid {
        let guid = self.summary.guids[slot];
        renamed.map_or(guid, |renamed| renamed(self.module, guid))
    }

    fn kind(&self) -> DefinitionKind {
        self.summary.definitions[self.definition].kind
    }
}

/// Writes definitions. Ids have a fixed width, which is much quicker to write than LLVM's variable one.
struct Records<'a> {
    writer: &'a mut Writer,
    ids: GuidMap<u64>,
    id_bits: u32,
    module_bits: u32,
    function: AbbreviationId,
    variable: AbbreviationId,
    renamed: Option<Rename<'a>>,
    edges: Vec<u64>,
}

impl<'a> Records<'a> {
    /// Numbers the values in the file: the entries, and the aliasees of those that are aliases.
    fn start(writer: &'a mut Writer, index: &Index<'_>, renamed: Option<Rename<'a>>) -> Self {
        // A call's hotness shares an array with the ids, and takes four bits.
        let id_bits = (2 * index.entries.len()).max(8).ilog2() + 1;
        let module_bits = index.modules.len().max(1).ilog2() + 1;
        let head = |code: u32| {
            [Literal(code.into()), Fixed(id_bits), Fixed(module_bits), Fixed(FLAG_BITS)].into_iter()
        };
        let edges = [Array, Fixed(id_bits)];
        let function = [Vbr(8), Fixed(KIND_FLAG_BITS), Literal(0), Vbr(4), Vbr(4), Vbr(4)];
        let function: Vec<_> = head(code::COMBINED_PROFILE).chain(function).chain(edges).collect();
        let variable: Vec<_> =
            head(code::COMBINED_GLOBALVAR_INIT_REFS).chain([Fixed(KIND_FLAG_BITS)]).chain(edges).collect();
        let function = writer.define_abbreviation(&function);
        let variable = writer.define_abbreviation(&variable);
        let value = writer.define_abbreviation(&[
            Literal(code::VALUE_GUID.into()),
            Fixed(id_bits),
            Fixed(32),
            Fixed(32),
        ]);

        let mut ids = GuidMap::with_capacity_and_hasher(2 * index.entries.len(), Default::default());
        let mut number = |guid: Guid| {
            let id = ids.len() as u64 + 1;
            if *ids.entry(guid).or_insert(id) == id {
                writer.begin(value);
                writer.fixed(id, id_bits);
                writer.fixed(guid.0 >> 32, 32);
                writer.fixed(guid.0 & u64::from(u32::MAX), 32);
            }
        };
        for entry in &index.entries {
            number(entry.guid(entry.definition, renamed));
            if entry.kind() == DefinitionKind::Alias {
                number(entry.guid(entry.summary.base(entry.definition), renamed));
            }
        }
        Self { writer, ids, id_bits, module_bits, function, variable, renamed, edges: Vec::new() }
    }

    fn write(&mut self, entry: &IndexEntry<'_>) {
        let &IndexEntry { summary, definition, .. } = entry;
        let id = self.ids[&entry.guid(definition, self.renamed)];
        match entry.kind() {
            DefinitionKind::Function => {
                for type_use in summary.type_uses_of(definition) {
                    self.writer.record(type_use.kind as u32, &type_use.operands);
                }
                let reference_counts = self.collect_edges(entry);
                self.begin(self.function, id, entry);
                self.writer.vbr(summary.definitions[definition].instructions.into(), 8);
                self.writer.fixed(entry.kind_flags.into(), KIND_FLAG_BITS);
                reference_counts.into_iter().for_each(|count| self.writer.vbr(count, 4));
                self.writer.array(self.edges.iter().copied(), self.id_bits);
            }
            DefinitionKind::Variable => {
                self.collect_edges(entry);
                self.begin(self.variable, id, entry);
                self.writer.fixed(entry.kind_flags.into(), KIND_FLAG_BITS);
                self.writer.array(self.edges.iter().copied(), self.id_bits);
            }
            DefinitionKind::Alias => {
                let aliasee = self.ids[&entry.guid(summary.base(definition), self.renamed)];
                self.writer.record(
                    code::COMBINED_ALIAS,
                    &[id, entry.module as u64, entry.flags.bits().into(), aliasee],
                );
            }
        }
    }

    fn begin(&mut self, abbreviation: AbbreviationId, id: u64, entry: &IndexEntry<'_>) {
        self.writer.begin(abbreviation);
        self.writer.fixed(id, self.id_bits);
        self.writer.fixed(entry.module as u64, self.module_bits);
        self.writer.fixed(entry.flags.bits().into(), FLAG_BITS);
    }

    /// Keeps the edges to values in this file. Returns the counts of all, read-only and write-only references.
    fn collect_edges(&mut self, entry: &IndexEntry<'_>) -> [u64; 3] {
        let [mut references, mut read_only, mut write_only] = [0; 3];
        self.edges.clear();
        for edge in if self.renamed.is_none() { entry.summary.edges(entry.definition) } else { &[] } {
            let Some(&id) = self.ids.get(&entry.summary.guids[edge.slot()]) else { continue };
            self.edges.push(id);
            if edge.is_call() {
                self.edges.push(edge.hotness_and_tail());
            } else {
                references += 1;
                read_only += u64::from(edge.access() == VariableFlags::READ_ONLY);
                write_only += u64::from(edge.access() == VariableFlags::WRITE_ONLY);
            }
        }
        [references, read_only, write_only]
    }
}

fn type_id_operands(type_id: &TypeId<'_>, strings: &mut Vec<u8>) -> Vec<u64> {
    let mut add = |text: &[u8]| {
        strings.extend_from_slice(text);
        [(strings.len() - text.len()) as u64, text.len() as u64]
    };
    let mut operands = add(type_id.name).to_vec();
    operands.extend([UNKNOWN_TYPE_TEST, 0, 0, 0, 0, 0]);
    for (offset, implementation) in &type_id.calls {
        let [name_offset, name_size] = add(implementation.as_deref().unwrap_or_default());
        let resolutions_by_argument = 0;
        operands.extend([
            *offset,
            implementation.is_some().into(),
            name_offset,
            name_size,
            resolutions_by_argument,
        ]);
    }
    operands
}
