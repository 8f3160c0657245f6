//! Linker scripts.

use crate::fixture::project;
use crate::oracle::{agree, both_reject, handed_over};

#[test]
fn scripts_that_name_inputs() {
    let project = project(&[("main.o", "_start U:f U:g"), ("root/lib/f.o", "f"), ("root/lib/g.o", "g")]);
    project.archive("root/lib/libg.a", &["root/lib/g.o"]);
    project.write(
        "root/lib/libabsolute.so",
        "OUTPUT_FORMAT(elf64-x86-64)\nGROUP ( /lib/f.o AS_NEEDED ( -lg ) )",
    );
    project.write("root/lib/librelative.so", "/* beside */ INPUT(f.o \"libg.a\")");
    project.write("search", "SEARCH_DIR(\"=/lib\") INCLUDE included");
    project.write("included", "INPUT(=lib/f.o libg.a)");
    project.write("empty", "");
    project.run("ln", "-s root link");
    agree(
        &project,
        &[
            "main.o --sysroot=root -Lroot/lib -labsolute",
            "main.o --sysroot=link -Lroot/lib -labsolute",
            "main.o ./root/lib/./librelative.so empty",
            "main.o --sysroot=root -T search",
            "main.o --sysroot=root --default-script=search",
        ],
    );
    project.write("cycle", "INCLUDE cycle");
    both_reject(&project, "main.o -T cycle", "includes itself");
    project.write("prose", "hello world");
    both_reject(&project, "main.o prose", "prose: line 1: unknown script command hello");
}

#[test]
fn scripts_that_name_symbols() {
    let project = project(&[
        ("main.o", "start replaced present U:provided U:chained U:_end U:late U:inner"),
        ("a.o", "a"),
        ("b.o", "b"),
        ("c.o", "c"),
        ("d.o", "d"),
        ("e.o", "e each"),
    ]);
    project.archive("lib.a", &["a.o", "b.o", "c.o", "d.o", "e.o"]);
    for script in [
        "ENTRY(start) EXTERN(c a)",
        "replaced = DEFINED(c) ? b : (a + 1K) * -each; HIDDEN(late = 1);",
        "PROVIDE(provided = middle); PROVIDE(middle = d); PROVIDE(present = a); PROVIDE_HIDDEN(absent = b);",
        "ASSERT(a != 0, \"no a\") VERSION { { local: present; }; }",
        "SECTIONS { .data : { inner = .; } } INSERT AFTER .text;",
        "MEMORY { rom (rx) : ORIGIN = 0x1000, LENGTH = 4M } PHDRS { text PT_LOAD FLAGS(5); }
         SECTIONS {
           . = SEGMENT_START(\"text\", 0x1000) + SIZEOF_HEADERS;
           .text ALIGN(16) : AT(c) { KEEP(*(SORT_BY_NAME(.text.*))) inner = MAX(., b); LONG(d) } >rom :text =0x90
           /DISCARD/ : { *(.note.*) }
           .bss (NOLOAD) : ONLY_IF_RW { late = SIZEOF(.text); . += 4; }
           PROVIDE(chained = ADDR(.text));
         }",
    ] {
        project.write("script", script);
        agree(&project, &["main.o lib.a -T script", "main.o lib.a script -shared"]);
    }
    project.write("script", "SECTIONS { OVERLAY 0x1000 : { .one { *(.one) } } }");
    handed_over(&project, "main.o -T script", "OVERLAY");
}
