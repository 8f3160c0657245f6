//! The readers of bitcode. What they accept goes on to the code that trusts them.

use std::sync::Arc;

use thindb_bitcode::rewrite::{Marks, Selection, Source};
use thindb_bitcode::{Container, Module, index, ir};
use thindb_link::{Digest, ModuleKey};
use thindb_queries::ThinLink;
use thindb_queries::attributes::{Attributes, LocalFacts};
use thindb_queries::debug_info::{DebugMerge, ModuleCode, ModuleTypes, Outline};

use crate::files::Memory;
use crate::seeds::{self, PARTNER};
use crate::{positions, records};

/// A merge costs as much to set up as this many inputs cost to read.
const INPUTS_PER_MERGE: u128 = 64;

pub fn bitstream(input: &[u8]) -> bool {
    _ = (Container::parse(input), index::with_path_prefix(input, b"folder/"));
    let Some(items) = records::read(input) else { return false };
    let written = records::write(&items);
    // The writer's abbreviations may be longer than the reader allows.
    assert!(records::read(&written).is_none_or(|again| records::write(&again) == written));
    true
}

pub fn stream_seeds() -> Vec<Vec<u8>> {
    [seeds::code().split_off(2), indexes(&seeds::code()[0])].concat()
}

/// The input is a module or an index file.
pub fn summary(input: &[u8]) -> bool {
    if Module::parse(input).is_err() {
        return index::difference(input, &index::Index::skipped().encode()).is_ok();
    }
    for written in indexes(input) {
        index::difference(&written, &index::Index::skipped().encode()).expect("our own index is readable");
    }
    true
}

pub fn summary_seeds() -> Vec<Vec<u8>> {
    [seeds::code(), indexes(&seeds::code()[0])].concat()
}

pub fn thin_link(module: &[u8]) -> Option<ThinLink> {
    let line = "partner.o a.o -u choose -mllvm -disable-thinlto-funcattrs=false -mllvm -import-declaration";
    let resolver = Memory(&[("partner.o", &PARTNER), ("a.o", module)]).resolve(line)?;
    let mut link = ThinLink::new(resolver.command().settings().clone());
    link.update(resolver.modules());
    link.decisions().unmodelled().is_none().then_some(link)
}

fn indexes(module: &[u8]) -> Vec<Vec<u8>> {
    let Some(link) = thin_link(module) else { return Vec::new() };
    let decisions = link.decisions();
    for place in decisions.modules().iter().flat_map(|&module| decisions.definitions(module)) {
        let guid = decisions.guid(place);
        _ = (decisions.life(guid), decisions.why_not_imported(decisions.modules()[0], guid));
    }
    decisions.thin_modules().map(|module| decisions.index(module).encode()).collect()
}

pub fn metadata(input: &[u8]) -> bool {
    _ = (positions::count(input), Outline::read(input));
    let (Ok(types), Ok(code)) = (ModuleTypes::read(input), ModuleCode::read(input)) else { return false };
    if Digest::of(input).0.is_multiple_of(INPUTS_PER_MERGE) {
        merge(types, code);
    }
    true
}

fn merge(types: ModuleTypes, code: ModuleCode) {
    let keys = [0, 1].map(|occurrence| ModuleKey { path: b"a.o"[..].into(), member: None, occurrence });
    let mut merge = DebugMerge::default();
    merge.arrange(keys.iter().map(|key| (key, Digest(0))));
    merge.set_types([types, ModuleTypes::read(&PARTNER).unwrap()].map(Arc::new).into_iter().enumerate());
    merge.set_code([code, ModuleCode::read(&PARTNER).unwrap()].map(Arc::new).into_iter().enumerate());
    _ = (merge.conflicts(), merge.hazards(), merge.types().count());
    _ = (merge.groups().flat_map(|group| merge.copies(group)).count(), merge.carried(0, b"choose"));
}

pub fn bodies(input: &[u8]) -> bool {
    _ = (ir::assembly(input), rewrite(input));
    LocalFacts::read(input).map(|facts| propagate(input, Arc::new(facts))).is_ok()
}

fn rewrite(input: &[u8]) -> Result<(), thindb_bitcode::Error> {
    let source = Source::open(input)?;
    let mut marks = Marks::new(Some(1 << 8), true);
    _ = source.whole(&mut marks);
    let survey = source.survey()?;
    let mut ids: Vec<u32> = survey.items.iter().map(|item| item.value_id).collect();
    ids.sort_unstable();
    // One global that cannot be sliced spoils a selection, so there are several.
    for imports in ids.chunks(ids.len() / 4 + 1) {
        let namesakes = survey.namesakes(&survey);
        _ = source.slice(&Selection { imports: imports.to_vec(), shared: Vec::new(), namesakes }, &mut marks);
    }
    Ok(())
}

fn propagate(module: &[u8], facts: Arc<LocalFacts>) {
    let Some(resolver) = Memory(&[("a.o", module)]).resolve("a.o -u choose") else { return };
    let mut attributes = Attributes::default();
    let Ok(()) = attributes.update(resolver.modules(), |_| Ok::<_, std::convert::Infallible>(vec![facts]));
    _ = (attributes.totals(), attributes.gained_flags());
    let names: Vec<Vec<u8>> = attributes.definitions().iter().map(|(_, name)| name.to_vec()).collect();
    names.iter().for_each(|name| _ = attributes.report(0, name, true));
}
