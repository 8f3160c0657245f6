//! A build folder that is moved, copied or deleted, with its daemon running, and inputs that are elsewhere.

use super::site::{LINK, QUESTIONS, Site, assert_says};
use crate::build::fail;
use crate::spy::{Spy, join, spawn};

#[test]
fn a_moved_or_copied_folder_is_on_its_own_and_keeps_its_objects() {
    let site = Site::linked();
    let mut original = "build";
    for (how, folder) in [("cp -a", "copied"), ("cp -al", "hard-linked"), ("mv", "moved")] {
        site.sh(&format!("cd .. && {how} {original} {folder}"));
        site.folder.set(folder);
        site.set_version(3);
        assert_says(&fail(&mut site.shell(QUESTIONS[0])), "no link has been recorded");
        site.assert_links();
        site.assert_answers();
        site.set_version(0);
        site.assert_links();
        assert_says(&String::from_utf8(site.output("thindb why-rebuilt")).unwrap(), "0 of 3");
        if how == "mv" {
            original = folder;
        }
        site.folder.set(original);
        assert_eq!(site.assert_answers(), "");
    }
}

#[test]
fn a_folder_that_is_deleted_during_a_link_comes_back() {
    let site = Site::new();
    let spy = Spy::on(&site);
    for doomed in [".thindb", ".thindb/*"] {
        spy.forget();
        spy.close_gate();
        let link = spawn(&mut site.shell(&format!("rm -rf .thindb app && {LINK} --thinlto-jobs=1")));
        spy.await_starts(1);
        // The daemon may be writing in it.
        site.sh(&format!("until rm -rf {doomed}; do :; done"));
        spy.open_gate();
        join(link);
        assert!(site.read("build/app") == site.cold().program);
        site.assert_answers();
        site.sh("thindb daemon stop");
    }
}

#[test]
fn a_build_folder_that_is_made_again_starts_afresh() {
    let site = Site::linked();
    for (version, removal) in [(1, "until rm -rf build; do :; done"), (2, "mv build old")] {
        site.sh(&format!("cd .. && {removal} && mkdir build"));
        site.set_version(version);
        assert_eq!(site.assert_links() + &site.assert_answers(), "");
    }
}

#[test]
fn symbolic_links_count_as_what_they_lead_to_now() {
    let site = Site::new();
    site.sh("mkdir ../a ../b && cp ../versions/header0 ../a/header && cp ../versions/header1 ../b/header &&
        touch -r ../a/header ../b/header && ln -s a ../current && ln -sf ../current/header header.o");
    let changes = [
        (0, "true"),
        (2, "ln -sfn b ../current"),
        (0, "thindb daemon stop && ln -sfn a ../current"),
        (2, "cp ../versions/header1 ../a/header"),
    ];
    for (version, change) in changes {
        site.sh(change);
        // The files are already that version, so this only says which it is.
        site.set_version(version);
        site.sh("test -L header.o");
        site.assert_links();
        site.assert_answers();
    }
}
