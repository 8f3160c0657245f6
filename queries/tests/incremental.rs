//! An edit gives what a cold link gives, and re-runs only the queries that it has to.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use salsa::EventKind;
use thindb_link::{CommandLine, DiskFiles, LinkedModule, Resolver, ThinLinkSettings};
use thindb_queries::{Decisions, Life, ThinLink, Update};
use thindb_testkit::{Project, RandomLink};

fn resolve(project: &Project, arguments: &[impl AsRef<str>]) -> Option<Resolver> {
    let arguments: Vec<OsString> = arguments.iter().map(|argument| argument.as_ref().into()).collect();
    Resolver::new(Arc::new(CommandLine::parse(&arguments, project.path()).unwrap()), &mut DiskFiles).ok()
}

/// A link that is edited, beside a log of the import queries that salsa executes.
struct Observed {
    project: Project,
    objects: Vec<String>,
    resolver: Resolver,
    thin_link: ThinLink,
    executed: Arc<Mutex<BTreeSet<salsa::Id>>>,
    /// Salsa's id for each object.
    ids: Vec<salsa::Id>,
}

impl Observed {
    /// `main` calls `top`, which calls `middle`, which calls `leaf`. `main` also calls `far`, which is too large
    /// to import and calls `aside`. Nothing calls `unused`, which calls `spare`.
    fn new() -> Self {
        let project = Project::new();
        project.sketch("main", &[("main", 5, &["top", "far"])]);
        project.sketch("top", &[("top", 5, &["middle"])]);
        project.sketch("middle", &[("middle", 5, &["leaf"]), ("extra", 5, &[])]);
        project.sketch("leaf", &[("leaf", 5, &[])]);
        project.sketch("far", &[("far", 500, &["aside"])]);
        project.sketch("aside", &[("aside", 5, &[])]);
        project.sketch("unused", &[("unused", 5, &["spare"])]);
        project.sketch("spare", &[("spare", 5, &[])]);
        let objects = ["main", "top", "middle", "leaf", "far", "aside", "unused", "spare"];
        let objects: Vec<String> = objects.iter().map(|name| format!("{name}.o")).collect();
        let resolver = resolve(&project, &[&["--entry=main".to_owned()], &objects[..]].concat()).unwrap();

        let executed = Arc::new(Mutex::new(BTreeSet::new()));
        let log = executed.clone();
        let mut thin_link = ThinLink::with_event_log(ThinLinkSettings::default(), move |event| {
            if let EventKind::WillExecute { database_key } = event.kind
                && format!("{database_key:?}").starts_with("imports(")
            {
                log.lock().unwrap().insert(database_key.key_index());
            }
        });
        thin_link.update(resolver.modules());
        // Inputs are created in link order, and a cold link runs the query of each.
        let ids: Vec<_> = std::mem::take(&mut *executed.lock().unwrap()).into_iter().collect();
        assert_eq!(ids.len(), objects.len());
        Self { project, objects, resolver, thin_link, executed, ids }
    }

    /// The objects whose import queries run once `object` has changed.
    fn rerun_after(&mut self, object: &str) -> Vec<&str> {
        self.resolver.update(&[self.project.path().join(object)], &mut DiskFiles).unwrap();
        self.thin_link.update(self.resolver.modules());
        let executed = std::mem::take(&mut *self.executed.lock().unwrap());
        let ran = self.objects.iter().zip(&self.ids).filter(|(_, id)| executed.contains(id));
        ran.map(|(object, _)| object.as_str()).collect()
    }
}

#[test]
fn an_edit_that_leaves_the_summary_alone_runs_no_import_query() {
    let mut link = Observed::new();
    let text = String::from_utf8(link.project.read("leaf.ll")).unwrap();
    link.project.write("leaf.ll", text.replace("seq_cst", "acquire"));
    let before = link.project.read("leaf.o");
    link.project.compile(thindb_testkit::Producer::Clang22, "leaf.ll", "-O0 -flto=thin");
    assert_ne!(link.project.read("leaf.o"), before);
    assert_eq!(link.rerun_after("leaf.o"), [""; 0]);
}

