//! `llvm-link` as the oracle of the debug-info merge.
//!
//! Its output does not say where a node came from. So it gets copies of the modules in which part of each
//! source path is overwritten with the module's number.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use serde_json::Value;

use crate::tools;

pub const LLVM_LINK: &str = "llvm-link-22";

/// A mark is `/@`, a digit for the path part that it overwrites, and four for the module.
const MARK: &str = "/@";
const MARK_LENGTH: usize = 7;

/// How much was compared, and found equal.
#[derive(Debug, Default)]
pub struct Agreement {
    pub winners: usize,
    pub groups: usize,
    pub subprograms: usize,
}

pub struct Oracle<'a> {
    pub directory: &'a Path,
    /// In link order, and named as thindb names them.
    pub modules: &'a [String],
    /// Every source path should hold one. Each has at least seven bytes.
    pub path_parts: &'a [&'a str],
}

/// What is needed of the output, by node number where others refer to it.
#[derive(Default)]
struct Output {
    /// The module and the path.
    files: HashMap<String, (Option<usize>, String)>,
    unit_files: HashMap<String, String>,
    types: Vec<String>,
    subprograms: Vec<String>,
}

/// The modules of the surviving subprograms, by linkage name or, for local ones, by position.
type Survivors = BTreeMap<String, Vec<String>>;

impl Oracle<'_> {
    /// Compares the answer of `thindb debug-info --all --json` with all that `llvm-link` keeps.
    pub fn ensure_agrees(&self, answer: &Value) -> Result<Agreement> {
        let output = self.link()?;
        let winners = self.compare_types(&output, answer)?;
        let (expected, groups) = self.survivors(&output)?;
        let (found, found_groups) = survivors_in(answer);
        if let Some(key) =
            expected.keys().chain(found.keys()).find(|&key| expected.get(key) != found.get(key))
        {
            anyhow::bail!("{key} survives in {:?}, but thindb says {:?}", expected.get(key), found.get(key));
        }
        ensure!(groups == found_groups, "{groups} groups survive, but thindb says {found_groups}");
        Ok(Agreement { winners, groups, subprograms: output.subprograms.len() })
    }

    /// The module's bitcode, with its number in its source paths. Metadata strings are stored as plain bytes.
    pub fn marked(&self, module: usize) -> Result<Vec<u8>> {
        let mut bytes = fs::read(self.directory.join(&self.modules[module]))?;
        for (digit, part) in self.path_parts.iter().enumerate() {
            bytes = bytes.replace(part, format!("{MARK}{digit}{module:04}{}", &part[MARK_LENGTH..]));
        }
        Ok(bytes)
    }

    fn unmarked(&self, text: &str) -> (Option<usize>, String) {
        let mut pieces = text.split(MARK);
        let (mut module, mut plain) = (None, pieces.next().unwrap_or_default().to_owned());
        for piece in pieces {
            match piece.get(..5).and_then(|digits| digits.parse::<usize>().ok()) {
                Some(digits) => {
                    module = Some(digits % 10_000);
                    plain.extend([&self.path_parts[digits / 10_000][..MARK_LENGTH], &piece[5..]]);
                }
                None => plain.extend([MARK, piece]),
            }
        }
        (module, plain)
    }

    fn link(&self) -> Result<Output> {
        let scratch = tempfile::tempdir()?;
        let mut link = Command::new(LLVM_LINK);
        for module in 0..self.modules.len() {
            fs::write(scratch.path().join(module.to_string()), self.marked(module)?)?;
            link.arg(module.to_string());
        }
        tools::run(link.args(["-S", "-o", "linked.ll"]).current_dir(&scratch))?;

        let mut output = Output::default();
        for line in BufReader::new(File::open(scratch.path().join("linked.ll"))?).lines() {
            let line = line?;
            let Some((number, node)) = line.split_once(" = ") else { continue };
            match node.split('(').next().unwrap_or_default() {
                "!DIFile" => {
                    let path = Path::new(field(node, "directory")).join(field(node, "filename"));
                    let (module, path) = self.unmarked(&path.to_string_lossy());
                    output.files.insert(number.to_owned(), (module, normalised(&path)));
                }
                "distinct !DICompileUnit" => {
                    output.unit_files.insert(number.to_owned(), field(node, "file").to_owned());
                }
                "distinct !DISubprogram" => output.subprograms.push(node.to_owned()),
                "distinct !DICompositeType" | "!DICompositeType" if node.contains(" identifier: ") => {
                    output.types.push(node.to_owned());
                }
                _ => {}
            }
        }
        Ok(output)
    }

    /// Returns for how many types the output shows the winning module.
    fn compare_types(&self, output: &Output, answer: &Value) -> Result<usize> {
        let table: HashMap<_, _> = items(&answer["types"]).map(|it| (text(&it["identifier"]), it)).collect();
        let mut winners = 0;
        for node in &output.types {
            let ours =
                table.get(field(node, "identifier")).with_context(|| format!("thindb lacks {node}"))?;
            let file = output.files.get(field(node, "file"));
            let module = file.and_then(|file| Some(self.modules[file.0?].as_str()));
            if items(&ours["split_off"]).any(|split| Some(text(split)) == module) {
                continue;
            }
            let agrees = module.is_none_or(|module| ours["winner"] == module)
                && file.is_none_or(|file| ours["file"] == file.1)
                && ours["line"] == number(node, "line")
                && ours["bytes"] == number(node, "size") / 8
                && ours["is_complete"] != node.contains("DIFlagFwdDecl");
            ensure!(agrees, "llvm-link keeps {node} from {module:?}, but thindb says {ours}");
            winners += usize::from(module.is_some());
        }
        Ok(winners)
    }

    /// Also counts their groups.
    fn survivors(&self, output: &Output) -> Result<(Survivors, usize)> {
        let (mut survivors, mut groups) = (Survivors::new(), HashSet::new());
        for node in &output.subprograms {
            let unit = output.unit_files.get(field(node, "unit")).and_then(|file| output.files.get(file)?.0);
            let module = unit.with_context(|| format!("no path part marks the unit of {node}"))?;
            let (name, linkage_name) = (self.unmarked(field(node, "name")).1, field(node, "linkageName"));
            let (key, name) = if node.contains("DISPFlagLocalToUnit") {
                let file = output.files.get(field(node, "file")).map_or("", |file| &file.1);
                (
                    format!("{file}:{}", number(node, "line")),
                    if name.is_empty() { linkage_name } else { &name },
                )
            } else {
                (if linkage_name.is_empty() { name } else { linkage_name.to_owned() }, "")
            };
            groups.insert((key.clone(), name.to_owned()));
            survivors.entry(key).or_default().push(self.modules[module].clone());
        }
        survivors.values_mut().for_each(|modules| modules.sort());
        Ok((survivors, groups.len()))
    }
}

