//! The options of a random link.

use fastrand::Rng;

use super::names::Names;
use crate::draw::Draw;

/// LLVM options of the thin link, each with values worth trying.
const LLVM_OPTIONS: [(u32, &str, &[&str]); 9] = [
    (25, "import-instr-limit", &["0", "10", "34", "70", "90", "101", "500"]),
    (12, "import-instr-evolution-factor", &["0", "0.5", "0.9", "1.0"]),
    (12, "import-hot-evolution-factor", &["0.3", "0.7"]),
    (12, "import-hot-multiplier", &["0", "1", "3.5", "100"]),
    (12, "import-critical-multiplier", &["0.5", "7", "10"]),
    (12, "import-cold-multiplier", &["0.25", "1", "2"]),
    (8, "import-constants-with-refs", &["false"]),
    (25, "import-declaration", &["true"]),
    (25, "disable-thinlto-funcattrs", &["false"]),
];

#[derive(Default)]
pub struct Options {
    pub arguments: Vec<String>,
    /// The scripts and lists that the arguments name, with their text.
    pub files: Vec<(&'static str, String)>,
}

impl Options {
    pub fn random(rng: &mut Rng, names: &Names) -> Options {
        let mut options = Options::default();
        options.add(rng.weighted(&[(40, "-o app"), (25, "-pie -o app"), (35, "-shared -o app.so")]));
        options.add_outputs(rng);
        options.add_roots(rng, names);
        options.add_exports(rng, names);
        if rng.chance(4) {
            options.add("--lto-O0");
        }
        for (percent, name, values) in LLVM_OPTIONS {
            if rng.chance(percent) {
                options.add(&format!("-mllvm -{name}={}", rng.pick(values)));
            }
        }
        options
    }

    fn add_outputs(&mut self, rng: &mut Rng) {
        let lists_objects = rng.bool();
        self.add(if lists_objects { "--thinlto-index-only=objects.txt" } else { "--thinlto-index-only" });
        if rng.chance(80) {
            self.add("--thinlto-emit-imports-files");
        }
        if rng.chance(20) {
            let replacement = rng.pick(&["obj/;index/", "obj;deep/index", ";index/"]);
            let objects = if lists_objects && rng.bool() { ";native/" } else { "" };
            self.add(&format!("--thinlto-prefix-replace={replacement}{objects}"));
        }
        if rng.chance(10) {
            self.add("--thinlto-object-suffix-replace=.o;.full.o");
        }
    }

    fn add_roots(&mut self, rng: &mut Rng, names: &Names) {
        for _ in 0..rng.u32(..3) {
            self.add(&format!("-u {}", names.any(rng).name));
        }
        if rng.chance(8) {
            self.add(&format!("-e {}", names.function(rng).name));
        }
        if let Some(wrapped) = &names.wrapped {
            self.add(&format!("--wrap={}", wrapped.name));
        }
        let (defined, target) = (names.function(rng), names.function(rng));
        if rng.chance(15) && defined != target && names.may_be_native(&defined) {
            self.add(&format!("--defsym={}={}", defined.name, target.name));
        }
    }

    fn add_exports(&mut self, rng: &mut Rng, names: &Names) {
        if rng.chance(15) {
            self.add("-E");
        }
        if rng.chance(12) {
            self.add(&format!("--export-dynamic-symbol={}", pattern(rng, names)));
        }
        if rng.chance(12) {
            self.add("--dynamic-list=dynamic.list");
            self.files.push(("dynamic.list", format!("{{ {} }};\n", patterns(rng, names))));
        }
        if rng.chance(18) {
            self.add("--version-script=versions.map --undefined-version");
            let version = rng.pick(&["", "V1"]);
            let local = if rng.bool() { "*;".to_owned() } else { patterns(rng, names) };
            let script = format!("{version} {{ global: {} local: {local} }};\n", patterns(rng, names));
            self.files.push(("versions.map", script));
        }
    }

    fn add(&mut self, words: &str) {
        self.arguments.extend(words.split(' ').map(str::to_owned));
    }
}

fn patterns(rng: &mut Rng, names: &Names) -> String {
    (0..rng.u32(1..5)).map(|_| pattern(rng, names) + "; ").collect()
}

fn pattern(rng: &mut Rng, names: &Names) -> String {
    if rng.chance(25) { rng.pick(&["f1*", "f[2-5]_*", "v?_*"]).to_owned() } else { names.any(rng).name }
}
