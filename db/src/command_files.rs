//! A second copy of each link's command, in a plain file.
//!
//! Everything else can be worked out again from the inputs. So the command alone is written before the answer, and
//! outlives a crash, a database that cannot be written, and a damaged one.
//!
//! A file is a checksum and a list: the output, the recency, the other lld, the directory, the number of indexed
//! paths, these paths, and the arguments.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64;

use crate::codec::{join_list, split_list};
use crate::{Command, LinkHeader, LinkId};

pub struct CommandFiles {
    folder: PathBuf,
}

impl CommandFiles {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// After an error the link counts as [lost](Self::is_lost), which takes no space to say.
    pub fn write(&self, header: &LinkHeader, command: &Command) -> io::Result<()> {
        let head = [
            header.output.clone().into(),
            header.recency.to_string().into(),
            header.other_lld.map(|version| version.to_string()).unwrap_or_default().into(),
            command.directory.clone().into(),
            command.indexed_paths.len().to_string().into(),
        ];
        let arguments = if command.indexed_paths.is_empty() { &command.arguments[..] } else { &[] };
        let list = [&head, &command.indexed_paths[..], arguments].map(join_list).concat();
        let contents = [&xxh3_64(&list).to_le_bytes(), &list[..]].concat();

        // Not `create_dir_all`: a database that is being deleted must not come back.
        fs::create_dir(&self.folder).ok();
        // Truncating first, or renaming over the old file, would make ext4 wait for the disk.
        let mut file = File::options().write(true).create(true).truncate(false).open(self.path(header.id))?;
        let written = file.write_all(&contents);
        file.set_len(if written.is_ok() { contents.len() as u64 } else { 0 }).and(written)
    }

    /// `None` if the file is missing or damaged.
    pub fn read(&self, id: LinkId) -> Option<(LinkHeader, Command)> {
        let contents = fs::read(self.path(id)).ok()?;
        let (checksum, list) = contents.split_first_chunk()?;
        let mut items =
            (xxh3_64(list) == u64::from_le_bytes(*checksum)).then(|| split_list(list))?.into_iter();
        let (output, recency, other_lld) =
            (items.next()?.into(), number(items.next()?)?, number(items.next()?));
        let (directory, indexed) = (items.next()?.into(), number(items.next()?)?);
        let indexed_paths = items.by_ref().take(indexed).collect();
        Some((
            LinkHeader { id, output, recency, handed_over: None, other_lld },
            Command { directory, arguments: items.collect(), indexed_paths },
        ))
    }

    /// Whether the link was last made with a command that could not be written down.
    pub fn is_lost(&self, id: LinkId) -> bool {
        self.path(id).metadata().is_ok_and(|file| file.len() == 0)
    }

    pub fn headers(&self) -> Vec<LinkHeader> {
        let files = self.folder.read_dir().into_iter().flatten().flatten();
        let ids = files.filter_map(|file| number::<u32>(file.file_name()));
        ids.filter_map(|id| Some(self.read(LinkId(id.into()))?.0)).collect()
    }

    pub fn remove(&self, id: LinkId) {
        fs::remove_file(self.path(id)).ok();
    }

    fn path(&self, LinkId(id): LinkId) -> PathBuf {
        self.folder.join(id.to_string())
    }
}

fn number<T: FromStr>(text: OsString) -> Option<T> {
    text.to_str()?.parse().ok()
}
