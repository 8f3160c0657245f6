//! A blob is a value with fixed-width integers, then a checksum.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use bincode::config::{self, Config};
use lz4_flex::block;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;

/// SQLite's own limit for a blob. It keeps a wrong length from becoming a huge allocation.
const SIZE_LIMIT: usize = 1_000_000_000;
/// No byte of LZ4 stands for more.
const MOST_EXPANSION: usize = 255;

/// Anything that can be stored. It is encoded only once it reaches the writing thread.
pub trait Value: Send + Sync {
    fn encode(&self) -> Vec<u8>;
}

impl<T: Serialize + Send + Sync> Value for T {
    fn encode(&self) -> Vec<u8> {
        let mut blob =
            bincode::serde::encode_to_vec(self, configuration()).expect("stored types are plain data");
        blob.extend(xxh3_64(&blob).to_le_bytes());
        blob
    }
}

pub fn decode<T: DeserializeOwned>(blob: &[u8]) -> Result<T, Error> {
    let (bytes, checksum) = blob.split_last_chunk().ok_or(Error::Damaged)?;
    if xxh3_64(bytes) != u64::from_le_bytes(*checksum) {
        return Err(Error::Damaged);
    }
    match bincode::serde::decode_from_slice(bytes, configuration()) {
        Ok((value, length)) if length == bytes.len() => Ok(value),
        _ => Err(Error::Damaged),
    }
}

/// Extracts are mostly names and paths, which repeat.
pub fn compress(blob: &[u8]) -> Vec<u8> {
    block::compress_prepend_size(blob)
}

pub fn decode_compressed<T: DeserializeOwned>(compressed: &[u8]) -> Result<T, Error> {
    let largest = SIZE_LIMIT.min(compressed.len().saturating_mul(MOST_EXPANSION));
    let sized = block::uncompressed_size(compressed).ok().filter(|&(size, _)| size <= largest);
    decode(&sized.and_then(|(size, rest)| block::decompress(rest, size).ok()).ok_or(Error::Damaged)?)
}

pub fn join_list(items: &[OsString]) -> Vec<u8> {
    items.iter().flat_map(|item| item.as_bytes().iter().copied().chain([0])).collect()
}

pub fn split_list(list: &[u8]) -> Vec<OsString> {
    list.split_inclusive(|&byte| byte == 0)
        .map(|item| OsStr::from_bytes(&item[..item.len() - 1]).into())
        .collect()
}

fn configuration() -> impl Config {
    config::standard().with_fixed_int_encoding().with_limit::<SIZE_LIMIT>()
}
