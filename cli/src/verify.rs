//! `thindb verify`. The daemon compares the decisions, and this process links the two binaries.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use thindb_backend::plan::Argument;
use thindb_backend::{Cache, Lld, Performed, Plan, Runner, Scratch, Toolchain};
use thindb_daemon::Client;
use thindb_daemon::protocol::{Difference, Question, Rehearsal, Request, Tools, Verification, Warm};

use crate::ld::perform::perform;
use crate::ld::setup;
use crate::session::{Session, call};
use crate::{FINDING, render};

pub fn run(session: &Session) -> Result<ExitCode> {
    let mut client = session.client()?;
    let lld = std::path::absolute(Lld::find()?.path)?.into();
    let question = Request::Ask { context: session.context(), question: Question::Verify { lld } };
    let mut verification: Verification = serde_json::from_value(call(&mut client, &question)?)?;
    if let Some([warm, cold]) = binaries(session, &mut client)? {
        verification.compared_binary = true;
        verification.differences.extend(difference(&warm, &cold));
    }
    let verification = session.print(serde_json::to_value(verification)?, render::status::verification)?;
    Ok(if verification.differences.is_empty() { ExitCode::SUCCESS } else { FINDING.into() })
}

/// The warm one and the cold one. `None` unless thindb has performed the link.
fn binaries(session: &Session, client: &mut Client) -> Result<Option<[Vec<u8>; 2]>> {
    let home = client.folder().path().to_owned();
    let (tools, warm_scratch) = setup::tools(client.folder(), &setup::settings()?, true);
    let toolchain = if let Tools::Ready(setup) = &tools { Some(setup.toolchain.clone()) } else { None };
    let (cold_scratch, outputs) = (Scratch::new(&home)?, Scratch::new(&home)?);
    let request =
        Request::Rehearse { context: session.context(), tools, cold_scratch: cold_scratch.path().into() };
    let rehearsal: Option<Rehearsal> = serde_json::from_value(call(client, &request)?)?;
    let Some((Rehearsal { warm, cold }, (toolchain, warm_scratch))) =
        rehearsal.zip(toolchain.zip(warm_scratch))
    else {
        return Ok(None);
    };
    let warm = match warm {
        Warm::Output(path) => fs::read(path.as_path()).context("cannot read the link's output")?,
        Warm::Plan(plan) => link(*plan, &toolchain, Cache::open(&home), warm_scratch, &outputs)?,
    };
    Ok(Some([warm, link(cold, &toolchain, Cache::open(cold_scratch.path()), cold_scratch, &outputs)?]))
}

fn link(
    mut plan: Plan,
    toolchain: &Toolchain,
    cache: Cache,
    scratch: Scratch,
    outputs: &Scratch,
) -> Result<Vec<u8>> {
    let output = outputs.path().join("output");
    plan.link.arguments.extend(["-o".into(), output.as_path().into()].map(Argument::Text));
    let mut performed = Performed::default();
    if let Err(failure) = perform(
        Runner::new(plan, toolchain.clone(), cache, scratch),
        setup::slots(None, None),
        &mut performed,
    ) {
        bail!("{failure}\n{}", String::from_utf8_lossy(&performed.diagnostics).trim_end());
    }
    Ok(fs::read(output)?)
}

fn difference(warm: &[u8], cold: &[u8]) -> Option<Difference> {
    let offset = warm.iter().zip(cold).take_while(|(warm, cold)| warm == cold).count();
    (warm != cold).then(|| Difference {
        against: "a cold run".into(),
        module: "the binary".into(),
        difference: format!("from byte {offset} on; `thindb gc --all` empties the cache"),
    })
}