#[test]
fn a_new_size_reruns_the_modules_that_read_the_function() {
    let mut link = Observed::new();
    link.project.sketch("leaf", &[("leaf", 60, &[])]);
    assert_eq!(link.rerun_after("leaf.o"), ["main.o", "top.o", "middle.o", "leaf.o"]);
    link.project.sketch("aside", &[("aside", 60, &[])]);
    assert_eq!(link.rerun_after("aside.o"), ["far.o", "aside.o"]);
}

#[test]
fn an_edit_to_a_function_that_nobody_reads_reruns_only_its_module() {
    let mut link = Observed::new();
    link.project.sketch("middle", &[("middle", 5, &["leaf"]), ("extra", 9, &[]), ("added", 5, &[])]);
    assert_eq!(link.rerun_after("middle.o"), ["middle.o"]);
}

#[test]
fn a_new_call_reruns_the_modules_that_come_to_life() {
    let mut link = Observed::new();
    link.project.sketch("far", &[("far", 500, &["aside", "unused"])]);
    assert_eq!(link.rerun_after("far.o"), ["far.o", "unused.o", "spare.o"]);
}

/// By identifier: the index file, and each definition's chain from a root.
type Snapshot = BTreeMap<Vec<u8>, (Vec<u8>, Vec<Vec<u64>>)>;

fn snapshot(decisions: &Decisions) -> Snapshot {
    let chain = |place| match decisions.life(decisions.guid(place)) {
        Life::Live { chain, .. } => chain.into_iter().map(|step| decisions.guid(step).0).collect(),
        Life::Dead | Life::Unexamined => Vec::new(),
    };
    let describe = |module| {
        let (index, chains) =
            (decisions.index(module).encode(), decisions.definitions(module).map(chain).collect());
        (decisions.linked(module).identifier.to_vec(), (index, chains))
    };
    decisions.thin_modules().map(describe).collect()
}

/// Takes `warm` to `modules`, and checks it against a cold link.
fn check_step(warm: &mut ThinLink, modules: &[LinkedModule], before: &mut Snapshot, context: &str) {
    let Update { stale_indexes, .. } = warm.update(modules);
    let mut cold = ThinLink::new(warm.decisions().settings().clone());
    cold.update(modules);
    let (warm, after) = (warm.decisions(), snapshot(cold.decisions()));
    assert_eq!(warm.unmodelled(), cold.decisions().unmodelled(), "{context}");
    assert!(snapshot(warm) == after, "{context}: the decisions differ from a cold link's");
    for module in warm.thin_modules().filter(|module| !stale_indexes.contains(module)) {
        let identifier = &*warm.linked(module).identifier;
        let is_unchanged = before.get(identifier).map(|(index, _)| index) == Some(&after[identifier].0);
        assert!(is_unchanged, "{context}: an index changed without being reported");
    }
    *before = after;
}

fn restarted(link: &ThinLink, modules: &[LinkedModule]) -> ThinLink {
    let decisions = link.decisions();
    let saved =
        decisions.modules().iter().map(|&module| (module, decisions.imports(module).clone())).collect();
    ThinLink::restore(decisions.settings().clone(), modules, saved)
}

/// Compiling is the slow part, so each version of a link is built once and then visited many times.
#[test]
fn jumping_between_versions_of_a_random_link_equals_a_cold_link() {
    for seed in thindb_testkit::seeds(0..10) {
        let (project, mut link) = (Project::new(), RandomLink::new(seed));
        let mut versions = Vec::new();
        for _ in 0..12 {
            versions.extend(resolve(&project, &link.build(&project).arguments));
            link.edit();
        }
        assert!(!versions.is_empty(), "seed {seed}");
        let (mut rng, mut before) = (Rng::with_seed(seed), Snapshot::new());
        let mut warm = ThinLink::new(versions[0].command().settings().clone());
        let mut version = 0;
        for step in 0..100 {
            let modules = versions[version].modules();
            check_step(&mut warm, modules, &mut before, &format!("seed {seed}, step {step}"));
            if rng.usize(..8) == 0 {
                warm = restarted(&warm, modules);
            }
            let neighbour = rng.usize(version.saturating_sub(1)..versions.len().min(version + 2));
            version = if rng.usize(..4) == 0 { rng.usize(..versions.len()) } else { neighbour };
        }
    }
}

