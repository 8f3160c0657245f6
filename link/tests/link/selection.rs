//! Which files are linked, and whose definitions win.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use thindb_link::{CommandLine, DiskFiles, LinkError, Resolver, has_bitcode};
use thindb_testkit::{Producer, Project};

use crate::fixture::{object, object_for, project};
use crate::oracle::{agree, both_reject, handed_over, line, parse, resolve};

#[test]
fn archives_and_lazy_objects() {
    let project = project(&[
        ("main.o", "_start U:b U:a u:unused"),
        ("a.o", "a U:c"),
        ("b.native.o", "b U:a"),
        ("c.o", "c"),
        ("sub/c.o", "c other"),
        ("unused.o", "unused"),
    ]);
    project.write("notes.txt", "not an object");
    project.archive("lib.a", &["unused.o", "c.o", "b.native.o", "a.o", "sub/c.o", "notes.txt"]);
    project.archive("objects.a", &["unused.o", "c.o", "b.native.o", "a.o"]);
    project.thin_archive("sub/thin.a", &["a.o", "b.native.o", "sub/c.o", "unused.o"]);
    agree(
        &project,
        &[
            "main.o lib.a",
            "lib.a main.o lib.a",
            "main.o sub/thin.a",
            "main.o --start-group lib.a sub/thin.a --end-group -u other -z muldefs",
            "main.o --whole-archive objects.a --no-whole-archive lib.a",
            "main.o --push-state --whole-archive sub/thin.a --pop-state lib.a",
            "--start-lib unused.o c.o a.o b.native.o --end-lib main.o",
            "main.o --start-lib unused.o --end-lib lib.a --thinlto-object-suffix-replace=.o;.big.o",
            "lib.a -e a",
            "lib.a --undefined-glob=[a-c] --undefined-glob=unus?d",
            "main.o lib.a -r",
        ],
    );
    both_reject(&project, "main.o --whole-archive lib.a", "lib.a(notes.txt)");
    both_reject(&project, "main.o c.o sub/c.o", "duplicate symbol c, in c.o and sub/c.o");
    both_reject(&project, "unused.o unused.o -z muldefs", "two ThinLTO modules are called unused.o");
    both_reject(&project, "main.o missing.o", "missing.o");
}

#[test]
fn library_search() {
    let project = project(&[("main.o", "_start U:f"), ("f.o", "f"), ("both/libf.so", "f")]);
    project.write("root/lib/.keep", "");
    project.archive("both/libf.a", &["f.o"]);
    project.archive("root/lib/libf.a", &["f.o"]);
    agree(
        &project,
        &[
            "main.o -lf -Lboth",
            "main.o -L both/ -Bstatic -l f",
            "main.o -Lboth -static -Bdynamic -lf",
            "main.o -Lboth --push-state -Bstatic --pop-state --as-needed -lf",
            "main.o -Lboth -r -lf",
            "main.o -L./both -l:libf.a",
            "main.o -Lnowhere -L=/lib --sysroot=root -Lboth --library=f",
        ],
    );
    both_reject(&project, "main.o -Lboth -lg", "-lg");
    both_reject(&project, "main.o -static both/libf.so", "statically");
}

#[test]
fn weak_common_and_comdat() {
    let project = project(&[
        ("first.o", "_start W:weak C4:common C8:tie W:beaten O:inline grouped,comdat=grouped"),
        ("second.o", "weak C16:common C8:tie C1:beaten O:inline grouped,comdat=grouped extra,comdat=grouped"),
        ("third.native.o", "C32:common O:inline W:partner,comdat=inline grouped,comdat=grouped"),
        ("user.o", "U:partner U:extra A:inline"),
    ]);
    agree(&project, &["first.o second.o user.o", "user.o second.o first.o", "first.o third.native.o user.o"]);
    agree(&project, &["third.native.o second.o user.o first.o -shared"]);
}

#[test]
fn wrap_and_defsym() {
    let project = project(&[
        ("main.o", "_start U:f u:g alias"),
        ("f.o", "f g"),
        ("wrapper.o", "__wrap_f U:__real_f"),
        ("weak.o", "__wrap_g"),
    ]);
    project.archive("lib.a", &["f.o", "wrapper.o", "weak.o"]);
    agree(
        &project,
        &[
            "main.o lib.a --wrap=f --wrap f --wrap=absent",
            "main.o lib.a --wrap=g",
            "wrapper.o lib.a --wrap=f -shared",
            "main.o lib.a --defsym=alias=__wrap_f+4 --defsym g=0x10",
        ],
    );
}

