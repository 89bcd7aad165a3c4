//! Makes the fingerprints of whole units, with what their steps were seen to use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::key::{Key, NoKeyReason, READS_PART, TREE_PART};
use downwind_core::step::{Gap, StepRecords, StepStore};
use downwind_schema::digest::Digest;
use downwind_schema::ids::{CheckKind, UnitName};
use downwind_schema::records::StoredResult;
use downwind_schema::steps::StepId;

use super::factory::{KeyFactory, Keyed, source_keys};
use super::graphs::key_graph;
use crate::checks::{Check, UnitChecks};
use crate::context::Context;
use crate::selected::{Selected, UnitKeys, UnitSteps};
use crate::storage::Lookup;

/// The fingerprint of one check.
#[derive(Clone, Debug)]
pub(crate) struct CheckKey {
    /// Covers all that is declared.
    pub(crate) declared: Arc<Key>,
    /// For a watched check, it also covers what that uses. Where that is not known, it covers the
    /// working tree instead, so that a failure has somewhere to stand.
    pub(crate) whole: Arc<Key>,
    /// Why it is not known.
    pub(crate) gap: Option<Gap>,
}

impl CheckKey {
    /// `reads` is the digest of the check's step, and `tree` that of the working tree.
    pub(crate) fn watched(declared: Arc<Key>, reads: Result<Digest, Gap>, tree: Digest) -> Self {
        let (name, part) = reads.as_ref().map_or((TREE_PART, tree), |&reads| (READS_PART, reads));
        Self { whole: Arc::new(declared.with_part(name, part)), declared, gap: reads.err() }
    }
}

/// `None` if it was not asked for, or the build tool has keys of its own.
pub(crate) fn check_key(
    keys: &UnitKeys,
    check: &Check,
    tree: Digest,
) -> Option<Result<CheckKey, NoKeyReason>> {
    let declared: Keyed = keys.declared.get(&check.key_subject()?.to_pair())?.clone();
    Some(declared.map(|declared| {
        if !check.is_watched {
            return CheckKey { whole: declared.clone(), declared, gap: None };
        }
        let reads =
            keys.steps.as_ref().map(|steps| steps.graph.digest(&StepId::of_check(&check.id)));
        CheckKey::watched(declared, reads.unwrap_or(Err(Gap::Unrecorded)), tree)
    }))
}

/// The keys of the checks that `is_wanted` accepts. All units share two requests to the store.
#[tracing::instrument(level = "info", name = "fingerprints", skip_all)]
pub(crate) fn unit_keys(
    context: &Context<'_>,
    selected: &Selected,
    units: &[UnitChecks],
    is_wanted: &dyn Fn(&Check) -> bool,
) -> BTreeMap<UnitName, UnitKeys> {
    let mut all = BTreeMap::new();
    let mut watched = Vec::new();
    for unit in units {
        let wanted: Vec<&Check> = unit.checks.iter().filter(|check| is_wanted(check)).collect();
        if wanted.is_empty() {
            continue;
        }
        let factory = key_graph(context, selected).and_then(|graph| {
            KeyFactory::new(context, &selected.head, graph, &unit.unit, unit.purpose())
        });
        let declared = source_keys(&factory, wanted)
            .into_iter()
            .map(|(subject, key)| (subject.to_pair(), key));
        all.insert(unit.unit.name.clone(), UnitKeys { declared: declared.collect(), steps: None });
        let groups = step_groups(context, selected, unit);
        if let Ok(factory) = factory
            && !groups.is_empty()
        {
            let store = step_store(context, factory.conditions());
            watched.push((unit, store.keys(groups.into_iter()), store));
        }
    }

    let mut results =
        fetch(context, watched.iter().flat_map(|(_, keys, _)| keys.iter().copied()).collect());
    let mut records = Vec::new();
    for (unit, keys, store) in watched {
        let own = keys.iter().filter_map(|key| results.remove(key)).flatten();
        records.push((unit, StepRecords::new(store, own.collect())));
    }
    let shared =
        fetch(context, records.iter().flat_map(|(_, records)| records.shared_keys()).collect());
    for (unit, mut records) in records {
        records.add_shared(
            records
                .shared_keys()
                .iter()
                .filter_map(|key| shared.get(key))
                .flatten()
                .cloned()
                .collect(),
        );
        let watcher = context.watcher(&selected.head, &unit.unit, unit.purpose());
        if let (Ok(declared), Ok(watcher), Some(keys)) =
            (key_graph(context, selected), watcher, all.get_mut(&unit.unit.name))
        {
            let graph = records.choose(&watcher.remembering(), declared);
            keys.steps = Some(UnitSteps { records, graph });
        }
    }
    all
}

/// The groups whose steps a unit's checks may use. A test can start the program of any target.
fn step_groups<'s>(
    context: &Context<'_>,
    selected: &'s Selected,
    unit: &'s UnitChecks,
) -> BTreeSet<&'s str> {
    let mut groups = BTreeSet::new();
    let request = context.request;
    let traces_binaries = (request.precise || request.hermetic) && context.observer().is_some();
    let (commands, suites): (Vec<&Check>, Vec<&Check>) =
        unit.checks.iter().partition(|check| check.id.kind() == CheckKind::Command);
    groups.extend(commands.iter().filter(|check| check.is_watched).map(|check| &*check.id.target));
    let has_members = selected
        .snapshot
        .units()
        .iter()
        .any(|placed| placed.unit.name == unit.unit.name && !placed.members.is_empty());
    let needs_builds = !groups.is_empty() && has_members && context.observer().is_some();
    if needs_builds || suites.iter().any(|check| check.is_watched || traces_binaries) {
        groups.extend(selected.snapshot.targets().iter().map(|target| &*target.id));
        groups.insert(StepId::OTHERS);
        // A task for the whole repository is no target of the graph.
        groups.extend(suites.iter().map(|check| &*check.id.target));
    }
    groups
}

fn step_store(context: &Context<'_>, conditions: Digest) -> StepStore {
    let options = context.options();
    let (own_scope, scopes) = options.trust.trusted_scopes.for_steps(&options.origin.scope);
    StepStore {
        conditions,
        own_scope,
        scopes,
        replaces_in_place: !context.store().location().is_shared(),
    }
}

fn fetch(context: &Context<'_>, keys: Vec<Digest>) -> BTreeMap<Digest, Vec<StoredResult>> {
    let mut by_key: BTreeMap<Digest, Vec<StoredResult>> = BTreeMap::new();
    // With no records, nothing is known about any step, and every check runs.
    if !keys.is_empty()
        && context.store().may_hold_records()
        && let Lookup::Found(results) = context.results(keys)
    {
        for result in results {
            by_key.entry(result.key).or_default().push(result);
        }
    }
    by_key
}
