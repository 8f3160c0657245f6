//! The reader on real, cut and corrupted bitcode. The differential tests check what it reads against lld.

use fastrand::Rng;
use thindb_bitcode::bitstream::{Block, BlockInfo, Encoding, Entry, Record, Writer};
use thindb_bitcode::{Error, Guid, Linkage, LtoKind, Module, SymbolFlags};
use thindb_testkit::{Producer, Project, tools};

const SOURCE: &str = r#"
struct Shape { virtual int sides(); };
int Shape::sides() { return 0; }
static int counter;
__attribute__((used)) int kept;
inline __attribute__((noinline)) int twice(int value) { return 2 * value + counter++; }
extern "C" void *malloc(unsigned long);
extern "C" void *make(Shape *shape) { return malloc(twice(shape->sides())); }
extern "C" void *make_too(Shape *) __attribute__((alias("make")));
"#;

fn compile(project: &Project, producer: Producer, flags: &str) -> Vec<u8> {
    project.write("shape.cpp", SOURCE);
    project.read(project.compile(producer, "shape.cpp", &format!("-O2 {flags}")))
}

#[test]
fn definitions_have_the_guids_that_llvm_gives_them() {
    for producer in Producer::ALL {
        let project = Project::new();
        let module = Module::parse(&compile(&project, producer, "-flto=thin")).unwrap();
        let listing = project.run(tools::LLVM_DIS, "shape.o -o -");
        let summaries =
            listing.lines().filter(|line| line.contains("= gv: (name: ") && line.contains("summaries:"));
        let mut expected: Vec<(Guid, &[u8])> = summaries
            .map(|line| {
                (
                    Guid(line.rsplit(' ').next().unwrap().parse().unwrap()),
                    line.split('"').nth(1).unwrap().as_bytes(),
                )
            })
            .collect();
        expected.sort();
        let slots = 0..module.summary.definitions.len();
        let read: Vec<_> =
            slots.map(|slot| (module.summary.guids[slot], module.name(slot).unwrap())).collect();
        assert_eq!(read, expected, "{producer:?}");

        let twice = module.summary.find(Guid::of(b"_Z5twicei")).unwrap();
        assert_eq!(module.summary.definitions[twice].flags.linkage(), Linkage::LinkOnceOdr);
        assert_eq!(
            module.name(module.summary.base(module.summary.find(Guid::of(b"make_too")).unwrap())),
            Some(&b"make"[..])
        );
    }
}

#[test]
fn only_what_the_source_marks_is_used() {
    for producer in Producer::ALL {
        let table = Module::parse(&compile(&Project::new(), producer, "-flto=thin")).unwrap().symbols;
        let used = table.symbols.iter().filter(|symbol| symbol.flags.contains(SymbolFlags::USED));
        assert_eq!(used.map(|symbol| table.text(symbol.name)).collect::<Vec<_>>(), [b"kept"], "{producer:?}");
    }
}

#[test]
fn the_kind_follows_the_compilers_flags() {
    let split = "-flto=thin -fwhole-program-vtables -fvisibility=hidden";
    for (flags, kind) in [
        ("-flto=thin", LtoKind::Thin),
        ("-flto", LtoKind::Full),
        ("-emit-llvm", LtoKind::Unsummarized),
        (split, LtoKind::Split),
    ] {
        assert_eq!(
            Module::parse(&compile(&Project::new(), Producer::Clang22, flags)).unwrap().kind,
            kind,
            "{flags}"
        );
    }
}

#[test]
fn a_file_cut_anywhere_is_damaged() {
    let bytes = compile(&Project::new(), Producer::Clang22, "-flto=thin");
    for length in 0..bytes.len() {
        let error = Module::parse(&bytes[..length]).expect_err("a part is not a module");
        assert!(!error.is_unsupported(), "{length} bytes: {error}");
    }
}

#[test]
fn corruption_gives_an_error_or_a_consistent_module() {
    let original =
        compile(&Project::new(), Producer::Clang22, "-flto=thin -fwhole-program-vtables -fno-split-lto-unit");
    let mut rng = Rng::with_seed(1);
    let mut errors = 0;
    for _ in 0..20_000 {
        let mut bytes = original.clone();
        for _ in 0..rng.usize(1..4) {
            bytes[rng.usize(..original.len())] ^= 1 << rng.u8(..8);
        }
        let Ok(Module { summary, symbols, .. }) = Module::parse(&bytes) else {
            errors += 1;
            continue;
        };
        assert!(summary.guids[..summary.definitions.len()].is_sorted_by(|left, right| left < right));
        assert!(summary.edges.iter().all(|edge| edge.slot() < summary.guids.len()));
        for (slot, definition) in summary.definitions.iter().enumerate() {
            assert!(summary.base(slot) < summary.definitions.len());
            assert!(definition.symbol().is_none_or(|symbol| symbol < symbols.symbols.len()));
        }
    }
    assert!(errors > 0);
}

/// The smallest module with a summary of this version. Block 8 is the module, 20 the summary, 23 the string
/// table and 25 the symbol table.
fn with_summary_version(version: u64) -> Vec<u8> {
    let mut writer = Writer::with_capacity(0);
    writer.block(8, 3, |writer| writer.block(20, 4, |writer| writer.record(10, &[version])));
    let symbol_table: Vec<u8> = [3].into_iter().chain([0; 75]).collect();
    for (id, blob) in [(25, &symbol_table[..]), (23, b"")] {
        writer.block(id, 3, |writer| {
            let abbreviation = writer.define_abbreviation(&[Encoding::Literal(1), Encoding::Blob]);
            writer.begin(abbreviation);
            writer.blob(blob);
        });
    }
    writer.finish()
}

#[test]
fn a_newer_summary_is_refused_by_its_version() {
    assert_eq!(Module::parse(&with_summary_version(12)).unwrap().kind, LtoKind::Thin);
    let error = Module::parse(&with_summary_version(13)).unwrap_err();
    assert_eq!(error, Error::NewerSummary(13));
    assert!(error.is_unsupported() && error.to_string().contains("version 13"));
}

#[test]
fn records_read_back_as_they_were_written() {
    let operands = [0, 1, 31, 32, u64::from(u32::MAX), u64::MAX];
    let mut writer = Writer::with_capacity(0);
    writer.block(9, 5, |writer| writer.record(77, &operands));
    let bytes = writer.finish();

    let mut record = Record::default();
    let Some(Entry::Block(block)) = Block::top_level(&bytes).unwrap().next(&mut record).unwrap() else {
        panic!("the stream starts with a block")
    };
    let mut block = block.enter(&BlockInfo::default());
    assert_eq!((block.next_record(&mut record), &record.operands[..]), (Ok(Some(77)), &operands[..]));
    assert_eq!(block.next_record(&mut record), Ok(None));
}
