//! `thindb.toml`.

use crate::checkout::{COMPILE, Checkout, LINK};

const UNSET: &str = "unset THINDB_STRICT THINDB_LLD";

#[test]
fn the_environment_beats_the_project_and_that_the_users_own() {
    let checkout = Checkout::new();
    checkout.sh(&format!("{COMPILE} && mkdir below && cp *.o below"));
    let link = |setting: &str| format!("{UNSET}; cd below && {setting} {LINK} -Wl,--save-temps");
    let (handed_over, refused) = (&["handing this link to lld"], &["forbids handing"]);
    checkout.expect(&link(""), 0, handed_over);
    checkout.write("own/thindb.toml", "strict = true");
    checkout.expect(&link(""), 1, refused);
    checkout.write("thindb.toml", "\u{feff}# réglages\r\nstrict = false\r\n");
    checkout.expect(&link(""), 0, handed_over);
    checkout.expect(&link("THINDB_STRICT=1"), 1, refused);
    checkout.expect("thindb doctor http.o", 0, &["/thindb.toml and ", "/own/thindb.toml"]);
}

#[test]
fn every_key_reaches_the_daemon_and_the_tools() {
    let checkout = Checkout::new();
    checkout.write(
        "own/thindb.toml",
        "strict = true\ncache-size = '2K'\nahead-jobs = 3\nidle-seconds = 77\nsuffixes = 'lld'\n\
         apply-attrs = true\nimport-declarations = 'wide'\nlld = 'ld.lld-22'\nclang = 'my tools/clang'\n",
    );
    checkout.sh("mkdir 'own/my tools' && ln -s $(command -v clang-22) 'own/my tools/clang'");
    checkout.sh(&format!("{UNSET} THINDB_AHEAD_JOBS; {COMPILE} && {LINK}"));
    let pid = &checkout.json("status")["daemon"]["pid"];
    let clang = format!("CLANG={}/own/my tools/clang\n", checkout.path().display());
    let values = ["STRICT=1\n", "SIZE=2048\n", "JOBS=3\n", "SECONDS=77\n", "SUFFIXES=lld\n", "ATTRS=1\n"];
    let values = [&values[..], &["DECLARATIONS=wide\n", "LLD=ld.lld-22\n", &clang]].concat();
    checkout.expect(&format!("tr '\\0' '\\n' < /proc/{pid}/environ | grep ^THINDB_"), 0, &values);
    // Three objects are more than that.
    assert!(checkout.sh("cat .thindb/objects/* 2>/dev/null | wc -c").trim().parse::<u32>().unwrap() <= 2048);
}

#[test]
fn a_mistake_is_named_with_its_file() {
    let checkout = Checkout::new();
    for (text, message) in [
        (&b"\ncache_size = '1G'"[..], "line 2"),
        (b"cache_size = '1G'", "`cache-size`"),
        (b"cache-size = 'plenty'", "a size such as"),
        (b"strict = 'no'", "expected a boolean"),
        (b"\xff\xfes\0", "UTF-8"),
    ] {
        checkout.write("thindb.toml", text);
        checkout.expect("thindb status", 2, &["/thindb.toml: ", message]);
    }
    checkout.sh("thindb --help");
}

#[test]
fn a_project_cannot_name_programs() {
    let checkout = Checkout::linked();
    checkout.write("tool.txt", format!("#!/bin/sh\ntouch {}/ran\n", checkout.path().display()));
    checkout.sh("install tool.txt tool");
    for key in ["lld", "clang"] {
        checkout.write("thindb.toml", format!("{key} = './tool'"));
        for command in ["thindb status", "thindb verify", "thindb doctor"] {
            checkout.expect(&format!("{UNSET}; {command}"), 2, &["may not name programs"]);
        }
    }
    checkout.sh("test ! -e ran && rm thindb.toml");
}
