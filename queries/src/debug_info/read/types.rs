//! Collects a module's classes, unions and enumerations.

use std::sync::Arc;

use thindb_bitcode::metadata::{CompositeType, Metadata, MetadataId, Node, tag};
use thindb_bitcode::{Container, Error};

use super::layout::{elements, layout};
use super::names::{QualifiedName, check_nesting, is_program_wide, plain_name};
use super::{Paths, text};
use crate::debug_info::summary::{Coverage, Key, ModuleTypes, TypeRecord};

impl ModuleTypes {
    #[tracing::instrument(name = "read_debug_types", level = "debug", skip_all)]
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut metadata = Metadata::read(&Container::parse(bytes)?)?;
        let coverage = coverage(&metadata);
        if coverage == Coverage::None {
            return Ok(Self::default());
        }
        let mut types = Vec::new();
        let mut paths = Paths::default();
        let mut lists_methods = false;
        for function in std::iter::once(None).chain((0..metadata.functions().len()).map(Some)) {
            let ids = match function {
                None => metadata.module_ids(),
                Some(function) => metadata.enter_function(function)?,
            };
            let owner = function.map(|function| Key::of(metadata.functions()[function].name));
            for id in ids.map(MetadataId) {
                let Some(class) = metadata.composite_type(id) else { continue };
                check_nesting(&metadata, id)?;
                lists_methods =
                    lists_methods || elements(&metadata, &class).any(|it| matches!(it, Node::Subprogram(_)));
                types.extend(record(&metadata, id, &class, &mut paths).map(|record| (record, owner)));
            }
        }
        if !lists_methods {
            let layouts = types.iter_mut().filter_map(|(record, _)| record.layout.as_mut());
            layouts.for_each(|layout| layout.virtual_methods = None);
        }
        Ok(Self {
            coverage,
            types: types.into_iter().map(|(record, owner)| (Arc::new(record), owner)).collect(),
        })
    }
}

pub fn coverage(metadata: &Metadata<'_>) -> Coverage {
    let of_unit = |&id| match metadata.node(id) {
        Node::CompileUnit { has_types: true } => Coverage::Types,
        Node::CompileUnit { has_types: false } => Coverage::LineTables,
        _ => Coverage::None,
    };
    metadata.named().iter().map(of_unit).max().unwrap_or_default()
}

fn record<'a>(
    metadata: &Metadata<'a>,
    id: MetadataId,
    class: &CompositeType<'a>,
    paths: &mut Paths<'a>,
) -> Option<TypeRecord> {
    if class.identifier.is_empty() && (class.name.is_empty() || class.tag == tag::ARRAY_TYPE) {
        return None;
    }
    let identifier = text(class.identifier);
    let name = QualifiedName::of(metadata, id);
    let (key, obeys_odr) = match &*identifier {
        "" => (Key::of(&name.text), name.is_plain && may_have_key_function(metadata, class)),
        identifier => {
            let key = plain_name(identifier).map_or_else(|| Key::of(identifier), Key::of);
            (key, is_program_wide(class.identifier))
        }
    };
    let is_definition = class.is_definition();
    (is_definition || obeys_odr || !identifier.is_empty()).then(|| TypeRecord {
        key,
        name: name.refined_by(&identifier).into(),
        identifier,
        tag: class.tag,
        position: paths.position(metadata.file(class.file), class.line),
        is_definition,
        bits: class.bits,
        obeys_odr,
        layout: (is_definition && obeys_odr).then(|| Box::new(layout(metadata, class))),
    })
}

/// The only types of the whole program that clang gives no identifier. The name is no proof: a type that is
/// local to a static function can lose its scope, and C's types have none.
fn may_have_key_function(metadata: &Metadata<'_>, class: &CompositeType<'_>) -> bool {
    if !class.is_definition() {
        return class.bits != 0 && class.tag != tag::ENUMERATION_TYPE;
    }
    class.vtable_holder.is_some()
        && !elements(metadata, class).any(|it| matches!(it, Node::Subprogram(method) if method.is_local))
}
