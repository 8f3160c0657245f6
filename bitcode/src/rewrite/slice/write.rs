//! Gives a part's ids their final values, and writes it as a module.

use super::part::{Body, Numbered, Part, Slot, Space, Text};
use crate::Error;
use crate::bitstream::{Records, Writer};
use crate::codes as outer;
use crate::ir::Form;
use crate::ir::codes::{block, constants, module, types};
use crate::metadata::codes;
use crate::rewrite::nodes::write_strings;
use crate::rewrite::{BLOCK_WIDTH, Marks, Source};

/// The source's records that an import reads. LLVM takes `.symver` directives from the assembly.
const HEADER: [u32; 4] = [module::TRIPLE, module::DATALAYOUT, module::ASM, outer::module::SOURCE_FILENAME];

struct Encoder<'p, 'a> {
    part: &'p Part<'a>,
    marks: &'p mut Marks,
    /// The nodes, in the order in which they are written.
    order: Vec<u32>,
    /// The inverse.
    ranks: Vec<u32>,
    fields: Vec<u64>,
}

impl<'a> Part<'a> {
    pub fn write(mut self, source: &Source<'a>, marks: &mut Marks) -> Result<Vec<u8>, Error> {
        // LLVM only compares groups with each other, and with zero.
        self.atom_groups.push(0);
        self.atom_groups.sort_unstable();
        self.atom_groups.dedup();
        let order = self.node_order();
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&node, rank)| ranks[node as usize] = rank);
        let mut encoder = Encoder { part: &self, marks, order, ranks, fields: Vec::new() };
        let mut writer = Writer::with_capacity(1 << 14);
        writer.block(outer::block::MODULE, BLOCK_WIDTH, |writer| encoder.module(source, writer))?;
        writer.string_table(&self.string_table);
        Ok(writer.finish())
    }

    /// As LLVM does it, because a uniqued node is slow to read before its operands: values, distinct nodes, and
    /// then the others, each after those that it refers to.
    fn node_order(&self) -> Vec<u32> {
        let class = |(code, slots): (u32, &[Slot])| match (code, slots.first()) {
            (codes::VALUE, _) => 0,
            (codes::DISTINCT_NODE, _) => 1,
            (codes::NODE, _) => 2,
            (_, Some(Slot::Literal(flags))) if flags & 1 != 0 => 1,
            _ => 2,
        };
        let classes: Vec<u8> = self.nodes.iter().map(class).collect();
        let of_class =
            |wanted| (0..).zip(&classes).filter(move |&(_, &it)| it == wanted).map(|(node, _)| node);
        let mut order: Vec<u32> = of_class(0).chain(of_class(1)).collect();
        let mut is_seen: Vec<bool> = classes.iter().map(|&class| class < 2).collect();
        let mut stack = Vec::new();
        let mut visit = |node: u32, stack: &mut Vec<_>| {
            if !std::mem::replace(&mut is_seen[node as usize], true) {
                stack.extend(self.nodes.get(node as usize).map(|(_, slots)| (node, slots.iter())));
            }
        };
        for root in of_class(2) {
            visit(root, &mut stack);
            while let Some((node, slots)) = stack.last_mut() {
                match slots.next() {
                    Some(&Slot::Id(Space::Node, operand, _)) => visit(operand, &mut stack),
                    Some(_) => {}
                    None => {
                        order.push(*node);
                        stack.pop();
                    }
                }
            }
        }
        order
    }
}

