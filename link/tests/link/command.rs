//! Options and response files.

use std::path::Path;

use thindb_link::{Class, CommandLine, LinkError, ThinLinkSettings};
use thindb_testkit::{Project, tools};

use crate::fixture::project;
use crate::oracle::{agree, both_reject, handed_over, line, parse};

fn try_command(arguments: &str) -> Result<CommandLine, LinkError> {
    CommandLine::parse(&arguments.split(' ').map(Into::into).collect::<Vec<_>>(), Path::new("/"))
}

fn command(arguments: &str) -> CommandLine {
    try_command(arguments).unwrap()
}

#[test]
fn the_table_covers_the_help_text() {
    let help = Project::new().run(tools::LLD, "--help");
    let mut count = 0;
    for line in help.lines().filter(|line| line.starts_with("  -")) {
        let mut words = line.split_whitespace();
        let spelling = words.next().unwrap();
        let takes_next = words.next().is_some_and(|word| word.starts_with('<'));
        let joined = match spelling.find(['<', '[']) {
            Some(start) => format!("{}1;1", &spelling[..start]),
            None => spelling.into(),
        };
        let prologue = match spelling {
            "-)" | "--end-group" => "--start-group",
            "--end-lib" => "--start-lib",
            _ => "--push-state",
        };
        // Some values are refused, but only a known option has its value checked.
        let Ok(command) = try_command(&format!("{prologue} {joined} next")) else { continue };
        let option = &command.options()[1];
        assert!(!option.name.is_empty(), "{spelling} is unknown");
        assert_eq!(option.arguments.len(), 1 + usize::from(takes_next), "{spelling}");
        count += 1;
    }
    assert!(count > 300, "only {count} options were checked");
}

#[test]
fn the_longest_spelling_wins() {
    let command =
        command("-export-dynamic -exclude-libs=a -emain -omagic --omagic -plugin-opt O1 -znow --no-pie");
    let options: Vec<_> = command.options().iter().map(|it| (it.name, it.value.to_str().unwrap())).collect();
    let expected = [
        ("export-dynamic", ""),
        ("exclude-libs", "a"),
        ("entry", "main"),
        ("output", "magic"),
        ("omagic", ""),
        ("lto-O", "1"),
        ("z", "now"),
        ("pie", ""),
    ];
    assert_eq!(options, expected);
    assert!(command.options()[7].negated);
    assert_eq!(command.output(), Path::new("magic"));
}

#[test]
fn no_option_is_ignored() {
    for unmodelled in [
        "--frobnicate",
        "-z frobnicate",
        "-mllvm -import-cutoff=1",
        "-plugin-opt=-force-import-all",
        "--lto=full",
        "-b binary",
    ] {
        assert!(command(unmodelled).unmodelled().is_some_and(|why| why.contains(unmodelled)), "{unmodelled}");
    }
    for for_lld in ["--save-temps", "--lto-emit-asm", "--reproduce x", "--thinlto-emit-index-files", "-t"] {
        let command = command(for_lld);
        assert!(command.needs_lld().is_some_and(|why| why.contains(for_lld)), "{for_lld}");
        assert_eq!(command.unmodelled(), None);
    }
    let for_backend =
        command("-plugin-opt=mcpu=znver3 -plugin-opt=-function-sections=1 --mllvm=--inline-threshold=9");
    assert!(for_backend.options().iter().all(|option| option.class == Class::Backend));

    let project = project(&[("main.o", "_start")]);
    handed_over(&project, "main.o --fortran-common", "--fortran-common");
    for (bad, cause) in [
        ("--lto-O4", "--lto-O4"),
        ("-mllvm -import-instr-limit=ten", "import-instr-limit"),
        ("--pop-state", "--pop-state"),
        ("--end-lib", "--end-lib"),
        ("-shared -pie", "-pie"),
        ("--thinlto-object-suffix-replace=.o", "old;new"),
    ] {
        both_reject(&project, &format!("main.o {bad}"), cause);
    }
    assert_eq!(try_command("-o"), Err(LinkError::Invalid("-o: missing argument".into())));
}

#[test]
fn llvm_options_become_settings() {
    let command = command(
        "-mllvm -import-instr-limit=0x20 -plugin-opt=-import-instr-limit=5 -mllvm --import-declaration \
         --mllvm=-disable-thinlto-funcattrs=false -mllvm -import-hot-multiplier=2.5 --lto-O3",
    );
    let expected = ThinLinkSettings {
        instruction_limit: 32,
        import_declarations: true,
        propagate_function_attributes: true,
        hot_multiplier: 2.5,
        optimization_level: 3,
        ..ThinLinkSettings::default()
    };
    assert_eq!(command.settings(), &expected);
}

#[test]
fn the_objects_list_follows_the_prefixes() {
    let project = project(&[("obj/main.o", "_start")]);
    let arguments = "obj/main.o --thinlto-index-only=list --thinlto-prefix-replace=obj/;index/;native/";
    project.lld(arguments);
    let command = parse(&line(&project, arguments)).unwrap();
    let output = command.index_output().unwrap();
    let list = project.read(output.objects_list.as_ref().unwrap());
    assert_eq!(list, [&output.listed_object(b"obj/main.o")[..], b"\n"].concat());
}

#[test]
fn response_files() {
    let project = project(&[("a.o", "a"), ("b.o", "b"), ("c.o", "c")]);
    std::fs::rename(project.path().join("b.o"), project.path().join("b 'é\".o")).unwrap();
    project.write("sub/outer", "\u{feff}a.o\r\n'' b\\ \"'é\"'\\\".o'\r\n\t@inner");
    let utf16 = "\u{feff}-u c c.o".encode_utf16().flat_map(u16::to_le_bytes);
    project.write("inner", utf16.collect::<Vec<_>>());
    agree(&project, &["@sub/outer"]);

    let command = parse(&line(&project, "@sub/outer")).unwrap();
    assert_eq!(CommandLine::parse(command.arguments(), project.path()).as_ref(), Ok(&command));

    project.write("cycle", "a.o @cycle");
    both_reject(&project, "@cycle", "includes itself");
    both_reject(&project, "@absent", "@absent");
}
