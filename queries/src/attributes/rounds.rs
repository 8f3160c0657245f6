//! Iterates over the members of a cycle until none changes.

use std::collections::BTreeSet;

/// Calls `revise` with each round and position, in order, but passes over a member if nothing that it reads has
/// changed. A fact may advance by only one member a round, so a long cycle would otherwise take quadratic time.
///
/// `reads` holds pairs of a member and one that reads it. `revise` returns whether the member has changed.
pub fn settle(count: usize, mut reads: Vec<(usize, usize)>, mut revise: impl FnMut(usize, usize) -> bool) {
    reads.sort_unstable();
    let (mut first_round, mut later) = ((0..count).map(|position| (0, position)), BTreeSet::new());
    while let Some((round, position)) = first_round.next().or_else(|| later.pop_first()) {
        if !revise(round, position) {
            continue;
        }
        let own = reads[reads.partition_point(|&(read, _)| read < position)..].iter();
        let readers = own.take_while(|&&(read, _)| read == position).map(|&(_, reader)| reader);
        let turns = readers.map(|reader| (round + usize::from(reader <= position), reader));
        later.extend(turns.filter(|&(round, _)| round > 0));
    }
}
