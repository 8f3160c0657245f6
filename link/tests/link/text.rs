//! Line ends, byte order marks and quotes in the text files of a link, and the limits on files that name others.

use thindb_link::LinkError;
use thindb_testkit::Project;

use crate::fixture::{object, project};
use crate::oracle::{agree, both_reject, compare, handed_over, line, resolve};

fn with_odd_names() -> Project {
    let project = project(&[("main.o", "_start")]);
    object(&project, "other.o", "api café hidden");
    project.write("é b.o", project.read("other.o"));
    project
}

/// UTF-8 and both orders of UTF-16, each with its mark.
fn marked(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{text}");
    let wide = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    [text.clone().into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)]
}

#[test]
fn scripts_and_lists_may_have_crlf_but_no_byte_order_mark() {
    let project = with_odd_names();
    let (mark, name) = ("byte order mark", "which is not defined");
    for (arguments, text, cause) in [
        ("other.o -shared --version-script=file", "# é\n\"V 1\" {\n\"café\"; api;\nlocal: *;\n};\n", mark),
        ("other.o --dynamic-list=file -pie", "{\n\"caf*\";\n};\n", mark),
        ("-T file", "/* é */ INPUT(\n\"é b.o\"\n)\nEXTERN(\"café\")\n", mark),
        ("other.o -shared --retain-symbols-file=file", "api\x0b\n# é\ncafé\n", name),
    ] {
        let (arguments, text) = (format!("main.o {arguments}"), text.replace('\n', "\r\n"));
        project.write("file", &text);
        agree(&project, &[&arguments]);
        for bytes in marked(&text) {
            project.write("file", bytes);
            both_reject(&project, &arguments, cause);
        }
    }
    project.write("file", "{ café; };");
    both_reject(&project, "other.o -shared --version-script=file", "file: line 1");
}

#[test]
fn response_files_in_each_encoding() {
    let project = with_odd_names();
    for bytes in marked("main.o\r\n\"é b.o\"\r-u 'café'\r\n") {
        project.write("file", bytes);
        agree(&project, &["@file"]);
    }
    for (text, is_accepted) in [
        (&b"other.o\0ignored \0"[..], true),
        (b"-soname \0 other.o", true),
        (b"-soname '' other.o", true),
        (b"'other\\.o", true),
        (b"other.o \\\r\n", false),
        (b"other.o # remark", false),
        (b"other.o\x0c", false),
        (b"\xff\xfe\0\xd8", false),
    ] {
        project.write("file", text);
        assert_eq!(compare(&line(&project, "main.o @file")), is_accepted, "{}", text.escape_ascii());
    }
}

/// `file0` names `file1` this often, and so on down to an empty one.
fn nest(project: &Project, levels: usize, times: usize, prefix: &str) {
    for level in 0..levels {
        project.write(format!("file{level}"), format!("{prefix}file{}\n", level + 1).repeat(times));
    }
    project.write(format!("file{levels}"), "");
}

#[test]
fn deep_nests_link_and_endless_ones_are_refused() {
    let project = project(&[("main.o", "_start")]);
    nest(&project, 100, 1, "@");
    agree(&project, &["main.o @file0"]);
    nest(&project, 31, 1, "INCLUDE ");
    agree(&project, &["main.o -T file0"]);
    nest(&project, 32, 1, "INCLUDE ");
    handed_over(&project, "main.o -T file0", "32 within each other");

    for (prefix, arguments) in [("@", "@file0"), ("INCLUDE ", "-T file0")] {
        nest(&project, 30, 4, prefix);
        let error = resolve(&line(&project, arguments)).err();
        assert!(
            matches!(&error, Some(LinkError::Unmodelled(it)) if it.contains("more than 20000")),
            "{error:?}"
        );
    }
}
