//! Shared libraries, versions and the options that export symbols.

use thindb_testkit::Producer;

use crate::fixture::{object, project};
use crate::oracle::{agree, both_reject, handed_over};

#[test]
fn export_options() {
    let project = project(&[
        ("main.o", "_start api_a api_b secret,hidden guarded,protected O:inline callback override U:member"),
        ("member.o", "member"),
        ("libdep.so", "U:callback U:secret override"),
    ]);
    project.archive("lib.a", &["member.o"]);
    project.write("list", "{ api_?; inline; };");
    project.write("retained", "# kept\n api_a \n");
    let options = [
        "",
        "-E",
        "-E -pie",
        "-E libdep.so",
        "--as-needed libdep.so",
        "--export-dynamic-symbol=api_* --export-dynamic-symbol secret",
        "--dynamic-list=list",
        "-shared -Bsymbolic --export-dynamic-symbol-list list",
        "-shared --exclude-libs=other.a:lib.a",
        "-shared --exclude-libs=ALL --export-dynamic-symbol=member",
        "-shared --retain-symbols-file=retained",
    ];
    options.iter().for_each(|options| agree(&project, &[&format!("main.o lib.a {options}")]));
}

#[test]
fn version_scripts() {
    let project = project(&[("main.o", "api_a api_b other U:member"), ("member.o", "member")]);
    project.archive("lib.a", &["member.o"]);
    for script in [
        "{ global: api_*; local: *; };",
        "{ global: *; local: api_a; };",
        "{ global: api_*; local: api_[^a]; };",
        "/* two */ V1 { global: api_*; }; # versions\r\nV2 { local: api_?; global:other; } V1;",
        "V1 { local: api_*; }; V2 { extern \"C\" { \"api_b\"; member }; local: *; };",
    ] {
        project.write("script", script);
        agree(&project, &["main.o lib.a -shared --version-script=script"]);
        agree(&project, &["main.o lib.a -shared --version-script=script --exclude-libs=ALL"]);
    }
    project.write("script", "{ absent; };");
    both_reject(&project, "main.o -shared --version-script=script", "absent");
    agree(&project, &["main.o -shared --version-script=script --undefined-version"]);
    project.write("script", "{\n api_a }");
    both_reject(&project, "main.o -shared --version-script=script", "script: line 2");
}

#[test]
fn versioned_symbols() {
    let project = project(&[
        ("versions.o", "old new plain@@V2 asm:.symver~old,api@V1 asm:.symver~new,api@@V2"),
        ("user.o", "_start U:api U:api@V1 U:plain"),
        ("hides.o", "_start api@V1 api"),
    ]);
    project.write("script", "V1 { }; V2 { local: old; new; } V1;");
    project.write("closed", "V1 { local: a*; }; V2 { local: plain; *; } V1;");
    agree(&project, &["versions.o user.o", "user.o versions.o -shared --version-script=script"]);
    agree(&project, &["user.o versions.o -shared --version-script=closed"]);
    both_reject(&project, "versions.o -shared", "version of");

    project.write("library.s", ".globl old, new\nold: new: ret\n.symver old, api@V1\n.symver new, api@@V2\n");
    project.compile(Producer::Clang22, "library.s", "");
    project.lld("-shared library.o --version-script=script -soname=libv.so.1 -o libv.so");
    object(&project, "needs.native.o", "U:api");
    project.lld("-shared needs.native.o libv.so -o libneeds.so");
    project.lld("-shared needs.native.o -soname=libv.so.1 -o libsame.so");
    for libraries in ["libv.so", "libneeds.so", "libv.so libsame.so", "libsame.so libv.so"] {
        agree(&project, &[&format!("user.o {libraries}"), &format!("{libraries} hides.o")]);
    }
}

#[test]
fn cpp_patterns() {
    let project = project(&[]);
    let source = "namespace api { int get(const char *, int &) { return 1; } int count;
                    struct Shape { virtual ~Shape(); int area() const; };
                    Shape::~Shape() {} int Shape::area() const { return 2; }
                    template <class T> struct Box { static int size(); };
                    template <class T> int Box<T>::size() { return 3; } template struct Box<Box<int>>;
                    template <class T> void put(T) {} template void put(long); }
                  int hidden(int) { return 4; } extern \"C\" void plain() {}";
    project.write("api.cpp", source);
    project.compile(Producer::Clang22, "api.cpp", "-flto=thin -fPIC");
    let link = "api.o -shared --version-script=script";
    let export = |patterns| {
        project.write("script", format!("{{ global: extern \"C++\" {{ {patterns} }}; local: *; }};"))
    };
    for patterns in [
        "api::*",
        "api::Shape::*; plain",
        "\"api::get(char const*, int&)\"; \"api::Shape::area() const\"; api::count",
        "vtable?for?api::*; typeinfo*",
        "*hidden*",
    ] {
        export(patterns);
        agree(&project, &[link]);
    }
    export("\"api::Box<api::Box<int>>::size()\"");
    handed_over(&project, link, "demangler");
}
