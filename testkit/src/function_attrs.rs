//! The oracle for `thindb attrs`: LLVM's `function-attrs` and `ipsccp` passes on the merged program.

mod claim;
mod probes;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use self::claim::{Claim, Claims};
use crate::llvm_link::LLVM_LINK;
use crate::{LinkCommand, tools};

pub const OPT: &str = "opt-22";

/// Merging keeps only one declaration of each library function, and `inferattrs` restores what others said.
const BOTTOM_UP: &str = "-passes=inferattrs,function-attrs";
/// The first gives up on ranges that grow in many steps, and the second on loops.
const RESULTS: &str = "-passes=function(sccp,correlated-propagation)";
/// For a naked function, `ipsccp` takes the range on the call instead of working out its own.
const ARGUMENTS: [&str; 3] = [
    "-passes=forceattrs,internalize,ipsccp",
    "-force-attribute=naked",
    "-internalize-public-api-file=visible.txt",
];

pub struct Oracle<'a> {
    pub directory: &'a Path,
    /// In link order.
    pub modules: &'a [String],
    /// The symbols that something other than bitcode needs.
    pub visible: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub functions: usize,
    pub reported: usize,
    /// The reported facts that the oracle does not imply.
    pub too_strong: Vec<String>,
    /// The oracle's function and parameter facts.
    pub all: Share,
    /// Those of them that the compiler had not stated.
    pub new: Share,
    pub missed: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Share {
    pub found: usize,
    pub total: usize,
}

impl Share {
    pub fn percentage(&self) -> f64 {
        100.0 * self.found as f64 / self.total as f64
    }

    fn count(&mut self, is_found: bool) {
        self.total += 1;
        self.found += usize::from(is_found);
    }
}

/// The symbols that lld marks `x`. `link` must not compile, and `output` is where it may leave files.
pub fn visible_symbols(link: &LinkCommand, output: &Path) -> Result<BTreeSet<String>> {
    tools::run(link.for_lld().arg("--save-temps=resolution").arg("-o").arg(output))?;
    let resolutions = fs::read_to_string(output.with_added_extension("resolution.txt"))?;
    let visible = |line: &str| {
        let mut fields = line.strip_prefix("-r=")?.rsplitn(3, ',');
        let is_visible = fields.next()?.contains('x');
        fields.next().filter(|_| is_visible).map(str::to_owned)
    };
    Ok(resolutions.lines().filter_map(visible).collect())
}

