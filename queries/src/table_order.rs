//! LLVM starts its import walk from a module's functions in the bucket order of a `DenseMap`, and that order
//! changes what is imported. This is a model of the map.

use thindb_bitcode::Guid;

const FIRST_BUCKET_COUNT: usize = 64;
const EMPTY: u32 = u32::MAX;

/// The positions in `guids`, in the order of a map that was filled with them front to back.
pub fn table_order(guids: &[Guid]) -> impl Iterator<Item = usize> + use<> {
    let mut buckets = vec![EMPTY; FIRST_BUCKET_COUNT];
    for position in 0..guids.len() {
        if (position + 1) * 4 >= buckets.len() * 3 {
            let grown = vec![EMPTY; buckets.len() * 2];
            for moved in std::mem::replace(&mut buckets, grown).into_iter().filter(|&entry| entry != EMPTY) {
                insert(&mut buckets, guids[moved as usize], moved);
            }
        }
        insert(&mut buckets, guids[position], position as u32);
    }
    buckets.into_iter().filter(|&entry| entry != EMPTY).map(|entry| entry as usize)
}

fn insert(buckets: &mut [u32], guid: Guid, entry: u32) {
    let product = guid.0.wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mask = buckets.len() - 1;
    let mut bucket = (product ^ product >> 31) as usize & mask;
    for step in 1.. {
        if buckets[bucket] == EMPTY {
            break;
        }
        bucket = (bucket + step) & mask;
    }
    buckets[bucket] = entry;
}
