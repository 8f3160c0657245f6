//! `thindb watch`.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::to_value;
use thindb_daemon::Client;
use thindb_daemon::protocol::{LinkStatus, Notification, Request};

use crate::session::{Session, call};
use crate::{commands, render, terminal};

const REBUILD_POLL: Duration = Duration::from_millis(250);

/// Outlives `rm -rf build`: it waits for the link to come back.
pub fn run(session: Session, paths: &[PathBuf]) -> Result<()> {
    let mut client = subscribe(&session, paths)?;
    loop {
        while let Some(notification) = client.next_notification() {
            if let Notification::Changed(change) = notification {
                session.print(to_value(change)?, render::watch::change)?;
            }
        }
        if !client.folder().is_removed() {
            bail!("the daemon has stopped");
        }
        terminal::note(&format!("{} is gone; waiting for the next build", client.folder().path().display()));
        client = loop {
            thread::sleep(REBUILD_POLL);
            if let Ok(client) = subscribe(&session, paths) {
                break client;
            }
        };
    }
}

fn subscribe(session: &Session, paths: &[PathBuf]) -> Result<Client> {
    let mut context = session.context();
    let mut client = if paths.is_empty() {
        session.client()?
    } else {
        let (client, status) = commands::index(session, paths)?;
        context.link = Some(serde_json::from_value::<LinkStatus>(status)?.output);
        client
    };
    let status = call(&mut client, &Request::Watch { context })?;
    session.print(status, render::watch::start)?;
    Ok(client)
}
