//! The first thing in which two copies of a type break the one-definition rule.

use itertools::{EitherOrBoth, Itertools};
use thindb_bitcode::metadata::tag;

use crate::debug_info::summary::{Field, Layout, Spelling, TypeRecord, VirtualMethod};

/// Reads as "`subject` is `values[0]` in one copy and `values[1]` in the other".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub subject: String,
    pub values: [String; 2],
}

pub fn difference(copies: [&TypeRecord; 2]) -> Option<Difference> {
    let size = || stated("the size", copies.map(|copy| Some(copy.bits).filter(|&bits| bits != 0)), amount);
    match copies.map(|copy| copy.layout.as_deref()) {
        [Some(left), Some(right)] => {
            stated("the kind", copies.map(|copy| Some(kind(copy.tag))), str::to_owned)
                .or_else(|| {
                    if is_library(copies[0]) { in_storage([left, right]) } else { in_contents([left, right]) }
                })
                .or_else(size)
                .or_else(|| in_properties([left, right]))
        }
        _ => size(),
    }
}

fn is_library(copy: &TypeRecord) -> bool {
    // The name of a local type may start with its function's return type.
    let outermost = copy.identifier.trim_start_matches("_ZTS").trim_start_matches(['N', 'Z', 'K']);
    ["S", "9__gnu_cxx"].iter().any(|namespace| outermost.starts_with(namespace))
        || copy.name.starts_with("std::")
}

/// The standard library renames things from one language standard to the next, and keeps only the layout. C++20
/// gives `memory_order` new enumerators, for instance, and `move_iterator` an empty base.
fn in_storage(layouts: [&Layout; 2]) -> Option<Difference> {
    let same_place = |left: &Field, right: &Field| (left.offset, left.bits) == (right.offset, right.bits);
    in_list("member", layouts.map(|layout| &layout.members[..]), same_place, field)
}

fn in_contents(layouts: [&Layout; 2]) -> Option<Difference> {
    let same_method = |left: &VirtualMethod, right: &VirtualMethod| {
        (left.slot, &left.name) == (right.slot, &right.name) && same_type(&left.signature, &right.signature)
    };
    let methods = || {
        let lists = [layouts[0].virtual_methods.as_deref()?, layouts[1].virtual_methods.as_deref()?];
        in_list("virtual method", lists, same_method, |method, other| {
            let signature =
                (method.name == other.name).then(|| format!(" of type `{}`", method.signature.text));
            format!("`{}`{} in slot {}", method.name, signature.unwrap_or_default(), method.slot)
        })
    };
    let enumerator = |(name, value): &(Box<str>, i128), _: &_| format!("`{name} = {value}`");
    in_list("base", layouts.map(|layout| &layout.bases[..]), same_field, field)
        .or_else(|| in_list("member", layouts.map(|layout| &layout.members[..]), same_field, field))
        .or_else(methods)
        .or_else(|| in_list("enumerator", layouts.map(|it| &it.enumerators[..]), PartialEq::eq, enumerator))
        .or_else(|| {
            let types = [layouts[0].underlying.as_ref()?, layouts[1].underlying.as_ref()?];
            (!same_type(types[0], types[1])).then(|| Difference {
                subject: "the underlying type".to_owned(),
                values: types.map(|it| format!("`{}`", it.text)),
            })
        })
}

fn in_properties(layouts: [&Layout; 2]) -> Option<Difference> {
    let passing = |by_value| if by_value { "passed by value" } else { "passed by reference" }.to_owned();
    stated("the alignment", layouts.map(|layout| layout.alignment.map(u64::from)), amount)
        .or_else(|| stated("the type", layouts.map(|layout| layout.is_passed_by_value), passing))
}

/// Only what both copies state can differ.
fn stated<T: PartialEq>(
    subject: &str,
    values: [Option<T>; 2],
    show: impl Fn(T) -> String,
) -> Option<Difference> {
    let [Some(left), Some(right)] = values else { return None };
    (left != right).then(|| Difference { subject: subject.to_owned(), values: [left, right].map(show) })
}

/// `show` also gets the item's counterpart, so that it can leave out what is equal.
fn in_list<T>(
    subject: &str,
    [left, right]: [&[T]; 2],
    same: impl Fn(&T, &T) -> bool,
    show: impl Fn(&T, &T) -> String,
) -> Option<Difference> {
    left.iter().zip_longest(right).enumerate().find_map(|(position, pair)| {
        let values = match pair {
            EitherOrBoth::Both(left, right) if same(left, right) => return None,
            EitherOrBoth::Both(left, right) => [show(left, right), show(right, left)],
            EitherOrBoth::Left(left) => [show(left, left), "missing".to_owned()],
            EitherOrBoth::Right(right) => ["missing".to_owned(), show(right, right)],
        };
        Some(Difference { subject: format!("{subject} {}", position + 1), values })
    })
}

fn same_field(left: &Field, right: &Field) -> bool {
    (&left.name, left.offset, left.bits, left.is_virtual)
        == (&right.name, right.offset, right.bits, right.is_virtual)
        && left.alignment.zip(right.alignment).is_none_or(|(left, right)| left == right)
        && same_type(&left.spelling, &right.spelling)
}

/// Classes are compared by name alone, so that a conflict inside one is reported once, for that class.
fn same_type(left: &Spelling, right: &Spelling) -> bool {
    left.shape == right.shape
        && left.classes.iter().zip(&right.classes).all(|(left, right)| {
            match (left.identifier, right.identifier) {
                (Some(left), Some(right)) => left == right,
                _ => left.name == right.name,
            }
        })
}

fn field(field: &Field, other: &Field) -> String {
    let prefix = if field.is_virtual { "virtual " } else { "" };
    let width = if field.is_bit_field { format!(" : {}", field.bits) } else { String::new() };
    let mut text =
        format!("`{}{width}`", format!("{prefix}{} {}", field.spelling.text, field.name).trim_end());
    // A virtual base's offset is a position in the vtable.
    if field.offset != other.offset && field.is_virtual == other.is_virtual {
        text += &format!(" at an offset of {}", amount(field.offset));
    }
    if field.bits != other.bits && field.spelling.text == other.spelling.text && !field.is_bit_field {
        text += &format!(" of {}", amount(field.bits));
    }
    if let Some(alignment) = field.alignment.filter(|_| field.alignment != other.alignment) {
        text += &format!(" aligned to {}", amount(alignment.into()));
    }
    text
}

fn kind(tag: u16) -> &'static str {
    match tag {
        tag::UNION_TYPE => "union",
        tag::ENUMERATION_TYPE => "enum",
        _ => "struct or class",
    }
}

pub fn amount(bits: u64) -> String {
    let (count, unit) = if bits.is_multiple_of(8) { (bits / 8, "byte") } else { (bits, "bit") };
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
