//! Chains and nests on a stack so small that any recursion along them overflows it.
//! `THINDB_TEST_DEPTH` makes them deeper.

use std::sync::Arc;

use thindb_bitcode::rewrite::{Marks, Selection, Source};
use thindb_bitcode::{Error, FunctionFlags, Guid};
use thindb_fuzz::files::Memory;
use thindb_fuzz::records::{self, Fields, Item, block};
use thindb_link::Resolver;
use thindb_queries::attributes::{Attributes, LocalFacts, Part};
use thindb_queries::debug_info::{ModuleCode, ModuleTypes, Outline};
use thindb_queries::{Life, ThinLink};
use thindb_testkit::Project;

const STACK_BYTES: usize = 256 << 10;

fn depth() -> usize {
    std::env::var("THINDB_TEST_DEPTH").map_or(10_000, |depth| depth.parse().unwrap())
}

fn on_small_stacks(test: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().unwrap().install(test);
}

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|this| line(this, this + 1) + "\n").collect()
}

pub fn assemble(text: &str) -> Vec<u8> {
    let project = Project::new();
    project.write("a.ll", format!("target triple = \"x86_64-pc-linux-gnu\"\n{text}"));
    // LLVM itself recurses along a chain of constants.
    let opt = "opt-22 a.ll --module-summary --disable-verify --disable-upgrade-debug-info -o a.o";
    project.run("prlimit", &format!("--stack=unlimited {opt}"));
    project.read("a.o")
}

/// `_start` leads to `leaf` through `f0`, `f1` and so on, which are in a module of their own.
struct Chain(Vec<u8>);

impl Chain {
    const CALLS: &str = "call void @f0(ptr %p)";

    fn new() -> Self {
        let functions = lines(depth(), |this, next| {
            let callee = if next == depth() { "leaf".to_owned() } else { format!("f{next}") };
            format!("define dso_local void @f{this}(ptr %p) {{ call void @{callee}(ptr %p) ret void }}")
        });
        Self(assemble(&(functions + "declare void @leaf(ptr)")))
    }

    /// Returns the link with these bodies, and its first module.
    fn link(&self, start: &str, leaf: &str) -> (Resolver, Vec<u8>) {
        let main = assemble(&format!(
            "declare void @f0(ptr)
             define void @_start(ptr %p) {{ {start} ret void }}
             define void @leaf(ptr %p) {{ {leaf} ret void }}"
        ));
        let options = "-mllvm -import-instr-evolution-factor=1 -mllvm -disable-thinlto-funcattrs=false";
        let files = [("main.o", &main[..]), ("chain.o", &self.0)];
        (Memory(&files).resolve(&format!("main.o chain.o {options}")).unwrap(), main)
    }
}

#[test]
fn a_call_chain_is_imported_and_dies_and_comes_back() {
    on_small_stacks(|| {
        let (chain, last) = (Chain::new(), Guid::of(format!("f{}", depth() - 1).as_bytes()));
        let [(called, _), (cut, _)] = [Chain::CALLS, ""].map(|start| chain.link(start, ""));
        let mut link = ThinLink::new(called.command().settings().clone());
        for resolver in [&called, &cut, &called] {
            link.update(resolver.modules());
            let (decisions, main) = (link.decisions(), link.decisions().modules()[0]);
            if std::ptr::eq(resolver, &cut) {
                assert!(
                    matches!(decisions.life(last), Life::Dead) && decisions.imports(main).all().is_empty()
                );
                continue;
            }
            assert!(matches!(decisions.life(last), Life::Live { chain, .. } if chain.len() == depth() + 1));
            assert_eq!(decisions.why_imported(main, last).unwrap().chain.len(), depth());
            let entries = decisions.index(main).entries;
            let proven = entries.iter().filter(|it| it.kind_flags & FunctionFlags::NO_RECURSE.bits() != 0);
            assert_eq!(proven.count(), depth() + 2);
        }
    });
}