#[test]
fn symbols_that_the_linker_knows() {
    let project = project(&[
        (
            "main.o",
            "_start _init U:_end U:__ehdr_start U:__dso_handle etext U:_GLOBAL_OFFSET_TABLE_ U:__start_kept",
        ),
        ("sections.o", "in,section=kept out,section=dropped hook U:absolute"),
        ("absolute.native.o", "asm:.globl~absolute asm:absolute=8"),
        ("table.o", "_GLOBAL_OFFSET_TABLE_"),
    ]);
    agree(
        &project,
        &["main.o sections.o absolute.native.o absolute.native.o", "main.o sections.o -shared -fini=hook"],
    );
    both_reject(&project, "table.o", "_GLOBAL_OFFSET_TABLE_");
}

#[test]
fn runtime_library_calls_follow_the_target() {
    let project = Project::new();
    let names = ["memcpy", "__aeabi_memcpy", "sincos", "__powitf2", "__multi3", "plain"];
    let members = names.map(|name| format!("{name}.o"));
    for triple in ["x86_64-unknown-linux-musl", "aarch64-unknown-linux-gnu", "armv7-unknown-linux-gnueabihf"]
    {
        object_for(&project, triple, "main.o", "_start");
        names.iter().zip(&members).for_each(|(name, file)| object_for(&project, triple, file, name));
        project.archive("lib.a", &members);
        agree(&project, &["main.o lib.a", "lib.a"]);
    }
    object(&project, "host.native.o", "f");
    both_reject(&project, "main.o host.native.o", "another machine");

    let unlisted = "x86_64-unknown-netbsd";
    for (file, symbols) in [("main.o", "_start U:sqrt"), ("memcpy.o", "memcpy")] {
        object_for(&project, unlisted, file, symbols);
    }
    agree(&project, &["main.o", "main.o memcpy.o -shared"]);
    handed_over(&project, "main.o memcpy.o", "memcpy may be a runtime library call");
    handed_over(&project, "main.o --start-lib memcpy.o --end-lib", "memcpy may be a runtime library call");
}

#[test]
fn dependent_libraries() {
    let project = project(&[
        ("main.o", "_start U:f lib:first"),
        ("f.native.o", "f U:g lib:libsecond.a"),
        ("g.o", "g"),
        ("lost.o", "lib:absent"),
    ]);
    project.archive("libfirst.a", &["f.native.o"]);
    project.archive("libsecond.a", &["g.o"]);
    agree(&project, &["main.o -L.", "main.o -L. --no-dependent-libraries", "main.o -L. -r"]);
    agree(&project, &["--start-lib main.o --end-lib -L."]);
    object(&project, "cycle.o", "lib:cycle.o");
    assert!(matches!(resolve(&line(&project, "cycle.o")), Err(LinkError::Unmodelled(_))));
    both_reject(&project, "lost.o", "lost.o: cannot find the dependent library absent");
}

#[test]
fn fat_objects_count_only_when_asked_for() {
    let project = Project::new();
    project.write("fat.c", "void _start(void) {} __thread int local;");
    project.write("plain.c", "int local;");
    project.compile(Producer::Clang22, "fat.c", "-flto=thin -ffat-lto-objects");
    project.compile(Producer::Clang22, "plain.c", "");
    project.archive("fat.a", &["plain.o", "fat.o"]);
    agree(&project, &["fat.o", "fat.o --fat-lto-objects", "fat.a --fat-lto-objects"]);
    for native in ["fat.o", "fat.a plain.o", "plain.o --fat-lto-objects", "missing.o -lmissing"] {
        assert!(!has_bitcode(&parse(&line(&project, native)).unwrap()), "{native}");
    }
    both_reject(&project, "fat.o plain.o -z muldefs", "local is thread-local");
}

#[test]
fn paths_are_bytes() {
    let project = project(&[("main.o", "_start")]);
    let name = OsStr::from_bytes(b"caf\xe9 au lait.o");
    fs::rename(project.path().join("main.o"), project.path().join(name)).unwrap();
    project.write("arguments", b"'caf\xe9 au lait.o'");
    let command = CommandLine::parse(&[OsString::from("@arguments")], project.path()).unwrap();
    let resolver = Resolver::new(Arc::new(command), &mut DiskFiles).unwrap();
    assert_eq!(&*resolver.modules()[0].identifier, name.as_bytes());
}

#[test]
fn selected_files_say_where_they_came_from() {
    let project = project(&[("main.o", "_start U:f"), ("f.native.o", "f"), ("g.native.o", "g")]);
    project.archive("libf.a", &["g.native.o", "f.native.o"]);
    let resolver = resolve(&line(&project, "-L. main.o -l f")).unwrap();
    let [_, member] = resolver.selected().collect::<Vec<_>>()[..] else { panic!("expected two files") };
    let data = member.member.as_ref().unwrap().data.clone().unwrap();
    assert_eq!(
        project.read(&member.path)[data.start as usize..data.end as usize],
        project.read("f.native.o")
    );
    assert_eq!(resolver.command().inputs()[member.input.unwrap()].arguments, 2..4);
}
