use std::cmp::Reverse;

use anyhow::{Result, bail};
use bstr::ByteSlice;
use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::Guid;
use thindb_link::{LinkedModule, demangle};
use thindb_queries::Decisions;

use super::{
    LEAST_SIMILARITY, MOST_CANDIDATES, ambiguous, module_name, readable, similarity, spelling, unknown,
};
use crate::subject::Subject;

/// One module's use of a name.
#[derive(Clone, Copy)]
struct Mention<'a> {
    guid: Guid,
    name: &'a [u8],
    module: &'a LinkedModule,
    is_definition: bool,
}

/// The symbol that `query` names: by its linker name, its demangled name with parts left out, or its GUID.
/// `FILE:NAME` picks among the statics of several files.
pub fn find_symbol(subject: &Subject<'_>, query: &str) -> Result<Guid> {
    let query = query.trim();
    if let Some(guid) = subject.decisions.as_ref().ok().and_then(|decisions| find_quickly(decisions, query)) {
        return Ok(guid);
    }
    let modules: Vec<&LinkedModule> = subject.resolver.modules().iter().collect();
    let mut found = search(&modules, query);
    if let Some((file, name)) =
        query.split_once(':').filter(|(_, name)| found.is_empty() && !name.starts_with(':'))
    {
        let is_that_file = |module: &&LinkedModule| {
            module.module().source_name.ends_with_str(file) || module.identifier.ends_with_str(file)
        };
        found = search(&modules.iter().copied().filter(is_that_file).collect::<Vec<_>>(), name);
    }
    keep_used_variant(&modules, &mut found);
    match found[..] {
        [only] => Ok(only.guid),
        [] => match subject.resolver.defined_in(query.as_bytes()) {
            Some(file) => bail!(
                "{query} is defined in {file}, which is native code, and no bitcode refers to it; \
                 only code compiled with -flto=thin takes part in ThinLTO"
            ),
            None => Err(unknown("symbol", query, similar(&modules, query))),
        },
        _ => Err(ambiguous("symbol", query, found.iter().map(describe))),
    }
}

/// A GUID, or a linker name with one definition, needs no search.
fn find_quickly(decisions: &Decisions, query: &str) -> Option<Guid> {
    if let Ok(guid) = query.parse().map(Guid) {
        return Some(guid).filter(|&guid| decisions.is_mentioned(guid));
    }
    let global = Guid::of(query.as_bytes());
    let defined =
        decisions.locals_named(global).chain((!decisions.copies(global).is_empty()).then_some(global));
    defined.unique().exactly_one().ok()
}

/// A constructor or destructor has several variants with one spelling. The one that most modules call is meant,
/// or else `C2` or `D2`, which holds the code.
fn keep_used_variant(modules: &[&LinkedModule], found: &mut Vec<Mention<'_>>) {
    let is_variant = |mention: &Mention<'_>| Guid::of(mention.name) == mention.guid;
    if found.len() > 1 && found.iter().all(is_variant) && found.iter().map(|it| demangle(it.name)).all_equal()
    {
        let user_count = |variant: &Mention<'_>| {
            let summaries = modules.iter().map(|module| &module.module().summary);
            summaries
                .filter(|summary| summary.guids[summary.definitions.len()..].contains(&variant.guid))
                .count()
        };
        found.sort_by_cached_key(|variant| (Reverse(user_count(variant)), Reverse(variant.name)));
        found.truncate(1);
    }
}

/// One mention for each symbol that matches best. Definitions beat names that are only referred to.
fn search<'a>(modules: &[&'a LinkedModule], query: &str) -> Vec<Mention<'a>> {
    // A promoted local, as a debugger or `nm` shows it.
    let linker_name = query.split_once(".llvm.").map_or(query, |(local, _)| local);
    let guid = query.parse().map(Guid).ok();
    let key_word = spelling::key_word(linker_name);
    let finder = bstr::Finder::new(&key_word);
    let closeness = |mention: &Mention<'_>| {
        if Some(mention.guid) == guid
            || mention.name == query.as_bytes()
            || mention.name == linker_name.as_bytes()
        {
            return Some(None);
        }
        finder.find(mention.name)?;
        spelling::compare(&demangle(mention.name)?, query).map(Some)
    };
    let may_match =
        |module: &&&LinkedModule| guid.is_some() || finder.find(&module.module().symbols.strings).is_some();
    let rank = |mention| Some(((closeness(&mention)?, !mention.is_definition), mention));
    let mut ranked: Vec<_> =
        modules.par_iter().filter(may_match).flat_map_iter(|it| mentions(it).filter_map(rank)).collect();
    let best = ranked.iter().map(|&(rank, _)| rank).min();
    ranked.retain(|&(rank, _)| Some(rank) == best);
    ranked.into_iter().map(|(_, mention)| mention).unique_by(|mention| mention.guid).collect()
}

fn mentions(linked: &LinkedModule) -> impl Iterator<Item = Mention<'_>> {
    let module = linked.module();
    module.summary.guids.iter().enumerate().map(move |(slot, &guid)| Mention {
        guid,
        name: module.name(slot).unwrap_or_default(),
        module: linked,
        is_definition: slot < module.summary.definitions.len(),
    })
}

fn describe(mention: &Mention<'_>) -> String {
    let name = readable(Some(mention.name), mention.guid);
    let linker_name =
        if name.as_bytes() == mention.name { String::new() } else { format!("{}, ", mention.name.as_bstr()) };
    format!("{name} in {} ({linker_name}GUID {})", module_name(mention.module), mention.guid)
}

/// Compares with the words inside mangled names, which is much quicker than demangling them.
fn similar<'a>(modules: &[&'a LinkedModule], query: &str) -> Vec<(f64, String)> {
    let key_word = spelling::key_word(query);
    let score = |mention: Mention<'a>| {
        let name = mention.name.to_str().ok().filter(|_| mention.is_definition)?;
        let best =
            identifiers(name).map(|word| similarity(word, &key_word)).fold(similarity(name, query), f64::max);
        (best >= LEAST_SIMILARITY).then_some((best, mention))
    };
    let scored: Vec<_> =
        modules.par_iter().flat_map_iter(|module| mentions(module).filter_map(score)).collect();
    let closest = scored.into_iter().sorted_by(|left, right| right.0.total_cmp(&left.0));
    let closest = closest.unique_by(|(_, mention)| mention.guid).take(MOST_CANDIDATES);
    closest.map(|(score, mention)| (score, readable(Some(mention.name), mention.guid))).collect()
}

/// C++ and Rust both write an identifier after its length.
fn identifiers(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = if name.starts_with('_') { name } else { "" };
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|character: char| !character.is_ascii_digit());
        let (length, after) = rest.split_at(rest.find(|character: char| !character.is_ascii_digit())?);
        let (identifier, later) = after.split_at_checked(length.parse().ok()?).unwrap_or(("", after));
        rest = later;
        Some(identifier)
    })
}
