//! Index files as `llvm-dis` prints them.

use std::path::Path;

use thindb_testkit::{Project, guid, outputs, tools};

pub fn assert_same(ours: &Project, theirs: &Project) {
    for file in outputs::files(theirs.path()).unwrap() {
        if outputs::is_index(&file) && ours.read(&file) != theirs.read(&file) {
            let (ours, theirs) = (of(ours, &file), of(theirs, &file));
            assert!(ours == theirs, "{}: thindb wrote\n{ours}\nand lld wrote\n{theirs}", file.display());
        }
    }
}

pub fn of(project: &Project, index: &Path) -> String {
    tools::run(project.command(tools::LLVM_DIS).args(["-o", "-"]).arg(index)).unwrap()
}

/// The line that holds a symbol's summaries, if the index has any.
pub fn summaries<'a>(disassembly: &'a str, symbol: &str) -> Option<&'a str> {
    let entry = format!("gv: (guid: {}, summaries:", guid(symbol));
    disassembly.lines().find(|line| line.contains(&entry))
}
