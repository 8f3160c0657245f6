//! What an attribute means, from its text alone.

use std::collections::{BTreeMap, BTreeSet};

/// By what they are about, such as `parameter 0 captures`.
pub type Claims = BTreeMap<String, Claim>;

#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    Holds,
    /// Only these things may happen.
    Allows(BTreeSet<String>),
    Initializes(Vec<(i128, i128)>),
    /// `count` values from `first` on, modulo `modulus`.
    Range {
        modulus: i128,
        first: i128,
        count: i128,
    },
    /// No value is ever seen.
    Vacuous,
}

const LOCATIONS: [&str; 6] = ["argmem", "inaccessiblemem", "errnomem", "other", "target_mem0", "target_mem1"];

impl Claim {
    /// With its kind. `None` for an attribute that thindb does not propagate.
    pub fn parse(attribute: &str) -> Option<(&str, Claim)> {
        let (name, inside) =
            attribute.split_once('(').map_or((attribute, ""), |(name, rest)| (name, &rest[..rest.len() - 1]));
        let only =
            |access: &[&str]| ("access", Claim::Allows(access.iter().map(|&it| it.to_owned()).collect()));
        Some(match name {
            "nofree" | "norecurse" | "nosync" | "nounwind" | "willreturn" => (name, Claim::Holds),
            "nonnull" => ("value", Claim::Holds),
            "readnone" => only(&[]),
            "readonly" => only(&["read"]),
            "writeonly" => only(&["write"]),
            "memory" => (name, Claim::Allows(memory(inside))),
            "captures" => (name, Claim::Allows(captures(inside))),
            "initializes" => (
                name,
                Claim::Initializes(numbers(inside).as_chunks().0.iter().map(|&[a, b]| (a, b)).collect()),
            ),
            "range" => {
                let &[bits @ ..=64, first, end] = &numbers(inside)[..] else { return None };
                ("value", Claim::range(bits, first, end))
            }
            _ => return None,
        })
    }

    pub fn range(bits: i128, first: i128, end: i128) -> Claim {
        Claim::Range { modulus: 1 << bits, first, count: (end - first).rem_euclid(1 << bits) }
    }

    pub fn implies(&self, other: &Claim) -> bool {
        match (self, other) {
            (Claim::Vacuous, _) | (Claim::Holds, Claim::Holds) => true,
            (Claim::Allows(own), Claim::Allows(other)) => own.is_subset(other),
            (Claim::Initializes(own), Claim::Initializes(other)) => {
                other.iter().all(|inner| own.iter().any(|outer| outer.0 <= inner.0 && inner.1 <= outer.1))
            }
            (Claim::Range { modulus, first, count }, Claim::Range { first: start, count: room, .. }) => {
                (first - start).rem_euclid(*modulus) + count <= *room
            }
            _ => false,
        }
    }

    /// The weaker of two claims, if one implies the other.
    pub fn or(&self, other: &Claim) -> Option<Claim> {
        [(self, other), (other, self)]
            .into_iter()
            .find(|(strong, weak)| strong.implies(weak))
            .map(|it| it.1.clone())
    }
}

fn numbers(text: &str) -> Vec<i128> {
    text.split(|it: char| !it.is_ascii_digit() && it != '-').filter_map(|word| word.parse().ok()).collect()
}

fn memory(inside: &str) -> BTreeSet<String> {
    let entries: BTreeMap<_, _> =
        inside.split(", ").map(|it| it.split_once(": ").unwrap_or(("other", it))).collect();
    let mut allowed = BTreeSet::new();
    for location in LOCATIONS {
        let access = entries.get(location).or(entries.get("other")).unwrap_or(&"none");
        allowed.extend(
            ["read", "write"]
                .iter()
                .filter(|&kind| access.contains(kind))
                .map(|kind| format!("{kind} {location}")),
        );
    }
    allowed
}

fn captures(inside: &str) -> BTreeSet<String> {
    let (kept, returned) = inside.split_once("ret: ").unwrap_or((inside, inside));
    let mut allowed = BTreeSet::new();
    for (way, list) in [("kept", kept), ("returned", returned)] {
        for component in list.split(", ") {
            let parts: &[&str] = match component {
                "address" => &["address", "address_is_null"],
                "provenance" => &["provenance", "read_provenance"],
                "none" | "" => &[],
                _ => &[component],
            };
            allowed.extend(parts.iter().map(|part| format!("{way} {part}")));
        }
    }
    allowed
}
