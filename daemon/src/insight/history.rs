//! The recent `ld` calls of a link, in words, so that they outlive any change to keys.

use std::time::{SystemTime, UNIX_EPOCH};

use thindb_db::Store;

use super::{PastBackend, PastLink};
use crate::link::Link;
use crate::protocol::Rebuilt;

/// Of each link.
const MOST_KEPT: u32 = 20;

/// Records the call that has just ended.
pub fn remember(link: &Link, store: &Store) {
    let build = &link.backends.build;
    let describe = |(_, Rebuilt { module, reasons, .. }): &(_, Rebuilt)| PastBackend {
        module: module.clone(),
        reasons: reasons.iter().map(|reason| reason.text.clone()).collect(),
    };
    let call = PastLink {
        time: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
        objects: build.objects().len(),
        handed_over: link.header.handed_over.clone(),
        rebuilt: build.rebuilt.iter().map(describe).collect(),
    };
    store.add_to_history(link.header.id, Box::new(call), MOST_KEPT);
}
