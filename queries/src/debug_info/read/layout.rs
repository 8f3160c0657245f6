//! Picks from a definition what the one-definition rule fixes.

use thindb_bitcode::metadata::{CompositeType, DerivedType, Metadata, Node, flags, tag};

use super::spelling::spell;
use super::text;
use crate::debug_info::summary::{Field, Layout, VirtualMethod};

pub fn layout(metadata: &Metadata<'_>, class: &CompositeType<'_>) -> Layout {
    let passing = class.flags & (flags::PASS_BY_VALUE | flags::PASS_BY_REFERENCE);
    let mut layout = Layout {
        alignment: stated(class.alignment),
        is_passed_by_value: stated(passing).map(|passing| passing == flags::PASS_BY_VALUE),
        underlying: class.base.map(|base| spell(metadata, Some(base))),
        ..Layout::default()
    };
    let mut virtual_methods = Vec::new();
    for element in elements(metadata, class) {
        match element {
            Node::DerivedType(base) if base.tag == tag::INHERITANCE => {
                layout.bases.push(field(metadata, &base))
            }
            Node::DerivedType(member)
                if member.tag == tag::MEMBER && member.flags & flags::STATIC_MEMBER == 0 =>
            {
                layout.members.push(field(metadata, &member));
            }
            Node::Subprogram(method) if method.is_virtual && method.flags & flags::ARTIFICIAL == 0 => {
                let signature = spell(metadata, method.signature);
                virtual_methods.push(VirtualMethod {
                    slot: method.virtual_slot,
                    name: text(method.name),
                    signature,
                });
            }
            Node::Enumerator(enumerator) => {
                layout.enumerators.push((text(enumerator.name), enumerator.value))
            }
            _ => {}
        }
    }
    virtual_methods.sort();
    Layout { virtual_methods: Some(virtual_methods), ..layout }
}

pub fn elements<'a>(metadata: &Metadata<'a>, class: &CompositeType<'_>) -> impl Iterator<Item = Node<'a>> {
    metadata.tuple(class.elements).flatten().map(|element| metadata.node(element))
}

fn field(metadata: &Metadata<'_>, member: &DerivedType<'_>) -> Field {
    Field {
        name: text(member.name),
        spelling: spell(metadata, member.base),
        offset: member.offset,
        bits: member.bits,
        alignment: stated(member.alignment),
        is_bit_field: member.flags & flags::BIT_FIELD != 0,
        is_virtual: member.flags & flags::VIRTUAL != 0,
    }
}

fn stated(value: u32) -> Option<u32> {
    (value != 0).then_some(value)
}
