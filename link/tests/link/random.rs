//! Seeded random links. `THINDB_TEST_ROUNDS` multiplies their number.

use fastrand::Rng;
use thindb_testkit::{LinkCommand, Project, RandomLink};

use crate::fixture::object;
use crate::oracle::{compare, line};

pub fn rounds() -> u64 {
    std::env::var("THINDB_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

#[test]
fn realistic_links_equal_llds() {
    for seed in 0..4 * rounds() {
        let project = Project::new();
        assert!(compare(&RandomLink::new(seed).build(&project)), "seed {seed}");
    }
}

#[test]
fn crowded_links_equal_llds() {
    for seed in 0..rounds() {
        let mut rng = Rng::with_seed(seed);
        let crowd = Crowd::new(&mut rng);
        let accepted = (0..120).filter(|_| compare(&crowd.link(&mut rng))).count();
        assert!(accepted > 40, "lld accepts only {accepted} links of seed {seed}");
    }
}

/// Small files that fight over a few names, so that every pair of rules soon meets.
pub struct Crowd {
    pub project: Project,
    /// Each file with its symbols, in the notation of [`crate::fixture`].
    pub files: Vec<(String, Vec<String>)>,
}

const NAMES: [&str; 14] =
    ["a", "b", "c", "d", "e", "f", "g", "h", "_start", "memcpy", "__wrap_a", "__real_a", "_end", "__start_s"];

pub const ARCHIVES: [(&str, [usize; 3]); 3] =
    [("one.a", [0, 1, 8]), ("two.a", [2, 9, 3]), ("thin.a", [4, 5, 10])];

impl Crowd {
    pub fn new(rng: &mut Rng) -> Self {
        let file = |index| match index {
            0..8 => format!("{index}.o"),
            8..12 => format!("{index}.native.o"),
            _ => format!("{index}.so"),
        };
        let mut crowd =
            Self { project: Project::new(), files: (0..14).map(|it| (file(it), Vec::new())).collect() };
        for index in 0..crowd.files.len() {
            (0..rng.u32(2..6)).for_each(|_| crowd.add_symbol(rng, index));
            crowd.build(index);
        }
        ARCHIVES.iter().for_each(|archive| crowd.pack(archive));
        crowd.project.write("versions", "V1 { global: a; [b-d]; local: e; *; };");
        crowd.project.write("script", "PROVIDE(f = g); PROVIDE_HIDDEN(h = 1);");
        crowd
    }

    /// Replaces any symbol of the same name.
    pub fn add_symbol(&mut self, rng: &mut Rng, index: usize) {
        let (file, symbols) = &mut self.files[index];
        let name = rng.choice(NAMES).unwrap();
        let kind =
            rng.choice(["", "", "W:", "W:", "O:", "U:", "U:", "U:", "U:", "u:", "u:", "C4:", "C8:"]).unwrap();
        let attribute = match rng.u32(..14) {
            _ if file.ends_with(".so") => "",
            0 => ",hidden",
            1 => ",protected",
            2 if kind == "W:" || kind.is_empty() => ",section=s",
            3 | 4 if kind == "W:" || kind.is_empty() => ",comdat=b",
            _ => "",
        };
        symbols.retain(|symbol| symbol.split([':', ',']).all(|part| part != name));
        symbols.insert(rng.usize(..=symbols.len()), format!("{kind}{name}{attribute}"));
    }

    pub fn build(&self, index: usize) {
        let (file, symbols) = &self.files[index];
        object(&self.project, file, &symbols.join(" "));
    }

    pub fn pack(&self, (archive, members): &(&str, [usize; 3])) {
        let pack = if *archive == "thin.a" { Project::thin_archive } else { Project::archive };
        pack(&self.project, archive, &members.map(|member| self.files[member].0.clone()));
    }

    pub fn link(&self, rng: &mut Rng) -> LinkCommand {
        let mut words: Vec<String> = Vec::new();
        for (file, _) in &self.files {
            match rng.u32(..8) {
                0 => words.push(file.clone()),
                1 => words.push(format!("--start-lib {file} --end-lib")),
                _ => {}
            }
        }
        words.extend((0..rng.u32(1..4)).map(|_| rng.choice(ARCHIVES).unwrap().0.into()));
        for option in ["-u", "-u", "-e", "--wrap", "--export-dynamic-symbol", "--defsym"] {
            let name = rng.choice(NAMES).unwrap();
            let value = if option == "--defsym" { format!("{name}=c") } else { name.into() };
            words.extend((rng.u32(..5) == 0).then(|| format!("{option} {value}")));
        }
        let options = [
            "-E",
            "--wrap=a",
            "--undefined-glob=[c-f]",
            "--exclude-libs=one.a",
            "--version-script=versions",
            "--version-script=versions --undefined-version",
            "-T script",
        ];
        words.extend(options.into_iter().filter(|_| rng.u32(..7) == 0).map(Into::into));
        words.push(rng.choice(["", "", "-pie", "-shared", "-shared", "-r"]).unwrap().into());
        words.push(rng.choice(["", "-z muldefs"]).unwrap().into());
        rng.shuffle(&mut words);
        // The compiler would reject some of these programs, which only matters to liveness.
        line(&self.project, &format!("{} -mllvm -compute-dead=false", words.join(" ")))
    }
}
