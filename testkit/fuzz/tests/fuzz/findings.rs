//! One input for each kind of fault that a parser has had.

use thindb_bitcode::bitstream::{Encoding, Writer};
use thindb_bitcode::rewrite::{Marks, Source};
use thindb_bitcode::{Error, index};
use thindb_db::Value;
use thindb_fuzz::records::{self, Fields, Item, block};
use thindb_fuzz::{Target, seeds};
use thindb_queries::attributes::LocalFacts;
use thindb_queries::debug_info::ModuleTypes;

use crate::depth::{assemble, slice_all, with_debug_info};

fn edited(module: &[u8], edit: impl FnOnce(&mut Vec<Item>)) -> Vec<u8> {
    let mut items = records::read(module).unwrap();
    edit(&mut items);
    records::write(&items)
}

fn insert_block(items: &mut Vec<Item>, before: usize, block: u32, code: u32, operands: &[u64]) {
    let record = Item::Record(Fields { block, code, operands: operands.into(), blob: Vec::new() });
    items.splice(before..before, [Item::Enter(block), record, Item::End]);
}

fn stream(contents: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut writer = Writer::with_capacity(0);
    writer.block(block::MODULE, 3, contents);
    writer.string_table(b"");
    writer.finish()
}

#[test]
fn abbreviations_cannot_multiply_the_input() {
    let wide = |fields| stream(|writer| _ = writer.define_abbreviation(&vec![Encoding::Literal(0); fields]));
    assert!(LocalFacts::read(&wide(64)).is_ok() && thindb_bitcode::ir::assembly(&wide(64)).is_ok());
    let refusal = Error::Unsupported("an abbreviation has more than 64 fields");
    assert_eq!(thindb_bitcode::ir::assembly(&wide(65)), Err(refusal));

    let many = stream(|writer| {
        writer.block(block::BLOCKINFO, 3, |writer| {
            writer.record(1, &[block::FUNCTION.into()]);
            (0..1025).for_each(|_| _ = writer.define_abbreviation(&[Encoding::Char6]));
        })
    });
    let refusal = Error::Unsupported("the module shares more than 1,024 abbreviations");
    assert_eq!(thindb_bitcode::ir::assembly(&many), Err(refusal));
}

#[test]
fn an_index_with_nested_blocks_is_damaged() {
    let nested =
        stream(|writer| writer.block(block::SUMMARY, 3, |writer| writer.block(block::SUMMARY, 3, |_| ())));
    let error = index::with_path_prefix(&nested, b"folder/").unwrap_err();
    assert!(error.to_string().contains("a block that no index has"), "{error}");
}

#[test]
fn a_metadata_index_cannot_list_one_node_many_times() {
    const NODE: u32 = 3;
    const INDEX_OFFSET: u32 = 38;
    const INDEX: u32 = 39;
    // An offset of zero leads to the next record, so that each listed node starts there.
    let module = stream(|writer| {
        writer.block(block::METADATA, 3, |writer| {
            writer.record(INDEX_OFFSET, &[0, 0]);
            writer.record(NODE, &[0; 100]);
            writer.record(INDEX, &[0; 100]);
        });
        writer.block(block::SUMMARY, 3, |_| ());
    });
    let error = Source::open(&module).unwrap().whole(&mut Marks::new(None, true)).unwrap_err();
    assert!(error.to_string().contains("records that overlap"), "{error}");
}

#[test]
fn constants_after_an_instruction_are_refused() {
    const NULL: u32 = 2;
    let module = edited(&assemble("define i32 @f(i32 %a) { %b = add i32 %a, %a ret i32 %b }"), |items| {
        let last =
            items.iter().rposition(|item| matches!(item, Item::Record(it) if it.block == block::FUNCTION));
        insert_block(items, last.unwrap(), block::CONSTANTS, NULL, &[]);
    });
    assert_eq!(
        slice_all(&module),
        Err(Error::Unsupported("a function has constants after its first instruction"))
    );
}

