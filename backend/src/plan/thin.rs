//! Keys the ThinLTO backends. After an edit it looks again only at those whose index or sources changed.

use std::sync::Arc;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use itertools::{Either, Itertools};
use rayon::prelude::*;
use thindb_bitcode::rewrite::{Marks, Selection};
use thindb_bitcode::{Flags, ModuleHash};
use thindb_link::Digest;
use thindb_queries::{ImportKind, ModuleId};

use super::contents::{Catalogue, Outline, Rewritable};
use super::index::{self, Frame};
use super::planner::{Context, Planned};
use super::{Entry, Form, KeyParts, Object, Origin, Request, Sheet, Shelf, Work, naming};
use crate::rebase::Truth;
use crate::{Bytes, Failure, Fingerprint};

/// What is kept from one plan to the next.
#[derive(Default)]
pub(super) struct Backends {
    known: HashMap<ModuleId, Arc<Known>>,
    catalogue: Catalogue,
    /// Those under which the known backends were keyed.
    settings: Settings,
    locality: Fingerprint,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Settings {
    keeps_originals: bool,
    needs_true_lines: bool,
    needs_whole_sources: bool,
}

/// One backend's inputs, before its slices are outlined.
struct Draft {
    frame: Frame,
    index: Fingerprint,
    entries: Arc<[Entry]>,
    /// For each module of the frame.
    forms: Vec<Form>,
}

struct Known {
    draft: Draft,
    /// For each module of the frame that is rewritten.
    outlines: Vec<Option<Arc<Outline>>>,
    lines: Fingerprint,
    /// `None` if the object needs no patch.
    truth: Option<Fingerprint>,
}

impl Backends {
    pub fn forget(&mut self, module: ModuleId) {
        self.known.remove(&module);
    }

    pub fn plan(&mut self, context: &Context<'_>, shelf: &dyn Shelf) -> Result<Vec<Planned>, Failure> {
        let Request { decisions, kept_path, uses_lld_suffixes, .. } = *context.request;
        let settings = Settings {
            keeps_originals: uses_lld_suffixes,
            needs_true_lines: context.recipe.needs_true_lines(),
            needs_whole_sources: context.recipe.needs_whole_sources(),
        };
        if std::mem::replace(&mut self.settings, settings) != settings {
            self.known.clear();
        }
        let locality = index::locality(decisions);
        let keyer = Keyer { context, settings, has_same_locality: locality == self.locality };
        let modules = decisions.thin_modules().collect_vec();
        let (same, drafts): (Vec<_>, Vec<_>) = modules.par_iter().partition_map(|&module| {
            keyer.look_up(module, self.known.get(&module)).map_either(|it| (module, it), |it| (module, it))
        });

        let mut wanted: HashMap<Digest, (Bytes, Vec<&Selection>)> = HashMap::new();
        for (_, Draft { frame, forms, .. }) in &drafts {
            for (&(source, _), form) in frame.modules.iter().zip(forms) {
                let (Form::Slice(selection), linked) = (form, decisions.linked(source)) else { continue };
                let bytes = || (Bytes::of_module(linked, kept_path(&linked.path)), Vec::new());
                wanted.entry(linked.unit.digest).or_insert_with(bytes).1.push(selection);
            }
        }
        self.catalogue.complete(wanted, shelf)?;
        let finish = |(module, draft)| (module, Arc::new(keyer.finish(draft, &self.catalogue)));
        let finished: Vec<_> = drafts.into_par_iter().map(finish).collect();
        (self.known, self.locality) = (same.into_iter().chain(finished).collect(), locality);
        let linked: HashSet<Digest> = modules.iter().map(|&it| decisions.linked(it).unit.digest).collect();
        self.catalogue.retain(|digest| linked.contains(digest));

        let plan = |(position, module): (usize, &ModuleId)| {
            keyer.plan(*module, context.recipe.partitions + position, &self.known[module])
        };
        modules.par_iter().enumerate().map(plan).collect()
    }
}

struct Keyer<'a> {
    context: &'a Context<'a>,
    settings: Settings,
    has_same_locality: bool,
}

