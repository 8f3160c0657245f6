//! The record of a link's latest `ld` call.

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use thindb_backend::plan::{Identity, KeyParts, Keyed};
use thindb_backend::stamp::Stamp;
use thindb_backend::{Fingerprint, Observed, OsText, touch};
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
    pub ticket: Fingerprint,
    keys: Vec<(Identity, Fingerprint)>,
    options: Vec<String>,
    observed: Vec<Observed>,
    /// The keys that differ from the previous build's.
    new_parts: Vec<(Identity, KeyParts)>,
    /// For each backend that may turn out to have run.
    explanations: Vec<(Identity, Fingerprint, Rebuilt)>,
}

impl Build {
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
        self.rebuilt.clear();
        true
    }

    /// For a call that has yet to report, or that lld performs.
    pub fn clear_counts(&mut self) {
        (self.rebuilt, self.has_objects, self.receipt) = (Vec::new(), false, None);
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
        let missing: HashSet<usize> = keyed.plan.jobs.iter().map(|job| job.object).collect();
        let options = spelled_options(subject.resolver.command());
        let explainer = Explainer::new(subject, &self.options, &options, previous.is_empty());
        let (mut keys, mut new_parts, mut explanations) = (Vec::new(), Vec::new(), Vec::new());
        if !previous.is_empty() {
            // The previous parts may still be on their way into the database.
            subject.store.flush().ok();
        }
        for (position, ((identity, parts), object)) in
            keyed.parts.drain(..).zip(&keyed.plan.objects).enumerate()
        {
            keys.push((identity, object.key));
            let reasons = match previous.get(&identity) {
                Some(&key) if key == object.key && !missing.contains(&position) => continue,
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
            ticket,
            keys,
            options,
            observed: std::mem::take(&mut keyed.observed),
            new_parts,
            explanations,
        }
    }

    /// `ahead` holds the keys of the backends that the daemon has run.
    pub fn conclude(
        &mut self,
        link: LinkId,
        pending: Pending,
        report: Report,
        ahead: &HashSet<Fingerprint>,
        store: &Store,
    ) {
        let ran: HashSet<Fingerprint> = report.ran.into_iter().collect();
        let explained =
            pending.explanations.into_iter().filter(|(_, key, _)| ran.contains(key) || ahead.contains(key));
        self.rebuilt = explained
            .map(|(identity, key, it)| (identity, Rebuilt { ahead: !ran.contains(&key), ..it }))
            .collect();
        let mut parts: Vec<(u64, Option<Box<dyn Value>>)> = Vec::new();
        if report.has_all_objects {
            let present: HashSet<Identity> = pending.keys.iter().map(|&(identity, _)| identity).collect();
            parts.extend(
                self.keys.iter().filter(|(it, _)| !present.contains(it)).map(|(gone, _)| (gone.0, None)),
            );
            parts.extend(pending.new_parts.into_iter().map(|(it, parts)| (it.0, Some(Box::new(parts) as _))));
            (self.keys, self.options, self.has_objects) = (pending.keys, pending.options, true);
        }
        let (ticket, observed, outputs) = (pending.ticket, pending.observed, report.outputs);
        self.receipt = (!outputs.is_empty()).then_some(Receipt { ticket, observed, outputs });
        store.save_build(link, Box::new(self.clone()), parts);
    }

    pub fn save(&self, link: LinkId, store: &Store) {
        store.save_build(link, Box::new(self.clone()), Vec::new());
    }
}
