//! Keys each backend, and describes those that have to run. After an edit it encodes only the indexes that changed.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use hashbrown::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use thindb_bitcode::{Flags, FunctionFlags, Guid, ModuleHash};
use thindb_link::Resolver;
use thindb_queries::{Decisions, ModuleId};
use tracing::instrument;

use super::index::{self, Frame};
use super::recipe::Recipe;
use super::{
    Entry, FinalLink, Identity, Job, KeyParts, Object, Plan, Scan, SideOutput, Source, Work, files,
    final_link, merged, naming,
};
use crate::stamp::Stamp;
use crate::{Bytes, Cache, Failure, Fingerprint, Observed, Observer, OsText, Toolchain, elf};

#[derive(Default)]
pub struct Planner {
    indexes: HashMap<ModuleId, Arc<KnownIndex>>,
    observer: Observer,
}

struct KnownIndex {
    frame: Frame,
    fingerprint: Fingerprint,
    entries: Arc<[Entry]>,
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
    /// Promoted locals get lld's suffixes, which change with every edit.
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
struct Planned {
    identity: Identity,
    parts: KeyParts,
    object: Object,
    /// With its estimated cost. `None` if the object is in the cache.
    work: Option<(u64, Work)>,
    reads: Vec<(OsText, Option<Stamp>)>,
}

/// What all the modules' plans draw on. The lists are in link order.
struct Context<'a> {
    request: &'a Request<'a>,
    recipe: Recipe<'a>,
    identities: Vec<Identity>,
    import_order: Vec<usize>,
    assembly_files: Vec<Vec<Observed>>,
    recipe_files: Vec<Observed>,
}

impl Planner {
    /// Call this for each module whose index may have changed.
    pub fn forget(&mut self, module: ModuleId) {
        self.indexes.remove(&module);
    }

    #[instrument(level = "debug", skip_all)]
    pub fn plan(&mut self, request: &Request<'_>) -> Result<Keyed, Failure> {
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
            (self.plan_thin_modules(&context)?, final_link::plan(request))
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

    fn plan_thin_modules(&mut self, context: &Context<'_>) -> Result<Vec<Planned>, Failure> {
        let decisions = context.request.decisions;
        let modules = decisions.thin_modules().collect_vec();
        let plan = |(position, module): (usize, &ModuleId)| {
            context.plan_thin(*module, context.recipe.partitions + position, self.indexes.get(module))
        };
        let planned: Vec<_> = modules.par_iter().enumerate().map(plan).collect::<Result<_, _>>()?;
        let (planned, indexes): (Vec<_>, Vec<_>) = planned.into_iter().unzip();
        self.indexes = modules.into_iter().zip(indexes).collect();
        Ok(planned)
    }
}

impl Context<'_> {
    /// `task` is lld's number for the module.
    fn plan_thin(
        &self,
        module: ModuleId,
        task: usize,
        known: Option<&Arc<KnownIndex>>,
    ) -> Result<(Planned, Arc<KnownIndex>), Failure> {
        let Request { decisions, resolver, cache, scratch, .. } = *self.request;
        let linked = decisions.linked(module);
        let triple = self.triple(module)?;
        let frame = self.frame(module);
        let modules = frame.modules.iter().map(|&(id, _)| id).collect_vec();
        let encode = |frame: &Frame| frame.encode(decisions, module, |id| self.hash(id));
        // A devirtualised call may name a local of any module, under that module's suffix.
        let stands_alone = !index::copies_may_disagree(decisions)
            && modules.iter().all(|&id| decisions.linked(id).module().summary.type_uses.is_empty());
        let (index, bytes) = match known.filter(|known| stands_alone && known.frame == frame) {
            Some(known) => (known.clone(), None),
            None => {
                let index::Encoded { bytes, entries } = encode(&frame);
                (
                    Arc::new(KnownIndex { frame, fingerprint: Fingerprint::of_bytes(&bytes), entries }),
                    Some(bytes),
                )
            }
        };

        let own = modules.iter().position(|&id| id == module).expect("a module is in its own index");
        let files = self.files(&modules);
        let steps = |own| self.recipe.steps(triple, own, task, files.len() > self.recipe_files.len());
        let common = self.parts(self.recipe.compiler, Fingerprint::of(steps(0)), &modules, index.fingerprint);
        let parts = KeyParts { own, entries: index.entries.clone(), ..common };
        let key = parts.key();
        let mut work = None;
        if !cache.contains(key) {
            fs::write(
                files::planned_index(scratch, key),
                bytes.unwrap_or_else(|| encode(&index.frame).bytes),
            )?;
            let inputs = modules.iter().map(|&id| decisions.rank(id)).collect();
            work = Some((self.cost(module), Work::Thin { inputs, steps: steps(own) }));
        }
        let object = Object {
            key,
            module: linked.identifier.to_str_lossy().into_owned(),
            name: naming::object_name(linked, resolver.command().output()),
            side_outputs: self.recipe.side_outputs(task),
        };
        let reads = files.into_iter().map(|file| (file.path.clone(), file.stamp)).collect();
        Ok((Planned { identity: self.identities[decisions.rank(module)], parts, object, work, reads }, index))
    }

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
            module: "the full-LTO module".into(),
            name: command.output().with_added_extension("lto.o").into(),
            side_outputs: self.recipe.side_outputs(0),
        };
        Ok(Planned { identity: Identity::MERGED, parts, object, work, reads })
    }

    fn parts(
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
            files,
            index,
            entries: Arc::default(),
        }
    }

    fn frame(&self, module: ModuleId) -> Frame {
        let decisions = self.request.decisions;
        let modules = decisions.imports(module).by_source().map(|run| run[0].source).chain([module]);
        let modules = modules.sorted_unstable_by_key(|&id| self.import_order[decisions.rank(id)]);
        Frame {
            modules: modules.map(|id| (id, self.hash(id))).collect(),
            local_declarations: index::local_declarations(decisions, module),
            needs_block_count: self.request.scans[decisions.rank(module)].has_sample_profile,
            gained_flags: self.request.gained_flags.get(decisions.rank(module)).cloned().unwrap_or_default(),
        }
    }

    fn hash(&self, module: ModuleId) -> ModuleHash {
        let decisions = self.request.decisions;
        match self.request.uses_lld_suffixes {
            true => decisions.linked(module).module().hash,
            false => self.identities[decisions.rank(module)].as_hash(),
        }
    }

    fn triple(&self, module: ModuleId) -> Result<&str, Failure> {
        let triple = &self.request.decisions.linked(module).module().triple;
        let unsupported = || Failure::Unsupported(format!("thindb runs no backends for {triple}"));
        elf::architecture(triple).map(|_| &**triple).ok_or_else(unsupported)
    }

    fn files(&self, modules: &[ModuleId]) -> Vec<&Observed> {
        let assembly = modules.iter().flat_map(|&id| &self.assembly_files[self.request.decisions.rank(id)]);
        self.recipe_files.iter().chain(assembly).collect()
    }

    /// The instructions that the backend starts from.
    fn cost(&self, module: ModuleId) -> u64 {
        let decisions = self.request.decisions;
        let own = decisions
            .definitions(module)
            .filter(|&place| decisions.outcome(place).flags.contains(Flags::LIVE));
        let imported =
            decisions.imports(module).all().iter().filter_map(|it| decisions.place(it.source, it.guid));
        own.chain(imported).map(|place| u64::from(decisions.base(place).instructions)).sum()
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
