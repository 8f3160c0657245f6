//! A build folder with a small program in four versions, and what a cold run gives for each.

use std::cell::Cell;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{array, env, fs};

use rustix::process::Pid;
use thindb_testkit::tools;

use crate::build::{Build, THINDB_LD, files_in, succeed};

pub const LINK: &str = "thindb-ld -e main main.o request.o header.o -o app";
pub const INDEX: &str = "thindb-ld -e main main.o request.o header.o -o index --thinlto-index-only";
/// Between them, their answers differ for any two versions.
pub const QUESTIONS: [&str; 2] = ["thindb imports main.o", "thindb imports request.o"];
pub const VERSIONS: usize = 4;
const INDEX_FILES: &str = "cat main.o.thinlto.bc request.o.thinlto.bc header.o.thinlto.bc";

/// In odd versions `request.o` is too large to import from, and in the last two `header.o` is.
static OBJECTS: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let (build, mut objects) = (Build::new(), Vec::new());
    let modules: [(_, _, &[&str], &[usize]); 3] = [
        ("main", "main", &["read_request"], &[3]),
        ("request", "read_request", &["parse_header"], &[20, 120]),
        ("header", "parse_header", &[], &[10, 134]),
    ];
    for (module, function, callees, sizes) in modules {
        for (variant, &size) in sizes.iter().enumerate() {
            build.sketch(module, &[(function, size, callees)]);
            objects.push((format!("versions/{module}{variant}"), build.read(format!("{module}.o"))));
        }
    }
    objects
});

pub static COLD: LazyLock<[Cold; VERSIONS]> = LazyLock::new(|| {
    array::from_fn(|version| {
        let site = Site::new();
        site.set_version(version);
        let indexes = site.output(&format!("{INDEX} && thindb verify >&2 && {INDEX_FILES}"));
        let program = site.output(&format!("thindb daemon stop >&2 && rm -r .thindb && {LINK} && cat app"));
        let answers = QUESTIONS.map(|question| site.output(question));
        let by_lld = site.output(&format!("{} && cat app", LINK.replace("thindb-ld", tools::LLD)));
        Cold { program, by_lld, indexes, answers }
    })
});

pub struct Cold {
    pub program: Vec<u8>,
    pub by_lld: Vec<u8>,
    pub indexes: Vec<u8>,
    pub answers: [Vec<u8>; 2],
}

pub struct Site {
    /// Commands run here, and thindb puts its own folder here.
    pub folder: Cell<&'static str>,
    version: Cell<usize>,
    /// Holds the mounts that the commands see, until its input is closed.
    namespace: Option<Child>,
    build: Build,
}

impl Site {
    pub fn new() -> Self {
        Self::in_namespace(None, Build::new())
    }

    pub fn linked() -> Self {
        let site = Self::new();
        site.sh(LINK);
        site
    }

    /// Its commands may mount file systems, which only they see.
    pub fn with_own_mounts() -> Self {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", "echo; exec cat"]);
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let greeting = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(greeting.is_some(), "this test needs user namespaces");
        Self::in_namespace(Some(holder), Build::new())
    }

    fn in_namespace(namespace: Option<Child>, build: Build) -> Self {
        let programs = Path::new(THINDB_LD).parent().unwrap().display();
        build.set("PATH", format!("{programs}:{}", env::var("PATH").unwrap()));
        build.set("THINDB_DIR", "");
        OBJECTS.iter().for_each(|(path, object)| build.write(path, object));
        fs::create_dir(build.path().join("build")).unwrap();
        let site = Self { folder: "build".into(), version: 0.into(), namespace, build };
        site.set_version(0);
        site
    }

    pub fn set_version(&self, version: usize) {
        self.version.set(version);
        succeed(&mut self.editor(version));
    }

    /// Like a compiler, it renames each file into place, and leaves those that need no change.
    pub fn editor(&self, version: usize) -> Command {
        self.shell(&format!(
            "put() {{ cmp -s ../versions/$1$2 $1.o || {{ cp ../versions/$1$2 new && mv new $1.o; }}; }}
            put main 0 && put request {} && put header {}",
            version % 2,
            version / 2
        ))
    }

    pub fn cold(&self) -> &'static Cold {
        &COLD[self.version.get()]
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut shell = self.tool(if self.namespace.is_some() { "nsenter" } else { "sh" });
        if let Some(holder) = &self.namespace {
            shell.args([
                "--user",
                "--mount",
                "--preserve-credentials",
                "--target",
                &holder.id().to_string(),
                "sh",
            ]);
        }
        shell.args(["-c", &format!("cd \"$0\" || exit\n{script}")]).arg(self.path().join(self.folder.get()));
        shell
    }

    /// Returns standard error.
    pub fn sh(&self, script: &str) -> String {
        succeed(&mut self.shell(script))
    }

    pub fn output(&self, script: &str) -> Vec<u8> {
        printed(&mut self.shell(script)).0
    }

    /// This and the next two return standard error.
    #[track_caller]
    pub fn assert_answers(&self) -> String {
        self.assert_prints(&QUESTIONS.join(" && "), &self.cold().answers.concat())
    }

    #[track_caller]
    pub fn assert_indexes(&self) -> String {
        self.assert_prints(&format!("{INDEX} && {INDEX_FILES}"), &self.cold().indexes)
    }

    #[track_caller]
    pub fn assert_links(&self) -> String {
        self.assert_prints(&format!("{LINK} && cat app"), &self.cold().program)
    }

    #[track_caller]
    pub fn assert_prints(&self, script: &str, expected: &[u8]) -> String {
        let (stdout, stderr) = printed(&mut self.shell(script));
        assert!(stdout == expected, "{script} differs from a cold run\n{stderr}");
        stderr
    }

    /// Finds it even while it starts.
    pub fn daemon(&self) -> Option<Pid> {
        let folder = self.path().canonicalize().unwrap().join(self.folder.get());
        let variable = format!("THINDB_INTERNAL_DAEMON={}/.thindb", folder.display());
        let is_ours =
            |environment: Vec<u8>| environment.split(|&it| it == 0).any(|it| it == variable.as_bytes());
        let processes = files_in(Path::new("/proc")).into_iter();
        let mut ours = processes.filter(|process| fs::read(process.join("environ")).is_ok_and(is_ours));
        ours.find_map(|process| Pid::from_raw(process.file_name()?.to_str()?.parse().ok()?))
    }
}

impl Deref for Site {
    type Target = Build;

    fn deref(&self) -> &Build {
        &self.build
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.shell("for folder in ../*/.thindb; do THINDB_DIR=$folder thindb daemon stop; done")
            .output()
            .ok();
        self.namespace.as_mut().map(Child::wait);
    }
}

/// Standard output and standard error of a command that has to succeed.
#[track_caller]
pub fn printed(command: &mut Command) -> (Vec<u8>, String) {
    let output = tools::attempt(command).unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{:?}\n{stderr}", command.get_args());
    (output.stdout, stderr)
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}
