//! A `.thindb` can arrive with a checkout or an archive, and then anyone may have written it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use thindb_backend::Fingerprint;
use thindb_db::{Command, LinkId};
use walkdir::WalkDir;
use walkdir::os::unix::FileTypeExt;

use super::{DATABASE, Folder};

const SEALS: &str = "seals";
/// What is written in these has a name that cannot be foreseen, and there is too much to look at for every link.
const UNSEARCHED: [&str; 2] = ["objects", "scratch"];

/// What thindb may do with a stored command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// It came with the folder. Only the stored summaries answer for it.
    None,
    /// It has no seal, but the folder is private, as thindb makes it and git does not.
    Read,
    /// The user gave it to thindb, in this very folder.
    Run,
}

impl Folder {
    pub(super) fn check_owner_and_contents(&self) -> Result<()> {
        let path = self.path.display();
        ensure!(
            self.handle.metadata()?.uid() == rustix::process::geteuid().as_raw(),
            "{path} belongs to another user; set THINDB_DIR to a folder of your own"
        );
        let mut entries = WalkDir::new(&self.path).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let kind = entry.file_type();
            if kind.is_dir() && UNSEARCHED.iter().any(|name| entry.file_name() == *name) {
                entries.skip_current_dir();
            } else if !(kind.is_dir() || kind.is_file() || kind.is_socket()) {
                let what = if kind.is_symlink() { "a symbolic link" } else { "a special file" };
                bail!("{} is {what}, which thindb never puts there; delete {path}", entry.path().display());
            }
        }
        Ok(())
    }

    /// SQLite would delete whichever file a rollback journal names. Ours has one only while it is still empty.
    pub(super) fn discard_journal(&self) {
        fs::remove_file(self.path.join(format!("{DATABASE}-journal"))).ok();
    }

    pub(crate) fn trust(&self, link: LinkId, command: &Command) -> Trust {
        let is_private = || self.handle.metadata().is_ok_and(|folder| folder.mode() & 0o077 == 0);
        match fs::read_to_string(self.seal_path(link)) {
            Ok(seal) if Some(&seal) == self.seal_of(command).as_ref() => Trust::Run,
            _ if is_private() => Trust::Read,
            _ => Trust::None,
        }
    }

    /// A seal that is lost only costs another link.
    pub(crate) fn seal(&self, link: LinkId, command: &Command) {
        fs::create_dir(self.path.join(SEALS)).ok();
        self.seal_of(command).map(|seal| fs::write(self.seal_path(link), seal));
    }

    /// Nobody can foresee a folder's inode and time of birth. The seal is kept outside the database, whose triggers
    /// could rewrite a command after it has been stored.
    fn seal_of(&self, Command { directory, arguments, indexed_paths }: &Command) -> Option<String> {
        let folder = self.handle.metadata().ok()?;
        Some(
            Fingerprint::of((folder.ino(), folder.created().ok(), directory, arguments, indexed_paths))
                .to_string(),
        )
    }

    fn seal_path(&self, link: LinkId) -> PathBuf {
        self.path.join(SEALS).join(link.0.to_string())
    }
}

/// For a folder that the user has not named.
pub fn unless_linked_elsewhere(path: PathBuf) -> Result<PathBuf> {
    ensure!(
        !path.is_symlink(),
        "{} is a symbolic link; delete it, or set THINDB_DIR to where it leads",
        path.display()
    );
    Ok(path)
}
