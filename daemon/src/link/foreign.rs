//! Keeps a link that came with the folder away from the user's files.

use thindb_link::LinkError;

use super::Link;
use crate::folder::Trust;

impl Link {
    /// Takes away the decisions of an untrusted link that names files which exist here. Returns whether it did.
    pub(super) fn refuse_if_foreign(&mut self) -> bool {
        let is_refused = self.inputs.trust == Trust::None
            && (!self.command.indexed_paths.is_empty()
                || self.command.arguments.iter().any(|it| it.as_encoded_bytes().starts_with(b"@"))
                || self.inputs.paths().any(|path| path.exists()));
        if is_refused {
            let cause = "this link was not recorded in this .thindb, so its files are not read; link again";
            self.resolver = Err(LinkError::Damaged(cause.into()));
        }
        is_refused
    }
}
