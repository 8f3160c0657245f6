//! `thindb doctor`: is this machine, and this build, fit for thindb?

mod inputs;
mod tools;
mod watching;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::render::{Text, list};
use crate::session::Session;
use crate::{FINDING, ld, recipe, settings};

#[derive(Serialize, Deserialize)]
struct Diagnosis {
    checks: Vec<Check>,
    /// Absent once a link has gone through thindb and nothing is amiss.
    flags: Option<Flags>,
}

#[derive(Serialize, Deserialize)]
struct Check {
    topic: String,
    verdict: Verdict,
    finding: String,
    remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// thindb works, but does less than it could.
    Warning,
    /// Links go to lld, fail, or import nothing.
    Problem,
}

#[derive(Serialize, Deserialize)]
struct Flags {
    compile: String,
    link: String,
    rustc: String,
}

pub fn run(session: &Session, paths: &[PathBuf]) -> Result<ExitCode> {
    let inputs::Findings { checks, survey } = inputs::check(session, paths)?;
    let is_set_up = survey.link_level.is_some() && checks.iter().all(|check| check.verdict == Verdict::Ok);
    let checks = tools::check()?.into_iter().chain([check_settings()]).chain(checks);
    let diagnosis = Diagnosis {
        checks: checks.chain([watching::check(&survey.folders)]).collect(),
        flags: (!is_set_up).then(|| Flags {
            compile: "-O2 -flto=thin".into(),
            link: "-O2 -flto=thin -fuse-ld=lld --ld-path=thindb-ld".into(),
            rustc: recipe::with_installed_names(
                "-O -Clinker-plugin-lto -Clinker=clang-22 -Clink-arg=-fuse-ld=lld -Clink-arg=--ld-path=thindb-ld",
            ),
        }),
    };
    let Diagnosis { checks, .. } = session.print(serde_json::to_value(diagnosis)?, render)?;
    Ok(if checks.iter().any(|check| check.verdict == Verdict::Problem) {
        FINDING.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn check_settings() -> Check {
    let files: Vec<String> = settings::files().iter().map(|path| path.display().to_string()).collect();
    match ld::setup::settings().and(ld::setup::declaration_policy()) {
        Err(error) => Check::problem("settings", format!("{error:#}"), "correct or unset it"),
        Ok(_) if files.is_empty() => Check::ok("settings", "no thindb.toml, and none is needed"),
        Ok(_) => Check::ok("settings", list(&files)),
    }
}

fn render(text: &mut Text, diagnosis: &Diagnosis) {
    for Check { topic, verdict, finding, remedy } in &diagnosis.checks {
        let verdict = match verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Problem => "problem",
        };
        text.line(format_args!("{verdict:8} {topic:10} {finding}"));
        remedy.iter().for_each(|remedy| text.line(format_args!("{:19} {remedy}", "")));
    }
    if let Some(Flags { compile, link, rustc }) = &diagnosis.flags {
        text.line("\nFlags to add; `thindb recipe` has them for CMake, Make, Meson and Cargo:");
        text.line(format_args!("  compile  {compile}\n  link     {link}\n  rustc    {rustc}"));
    }
}

impl Check {
    fn ok(topic: &str, finding: impl Into<String>) -> Self {
        Self { topic: topic.into(), verdict: Verdict::Ok, finding: finding.into(), remedy: None }
    }

    fn warning(topic: &str, finding: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { verdict: Verdict::Warning, remedy: Some(remedy.into()), ..Self::ok(topic, finding) }
    }

    fn problem(topic: &str, finding: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { verdict: Verdict::Problem, ..Self::warning(topic, finding, remedy) }
    }
}