#[test]
fn attributes_cross_a_call_chain() {
    on_small_stacks(|| {
        let (chain, mut attributes) = (Chain::new(), Attributes::default());
        let (store, whole) = ("store i8 0, ptr %p", Some(depth() + 2));
        // The last closes a cycle, around which the store reaches one more parameter in each round.
        for (leaf, steps) in [("", None), (store, whole), (&format!("{store} {}", Chain::CALLS), whole)] {
            let (resolver, main) = chain.link(Chain::CALLS, leaf);
            let read = |edited: &[&_]| {
                [&main, &chain.0][..edited.len()]
                    .iter()
                    .map(|it| LocalFacts::read(it).map(Arc::new))
                    .collect()
            };
            attributes.update(resolver.modules(), read).unwrap();
            let report = attributes.report(0, b"_start", true).unwrap();
            let blocker = report.missing.iter().find(|it| it.part == Part::Function && it.fact == "readonly");
            assert_eq!(blocker.map(|it| it.chain.len()), steps);
        }
    });
}

#[test]
fn a_chain_of_constants_is_imported() {
    on_small_stacks(|| {
        let constants = lines(depth(), |this, next| format!("@v{this} = constant ptr @v{next}"));
        let chain = assemble(&format!("{constants} @v{} = constant ptr null", depth()));
        let main = assemble(
            "@v0 = external constant ptr define ptr @_start() { %p = load ptr, ptr @v0 ret ptr %p }",
        );
        let resolver = Memory(&[("main.o", &main), ("chain.o", &chain)]).resolve("main.o chain.o").unwrap();
        let mut link = ThinLink::new(resolver.command().settings().clone());
        link.update(resolver.modules());
        assert_eq!(link.decisions().imports(link.decisions().modules()[0]).all().len(), depth() + 1);
    });
}

#[test]
fn chains_of_blocks_and_pointers_are_followed() {
    let blocks = lines(depth(), |this, next| {
        format!("b{this}: %p{next} = getelementptr inbounds i8, ptr %p{this}, i64 1 br label %b{next}")
    });
    let last = depth();
    let module = assemble(&format!(
        "define void @_start(ptr %p0) {{ {blocks} b{last}: store i8 0, ptr %p{last} ret void }}"
    ));
    on_small_stacks(|| {
        let (resolver, mut attributes) =
            (Memory(&[("a.o", &module)]).resolve("a.o").unwrap(), Attributes::default());
        attributes
            .update(resolver.modules(), |_| LocalFacts::read(&module).map(|it| vec![it.into()]))
            .unwrap();
        let findings = attributes.report(0, b"_start", false).unwrap().findings;
        assert!(findings.iter().any(|it| it.attribute == format!("initializes(({last}, {}))", last + 1)));
    });
}

pub fn slice_all(module: &[u8]) -> Result<Vec<u8>, Error> {
    let source = Source::open(module)?;
    source.whole(&mut Marks::new(None, true)).unwrap();
    let imports = source.survey()?.items.iter().map(|item| item.value_id).collect();
    source.slice(&Selection { imports, ..Selection::default() }, &mut Marks::new(None, true))
}

/// LLVM's own tools recurse along these, so the records are added to a flat module.
#[test]
fn nested_types_and_constants_are_read_but_not_sliced() {
    const VARIABLE: u32 = 7;
    const STRUCT: u32 = 18;
    const AGGREGATE: u32 = 7;
    let flat = records::read(&assemble("@v = constant i8 1")).unwrap();
    // The table, the code of a record that holds one other, and the variable's field that leads to the table.
    for (table, code, field) in [(block::TYPE, STRUCT, 2), (block::CONSTANTS, AGGREGATE, 4)] {
        let mut items = flat.clone();
        let is_inside = |item: &Item| matches!(item, Item::Record(it) if it.block == table);
        // The first record of both is no entry. The variable is the first value.
        let count =
            (items.iter().filter(|item| is_inside(item)).count() - usize::from(table == block::TYPE)) as u64;
        let nest = (count..count + depth() as u64).map(|id| {
            let operands = if table == block::TYPE { vec![0, id - 1] } else { vec![id - 1] };
            Item::Record(Fields { block: table, code, operands, blob: Vec::new() })
        });
        let end = items.iter().rposition(is_inside).unwrap() + 1;
        items.splice(end..end, nest);
        records::find(&mut items, block::MODULE, VARIABLE).operands[field] = count + depth() as u64 - 1;
        let module = records::write(&items);
        on_small_stacks(|| assert!(LocalFacts::read(&module).is_ok() && ModuleCode::read(&module).is_ok()));
        assert_eq!(slice_all(&module), Err(Error::Unsupported("a type or a constant is nested too deeply")));
    }
}

