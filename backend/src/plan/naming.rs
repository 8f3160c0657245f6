//! Names for modules that survive edits, archive offsets and temporary files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use thindb_bitcode::ModuleHash;
use thindb_link::{FileKind, LinkedModule, Resolver};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::OsText;

/// Unique within a link. It is also the `.llvm.N` suffix of the module's promoted locals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity(pub u64);

impl Identity {
    /// That of the one object into which lld merges the full-LTO modules.
    pub const MERGED: Self = Self(0);

    pub(super) fn as_hash(self) -> ModuleHash {
        ModuleHash([(self.0 >> 32) as u32, self.0 as u32, 0, 0, 0])
    }
}

/// In link order. A module is known by its source file's name, and among namesakes by its place on the link line.
pub fn identities(resolver: &Resolver) -> Vec<Identity> {
    let modules = resolver.modules();
    let mut identities = vec![Identity::MERGED; modules.len()];
    let (mut taken, mut seeds) = (HashSet::<Identity>::from([Identity::MERGED]), HashMap::new());
    for rank in by_place(resolver) {
        let source = &modules[rank].module().source_name;
        let seed = seeds.entry(source).or_insert(0..);
        let mut candidates = seed.map(|seed| Identity(xxh3_64_with_seed(source, seed)));
        identities[rank] = candidates.find(|&it| taken.insert(it)).expect("the seeds do not end");
    }
    identities
}

/// In link order, where each module stands when they are sorted as by lld's identifiers. LLVM imports in that
/// order, and it shows in the object.
pub fn import_order(resolver: &Resolver) -> Vec<usize> {
    let lasting_part = |&rank: &usize| {
        let key = &resolver.modules()[rank].key;
        match &key.member {
            Some(member) => [&key.path, &b"("[..], file_name(member), b" "].concat(),
            None => without_random_part(&key.path),
        }
    };
    let mut order = vec![0; resolver.modules().len()];
    for (position, rank) in by_place(resolver).sorted_by_cached_key(lasting_part).enumerate() {
        order[rank] = position;
    }
    order
}

/// What lld calls a backend's object, such as `dir/app.lto.main.o`.
pub fn object_name(module: &LinkedModule, output: &Path) -> OsText {
    let identifier = Path::new(OsStr::from_bytes(&module.identifier));
    let stem = if module.member.is_some() { identifier.file_name() } else { identifier.file_stem() };
    let parts = [output.file_name(), Some(".lto.".as_ref()), stem, Some(".o".as_ref())];
    identifier.with_file_name(parts.into_iter().flatten().collect::<std::ffi::OsString>()).into()
}

/// Positions in link order, sorted by place on the link line. That moves less often than link order does.
fn by_place(resolver: &Resolver) -> impl Iterator<Item = usize> {
    let bitcode = resolver.selected().filter(|file| file.kind == FileKind::Bitcode);
    let places = bitcode.map(|file| (file.input, file.member.as_ref().map(|member| member.header_offset)));
    places.enumerate().sorted_by_key(|&(_, place)| place).map(|(rank, _)| rank)
}

/// clang calls a temporary object `main-1a2b3c.o`.
fn without_random_part(path: &[u8]) -> Vec<u8> {
    match path.strip_suffix(b".o").and_then(<[u8]>::split_last_chunk::<6>) {
        Some((stem @ [.., b'-'], random)) if random.iter().all(u8::is_ascii_hexdigit) => stem.to_vec(),
        _ => path.to_vec(),
    }
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}
