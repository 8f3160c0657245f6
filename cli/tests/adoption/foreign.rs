//! A `.thindb` that somebody else made.

use crate::checkout::{COMPILE, Checkout, LINK};

const NOT_OURS: &str = "not recorded in this .thindb";

/// The folder comes back in the same place by way of git, as it would in a clone.
fn pass_through_git(checkout: &Checkout) {
    checkout.sh("thindb daemon stop; umask 022; git init -q && git add -f .thindb && rm -r .thindb &&
        git checkout-index --all");
}

#[test]
fn another_users_folder_is_refused() {
    let checkout = Checkout::new();
    let theirs = if rustix::process::geteuid().is_root() {
        checkout.sh("mkdir theirs && chown 65534 theirs");
        "theirs"
    } else {
        "/"
    };
    checkout.expect(&format!("{COMPILE} && THINDB_DIR={theirs} {LINK}"), 1, &["belongs to another user"]);
    checkout.expect(&format!("THINDB_DIR={theirs} thindb daemon start"), 2, &["belongs to another user"]);
    checkout.sh(&format!("test ! -e {theirs}/.gitignore"));
}

#[test]
fn its_commands_are_not_run_and_its_paths_not_read() {
    let checkout = Checkout::new();
    checkout.sh(&format!("{COMPILE} && {LINK} -Wl,--print-symbol-order=written,-Map=written"));
    pass_through_git(&checkout);
    checkout.write("lld.txt", "#!/bin/sh\ntest \"$1\" = --version || touch ran\nexec ld.lld-22 \"$@\"\n");
    checkout.sh("rm written && install lld.txt lld");
    for question in ["THINDB_LLD=$PWD/lld thindb verify", "thindb why-imported read_request"] {
        checkout.expect(question, 2, &[NOT_OURS]);
    }
    checkout.expect("thindb status", 0, &[NOT_OURS]);

    // An archive can make the folder private.
    checkout.sh("thindb daemon stop && chmod 700 .thindb && thindb why-imported read_request");
    checkout.expect("THINDB_LLD=$PWD/lld thindb verify", 2, &[NOT_OURS]);
    checkout.sh("test ! -e ran && test ! -e written");

    checkout.expect(&format!("{LINK} && thindb daemon stop && thindb verify"), 0, &["the binary equals"]);
}

#[test]
fn a_database_that_replaces_ours_is_not_run() {
    let checkout = Checkout::linked();
    checkout.sh(&format!(
        "thindb daemon stop && cp -r .thindb theirs && {LINK} -Wl,-s && thindb daemon stop &&
        cp -r theirs/thindb.sqlite theirs/commands .thindb"
    ));
    checkout.expect("thindb verify", 2, &[NOT_OURS]);
}

#[test]
fn an_indexed_folder_stays_ours_as_it_grows() {
    let checkout = Checkout::new();
    checkout
        .sh("clang-22 -O2 -flto=thin -c request.c && thindb index . && clang-22 -O2 -flto=thin -c header.c");
    checkout.expect("thindb status && thindb daemon stop && thindb verify", 0, &["for 2 modules equal"]);
}

#[test]
fn its_notes_about_tools_name_no_program() {
    let checkout = Checkout::linked();
    checkout.write("tool.txt", "#!/bin/sh\ntouch $(dirname $0)/ran\n");
    checkout
        .sh(r#"install tool.txt tool && sed -i "s|\"path\":\"[^\"]*|\"path\":\"$PWD/tool|" .thindb/tools/*"#);
    checkout.sh(&format!("grep -q '/tool\"' .thindb/tools/* && thindb gc --all && {LINK} && test ! -e ran"));
}

#[test]
fn no_symbolic_link_leads_a_write_out_of_it() {
    let checkout = Checkout::linked();
    checkout.sh("thindb daemon stop && cp -a .thindb clean && mkdir outside && echo precious > outside/file");
    let restore = "rm -r .thindb && cp -a clean .thindb";
    let untouched = || assert_eq!(checkout.sh("ls -A outside && cat outside/file"), "file\nprecious\n");
    for (name, target) in [("daemon.log", "/file"), ("lock", "/new"), ("objects", ""), ("kept/1", "")] {
        let plant = format!(
            "mkdir -p .thindb/kept && rm -rf .thindb/{name} && ln -s $PWD/outside{target} .thindb/{name}"
        );
        checkout.sh(&format!("{restore} && {plant}"));
        for (command, status) in [("thindb gc --all", 2), ("thindb why-live main", 2), (LINK, 1)] {
            checkout.expect(command, status, &[&format!("{name} is a symbolic link")]);
        }
        untouched();
    }
    checkout.sh(&format!("{restore} && ln -s $PWD/outside/new .thindb/objects/0.lock && thindb gc --all"));
    checkout.expect(&format!("rm -r .thindb && ln -s outside .thindb && {LINK}"), 1, &["is a symbolic link"]);
    untouched();
}

#[test]
fn its_rollback_journal_deletes_no_file() {
    const MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
    let checkout = Checkout::linked();
    checkout.sh("thindb daemon stop && echo precious > file");
    // An empty journal that names the file as its super-journal, which SQLite deletes after a rollback.
    let name = checkout.path().join("file").into_os_string().into_encoded_bytes();
    let sizes = [name.len() as u32, name.iter().copied().map(u32::from).sum()].map(u32::to_be_bytes);
    checkout.write(
        ".thindb/thindb.sqlite-journal",
        [&MAGIC[..], &[0; 1024], &name, &sizes.concat(), &MAGIC].concat(),
    );
    checkout.expect("thindb status && cat file", 0, &["link server", "precious"]);
}
