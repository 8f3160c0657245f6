//! Facts that must not be found.

use crate::build::{Program, THIN};

const LEAF: (&str, &str) = ("leaf.c", "int leaf(int n) { return n * n; }");
const MAIN: (&str, &str) = ("main.c", "int leaf(int); int main() { return leaf(3) + 1; }");

fn knows_memory(program: &Program, function: &str) -> bool {
    program.facts(function, "/function").contains("memory(")
}

#[test]
fn a_definition_counts_only_if_it_is_the_one_that_runs() {
    let mut program = Program::empty();
    [LEAF, MAIN].iter().for_each(|(source, text)| program.set(source, text, &format!("{THIN} -fPIC")));
    program.record("-pie");
    assert!(knows_memory(&program, "main"));

    program.record("-shared");
    assert!(!knows_memory(&program, "leaf"));
    assert!(program.text("leaf").contains("can be preempted at run time"));

    program.record("--wrap=leaf --defsym=__wrap_leaf=0");
    assert!(!knows_memory(&program, "main"));

    program.set("leaf.c", &format!("__attribute__((weak)) {}", LEAF.1), THIN);
    program.set("native.c", LEAF.1, "-O2");
    program.record("");
    assert!(!knows_memory(&program, "main"));
}

#[test]
fn an_unprototyped_declaration_gains_nothing() {
    let program = Program::of(&[LEAF, ("main.c", "int leaf(); int main() { return leaf(3) + 1; }")]);
    assert!(knows_memory(&program, "leaf") && !knows_memory(&program, "main"));
    assert_eq!(program.facts("leaf", "/arguments/0"), "");
}

#[test]
fn an_optnone_body_is_not_analysed() {
    let mut program = Program::of(&[LEAF, MAIN]);
    program.compile("leaf.c", "-O0 -flto=thin");
    assert_eq!(program.facts("main", "/function"), "nounwind");
    assert!(program.text("main").contains("calls leaf, which is optnone in leaf.o"));
}

#[test]
fn the_state_of_an_allocator_in_the_program_is_ordinary_memory() {
    let mut program = Program::of(&[
        ("get.c", "void *malloc(unsigned long); void *get(void) { return malloc(8); }"),
        ("main.c", "void *get(void); int main() { return !get(); }"),
    ]);
    assert!(program.facts("main", "/function").contains("memory(inaccessiblemem: readwrite"));
    program.set(
        "heap.c",
        "char heap[64]; int used; void *malloc(unsigned long n) { return heap + (used += n); }",
        THIN,
    );
    program.record("");
    for function in ["get", "main"] {
        assert!(
            program.facts(function, "/function").contains("memory(readwrite"),
            "{}",
            program.text(function)
        );
    }
}

#[test]
fn any_other_way_to_reach_a_function_rules_out_argument_facts() {
    let mut program = Program::of(&[LEAF, MAIN, ("other.c", "")]);
    assert_eq!(program.facts("leaf", "/arguments/0"), "range(i32 3, 4)");
    let mentions = [
        ("int leaf(int); void *table[] = {0, leaf};", THIN),
        ("int leaf(int); void take(void *); void give(void) { take(leaf); }", THIN),
        ("__asm__(\"jump: jmp leaf\");", THIN),
        ("void jump(void) { __asm__(\"call leaf\"); }", THIN),
        ("extern char leaf[]; char *bytes(void) { return leaf; }", THIN),
        ("int leaf(int); int native(void) { return leaf(4); }", "-O2"),
    ];
    for (text, flags) in mentions {
        program.set("other.c", text, flags);
        assert_eq!(program.facts("leaf", "/arguments/0"), "", "{text}");
    }
    program.set("other.c", "", THIN);
    for attribute in ["__attribute__((used))", "int twin(int) __attribute__((alias(\"leaf\")));"] {
        program.set("leaf.c", &format!("{attribute} {}", LEAF.1), THIN);
        assert_eq!(program.facts("leaf", "/arguments/0"), "", "{attribute}");
    }
    program.set(LEAF.0, LEAF.1, THIN);
    program.record("-pie --export-dynamic");
    assert_eq!(program.facts("leaf", "/arguments/0"), "");
}

#[test]
fn code_generation_may_call_a_runtime_routine() {
    let program = Program::of(&[
        ("own.c", "float fmodf(float a, float b) { return a; } int __popcountdi2(long n) { return n & 1; }"),
        ("main.c", "int __popcountdi2(long); int main() { return __popcountdi2(3); }"),
    ]);
    assert_eq!(program.facts("__popcountdi2", "/arguments/0"), "");
}

#[test]
fn a_file_without_code_may_do_anything() {
    let mut program = Program::of(&[LEAF, MAIN]);
    program.compile("main.c", &format!("{THIN} -fthin-link-bitcode=main.summary"));
    program.objects[1] = "main.summary".into();
    program.record("");
    assert_eq!(program.facts("leaf", "/arguments/0"), "");
}

#[test]
fn an_unknown_instruction_may_do_anything() {
    // The reader knows nothing of Windows exceptions.
    let funclet = "declare i32 @leaf(i32)
        declare i32 @__CxxFrameHandler3(...)
        define void @odd() personality ptr @__CxxFrameHandler3 {
          invoke i32 @leaf(i32 3) to label %done unwind label %pad
        pad:
          %token = cleanuppad within none []
          cleanupret from %token unwind to caller
        done:
          ret void
        }";
    let mut program = Program::of(&[LEAF, MAIN]);
    program.set("odd.ll", funclet, "-O0 -flto=thin");
    program.record("");
    assert_eq!(program.facts("odd", "/function"), "");
    assert!(program.text("odd").contains("has code that cannot be read"));
    assert_eq!(program.facts("leaf", "/arguments/0"), "");
}

#[test]
fn an_alias_has_the_facts_of_its_function_unless_it_can_be_replaced() {
    let aliases =
        "int twin(int) __attribute__((alias(\"leaf\"))), soft(int) __attribute__((weak, alias(\"leaf\")));";
    let program = Program::of(&[(LEAF.0, &format!("{} {aliases}", LEAF.1)), MAIN]);
    assert!(knows_memory(&program, "twin") && !knows_memory(&program, "soft"));
}
