//! Hears from the daemon when answers change. It starts none, so `thindb daemon stop` holds until the next request.

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use thindb_daemon::protocol::{Notification, Request};
use thindb_daemon::{Client, Folder};

use super::Event;

/// Looking for a database walks the top of the source tree; knocking at a socket costs nothing.
const SEARCH_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_SEARCH_PAUSE: Duration = Duration::from_secs(10);
const KNOCK_PAUSE: Duration = Duration::from_millis(200);
/// So that a large tree without a database does not keep a core busy.
const PAUSE_PER_SEARCH_TIME: u32 = 50;

pub fn follow(directory: PathBuf, events: Sender<Event>) {
    thread::spawn(move || {
        loop {
            let started = Instant::now();
            let found = Folder::find(&directory);
            let pause = SEARCH_PAUSE.max(started.elapsed() * PAUSE_PER_SEARCH_TIME).min(LONGEST_SEARCH_PAUSE);
            if let Ok(Some(folder)) = found {
                // The editor's own requests show what is wrong.
                listen(Client::of_any_build(folder), &events).ok();
            }
            thread::sleep(pause);
        }
    });
}

/// Until the folder is removed.
fn listen(mut client: Client, events: &Sender<Event>) -> Result<()> {
    while !client.folder().is_removed() {
        if client.call_running(&Request::Subscribe, &mut drop)?.is_some() {
            events.send(Event::Subscribed)?;
            while let Some(notification) = client.next_notification() {
                if matches!(notification, Notification::Updated { .. }) {
                    events.send(Event::Updated)?;
                }
            }
            client = Client::of_any_build(Folder::open(client.folder().path())?);
        }
        thread::sleep(KNOCK_PAUSE);
    }
    Ok(events.send(Event::Subscribed)?)
}