impl<'a> Encoder<'_, 'a> {
    fn module(&mut self, source: &Source<'a>, writer: &mut Writer) -> Result<(), Error> {
        let part = self.part;
        writer.record(outer::module::VERSION, &[outer::module::CURRENT_VERSION]);
        writer.block(block::TYPE_NEW, BLOCK_WIDTH, |writer| {
            writer.record(types::NUMENTRY, &[part.type_count]);
            part.types.write(writer);
        });
        writer.block(block::PARAMATTR_GROUP, BLOCK_WIDTH, |writer| part.attribute_groups.write(writer));
        writer.block(block::PARAMATTR, BLOCK_WIDTH, |writer| part.attribute_lists.write(writer));
        let header = source.header.iter().filter(|(code, _)| HEADER.contains(code));
        header.for_each(|(code, fields)| writer.record(code, fields));
        write_names(source, module::SECTIONNAME, &part.sections, writer)?;
        write_names(source, module::GCNAME, &part.garbage_collectors, writer)?;
        self.records(&part.global_records, writer);
        writer.block(outer::block::CONSTANTS, BLOCK_WIDTH, |writer| self.constants(writer));
        writer.block(block::METADATA_KIND, BLOCK_WIDTH, |writer| self.metadata_kinds(source, writer))?;
        writer.block(block::METADATA, BLOCK_WIDTH, |writer| self.metadata(writer));
        let fixed = [block::OPERAND_BUNDLE_TAGS, block::SYNC_SCOPE_NAMES];
        for &child in source.blocks.iter().filter(|child| fixed.contains(&child.id)) {
            source.copy_block(child, writer)?;
        }
        for body in &part.bodies {
            writer.block(block::FUNCTION, BLOCK_WIDTH, |writer| self.body(body, writer));
        }
        source.write_empty_summary(writer)
    }

    fn constants(&mut self, writer: &mut Writer) {
        let mut current_type = None;
        for constant in &self.part.constants {
            if current_type.replace(constant.result_type) != Some(constant.result_type) {
                writer.record(constants::SETTYPE, &[constant.result_type]);
            }
            self.record(constant.code, &constant.slots, writer);
        }
    }

    fn metadata_kinds(&self, source: &Source<'a>, writer: &mut Writer) -> Result<(), Error> {
        for (number, &kind) in (0..).zip(&self.part.metadata_kinds) {
            let (code, name) =
                source.metadata_kind(kind).ok_or(Error::Damaged("an attachment of an unknown kind"))?;
            writer.record(code, &[&[number], name].concat());
        }
        Ok(())
    }

    fn metadata(&mut self, writer: &mut Writer) {
        let part = self.part;
        let spell = |text: &Text<'a>| match *text {
            Text::Plain(text) => self.marks.name_text(text),
            Text::Checksum(text) => self.marks.checksum_text(text).into(),
        };
        write_strings(writer, &part.texts.iter().map(spell).collect::<Vec<_>>());
        for (code, slots) in
            std::mem::take(&mut self.order).iter().filter_map(|&it| part.nodes.get(it as usize))
        {
            self.record(code, slots, writer);
        }
        for (name, members) in &part.named_lists {
            writer.record(codes::NAME, &name.iter().copied().map(u64::from).collect::<Vec<_>>());
            self.record(codes::NAMED_NODE, members, writer);
        }
        self.records(&part.global_attachments, writer);
    }

    fn body(&mut self, body: &Body, writer: &mut Writer) {
        for (position, (code, slots)) in body.records.iter().enumerate() {
            self.record(code, slots, writer);
            // After the count of basic blocks.
            if position == 0 && body.nodes.len() > 0 {
                writer.block(block::METADATA, BLOCK_WIDTH, |writer| self.records(&body.nodes, writer));
            }
        }
        writer
            .block(block::METADATA_ATTACHMENT, BLOCK_WIDTH, |writer| self.records(&body.attachments, writer));
    }

    fn records(&mut self, records: &Records<Slot>, writer: &mut Writer) {
        records.iter().for_each(|(code, slots)| self.record(code, slots, writer));
    }

    fn record(&mut self, code: u32, slots: &[Slot], writer: &mut Writer) {
        let mut fields = std::mem::take(&mut self.fields);
        fields.clear();
        fields.extend(slots.iter().map(|&slot| self.field(slot)));
        writer.record(code, &fields);
        self.fields = fields;
    }

    fn field(&mut self, slot: Slot) -> u64 {
        match slot {
            Slot::Literal(number) => number,
            Slot::Line(place) => self.marks.line(place).into(),
            Slot::AtomGroup(group) => self.part.atom_groups.partition_point(|&lower| lower < group) as u64,
            Slot::Id(space, number, form) => {
                let id = self.id(space, number);
                let distance = |local| self.id(Space::Local, local).wrapping_sub(id);
                match form {
                    Form::Plain => id.into(),
                    Form::Optional => u64::from(id) + 1,
                    Form::Behind(local) => distance(local).into(),
                    Form::Signed(local) => {
                        let distance = distance(local).cast_signed();
                        u64::from(distance.unsigned_abs()) << 1 | u64::from(distance < 0)
                    }
                }
            }
        }
    }

    fn id(&self, space: Space, number: u32) -> u32 {
        let Part { globals, constants, texts, nodes, .. } = self.part;
        let (below, rank) = match space {
            Space::Global | Space::Text => (0, number),
            Space::Constant => (globals.len(), number),
            Space::Local => (globals.len() + constants.len(), number),
            Space::Node => (texts.len(), self.ranks[number as usize]),
            Space::LocalNode => (texts.len() + nodes.len(), number),
        };
        below as u32 + rank
    }
}

/// `numbers` count the source's records of this kind from one.
fn write_names(
    source: &Source<'_>,
    kind: u32,
    numbers: &Numbered<u64>,
    writer: &mut Writer,
) -> Result<(), Error> {
    for &number in numbers {
        let found = source.header.iter().filter(|&(code, _)| code == kind).nth(number as usize - 1);
        writer.record(kind, found.ok_or(Error::Damaged("a global refers to a missing name"))?.1);
    }
    Ok(())
}
