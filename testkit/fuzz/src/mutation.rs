//! Changes to inputs. Bitcode is not aligned to bytes, so most changes to its bytes make a whole block unreadable.

use fastrand::Rng;

use crate::records::{self, Fields, Item};

const EXTREMES: [u64; 8] =
    [0xff, 0xffff, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 1 << 32, u64::MAX >> 1, u64::MAX];

/// Edits records in `blocks`, and leaves the stream well formed. `None` asks for a change of bytes instead, as it
/// does now and then to reach abbreviations and the metadata index.
pub fn mutate_records(bytes: &[u8], blocks: &[u32], rng: &mut Rng) -> Option<Vec<u8>> {
    if blocks.is_empty() || rng.u8(..8) == 0 {
        return None;
    }
    let mut items = records::read(bytes)?;
    for _ in 0..rng.usize(1..=2) {
        let block = *rng.choice(blocks)?;
        let is_inside = |&position: &usize| matches!(&items[position], Item::Record(it) if it.block == block);
        let positions: Vec<usize> = (0..items.len()).filter(is_inside).collect();
        let Some((&position, &other)) = rng.choice(&positions).zip(rng.choice(&positions)) else { continue };
        match (rng.u8(..20), items[other].clone(), &mut items[position]) {
            (0, ..) => _ = items.remove(position),
            (1, donor, _) => items.insert(position, donor),
            (2, donor, item) => *item = donor,
            (3, ..) => items.swap(position, other),
            (4, ..) => copy_block(&mut items, position, rng),
            (_, Item::Record(donor), Item::Record(fields)) => edit(fields, &donor, rng),
            _ => {}
        }
    }
    Some(records::write(&items))
}

pub fn mutate_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let Some((position, other)) = rng.choice(0..bytes.len()).zip(rng.choice(0..bytes.len())) else { return };
    let room = (bytes.len() - position.max(other)).min(8);
    let length = rng.usize(1..=room);
    match rng.u8(..8) {
        0 => _ = bytes.drain(position..position + length),
        1 => bytes.copy_within(other..other + length, position),
        2 | 3 => bytes[position..][..length].copy_from_slice(&number(0, rng).to_le_bytes()[..length]),
        _ => bytes[position] ^= 1 << rng.u8(..8),
    }
}

/// Repeats the innermost block that starts before `position` at any other place.
fn copy_block(items: &mut Vec<Item>, position: usize, rng: &mut Rng) {
    let start = items[..position].iter().rposition(|item| matches!(item, Item::Enter(_))).unwrap_or(0);
    let records = items[start + 1..].iter().take_while(|item| matches!(item, Item::Record(_)));
    let copy: Vec<Item> = [&items[start]].into_iter().chain(records).cloned().chain([Item::End]).collect();
    let place = rng.usize(..items.len());
    items.splice(place..place, copy);
}

fn edit(fields: &mut Fields, donor: &Fields, rng: &mut Rng) {
    let Fields { code, operands, blob, .. } = fields;
    if let Some(word) = rng.choice(blob.as_chunks_mut().0).filter(|_| operands.is_empty() || rng.bool()) {
        *word = (number(u32::from_le_bytes(*word).into(), rng) as u32).to_le_bytes();
        return;
    }
    match (rng.u8(..16), rng.choice(0..operands.len())) {
        (0, _) => *code = rng.u32(..70),
        (1, _) => *code = donor.code,
        (2, _) | (_, None) => operands.insert(rng.usize(..=operands.len()), number(0, rng)),
        (3, Some(position)) => operands.truncate(position),
        (4, Some(position)) => _ = operands.remove(position),
        (5..=7, Some(position)) => operands[position] = donor.operands.get(position).copied().unwrap_or(0),
        (_, Some(position)) => operands[position] = number(operands[position], rng),
    }
}

fn number(old: u64, rng: &mut Rng) -> u64 {
    match rng.u8(..8) {
        0 => EXTREMES[rng.usize(..EXTREMES.len())],
        1 => old ^ 1 << rng.u8(..64),
        2 => old ^ 1 << rng.u8(..12),
        3 => rng.u64(..4),
        4 => rng.u64(..256),
        _ => old.wrapping_add_signed(rng.i64(-4..=4)),
    }
}
