//! `thindb doctor`.

use crate::checkout::{COMPILE, Checkout, LINK};

const FLAGS: &str = "-fuse-ld=lld --ld-path=thindb-ld";

#[test]
fn it_prints_the_flags_until_a_link_has_gone_well() {
    let checkout = Checkout::new();
    checkout.expect("thindb doctor", 0, &["version 22", "no objects here yet", FLAGS]);
    checkout.expect(&format!("{COMPILE} && thindb doctor"), 0, &["3 ThinLTO modules, from LLVM 22.", FLAGS]);
    assert_eq!(checkout.databases(), "");

    checkout.sh(&format!("{LINK} && thindb daemon stop"));
    let diagnosis = checkout.json("doctor");
    assert!(
        diagnosis["checks"].as_array().unwrap().iter().all(|check| check["verdict"] == "ok"),
        "{diagnosis}"
    );
    assert!(diagnosis["flags"].is_null() && checkout.json("status")["daemon"].is_null());
}

#[test]
fn it_names_each_object_that_is_compiled_amiss() {
    for (flags, finding, remedy) in [
        ("-O2", "without bitcode", "compile with -flto=thin"),
        ("-O2 -flto", "for full LTO", "-flto=thin in place of -flto"),
        ("-O0 -flto=thin", "as at -O0", "compile with -O2"),
    ] {
        let checkout = Checkout::new();
        let finding = format!("{finding}: header.o\n");
        checkout.sh(&format!("{COMPILE} && clang-22 -c header.c {flags}"));
        checkout.expect("thindb doctor header.o", 1, &["problem  inputs", &finding, remedy]);
        checkout.expect(&format!("{LINK} && thindb doctor"), 0, &["warning  inputs", &finding, remedy]);
    }
    let checkout = Checkout::new();
    checkout.expect(
        &format!("{COMPILE} && truncate -s 100 http.o && thindb doctor"),
        1,
        &["http.o", "compile it again"],
    );
    checkout.expect("thindb doctor nowhere", 2, &["cannot open nowhere"]);
}

#[test]
fn it_finds_a_link_that_imports_nothing_or_goes_to_lld() {
    let checkout = Checkout::linked();
    checkout.expect(&format!("{LINK} -O0 && thindb doctor"), 1, &["--lto-O0", "link with -O2"]);
    let script = format!("THINDB_STRICT=0 {LINK} -Wl,--save-temps 2>/dev/null && thindb doctor");
    checkout.expect(&script, 1, &["lld linked server", "--save-temps"]);
}

#[test]
fn it_finds_tools_of_other_versions() {
    let checkout = Checkout::new();
    checkout.expect("THINDB_LLD=ld.lld-19 thindb doctor", 1, &["is lld 19", "ok       clang"]);
    checkout.expect("THINDB_CLANG=clang-19 thindb doctor", 1, &["is clang 19", "ok       lld"]);
    checkout.write("rustc.txt", "#!/bin/sh\nprintf 'release: 1.99.0\\nLLVM version: 23.1.0\\n'\n");
    let script = "install -D rustc.txt bin/rustc && PATH=$PWD/bin:$PATH thindb doctor";
    checkout.expect(script, 0, &["warning  rustc      1.99.0, with LLVM 23.1.0"]);
}

#[test]
fn it_finds_the_watch_limits() {
    let checkout = Checkout::new();
    checkout.sh(COMPILE);
    for resource in ["watches", "instances"] {
        // The limit is that of a namespace of its own.
        let limited = format!("echo 0 > /proc/sys/user/max_inotify_{resource} && thindb doctor");
        let script = format!("unshare --map-root-user sh -c '{limited}'");
        checkout.expect(
            &script,
            0,
            &["warning  watching", &format!("sysctl fs.inotify.max_user_{resource}=")],
        );
    }
}

#[test]
fn it_runs_no_toolchain_that_a_checkout_names() {
    let checkout = Checkout::new();
    checkout.write("rustc.txt", format!("#!/bin/sh\ntouch {}/ran\n", checkout.path().display()));
    checkout
        .write("rust-toolchain.toml", format!("[toolchain]\npath = {:?}\n", checkout.path().join("mine")));
    checkout
        .sh("install -D rustc.txt mine/bin/rustc && mkdir mine/lib && env -u RUSTUP_TOOLCHAIN thindb doctor");
    assert!(!checkout.path().join("ran").exists());
}
