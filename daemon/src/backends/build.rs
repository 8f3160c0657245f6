//! The record of a link's latest `ld` call.

use std::process;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use thindb_backend::plan::{Identity, KeyParts, Keyed, Work};
use thindb_backend::stamp::Stamp;
use thindb_backend::{Cache, Fingerprint, Observed, OsText, touch};
use thindb_db::{LinkId, Store, Value};

use super::reasons::{Explainer, spelled_options};
use crate::protocol::{Rebuilt, Report};
use crate::subject::Subject;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Build {
    /// Of the latest call that had all its objects. The database has the parts of each key.
    pub keys: Vec<(Identity, Fingerprint)>,
    /// Those of that call's options that concern backends.
    options: Vec<String>,
    pub rebuilt: Vec<(Identity, Rebuilt)>,
    /// Whether the latest call got all the objects of `keys`.
    has_objects: bool,
    receipt: Option<Receipt>,
    /// How many of the reused objects got other lines or checksums. The database has a column for it.
    #[serde(skip)]
    pub patched: u32,
}

/// What a successful link was made from, and what it left.
#[derive(Clone, Serialize, Deserialize)]
struct Receipt {
    ticket: Fingerprint,
    observed: Vec<Observed>,
    outputs: Vec<(OsText, Stamp)>,
}

/// A plan that a client is performing.
pub struct Pending {
    /// Tells its report from those of other calls, even with the same inputs.
    pub id: Fingerprint,
    pub ticket: Fingerprint,
    /// Whether another call has written the output meanwhile.
    pub is_contested: bool,
    keys: Vec<(Identity, Fingerprint)>,
    options: Vec<String>,
    observed: Vec<Observed>,
    /// The keys that differ from the previous build's.
    new_parts: Vec<(Identity, KeyParts)>,
    /// For each backend that may turn out to have run.
    explanations: Vec<(Identity, Fingerprint, Rebuilt)>,
    /// The objects that are patched, unless their backends turn out to have run.
    patches: Vec<Identity>,
    /// The previous build's objects that differ from this one's only by their patches.
    outdated: Vec<Fingerprint>,
}

impl Build {
    pub fn load(link: LinkId, store: &Store) -> Self {
        Self { patched: store.patched(link).unwrap_or_default(), ..store.build(link).unwrap_or_default() }
    }

    /// Those of the latest call, if it got them all.
    pub fn objects(&self) -> &[(Identity, Fingerprint)] {
        if self.has_objects { &self.keys } else { &[] }
    }

    /// Of the ThinLTO backends.
    pub fn count_rebuilt(&self, ahead: bool) -> usize {
        self.rebuilt
            .iter()
            .filter(|(module, rebuilt)| *module != Identity::MERGED && rebuilt.ahead == ahead)
            .count()
    }

    pub fn count_reused(&self) -> usize {
        let thin = self.objects().iter().filter(|(module, _)| *module != Identity::MERGED);
        thin.count().saturating_sub(self.count_rebuilt(false))
    }

    /// The output, if it is what a link with this ticket would give.
    pub fn current_output(&self, ticket: Fingerprint) -> Option<&OsText> {
        let receipt = self.receipt.as_ref().filter(|receipt| receipt.ticket == ticket)?;
        let is_intact = receipt.outputs.iter().all(|(path, stamp)| Stamp::of(path.as_path()) == Some(*stamp));
        (is_intact && receipt.observed.iter().all(Observed::is_current)).then(|| &receipt.outputs[0].0)
    }

    /// Stands in for the link if nothing has changed. Returns whether it did.
    pub fn repeat(&mut self, ticket: Fingerprint) -> bool {
        let stamp = self.current_output(ticket).and_then(|output| touch(output.as_path()));
        let Some((stamp, receipt)) = stamp.zip(self.receipt.as_mut()) else { return false };
        receipt.outputs[0].1 = stamp;
        (self.rebuilt, self.patched) = (Vec::new(), 0);
        true
    }

    /// The next link will not be skipped.
    pub fn drop_receipt(&mut self) {
        self.receipt = None;
    }

    /// For a call that has yet to report, or that lld performs.
    pub fn clear_counts(&mut self) {
        (self.rebuilt, self.patched, self.has_objects, self.receipt) = (Vec::new(), 0, false, None);
    }

