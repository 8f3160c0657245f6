//! Source positions in the answers about imports.

use serde_json::{Value, json};
use thindb_testkit::Producer;

use crate::build::Build;

const LIBRARY: &str = "\
#include \"leaf.h\"
int middle(int n) {
  return through_header(n) + 1;
}";
const HEADER: &str = "int leaf(int);\nstatic inline int through_header(int n) { return leaf(n); }";
const USER: &str = "int middle(int);\n\nint use(int n) {\n  n *= 3;\n  return middle(n);\n}";

fn answer(producer: Producer, flags: &str) -> (Value, impl Fn(&str, u32) -> Value) {
    let build = Build::new();
    build.project.write("leaf.h", HEADER);
    let units = [("leaf.c", "\n\nint leaf(int n) { return n ^ 5; }"), ("library.c", LIBRARY)];
    for (source, text) in units {
        build.project.write(source, text);
        build.project.compile(producer, source, &format!("-O2 -flto=thin -fPIC -fvisibility=hidden {flags}"));
    }
    build.edit("user.c", USER, &format!("-O2 -flto=thin {flags}"));
    build.link("user.o library.o leaf.o");
    let folder = build.project.path().to_owned();
    (
        build.json("why-imported leaf --into user.o"),
        move |file, line| json!({ "file": folder.join(file), "line": line }),
    )
}

#[test]
fn definitions_and_calls_have_a_file_and_a_line() {
    for (producer, flags) in
        [(Producer::Clang22, "-g"), (Producer::Clang16, "-g"), (Producer::Clang19, "-g1")]
    {
        let (answer, at) = answer(producer, flags);
        assert_eq!(answer["defined_at"], at("leaf.c", 3));
        let chain = &answer["imports"][0]["chain"];
        assert_eq!([&chain[0]["site"], &chain[1]["site"]], [&at("user.c", 5), &at("library.c", 3)]);
    }
}

#[test]
fn there_are_none_without_debug_info() {
    let (answer, _) = answer(Producer::Clang22, "");
    assert_eq!(answer["imports"][0]["chain"][1]["callee"], "leaf");
    assert_eq!([&answer["defined_at"], &answer["imports"][0]["chain"][0]["site"]], [&Value::Null; 2]);
}

#[test]
fn so_do_variables_references_and_aliases() {
    let build = Build::new();
    let flags = "-O2 -g -flto=thin -fvisibility=hidden";
    let library = "\nconst int table[2] = {1, 2};\nint real(int n) { return n + 1; }\n\
        int other(int) __attribute__((alias(\"real\")));";
    build.edit("library.c", library, flags);
    let user = "extern const int table[2]; int other(int);\n\
        __attribute__((visibility(\"default\"))) int use(int n) {\n  return table[n] + other(n);\n}";
    build.edit("user.c", user, flags);
    build.link("user.o library.o");
    for (symbol, line) in [("table", 2), ("other", 3)] {
        let answer = build.json(&format!("why-imported {symbol}"));
        assert_eq!(answer["defined_at"]["line"], line, "{symbol}");
        assert_eq!(answer["imports"][0]["chain"][0]["site"]["line"], 3, "{symbol}");
    }
}