/// The unit retains a struct whose member has the type `!10`, and whose scope is `scope`.
pub fn with_debug_info(scope: &str, nodes: &str) -> Vec<u8> {
    assemble(&format!(
        r#"define void @_start() !dbg !5 {{ ret void, !dbg !DILocation(line: 1, scope: !5) }}
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!4}}
        !0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "a.cpp", directory: "/")
        !2 = distinct !DICompositeType(tag: DW_TAG_structure_type, scope: {scope}, elements: !{{!3}}, identifier: "_ZTS1S")
        !3 = !DIDerivedType(tag: DW_TAG_member, name: "member", baseType: !10)
        !4 = !{{i32 2, !"Debug Info Version", i32 3}}
        !5 = distinct !DISubprogram(name: "_start", file: !1, line: 1, unit: !0, type: !DISubroutineType(types: !{{!2}}))
        {nodes}"#
    ))
}

fn metadata_chain(node: &str) -> String {
    let nodes = lines(depth(), |this, next| format!("!{} = distinct {node}!{})", this + 10, next + 10));
    format!("{nodes} !{} = !DIBasicType(name: \"int\")", depth() + 10)
}

#[test]
fn nested_metadata_is_read_and_sliced() {
    let module =
        with_debug_info("null", &metadata_chain("!DIDerivedType(tag: DW_TAG_pointer_type, baseType: "));
    on_small_stacks(|| {
        assert!(ModuleTypes::read(&module).is_ok());
        assert!(
            ModuleCode::read(&module).is_ok()
                && thindb_fuzz::positions::count(&module) == 1
                && Outline::read(&module).is_ok()
        );
        assert!(slice_all(&module).unwrap().len() > depth());
    });
}

#[test]
fn nested_scopes_are_refused() {
    let nodes = metadata_chain("!DICompositeType(tag: DW_TAG_class_type, name: \"C\", scope: ");
    let (module, refusal) = (with_debug_info("!10", &nodes), "the debug info nests 1,024 scopes or more");
    on_small_stacks(|| {
        assert_eq!(ModuleTypes::read(&module).err(), Some(Error::Unsupported(refusal)));
        assert_eq!(ModuleCode::read(&module).err(), Some(Error::Unsupported(refusal)));
    });
}

#[test]
fn nested_expressions_and_chains_of_provided_symbols_resolve() {
    let main = assemble("@p0 = external global i8 define ptr @_start() { ret ptr @p0 }");
    let library = assemble("@wanted = global i8 0");
    let nest = format!("x = {}wanted{};", "-(1 ? MAX(2, ".repeat(depth()), ") : 3)".repeat(depth()));
    let chain = lines(depth(), |this, next| format!("PROVIDE(p{this} = p{next});"));
    for script in [nest, format!("{chain} PROVIDE(p{} = wanted);", depth())] {
        let files = [("main.o", &main[..]), ("library.o", &library), ("script", script.as_bytes())];
        on_small_stacks(|| {
            let resolver =
                Memory(&files).resolve("main.o --start-lib library.o --end-lib -T script").unwrap();
            assert_eq!(resolver.modules().len(), 2);
        });
    }
}