/// Sparse calls make long chains and cycles that hang by one edge, which is what liveness repair has to get right.
#[test]
fn rewiring_a_sparse_call_graph_equals_a_cold_link() {
    const MODULES: usize = 8;
    const FUNCTIONS: usize = 30;
    const VERSIONS: usize = 4;
    let (project, mut rng) = (Project::new(), Rng::with_seed(1));
    let name = |module: usize, function: usize| format!("f{module}_{function}");
    let callees = |rng: &mut Rng| -> Vec<String> {
        (0..[0, 1, 1, 2, 3][rng.usize(..5)])
            .map(|_| name(rng.usize(..MODULES), rng.usize(..FUNCTIONS)))
            .collect()
    };
    let mut objects = Vec::new();
    for module in 0..MODULES {
        let mut functions: Vec<_> =
            (0..FUNCTIONS).map(|it| (name(module, it), rng.usize(4..90), callees(&mut rng))).collect();
        for _ in 0..VERSIONS {
            for _ in 0..2 {
                let function = &mut functions[rng.usize(..FUNCTIONS)];
                (function.1, function.2) = (rng.usize(4..90), callees(&mut rng));
            }
            let calls: Vec<Vec<&str>> =
                functions.iter().map(|it| it.2.iter().map(String::as_str).collect()).collect();
            let sketches: Vec<_> =
                functions.iter().zip(&calls).map(|(it, calls)| (it.0.as_str(), it.1, &calls[..])).collect();
            project.sketch(&format!("m{module}"), &sketches);
            objects.push(project.read(format!("m{module}.o")));
        }
    }
    let roots = (0..4).map(|function| format!("--undefined={}", name(0, function)));
    let arguments: Vec<String> = roots.chain((0..MODULES).map(|module| format!("m{module}.o"))).collect();
    let mut resolver = resolve(&project, &arguments).unwrap();
    let (mut warm, mut before) = (ThinLink::new(ThinLinkSettings::default()), Snapshot::new());
    let mut live_counts = BTreeSet::new();
    for step in 0..300 {
        check_step(&mut warm, resolver.modules(), &mut before, &format!("step {step}"));
        live_counts
            .insert(before.values().flat_map(|(_, chains)| chains).filter(|chain| !chain.is_empty()).count());
        let object = rng.usize(..objects.len());
        let file = format!("m{}.o", object / VERSIONS);
        project.write(&file, &objects[object]);
        resolver.update(&[project.path().join(file)], &mut DiskFiles).unwrap();
    }
    assert!(live_counts.len() > 10, "the edits hardly change liveness: {live_counts:?}");
}

/// rustc renames symbols with each build.
#[test]
fn symbols_that_are_gone_do_not_pile_up() {
    const FUNCTIONS: usize = 400;
    let project = Project::new();
    let (mut warm, mut before) = (ThinLink::new(ThinLinkSettings::default()), Snapshot::new());
    let mut counts = Vec::new();
    for build in 0..12 {
        let names: Vec<String> = (0..FUNCTIONS).map(|function| format!("f{build}_{function}")).collect();
        let functions: Vec<_> = names.iter().map(|name| (name.as_str(), 5, &[][..])).collect();
        project.sketch("library", &functions);
        project.sketch("main", &[("main", 5, &[&names[0], &names[1]])]);
        let resolver = resolve(&project, &["--entry=main", "main.o", "library.o"]).unwrap();
        check_step(&mut warm, resolver.modules(), &mut before, &format!("build {build}"));
        counts.push(warm.remembered_symbols());
    }
    assert!(counts.iter().all(|&count| count < 6 * FUNCTIONS), "{counts:?}");
}