    /// Explains now, while the decisions that the plan follows from are at hand.
    pub fn prepare(
        &self,
        link: LinkId,
        ticket: Fingerprint,
        keyed: &mut Keyed,
        subject: &Subject<'_>,
    ) -> Pending {
        let previous: HashMap<Identity, Fingerprint> = self.keys.iter().copied().collect();
        let is_patch: HashMap<usize, bool> =
            keyed.plan.jobs.iter().map(|job| (job.object, matches!(job.work, Work::Patch))).collect();
        let options = spelled_options(subject.resolver.command());
        let explainer = Explainer::new(subject, &self.options, &options, previous.is_empty());
        let (mut keys, mut new_parts, mut explanations) = (Vec::new(), Vec::new(), Vec::new());
        let (mut patches, mut outdated) = (Vec::new(), Vec::new());
        if !previous.is_empty() {
            // The previous parts may still be on their way into the database.
            subject.store.flush().ok();
        }
        for (position, ((identity, parts), object)) in
            keyed.parts.drain(..).zip(&keyed.plan.objects).enumerate()
        {
            keys.push((identity, object.key));
            let relative = previous.get(&identity).filter(|key| key.family() == object.key.family());
            let replaced = relative.filter(|&&key| key != object.key);
            outdated.extend(replaced);
            if replaced.is_some() || is_patch.get(&position) == Some(&true) {
                patches.push(identity);
            }
            let reasons = match previous.get(&identity) {
                Some(_) if relative.is_some() && is_patch.get(&position) != Some(&false) => continue,
                Some(_) => {
                    explainer.compare(identity, subject.store.key_parts(link, identity.0).as_ref(), &parts)
                }
                None => explainer.newcomer(),
            };
            explanations.push((
                identity,
                object.key,
                Rebuilt { module: object.module.clone(), ahead: false, reasons },
            ));
            new_parts.push((identity, parts));
        }
        drop(explainer);
        Pending {
            id: Fingerprint::of((process::id(), Instant::now())),
            ticket,
            is_contested: false,
            keys,
            options,
            observed: std::mem::take(&mut keyed.observed),
            new_parts,
            explanations,
            patches,
            outdated,
        }
    }

    /// `ahead` holds the families of the backends that the daemon has run.
    pub fn conclude(
        &mut self,
        link: LinkId,
        pending: Pending,
        report: Report,
        ahead: &HashSet<u64>,
        store: &Store,
        cache: &Cache,
    ) {
        let ran: HashSet<Fingerprint> = report.ran.into_iter().collect();
        let explained = pending
            .explanations
            .into_iter()
            .filter(|(_, key, _)| ran.contains(key) || ahead.contains(&key.family()));
        self.rebuilt = explained
            .map(|(identity, key, it)| (identity, Rebuilt { ahead: !ran.contains(&key), ..it }))
            .collect();
        let rebuilt: HashSet<Identity> = self.rebuilt.iter().map(|&(identity, _)| identity).collect();
        self.patched = pending.patches.iter().filter(|&identity| !rebuilt.contains(identity)).count() as u32;
        let mut parts: Vec<(u64, Option<Box<dyn Value>>)> = Vec::new();
        if report.has_all_objects {
            // They take milliseconds to make again, and every edit would add to them.
            pending.outdated.into_iter().for_each(|key| cache.remove(key));
            let present: HashSet<Identity> = pending.keys.iter().map(|&(identity, _)| identity).collect();
            parts.extend(
                self.keys.iter().filter(|(it, _)| !present.contains(it)).map(|(gone, _)| (gone.0, None)),
            );
            parts.extend(pending.new_parts.into_iter().map(|(it, parts)| (it.0, Some(Box::new(parts) as _))));
            (self.keys, self.options, self.has_objects) = (pending.keys, pending.options, true);
        }
        let (ticket, observed, outputs) = (pending.ticket, pending.observed, report.outputs);
        let is_certain =
            !outputs.is_empty() && !pending.is_contested && observed.iter().all(Observed::is_current);
        self.receipt = is_certain.then_some(Receipt { ticket, observed, outputs });
        store.save_build(link, Box::new(self.clone()), self.patched, parts);
    }

    pub fn save(&self, link: LinkId, store: &Store) {
        store.save_build(link, Box::new(self.clone()), self.patched, Vec::new());
    }
}