fn survivors_in(answer: &Value) -> (Survivors, usize) {
    let (mut survivors, mut groups) = (Survivors::new(), 0);
    for group in items(&answer["subprograms"]) {
        let key = match group["linker_name"].as_str() {
            _ if group["is_local"] == true => format!("{}:{}", text(&group["file"]), group["line"]),
            Some(name) => name.to_owned(),
            None => text(&group["name"]).rsplit("::").next().unwrap_or_default().to_owned(),
        };
        let copies = items(&group["copies"]).filter(|copy| copy["survives"] == true);
        let modules: Vec<_> = copies.map(|copy| text(&copy["module"]).to_owned()).collect();
        if !modules.is_empty() {
            survivors.entry(key).or_default().extend(modules);
            groups += 1;
        }
    }
    survivors.values_mut().for_each(|modules| modules.sort());
    (survivors, groups)
}

/// Without its quotes, and empty if the node lacks it.
fn field<'a>(node: &'a str, name: &str) -> &'a str {
    let after = |before: char| Some(node.split_once(&format!("{before}{name}: "))?.1);
    let rest = after('(').or_else(|| after(' ')).unwrap_or_default();
    let value = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split([',', ')']).next(),
    };
    value.unwrap_or_default()
}

fn number(node: &str, name: &str) -> u64 {
    field(node, name).parse().unwrap_or(0)
}

fn normalised(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|&part| part != ".") {
        match part {
            ".." => drop(parts.pop()),
            "" if !parts.is_empty() => {}
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
