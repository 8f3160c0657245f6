use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, bail};
use bstr::ByteSlice;
use rayon::prelude::*;
use thindb_link::{FileKind, LinkedModule, Resolver};

use super::{ambiguous, module_name, similarity, unknown};

/// Fewer modules are not worth another thread.
const MATCH_GRAIN: usize = 1024;

/// From the closest to the loosest. Only the closest kind of match counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    SameFile,
    Whole,
    LastComponents,
    Suffix,
}

/// The position in link order of the module that `query` names: by its object, its archive member, its source
/// file, or the end of one of those. A relative path may also start at `directory`.
pub fn find_module(resolver: &Resolver, directory: &Path, query: &str) -> Result<usize> {
    let modules = resolver.modules();
    let as_path = directory.join(query).canonicalize().ok();
    let file_name = Path::new(query).file_name().unwrap_or_default();
    let is_that_file = |module: &LinkedModule, wanted: &Path| {
        let source = Path::new(OsStr::from_bytes(&module.module().source_name));
        let object =
            module.member.as_ref().is_none_or(|member| member.data.is_none()).then_some(&*module.path);
        // The first test is the cheap one.
        let is_same = |path: &Path| {
            path.as_os_str().as_bytes().ends_with(file_name.as_bytes())
                && path.file_name() == Some(file_name)
                && resolver.command().directory().join(path).canonicalize().is_ok_and(|path| path == wanted)
        };
        object.into_iter().chain([source]).any(is_same)
    };
    let closeness = |module: &LinkedModule| match as_path.as_ref().is_some_and(|it| is_that_file(module, it))
    {
        true => Some(Match::SameFile),
        false => labels(module).filter_map(|label| compare(&label, query)).min(),
    };
    let matches: Vec<Option<Match>> = modules.par_iter().with_min_len(MATCH_GRAIN).map(closeness).collect();
    let Some(&best) = matches.iter().flatten().min() else { return not_found(resolver, query) };
    match (0..modules.len()).filter(|&rank| matches[rank] == Some(best)).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        ref several => Err(ambiguous("module", query, several.iter().map(|&rank| describe(&modules[rank])))),
    }
}

fn labels(module: &LinkedModule) -> impl Iterator<Item = Cow<'_, [u8]>> {
    let member = module
        .key
        .member
        .iter()
        .flat_map(|name| [[&module.key.path, &b"("[..], name, b")"].concat().into(), name[..].into()]);
    let source = &module.module().source_name;
    // rustc names a unit after its crate, as in `app.1f2e3d4c-cgu.0`.
    let rust_crate =
        source.split_once_str(".").filter(|_| source.contains_str("-cgu.")).map(|(name, _)| name.into());
    [module.identifier[..].into(), source.as_bytes().into()].into_iter().chain(member).chain(rust_crate)
}

fn compare(label: &[u8], query: &str) -> Option<Match> {
    let query = query.strip_prefix("./").unwrap_or(query);
    Some(match label.to_str_lossy().as_bytes().strip_suffix(query.as_bytes())? {
        [] | b"./" => Match::Whole,
        [.., b'/'] => Match::LastComponents,
        _ => Match::Suffix,
    })
}

fn describe(module: &LinkedModule) -> String {
    format!("{}, from {}", module_name(module), module.module().source_name)
}

fn not_found(resolver: &Resolver, query: &str) -> Result<usize> {
    let is_it = |label: &[u8]| compare(label, query).is_some_and(|found| found != Match::Suffix);
    let mut native = resolver.selected().filter(|file| file.kind != FileKind::Bitcode);
    if native.any(|file| is_it(file.member.as_ref().map_or(&file.given, |member| &member.name))) {
        bail!("{query} is native code, which takes no part in ThinLTO; compile it with -flto=thin -O2");
    }
    let member = format!("{query} at ");
    if resolver.unextracted().iter().any(|identifier| is_it(identifier) || identifier.contains_str(&member)) {
        bail!("{query} is not in the link, because nothing needs it from its library");
    }
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let scored = resolver.modules().iter().flat_map(labels).map(|label| {
        let label = label.to_str_lossy().into_owned();
        (similarity(&file_name(&label), &file_name(query)), label)
    });
    Err(unknown("module", query, scored.collect()))
}