#[test]
fn a_debug_record_of_a_missing_value_is_damaged() {
    const VALUE_SIMPLE: u32 = 64;
    let module = edited(&seeds::compile(22, "pointers.c", "-flto=thin -g"), |items| {
        // It counts backwards, and wraps around.
        records::find(items, block::FUNCTION, VALUE_SIMPLE).operands[3] = 1 << 31;
    });
    assert_eq!(slice_all(&module), Err(Error::Damaged("a reference to something that the module lacks")));
}

#[test]
fn an_empty_attribute_group_is_damaged() {
    const ENTRY: u32 = 3;
    let module = edited(&assemble("define void @f() nounwind { ret void }"), |items| {
        // The reader of attributes takes the first block of groups, and the slicer counts through all.
        let groups =
            items.iter().position(|item| matches!(item, Item::Enter(block::PARAMATTR_GROUP))).unwrap();
        insert_block(items, groups + 3, block::PARAMATTR_GROUP, ENTRY, &[]);
        records::find(items, block::PARAMATTR_GROUP, ENTRY).operands[0] = 2;
        records::find(items, block::PARAMATTR, 2).operands[0] = 2;
    });
    assert_eq!(slice_all(&module), Err(Error::Damaged("a reference to something that the module lacks")));
}

#[test]
fn a_parameters_position_sizes_no_allocation() {
    const ENTRY: u32 = 3;
    let module = edited(&assemble("define void @f(ptr nonnull %p) { ret void }"), |items| {
        records::find(items, block::PARAMATTR_GROUP, ENTRY).operands[1] = 60_000;
    });
    assert!(LocalFacts::read(&module).unwrap().encode().len() < module.len());
}

#[test]
fn cycles_of_types_and_scopes_spell_no_endless_names() {
    let (name, bounds) = ("N".repeat(20_000), ["!12"; 1000].join(", "));
    let nodes = format!(
        r#"!10 = distinct !DISubroutineType(types: !{{!11, !13, !10}})
        !11 = distinct !DICompositeType(tag: DW_TAG_array_type, baseType: !11, elements: !{{{bounds}}})
        !12 = !DISubrange(count: 2)
        !13 = distinct !DICompositeType(tag: DW_TAG_class_type, name: "{name}", scope: !13)"#
    );
    assert!(ModuleTypes::read(&with_debug_info("!13", &nodes)).unwrap().encode().len() < 200_000);
}

#[test]
fn a_name_that_doubles_stays_mangled() {
    // Each parameter is a pair of the one before it.
    let doubled = |times: usize| {
        let pairs = ('0'..='9').chain('A'..='Z').take(times).map(|it| format!("S_IS{it}_S{it}_E"));
        thindb_link::demangle(format!("_Z1f1PIiiE{}", pairs.collect::<String>()).as_bytes())
    };
    assert_eq!(doubled(1).unwrap(), "f(P<int, int>, P<P<int, int>, P<int, int> >)");
    assert_eq!(doubled(36), None);
}

/// Returns the object with its line program's start replaced.
fn with_line_program(instructions: &[u8]) -> Vec<u8> {
    let mut object = seeds::compile(22, "pointers.c", "-g");
    // `DW_LNE_set_address`, with an address that a relocation will fill in.
    let start = object.windows(11).position(|it| it == b"\0\x09\x02\0\0\0\0\0\0\0\0").unwrap();
    object[start..][..instructions.len()].copy_from_slice(instructions);
    object
}

#[test]
fn huge_advances_in_a_line_program_do_not_overflow() {
    const COPY: u8 = 1;
    let advance_line = b"\x03\xff\xff\xff\xff\xff\xff\xff\xff\xff\x00";
    let advance_address = b"\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
    let program = [&advance_address[..], advance_address, advance_line, &[COPY]].concat();
    assert!(!(Target::named("dwarf").run)(&with_line_program(&program)));
}

#[test]
fn an_empty_section_past_the_end_is_refused() {
    const PROGBITS: u8 = 1;
    let mut object = seeds::compile(22, "pointers.c", "-g");
    let table = u64::from_le_bytes(*object[0x28..].first_chunk().unwrap()) as usize;
    for header in object[table..].chunks_mut(64).filter(|header| header[4] == PROGBITS) {
        // The offset, and the size.
        header[24..40].copy_from_slice(&u128::from(u32::MAX).to_le_bytes());
    }
    assert!(!(Target::named("dwarf").run)(&object));
}
