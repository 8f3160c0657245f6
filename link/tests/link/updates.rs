//! An update equals a fresh start, and does little work.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use thindb_link::{DiskFiles, Files, InputFile, LinkError, LinkedModule, Resolver};
use thindb_testkit::{LinkCommand, Project};

use crate::fixture::{object, project};
use crate::oracle::{line, parse, resolve};
use crate::random::{ARCHIVES, Crowd, rounds};

/// Notes every path that is asked about.
#[derive(Default)]
struct Spy(Vec<PathBuf>);

impl Files for Spy {
    fn load(&mut self, paths: &[PathBuf]) -> Vec<Result<Arc<InputFile>, LinkError>> {
        self.0.extend_from_slice(paths);
        DiskFiles.load(paths)
    }

    fn exists(&mut self, path: &Path) -> bool {
        self.0.push(path.into());
        DiskFiles.exists(path)
    }

    fn read(&mut self, path: &Path) -> Result<Arc<[u8]>, LinkError> {
        self.0.push(path.into());
        DiskFiles.read(path)
    }
}

/// Returns the resolver, unless the link has become invalid.
#[track_caller]
fn update(mut resolver: Resolver, link: &LinkCommand, changed: &[&str]) -> Option<Resolver> {
    let changed: Vec<_> = changed.iter().map(|file| link.directory.join(file)).collect();
    let context = format!("{} after {changed:?}", link.arguments.join(" "));
    let before = resolver.modules().to_vec();
    let updated = resolver.update(&changed, &mut DiskFiles).map(|()| resolver);
    compare_with_fresh(updated, link, &before, &context)
}

#[track_caller]
fn compare_with_fresh(
    updated: Result<Resolver, LinkError>,
    link: &LinkCommand,
    before: &[LinkedModule],
    context: &str,
) -> Option<Resolver> {
    let fresh = resolve(link);
    assert_eq!(updated.is_ok(), fresh.is_ok(), "{context}");
    let (resolver, fresh) = (updated.ok()?, fresh.ok()?);
    assert!(resolver.modules() == fresh.modules(), "{context}");
    assert!(resolver.selected().eq(fresh.selected()), "{context}");
    assert_eq!(resolver.unextracted(), fresh.unextracted(), "{context}");
    for new in resolver.modules() {
        let Some(old) = before.iter().find(|old| old.key == new.key) else { continue };
        assert_eq!(Arc::ptr_eq(&old.unit, &new.unit), old.unit == new.unit, "{context}");
        assert_eq!(
            Arc::ptr_eq(&old.resolutions, &new.resolutions),
            old.resolutions == new.resolutions,
            "{context}"
        );
        assert_eq!(
            Arc::ptr_eq(&old.identifier, &new.identifier),
            old.identifier == new.identifier,
            "{context}"
        );
    }
    Some(resolver)
}

#[test]
fn random_edits() {
    for seed in 0..rounds() {
        let mut rng = Rng::with_seed(seed);
        let mut crowd = Crowd::new(&mut rng);
        let links: Vec<_> = (0..20).map(|_| crowd.link(&mut rng)).collect();
        let mut resolvers: Vec<_> = links.iter().map(|link| resolve(link).ok()).collect();
        for _ in 0..30 {
            let changed: Vec<_> =
                (0..rng.choice([1, 1, 1, 3]).unwrap()).flat_map(|_| edit(&mut crowd, &mut rng)).collect();
            let changed: Vec<_> = changed.iter().map(String::as_str).collect();
            for (link, resolver) in links.iter().zip(&mut resolvers) {
                *resolver =
                    resolver.take().map_or_else(|| resolve(link).ok(), |it| update(it, link, &changed));
            }
        }
    }
}

#[test]
fn random_changes_of_command() {
    for seed in 0..rounds() {
        let mut rng = Rng::with_seed(seed);
        let mut crowd = Crowd::new(&mut rng);
        let mut resolver = None;
        for step in 0..200 {
            if step % 20 == 0 {
                edit(&mut crowd, &mut rng);
            }
            let link = crowd.link(&mut rng);
            let Some(earlier) = resolver.take() else {
                resolver = resolve(&link).ok();
                continue;
            };
            let before = Resolver::modules(&earlier).to_vec();
            let changed = parse(&link).and_then(|line| earlier.with_command(Arc::new(line), &mut DiskFiles));
            resolver = compare_with_fresh(changed, &link, &before, &link.arguments.join(" "));
        }
    }
}

/// Returns the files that it rewrote.
fn edit(crowd: &mut Crowd, rng: &mut Rng) -> Vec<String> {
    let index = rng.usize(..crowd.files.len());
    let (file, symbols) = &mut crowd.files[index];
    let mut changed = vec![file.clone()];
    match rng.u32(..5) {
        0 => rng.shuffle(symbols),
        1 | 2 if symbols.len() > 2 => _ = symbols.remove(rng.usize(..symbols.len())),
        _ => crowd.add_symbol(rng, index),
    }
    crowd.build(index);
    for archive in ARCHIVES.iter().filter(|(_, members)| members.contains(&index)) {
        crowd.pack(archive);
        changed.push(archive.0.into());
    }
    changed
}

#[test]
fn only_a_change_of_extraction_replays_the_link() {
    let project = project(&[("main.o", "_start U:a U:b"), ("a.o", "a"), ("b.o", "b"), ("c.o", "c")]);
    let pack = |project: &Project| project.archive("lib.a", &["a.o", "b.o", "c.o"]);
    pack(&project);
    let link = line(&project, "lib.a main.o");
    let mut resolver = resolve(&link).unwrap();
    for (file, symbols, replays) in [
        ("main.o", "new _start U:a U:puts U:b", 1),
        ("a.o", "a_longer_name a U:new O:inline", 1),
        ("b.o", "b U:a U:a_longer_name O:inline u:c", 1),
        ("c.o", "c U:anything", 1),
        ("b.o", "b U:c", 2),
        ("main.o", "_start U:b U:a", 3),
    ] {
        object(&project, file, symbols);
        pack(&project);
        resolver = update(resolver, &link, &[file, "lib.a"]).unwrap();
        assert_eq!(resolver.replays(), replays, "after {file} became {symbols}");
    }
}

#[test]
fn scripts_and_searches_are_watched() {
    let project = project(&[("main.o", "api other U:f"), ("f.o", "f"), ("early/spare.so", "f")]);
    project.archive("libf.a", &["f.o"]);
    project.write("versions", "{ global: api; local: *; };");
    project.write("inputs", "INPUT(-lf)");
    let link = line(&project, "-shared main.o -Learly -L. inputs --version-script=versions");
    let mut resolver = resolve(&link).unwrap();

    project.write("versions", "{ global: other; local: *; };");
    let mut spy = Spy::default();
    resolver.update(&[project.path().join("versions")], &mut spy).unwrap();
    spy.0.dedup();
    assert_eq!(spy.0, [project.path().join("versions")]);
    resolver = update(resolver, &link, &[]).unwrap();

    fs::rename(project.path().join("early/spare.so"), project.path().join("early/libf.so")).unwrap();
    resolver = update(resolver, &link, &["early/libf.so"]).unwrap();
    assert_eq!(resolver.modules().len(), 1);

    project.write("inputs", "INPUT(f.o)");
    resolver = update(resolver, &link, &["inputs"]).unwrap();
    assert_eq!(resolver.modules().len(), 2);

    object(&project, "main.o", "api");
    assert!(update(resolver, &link, &["main.o"]).is_none(), "the version script needs `other`");
}
