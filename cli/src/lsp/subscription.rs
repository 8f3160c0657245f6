//! Hears from the daemon when answers change. It starts none, so `thindb daemon stop` holds until the next request.

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use thindb_daemon::protocol::{Notification, Request};
use thindb_daemon::{Client, Folder};

use super::Event;

/// Looking for a database walks the top of the source tree; knocking at a socket costs nothing.
const SEARCH_PAUSE: Duration = Duration::from_secs(1);
const KNOCK_PAUSE: Duration = Duration::from_millis(200);

pub fn follow(directory: PathBuf, events: Sender<Event>) {
    thread::spawn(move || {
        loop {
            if let Ok(Some(folder)) = Folder::find(&directory) {
                // The editor's own requests show what is wrong.
                listen(Client::of_any_build(folder), &events).ok();
            }
            thread::sleep(SEARCH_PAUSE);
        }
    });
}

/// Until the folder is removed.
fn listen(mut client: Client, events: &Sender<Event>) -> Result<()> {
    while !client.folder().is_removed() {
        if client.call_running(&Request::Subscribe, &mut drop)?.is_some() {
            events.send(Event::Subscribed)?;
            while let Some(notification) = client.next_notification()? {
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