impl Oracle<'_> {
    /// `listing` is the output of `attrs --all --json`. Static functions that share a name are left out, since
    /// merging renames them.
    pub fn judge(&self, listing: &Value) -> Result<Verdict> {
        let reported = reported(listing)?;
        // The merged program has only the first copy of each function, so both ends get a turn.
        let forwards = self.merged(self.modules.iter())?;
        let stated = text::claims(&forwards);
        let inferred = self.optimised(&forwards, &[BOTTOM_UP])?;
        let first = text::claims(&inferred);
        let last = text::claims(&self.optimised(&self.merged(self.modules.iter().rev())?, &[BOTTOM_UP])?);
        let assuming = probes::assuming_results(&inferred, &reported);
        let returned = text::claims(&self.optimised(&assuming, &[RESULTS])?);
        let assuming = probes::assuming_arguments(&assuming, &reported);
        let visible = Vec::from_iter(self.visible.iter().cloned()).join("\n");
        fs::write(self.directory.join("visible.txt"), visible)?;
        let passed =
            text::claims(&self.optimised(&probes::with_witnesses(&assuming, &reported), &ARGUMENTS)?);
        let escaping = probes::escaping(&forwards);

        let mut verdict = Verdict::default();
        for (name, reported) in reported {
            let (Some(first), Some(last)) = (first.get(name), last.get(name)) else { continue };
            verdict.functions += 1;
            verdict.reported += reported.len();
            for (key, claim) in &reported {
                let allows = |claims: &Claims| claims.get(key).is_some_and(|it| it.implies(claim));
                let is_allowed = match key.split(' ').next() {
                    Some("return") => allows(first) || allows(&returned[name]),
                    Some("argument") if self.visible.contains(name) || escaping.contains(name) => false,
                    Some("argument") if allows(&stated[name]) => true,
                    Some("argument") => {
                        let prefix = probes::witnesses(name, key);
                        let witnesses =
                            passed.range(prefix.clone()..).take_while(|(it, _)| it.starts_with(&prefix));
                        witnesses.map(|(_, witness)| witness).all(|witness| {
                            let seen = witness.get("argument 0 value");
                            witness.contains_key(text::NEVER_CALLED)
                                || seen.is_some_and(|it| it.implies(claim))
                        })
                    }
                    _ => allows(first) && allows(last),
                };
                verdict.too_strong.extend((!is_allowed).then(|| format!("{name}: {key} {claim:?}")));
            }
            for (key, claim) in
                first.iter().filter(|(key, _)| key.starts_with("function") || key.starts_with("parameter"))
            {
                let Some(claim) = last.get(key).and_then(|other| claim.or(other)) else { continue };
                let holds_in = |claims: &Claims| claims.get(key).is_some_and(|it| it.implies(&claim));
                verdict.all.count(holds_in(&reported));
                if !holds_in(&stated[name]) {
                    verdict.new.count(holds_in(&reported));
                }
                verdict.missed.extend((!holds_in(&reported)).then(|| format!("{name}: {key} {claim:?}")));
            }
        }
        Ok(verdict)
    }

    /// Without debug info, and with every prevailing definition made exact.
    fn merged<'m>(&self, modules: impl Iterator<Item = &'m String>) -> Result<String> {
        tools::run(
            Command::new(LLVM_LINK).args(modules).args(["-o", "merged.bc"]).current_dir(self.directory),
        )?;
        let text = self.opt(&["-strip-debug", "merged.bc"])?;
        let exact = |text: String, linkage| text.replace(&format!("\ndefine {linkage} "), "\ndefine ");
        Ok(["linkonce_odr", "weak_odr", "weak"].into_iter().fold(text, exact))
    }

    fn optimised(&self, program: &str, passes: &[&str]) -> Result<String> {
        fs::write(self.directory.join("merged.ll"), program)?;
        self.opt(&[passes, &["merged.ll"]].concat())
    }

    fn opt(&self, arguments: &[&str]) -> Result<String> {
        tools::run(
            Command::new(OPT).args(["-S", "-disable-verify"]).args(arguments).current_dir(self.directory),
        )
    }
}

fn reported(listing: &Value) -> Result<BTreeMap<&str, Claims>> {
    let mut functions = BTreeMap::new();
    let mut shared = BTreeSet::new();
    for function in listing["functions"].as_array().context("no list of functions")? {
        let name = function["linker_name"].as_str().context("a function without a name")?;
        let lists = |field: &str| function[field].as_array().into_iter().flatten().enumerate();
        let mut parts =
            vec![("function".to_owned(), &function["function"]), ("return".to_owned(), &function["return"])];
        parts.extend(lists("parameters").map(|(position, list)| (format!("parameter {position}"), list)));
        parts.extend(lists("arguments").map(|(position, list)| (format!("argument {position}"), list)));
        let mut claims = Claims::new();
        for (part, list) in parts {
            for attribute in list.as_array().into_iter().flatten().filter_map(Value::as_str) {
                let (kind, claim) =
                    Claim::parse(attribute).with_context(|| format!("unknown attribute {attribute}"))?;
                claims.insert(format!("{part} {kind}"), claim);
            }
        }
        if functions.insert(name, claims).is_some() {
            shared.insert(name);
        }
    }
    functions.retain(|name, _| !shared.contains(name));
    Ok(functions)
}
