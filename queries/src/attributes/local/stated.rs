//! From attribute lists to the facts that they state.

use thindb_bitcode::ir::{Attribute, AttributeKind as Kind, AttributeList, AttributeSet, AttributeValue};

use super::{Stated, Traits};
use crate::attributes::facts::{
    Access, ByteRanges, Captures, Effects, Facts, Handling, Known, Memory, Pointer, Promises,
};

/// What is stated about later parameters is passed over, so that a position cannot size an allocation.
const PARAMETER_LIMIT: usize = 256;

pub fn stated(list: &AttributeList) -> Stated {
    let positions = list.parameters.iter().map(|&(position, _)| position as usize + 1);
    let count = positions.filter(|&count| count <= PARAMETER_LIMIT).max().unwrap_or(0);
    let sets = || (0..count).map(|position| list.parameter(position));
    let with =
        |kind| list.parameters.iter().filter(move |(_, set)| set.has(kind)).map(|&(position, _)| position);

    let mut traits = flags(
        &list.function,
        [
            (Kind::MUST_PROGRESS, Traits::MUST_PROGRESS),
            (Kind::CONVERGENT, Traits::CONVERGENT),
            (Kind::NO_CALLBACK, Traits::NO_CALLBACK),
        ],
    );
    traits.set(Traits::WRITABLE_PARAMETER, with(Kind::WRITABLE).next().is_some());
    let names_family = |it: &Attribute| matches!(it, Attribute::Text { key, .. } if key == "alloc-family");
    traits.set(Traits::ALLOCATOR, list.function.iter().any(names_family));
    Stated {
        facts: Facts {
            effects: effects(&list.function),
            result: known(&list.result),
            parameters: sets().map(|set| set.map_or(Pointer::ANY, pointer)).collect(),
        },
        traits,
        arguments: sets().map(|set| set.map_or(Known::Anything, known)).collect(),
        by_value: with(Kind::BY_VAL).collect(),
    }
}

fn flags<F: FromIterator<F>, const N: usize>(set: &AttributeSet, table: [(Kind, F); N]) -> F {
    table.into_iter().filter(|&(kind, _)| set.has(kind)).map(|(_, flag)| flag).collect()
}

fn effects(set: &AttributeSet) -> Effects {
    let memory = match set.get(Kind::MEMORY) {
        Some(&AttributeValue::Integer(word)) => Memory::from_record(word),
        _ => Memory::everywhere(access(set)),
    };
    let table = [
        (Kind::NO_FREE, Promises::NOFREE),
        (Kind::NO_RECURSE, Promises::NORECURSE),
        (Kind::NO_SYNC, Promises::NOSYNC),
        (Kind::NO_UNWIND, Promises::NOUNWIND),
        (Kind::WILL_RETURN, Promises::WILLRETURN),
    ];
    Effects { memory, promises: flags(set, table) }
}

fn access(set: &AttributeSet) -> Access {
    let ruled_out = [
        (Kind::READ_NONE, Access::all()),
        (Kind::READ_ONLY, Access::WRITE),
        (Kind::WRITE_ONLY, Access::READ),
    ];
    Access::all() - flags(set, ruled_out)
}

fn pointer(set: &AttributeSet) -> Pointer {
    let captures = match set.get(Kind::CAPTURES) {
        Some(&AttributeValue::Integer(word)) => Captures::from_bits_retain(word as u8),
        _ if set.has(Kind::NO_CAPTURE) => Captures::empty(),
        _ => Captures::all(),
    };
    let initializes = match set.get(Kind::INITIALIZES) {
        Some(AttributeValue::Ranges { bounds, .. }) => ByteRanges::new(bounds.iter().copied()),
        _ => ByteRanges::EMPTY,
    };
    Pointer { handling: Handling { access: access(set), captures }, initializes }
}

fn known(set: &AttributeSet) -> Known {
    match set.get(Kind::RANGE) {
        Some(AttributeValue::Ranges { bits, bounds }) if bounds.len() == 1 => {
            Known::between(*bits, bounds[0].0 as u64, bounds[0].1.wrapping_sub(1) as u64)
        }
        _ if set.has(Kind::NON_NULL) => Known::NonNull,
        _ => Known::Anything,
    }
}