impl Keyer<'_> {
    /// The known inputs if they still hold, and otherwise new ones.
    fn look_up(&self, module: ModuleId, known: Option<&Arc<Known>>) -> Either<Arc<Known>, Draft> {
        let decisions = self.context.request.decisions;
        let frame = self.frame(module, known.map(|known| &known.draft.frame));
        // A devirtualised call may name a local of any module, under that module's suffix.
        let stands_alone = !index::copies_may_disagree(decisions)
            && frame
                .modules
                .iter()
                .all(|&(id, _)| decisions.linked(id).module().summary.type_uses.is_empty());
        if let Some(known) = known.filter(|known| stands_alone && known.draft.frame == frame) {
            return Either::Left(known.clone());
        }
        let index::Encoded { bytes, entries } = self.encode(module, &frame);
        let forms = frame.modules.iter().map(|&(source, _)| self.form(module, source, &entries)).collect();
        Either::Right(Draft { frame, index: Fingerprint::of_bytes(&bytes), entries, forms })
    }

    fn form(&self, module: ModuleId, source: ModuleId, entries: &[Entry]) -> Form {
        let Some(Rewritable { survey, .. }) = self.rewritable(source) else { return Form::Original };
        if source == module || self.settings.needs_whole_sources || !survey.can_be_sliced {
            return Form::Whole;
        }
        // The importer's own names decide how LLVM matches the source's structs.
        let Some(importer) = self.rewritable(module) else { return Form::Whole };
        let all = self.context.request.decisions.imports(module).by_source();
        let imports = all.filter(|run| run[0].source == source).flatten();
        let imports = imports.filter(|import| import.kind == ImportKind::Definition);
        let Some(mut imports) =
            imports.map(|it| Some(survey.find(it.guid)?.value_id)).collect::<Option<Vec<_>>>()
        else {
            return Form::Whole;
        };
        imports.sort_unstable();
        let is_defined = |guid| {
            let found = entries.binary_search_by_key(&guid, |entry| entry.guid);
            found.is_ok_and(|position| entries[position].origin != Origin::Declared)
        };
        let shared = survey.items.iter().filter(|item| item.is_shared_variable && is_defined(item.guid));
        Form::Slice(Selection {
            imports,
            shared: shared.map(|item| item.value_id).sorted_unstable().collect(),
            namesakes: survey.namesakes(&importer.survey),
        })
    }

    fn finish(&self, mut draft: Draft, catalogue: &Catalogue) -> Known {
        let inputs = draft.frame.modules.iter().zip(&draft.frame.digests).zip(&mut draft.forms);
        let outline = |((&(source, _), &digest), form): ((&(ModuleId, _), &Digest), &mut Form)| {
            let whole = &self.rewritable(source)?.whole;
            let slice =
                if let Form::Slice(selection) = form { catalogue.get(digest, selection) } else { None };
            if slice.is_none() {
                *form = Form::Whole;
            }
            Some(slice.unwrap_or(whole).clone())
        };
        let outlines = inputs.map(outline).collect_vec();
        let (lines, truth) = self.mark(&draft.frame, &outlines);
        Known { draft, outlines, lines, truth: (!truth.is_empty()).then(|| Fingerprint::of(&truth)) }
    }

    /// Gives out marks as writing the files will. Returns their hash, and what they stand for.
    fn mark(&self, frame: &Frame, outlines: &[Option<Arc<Outline>>]) -> (Fingerprint, Truth) {
        let Request { decisions, scans, .. } = *self.context.request;
        let places = || outlines.iter().flatten().flat_map(|outline| &outline.places).copied();
        let needs_true_lines = self.settings.needs_true_lines
            || frame.modules.iter().any(|&(source, _)| scans[decisions.rank(source)].needs_true_lines);
        let mut wholes =
            frame.modules.iter().filter_map(|&(source, _)| self.rewritable(source)).map(|it| &it.whole);
        let marks_names = !needs_true_lines && !wholes.any(|whole| whole.needs_true_names);
        let mut marks = Marks::new((!needs_true_lines).then(|| Truth::first_mark(places())), marks_names);
        let mut given = places().map(|place| marks.line(place)).collect_vec();
        let checksums = outlines.iter().flatten().flat_map(|outline| &outline.checksums);
        given.extend(checksums.map(|&checksum| marks.checksum(checksum)));
        let named = outlines.iter().flatten().flat_map(|outline| &outline.places_in_names);
        given.extend(named.map(|&place| marks.line_in_name(place)));
        (Fingerprint::of(given), marks.into())
    }

    /// `task` is lld's number for the module.
    fn plan(&self, module: ModuleId, task: usize, known: &Known) -> Result<Planned, Failure> {
        let (context, Draft { frame, index, entries, forms }) = (self.context, &known.draft);
        let Request { decisions, resolver, cache, scratch, .. } = *context.request;
        let (linked, triple) = (decisions.linked(module), context.triple(module)?);
        let modules = frame.modules.iter().map(|&(id, _)| id).collect_vec();
        let own = modules.iter().position(|&id| id == module).expect("a module is in its own index");
        let files = context.files(&modules);
        let steps = |own| context.recipe.steps(triple, own, task, files.len() > context.recipe_files.len());
        let common = context.parts(context.recipe.compiler, Fingerprint::of(steps(0)), &modules, *index);
        let mut parts = KeyParts { own, lines: known.lines, entries: entries.clone(), ..common };
        for (source, outline) in parts.sources.iter_mut().zip(&known.outlines) {
            source.contents = outline.as_ref().map_or(source.contents, |outline| outline.shape);
        }
        let backend_key = parts.key();
        let key = known.truth.map_or(backend_key, |truth| backend_key.patched(truth));

        let mut work = None;
        if !cache.contains(key) {
            let mut sheet =
                Sheet { forms: Vec::new(), index: Vec::new(), truth: self.mark(frame, &known.outlines).1 };
            work = Some((0, Work::Patch));
            if !cache.contains(backend_key) {
                (sheet.forms, sheet.index) = (forms.clone(), self.encode(module, frame).bytes);
                let inputs = modules.iter().map(|&id| decisions.rank(id)).collect();
                work = Some((1 + self.cost(module), Work::Thin { inputs, steps: steps(own) }));
            }
            sheet.save(scratch, key)?;
        }
        let object = Object {
            key,
            backend_key,
            module: linked.identifier.to_str_lossy().into_owned(),
            name: naming::object_name(linked, resolver.command().output()),
            side_outputs: context.recipe.side_outputs(task),
        };
        let reads = files.into_iter().map(|file| (file.path.clone(), file.stamp)).collect();
        Ok(Planned { identity: context.identities[decisions.rank(module)], parts, object, work, reads })
    }

    fn encode(&self, module: ModuleId, frame: &Frame) -> index::Encoded {
        let surveys =
            frame.modules.iter().map(|&(id, _)| self.rewritable(id).map(|it| &it.survey)).collect_vec();
        frame.encode(self.context.request.decisions, module, |id| self.hash(id), &surveys)
    }

    fn rewritable(&self, module: ModuleId) -> Option<&Rewritable> {
        let Request { decisions, scans, .. } = *self.context.request;
        scans[decisions.rank(module)].rewritable.as_ref().filter(|_| !self.settings.keeps_originals)
    }

    fn frame(&self, module: ModuleId, earlier: Option<&Frame>) -> Frame {
        let decisions = self.context.request.decisions;
        let modules = decisions.imports(module).by_source().map(|run| run[0].source).chain([module]);
        let modules = modules.sorted_unstable_by_key(|&id| self.context.import_order[decisions.rank(id)]);
        let digests = modules.clone().map(|id| decisions.linked(id).unit.digest).collect_vec();
        let local_declarations = match earlier.filter(|it| self.has_same_locality && it.digests == digests) {
            Some(earlier) => earlier.local_declarations.clone(),
            None => index::local_declarations(decisions, module),
        };
        Frame {
            digests,
            modules: modules.map(|id| (id, self.hash(id))).collect(),
            local_declarations,
            needs_block_count: self.context.request.scans[decisions.rank(module)].has_sample_profile,
            gained_flags: self
                .context
                .request
                .gained_flags
                .get(decisions.rank(module))
                .cloned()
                .unwrap_or_default(),
        }
    }

    fn hash(&self, module: ModuleId) -> ModuleHash {
        let decisions = self.context.request.decisions;
        match self.context.request.uses_lld_suffixes {
            true => decisions.linked(module).module().hash,
            false => self.context.identities[decisions.rank(module)].as_hash(),
        }
    }

    /// The instructions that the backend starts from.
    fn cost(&self, module: ModuleId) -> u64 {
        let decisions = self.context.request.decisions;
        let own = decisions
            .definitions(module)
            .filter(|&place| decisions.outcome(place).flags.contains(Flags::LIVE));
        let imported =
            decisions.imports(module).all().iter().filter_map(|it| decisions.place(it.source, it.guid));
        own.chain(imported).map(|place| u64::from(decisions.base(place).instructions)).sum()
    }
}
