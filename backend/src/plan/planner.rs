//! Keys each backend, and describes those that have to run.

use std::cmp::Reverse;
use std::ffi::OsStr;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;

use thindb_bitcode::{FunctionFlags, Guid};
use thindb_link::Resolver;
use thindb_queries::{Decisions, ModuleId};
use tracing::instrument;

use super::recipe::Recipe;
use super::thin::Backends;
use super::{
    FinalLink, Identity, Job, KeyParts, Object, Plan, Scan, Shelf, SideOutput, Source, Work, final_link,
    merged, naming,
};
use crate::stamp::Stamp;
use crate::{Bytes, Cache, Failure, Fingerprint, Observed, Observer, OsText, Toolchain, elf};

#[derive(Default)]
pub struct Planner {
    backends: Backends,
    observer: Observer,
}

pub struct Request<'a> {
    pub resolver: &'a Resolver,
    pub decisions: &'a Decisions,
    /// In link order.
    pub scans: &'a [Arc<Scan>],
    /// Where an input is kept if it vanishes.
    pub kept_path: &'a (dyn Fn(&Path) -> PathBuf + Sync),
    /// Every input, in the version that the decisions follow from.
    pub input_stamps: &'a (dyn Fn() -> Vec<(OsText, Option<Stamp>)> + Sync),
    pub toolchain: &'a Toolchain,
    /// Backends get the modules as they are, and promoted locals get lld's suffixes, which change with every edit.
    pub uses_lld_suffixes: bool,
    /// In link order. Empty unless propagated attributes are applied.
    pub gained_flags: &'a [Vec<(Guid, FunctionFlags)>],
    pub cache: &'a Cache,
    /// The folder of the runner that will get the plan.
    pub scratch: &'a Path,
    /// The plan must name no output, and have no other effect.
    pub is_rehearsal: bool,
}

/// A plan, with what its keys were made from.
pub struct Keyed {
    pub plan: Plan,
    /// For each of [`Plan::objects`].
    pub parts: Vec<(Identity, KeyParts)>,
    /// The files that matter besides the link's inputs.
    pub observed: Vec<Observed>,
}

/// One object's share of a plan.
pub(super) struct Planned {
    pub identity: Identity,
    pub parts: KeyParts,
    pub object: Object,
    /// With its estimated cost. `None` if the object is in the cache.
    pub work: Option<(u64, Work)>,
    pub reads: Vec<(OsText, Option<Stamp>)>,
}

/// What all the modules' plans draw on. The lists are in link order.
pub(super) struct Context<'a> {
    pub request: &'a Request<'a>,
    pub recipe: Recipe<'a>,
    pub identities: Vec<Identity>,
    pub import_order: Vec<usize>,
    assembly_files: Vec<Vec<Observed>>,
    pub recipe_files: Vec<Observed>,
}

impl Planner {
    /// Call this for each module whose index may have changed.
    pub fn forget(&mut self, module: ModuleId) {
        self.backends.forget(module);
    }

