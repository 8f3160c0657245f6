//! How the build's objects are compiled and linked.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use thindb_backend::MODELLED_VERSION;
use thindb_daemon::protocol::{LinkStatus, Question, Request, Status};
use thindb_daemon::{Client, Folder, Survey};

use super::Check;
use super::tools::is_too_new;
use crate::render::{count, list};
use crate::session::Session;

const TOPIC: &str = "inputs";

pub struct Findings {
    pub checks: Vec<Check>,
    pub survey: Survey,
}

/// Of `paths`; else of the latest link; else of the objects below the working directory.
pub fn check(session: &Session, paths: &[PathBuf]) -> Result<Findings> {
    let mut checks = Vec::new();
    let survey = match paths {
        [] => match of_link(session, &mut checks)? {
            Some(survey) => survey,
            None => Survey::of_paths(&[".".into()])?,
        },
        paths => Survey::of_paths(paths)?,
    };
    checks.extend(judge(&survey));
    Ok(Findings { checks, survey })
}

fn of_link(session: &Session, checks: &mut Vec<Check>) -> Result<Option<Survey>> {
    let Some(mut client) = Folder::find(&session.directory)?.map(Client::new) else { return Ok(None) };
    let status = client.call_without_starting(&Request::Status { context: session.context() }, &mut drop)?;
    let Status { links, .. } = serde_json::from_value(status)?;
    let Some(LinkStatus { name, error, handed_over, .. }) = links.into_iter().next() else { return Ok(None) };
    let question = Request::Ask { context: session.context(), question: Question::Survey };
    let survey = client.call_without_starting(&question, &mut drop);
    checks.push(match (handed_over, &error) {
        (Some(cause), _) => Check::problem(
            "link",
            format!("lld linked {name}: {cause}"),
            "without that cause, thindb links it",
        ),
        (None, Some(error)) => {
            Check::problem("link", format!("{name}: {error}"), "mend that, and link again")
        }
        (None, None) => Check::ok("link", name),
    });
    match survey {
        Err(_) if error.is_some() => Ok(None),
        survey => Ok(Some(serde_json::from_value(survey?)?)),
    }
}

fn judge(survey: &Survey) -> Vec<Check> {
    let mut checks = Vec::new();
    let fault = if survey.optimized == 0 { Check::problem } else { Check::warning };
    for (names, what, remedy) in [
        (&survey.native, "without bitcode", "compile with -flto=thin, or with -Clinker-plugin-lto"),
        (&survey.full_lto, "for full LTO", "compile with -flto=thin in place of -flto"),
        (&survey.unoptimized, "whose functions are all noinline, as at -O0", "compile with -O2"),
    ] {
        if !names.is_empty() {
            let files = list(&names.iter().dedup().collect_vec());
            checks.push(fault(TOPIC, format!("{} {what}: {files}", count(names.len(), "object")), remedy));
        }
    }
    checks.extend(survey.unreadable.iter().map(|message| Check::problem(TOPIC, message, "compile it again")));
    let too_new =
        survey.producers.iter().filter(|it| is_too_new(it)).map(|it| format!("bitcode from LLVM {it}"));
    for finding in too_new.chain(survey.unmodelled.first().cloned()) {
        let remedy = format!("use a compiler with LLVM 16 to {MODELLED_VERSION}");
        checks.push(Check::problem(TOPIC, finding, remedy));
    }
    if survey.link_level == Some(0) {
        let remedy = "link with -O2; in Cargo, build with --release or raise opt-level";
        checks.push(Check::problem("link", "it runs at --lto-O0, which imports nothing", remedy));
    }
    if survey.optimized > 0 {
        let (modules, producers) =
            (count(survey.optimized, "ThinLTO module"), survey.producers.iter().collect_vec());
        checks.insert(0, Check::ok(TOPIC, format!("{modules}, from LLVM {}", list(&producers))));
    } else if checks.is_empty() {
        checks.push(Check::ok(TOPIC, "no objects here yet"));
    }
    checks
}
