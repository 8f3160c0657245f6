//! Stored values. The first byte picks the type, and the checksum is added here, so that damage gets past it.

use std::path::Path;

use thindb_backend::plan::{KeyParts, Slices};
use thindb_bitcode::rewrite::{Source, Survey};
use thindb_db::Value;
use thindb_db::codec::{compress, decode, decode_compressed};
use thindb_link::{Digest, InputFile, Unit};
use thindb_queries::Imports;
use thindb_queries::attributes::LocalFacts;
use thindb_queries::debug_info::{ModuleCode, ModuleTypes, Outline};
use xxhash_rust::xxh3::xxh3_64;

use super::bitcode::thin_link;
use crate::seeds;

const DECODERS: [fn(&[u8]) -> bool; 11] = [
    sealed::<Unit>,
    sealed::<InputFile<Digest>>,
    sealed::<Imports>,
    sealed::<LocalFacts>,
    sealed::<ModuleTypes>,
    sealed::<ModuleCode>,
    sealed::<Outline>,
    sealed::<Survey>,
    sealed::<Slices>,
    sealed::<KeyParts>,
    |compressed| decode_compressed::<Outline>(compressed).is_ok(),
];

pub fn run(input: &[u8]) -> bool {
    input.split_first().is_some_and(|(&kind, rest)| DECODERS[usize::from(kind) % DECODERS.len()](rest))
}

fn sealed<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> bool {
    decode::<T>(&[bytes, &xxh3_64(bytes).to_le_bytes()].concat()).is_ok()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let module = &seeds::debug_info()[0];
    let files = [module, &seeds::compile(22, "pointers.c", "")]
        .map(|bytes| InputFile::parse(Path::new("a.o"), bytes, &|_| None).unwrap());
    let link = thin_link(&seeds::code()[0]).unwrap();
    let outline = Outline::read(module).unwrap();
    let mut seeds: Vec<_> = files.iter().flat_map(InputFile::units).map(|unit| unsealed(0, unit)).collect();
    seeds.extend([
        unsealed(1, &files[0].try_map(|unit| Ok::<_, ()>(unit.digest)).unwrap()),
        unsealed(2, link.decisions().imports(link.decisions().modules()[0])),
        unsealed(3, &LocalFacts::read(module).unwrap()),
        unsealed(4, &ModuleTypes::read(module).unwrap()),
        unsealed(5, &ModuleCode::read(module).unwrap()),
        unsealed(6, &outline),
        unsealed(7, &Source::open(module).unwrap().survey().unwrap()),
        unsealed(8, &Slices::default()),
        [vec![10], compress(&outline.encode())].concat(),
    ]);
    seeds
}

fn unsealed(kind: u8, value: &impl Value) -> Vec<u8> {
    let blob = value.encode();
    [&[kind], &blob[..blob.len() - size_of::<u64>()]].concat()
}