    #[instrument(level = "debug", skip_all)]
    pub fn plan(&mut self, request: &Request<'_>, shelf: &dyn Shelf) -> Result<Keyed, Failure> {
        let &Request { resolver, decisions, .. } = request;
        let command = resolver.command();
        let context = self.context(request)?;
        let merged =
            decisions.modules().iter().copied().filter(|&module| !decisions.is_thin(module)).collect_vec();
        let (mut planned, mut link) = if command.index_output().is_some() {
            let path =
                command.value("lto-obj-path").map(|path| command.directory().join(OsStr::from_bytes(path)));
            (Vec::new(), FinalLink { merged_object: path.map(Into::into), ..FinalLink::default() })
        } else if command.flag("lto-obj-path") {
            return Err(Failure::Unsupported("only lld saves its objects under --lto-obj-path".into()));
        } else if let Some(pattern) = resolver.file_pattern() {
            // The final link reads archive members and the backends' objects under other paths.
            return Err(Failure::Unsupported(format!(
                "a script picks files by their whole path, as in {pattern}"
            )));
        } else {
            (self.backends.plan(&context, shelf)?, final_link::plan(request))
        };
        if !merged.is_empty() || link.merged_object.is_some() {
            planned.insert(0, context.plan_merged(&merged)?);
        } else {
            let unused = context.recipe.side_outputs(0).into_iter();
            link.empty_files
                .extend(unused.filter(|(kind, _)| *kind == SideOutput::Remarks).map(|(_, path)| path));
        }

        let (mut objects, mut parts, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
        for (position, one) in planned.into_iter().enumerate() {
            jobs.extend(
                one.work.map(|(cost, work)| (cost, Job { object: position, work, reads: one.reads })),
            );
            objects.push(one.object);
            parts.push((one.identity, one.parts));
        }
        jobs.sort_by_key(|&(cost, _)| Reverse(cost));
        let (jobs, bitcode) = gather_bitcode(jobs.into_iter().map(|(_, job)| job).collect(), request);

        let named = final_link::FILE_OPTIONS.iter().filter_map(|option| command.value(option));
        let named =
            named.map(|path| self.observer.observe(&command.directory().join(OsStr::from_bytes(path))));
        let observed =
            named.chain(context.recipe_files).chain(context.assembly_files.into_iter().flatten()).collect();
        let plan = Plan {
            directory: command.directory().into(),
            objects,
            jobs,
            bitcode,
            link,
            has_fatal_warnings: command.flag("fatal-warnings"),
            writes_side_outputs: !request.is_rehearsal,
            hides_warnings: command.flag("no-warnings"),
        };
        Ok(Keyed { plan, parts, observed })
    }

    fn context<'a>(&mut self, request: &'a Request<'a>) -> Result<Context<'a>, Failure> {
        let (resolver, observer) = (request.resolver, &mut self.observer);
        let recipe = Recipe::new(resolver.command(), &request.toolchain.clang)?;
        let assembly_files =
            request.scans.iter().map(|scan| scan.files(resolver.command().directory(), observer));
        Ok(Context {
            request,
            assembly_files: assembly_files.collect::<Result<_, _>>()?,
            recipe_files: recipe.files.iter().map(|path| observer.observe(path)).collect(),
            recipe,
            identities: naming::identities(resolver),
            import_order: naming::import_order(resolver),
        })
    }
}

impl Context<'_> {
    fn plan_merged(&self, modules: &[ModuleId]) -> Result<Planned, Failure> {
        let Request { decisions, resolver, cache, toolchain, input_stamps, .. } = *self.request;
        let command = resolver.command();
        self.triple(decisions.modules()[0])?;
        if self.recipe.partitions > 1 {
            return Err(Failure::Unsupported("only lld splits full LTO into partitions".into()));
        }
        let (options, decided) = (merged::options(command), merged::decisions(decisions, modules));
        let parts = self.parts(toolchain.lld.build, options, modules, decided);
        let work = (!cache.contains(parts.key()))
            .then(|| (u64::MAX, Work::Merged { arguments: merged::arguments(command) }));
        let mut reads = if work.is_some() { input_stamps() } else { Vec::new() };
        reads.extend(self.files(modules).into_iter().map(|file| (file.path.clone(), file.stamp)));
        let object = Object {
            key: parts.key(),
            backend_key: parts.key(),
            module: "the full-LTO module".into(),
            name: command.output().with_added_extension("lto.o").into(),
            side_outputs: self.recipe.side_outputs(0),
        };
        Ok(Planned { identity: Identity::MERGED, parts, object, work, reads })
    }

    /// With the modules as the compiler wrote them.
    pub fn parts(
        &self,
        compiler: Fingerprint,
        options: Fingerprint,
        modules: &[ModuleId],
        index: Fingerprint,
    ) -> KeyParts {
        let decisions = self.request.decisions;
        let source = |&id: &ModuleId| Source {
            module: self.identities[decisions.rank(id)],
            contents: decisions.linked(id).unit.digest.into(),
        };
        let files = self.files(modules).into_iter().map(|file| (file.path.clone(), file.contents)).collect();
        KeyParts {
            compiler,
            options,
            sources: modules.iter().map(source).collect(),
            own: 0,
            lines: Fingerprint::default(),
            files,
            index,
            entries: Arc::default(),
        }
    }

    pub fn triple(&self, module: ModuleId) -> Result<&str, Failure> {
        let triple = &self.request.decisions.linked(module).module().triple;
        let unsupported = || Failure::Unsupported(format!("thindb runs no backends for {triple}"));
        elf::architecture(triple).map(|_| &**triple).ok_or_else(unsupported)
    }

    pub fn files(&self, modules: &[ModuleId]) -> Vec<&Observed> {
        let assembly = modules.iter().flat_map(|&id| &self.assembly_files[self.request.decisions.rank(id)]);
        self.recipe_files.iter().chain(assembly).collect()
    }
}

/// Turns the jobs' inputs from positions in link order into positions in the list of just those modules.
fn gather_bitcode(mut jobs: Vec<Job>, request: &Request<'_>) -> (Vec<Job>, Vec<Bytes>) {
    let (mut bitcode, mut positions) = (Vec::new(), HashMap::new());
    for job in &mut jobs {
        let Work::Thin { inputs, .. } = &mut job.work else { continue };
        for input in inputs {
            let module = &request.resolver.modules()[*input];
            *input = *positions.entry(*input).or_insert_with(|| {
                bitcode.push(Bytes::of_module(module, (request.kept_path)(&module.path)));
                bitcode.len() - 1
            });
        }
    }
    (jobs, bitcode)
}
