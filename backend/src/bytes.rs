//! Reading an input again, in the version that a link has seen.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use thindb_link::{Content, LinkFile, LinkedModule, MemberPlace, Unit};

use crate::{Failure, Fingerprint, OsText};

/// Where a module's bitcode or a native object is. It can be read on any thread, at any later time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bytes {
    path: OsText,
    /// Where the file is if it has vanished.
    kept: OsText,
    /// Of the unit in its archive.
    member: Option<Range<u64>>,
    /// Of the bitcode in its fat object.
    embedded: Option<Range<u64>>,
    digest: Fingerprint,
}

impl Bytes {
    pub fn of_module(module: &LinkedModule, kept: PathBuf) -> Self {
        let embedded = match &module.unit.content {
            Content::Object { embedded, .. } => embedded.as_ref().map(|bitcode| bitcode.data.clone()),
            _ => None,
        };
        Self { embedded, ..Self::of_unit(&module.path, module.member.as_ref(), &module.unit, kept) }
    }

    pub(crate) fn of_object(file: &LinkFile, kept: PathBuf) -> Self {
        Self::of_unit(&file.path, file.member.as_ref(), &file.unit, kept)
    }

    fn of_unit(path: &Path, member: Option<&MemberPlace>, unit: &Unit, kept: PathBuf) -> Self {
        let member = member.and_then(|member| member.data.clone());
        Self { path: path.into(), kept: kept.into(), member, embedded: None, digest: unit.digest.into() }
    }

    /// Of the file as it is now, or of the member.
    pub fn size(&self) -> u64 {
        let of_file = || self.path.as_path().metadata().map_or(0, |file| file.len());
        self.member.as_ref().map_or_else(of_file, |range| range.end - range.start)
    }

    /// The very bytes that the link's decisions were made from, or an error.
    pub fn read(&self) -> Result<Vec<u8>, Failure> {
        let read = |path: &Path| match &self.member {
            None => fs::read(path),
            Some(range) => {
                let (mut file, size) = (File::open(path)?, range.end - range.start);
                let mut bytes = Vec::with_capacity(size as usize);
                file.seek(SeekFrom::Start(range.start))?;
                file.take(size).read_to_end(&mut bytes).map(|_| bytes)
            }
        };
        let path = self.path.as_path();
        match read(path).or_else(|error| read(self.kept.as_path()).map_err(|_| error)) {
            Ok(bytes) if Fingerprint::of_bytes(&bytes) == self.digest => Ok(match &self.embedded {
                Some(range) => bytes[range.start as usize..range.end as usize].to_vec(),
                None => bytes,
            }),
            Err(error) if path.exists() => {
                Err(anyhow::Error::new(error).context(format!("cannot read {}", path.display())).into())
            }
            _ => Err(Failure::Changed(path.display().to_string())),
        }
    }
}
