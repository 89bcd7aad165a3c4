//! Selects by what each check was seen to use, and by the scan where that is not known.

use std::collections::BTreeMap;
use std::sync::Arc;

use downwind_core::graph::Target;
use downwind_core::repo::Tree;
use downwind_core::select::{Changes, Reason, StepChanges, Verdict};
use downwind_core::step::StepGraph;
use downwind_schema::decisions::Outcome;
use downwind_schema::ids::{CheckId, CheckKind, TargetId, UnitName};
use downwind_schema::steps::StepId;
use foldhash::{HashMap, HashSet};

use super::by_graphs::Comparison;
use crate::backend::Modelling;
use crate::checks::{Check, UnitChecks, list_checks};
use crate::context::Context;
use crate::failure::Failure;
use crate::keys::{check_key, unit_keys};
use crate::repository::Checkout;
use crate::request::Usage;
use crate::selected::Selected;
use crate::storage::Lookup;

/// What the checks of the working tree are known to use.
#[derive(Default)]
pub(crate) struct RecordedReads {
    tree: Arc<Tree>,
    pub(super) steps: BTreeMap<UnitName, StepGraph>,
    /// The checks that have passed with their inputs as they are now. Only that shows a record to
    /// be whole: after an edit, a step may read more.
    pub(super) current: HashSet<CheckId>,
}

impl RecordedReads {
    /// For selections among other revisions. Nothing is known if the working tree cannot be modelled.
    pub(crate) fn of_working_tree(context: &Context<'_>) -> Self {
        let load = || {
            let (selected, _) =
                Comparison::of_working_tree(context)?.select(context, context.key_modelling())?;
            Ok::<_, Failure>(Self::load(context, &selected, &list_checks(context, &selected)?))
        };
        if context.store().may_hold_records() {
            load().unwrap_or_default()
        } else {
            Self::default()
        }
    }

    /// It leaves the keys in the selection, for the next stage.
    pub(super) fn load(context: &Context<'_>, selected: &Selected, units: &[UnitChecks]) -> Self {
        let is_for_listing = context.request.usage == Usage::Listing && !context.request.precise;
        let keys =
            unit_keys(context, selected, units, &|check| check.is_watched || !is_for_listing);
        let tree = selected.head.tree.digest();
        let mut known = Vec::new();
        for UnitChecks { unit, checks, .. } in units {
            let of_check = |check: &Check| check_key(keys.get(&unit.name)?, check, tree)?.ok();
            let keyed = checks
                .iter()
                .filter(|check| check.is_watched)
                .filter_map(|check| Some((&check.id, of_check(check)?)));
            known.extend(
                keyed.filter(|(_, key)| key.gap.is_none()).map(|(id, key)| (id, key.whole.digest)),
            );
        }
        let mut stored: HashMap<_, Vec<_>> = HashMap::default();
        if !known.is_empty()
            && let Lookup::Found(results) =
                context.results(known.iter().map(|(_, key)| *key).collect())
        {
            results
                .into_iter()
                .for_each(|result| stored.entry(result.key).or_default().push(result));
        }
        let trust = &context.options().trust;
        known.retain(|(id, key)| {
            stored.get(key).is_some_and(|stored| trust.has_ever_passed(stored, *key, &id.suite))
        });

        let steps = keys
            .iter()
            .filter_map(|(name, keys)| Some((name.clone(), keys.steps.as_ref()?.graph.clone())));
        let reads = Self {
            tree: selected.head.tree.clone(),
            steps: steps.collect(),
            current: known.into_iter().map(|(id, _)| id.clone()).collect(),
        };
        selected.known.keys.replace(keys);
        reads
    }
}

/// `reads` are looked up here unless they are given.
pub(super) fn select_by_reads(
    context: &Context<'_>,
    comparison: &Comparison,
    reads: Option<&RecordedReads>,
) -> Result<Selected, Failure> {
    let (mut selected, base_graph) = comparison.select(context, context.key_modelling())?;
    let Some((base, base_graph)) = comparison.base().zip(base_graph) else { return Ok(selected) };
    let units = list_checks(context, &selected)?;
    let own_reads;
    let reads = match reads {
        Some(reads) => reads,
        None => {
            own_reads = match selected.head.checkout {
                Checkout::Absent => RecordedReads::of_working_tree(context),
                _ => RecordedReads::load(context, &selected, &units),
            };
            &own_reads
        }
    };

    let head = &selected.head;
    let changes = Changes::between(&base.tree, &head.tree, base.commit == head.commit)
        .with_nodes(&base_graph, &selected.snapshot);
    let since_records = changes_since_records(context, reads, &base.tree, &head.tree);
    let targets: HashMap<&TargetId, &Target> =
        selected.verdicts().map(|(target, _)| (&target.id, target)).collect();
    let mut verdicts = HashMap::default();
    let mut unknown = Vec::new();
    let no_steps = StepGraph::default();
    for UnitChecks { unit, checks, .. } in &units {
        let steps = reads.steps.get(&unit.name).unwrap_or(&no_steps);
        let changed = StepChanges::new(steps, &changes, comparison.max_reasons);
        let outdated = since_records.as_ref().map(|changes| StepChanges::new(steps, changes, 1));
        for check in checks.iter().filter(|check| check.is_watched) {
            let Some(target) = targets.get(&check.id.target) else { continue };
            let step = StepId::of_check(&check.id);
            let verdict = changed.verdict(&step, target, &check.verdict);
            let is_current = reads.current.contains(&check.id)
                && outdated.as_ref().is_some_and(|outdated| !outdated.touch(&step));
            let has_record = steps.get(&step).is_some() && outdated.is_some();
            let is_known = is_current || has_record && verdict.is_affected();
            if !is_known {
                unknown.push(check.id.clone());
            }
            verdicts.insert(check.id.clone(), verdict);
        }
    }

    if !unknown.is_empty() && context.observer().is_some() {
        let is_all_unknown = unknown.len() == verdicts.len();
        let (scanned, _) = comparison.select(context, Modelling::Complete)?;
        if is_all_unknown {
            return Ok(Selected { known: selected.known, ..scanned });
        }
        add_scan(context, &mut selected, &scanned, &unknown, &mut verdicts);
    }
    roll_up(&mut selected, &units, verdicts, comparison.max_reasons);
    Ok(selected)
}

/// What makes a record of the working tree untrue of the head. `None` if no record can be used.
fn changes_since_records(
    context: &Context<'_>,
    reads: &RecordedReads,
    base: &Tree,
    head: &Tree,
) -> Option<Changes> {
    if !context.request.is_for_history {
        return Some(Changes::between(&reads.tree, head, true));
    }
    // An estimate takes today's reads for those of the past. They say nothing of a file that is gone.
    let mut changed = head.changes_since(base).into_iter();
    changed.all(|(path, _)| reads.tree.contains(path)).then(Changes::default)
}

/// Takes the scan's verdict for each check of which no read is known to have changed.
fn add_scan(
    context: &Context<'_>,
    selected: &mut Selected,
    scanned: &Selected,
    unknown: &[CheckId],
    verdicts: &mut HashMap<CheckId, Verdict>,
) {
    let by_id = |verdicts: &'_ [(Target, Verdict)]| -> HashMap<TargetId, Verdict> {
        verdicts.iter().map(|(target, verdict)| (target.id.clone(), verdict.clone())).collect()
    };
    let [of_tests, of_commands, of_binaries] =
        [&scanned.selection.verdicts, &scanned.units, &scanned.compile_checks]
            .map(|verdicts| by_id(verdicts));
    // A check with no pass runs in any case, so a guess that widens everything would only mislead.
    let is_prediction = context.request.usage == Usage::Listing;
    for id in unknown {
        let of_kind = match id.kind() {
            CheckKind::Test | CheckKind::Task => &of_tests,
            CheckKind::Command => &of_commands,
            CheckKind::Compile => &of_binaries,
        };
        let Some(verdict) = of_kind.get(&id.target) else { continue };
        let is_widened = verdict
            .reasons()
            .iter()
            .any(|reason| matches!(reason, Reason::Invalidator(_) | Reason::Unknown(_)));
        if is_widened && !is_prediction {
            continue;
        } else if is_widened && selected.selection.outcome != Outcome::Unknown {
            selected.selection.outcome = scanned.selection.outcome;
            selected.selection.unknown_cause.clone_from(&scanned.selection.unknown_cause);
            selected.selection.invalidators.clone_from(&scanned.selection.invalidators);
        }
        if id.kind() != CheckKind::Compile {
            selected.scanned.insert(id.target.clone());
        }
        if verdict.is_affected() {
            verdicts.insert(id.clone(), verdict.clone());
        }
    }
}

/// A target is affected if any of its checks is, and a unit's commands if any of its targets is.
fn roll_up(
    selected: &mut Selected,
    units: &[UnitChecks],
    mut verdicts: HashMap<CheckId, Verdict>,
    max_reasons: usize,
) {
    let mut of_targets: HashMap<(bool, &TargetId), Verdict> = HashMap::default();
    for UnitChecks { checks, .. } in units {
        let mut of_unit: Option<Verdict> = None;
        for check in checks {
            let Some(verdict) = verdicts.get_mut(&check.id) else { continue };
            if let Some(of_unit) =
                of_unit.as_ref().filter(|_| check.id.kind() == CheckKind::Command)
            {
                verdict.merge(of_unit, max_reasons);
            }
            if verdict.is_affected() {
                let is_compile_check = check.id.kind() == CheckKind::Compile;
                of_targets
                    .entry((is_compile_check, &check.id.target))
                    .or_insert_with(|| verdict.clone())
                    .merge(verdict, max_reasons);
                of_unit.get_or_insert_with(|| verdict.clone());
            }
        }
    }
    let Selected { selection, units, compile_checks, .. } = selected;
    for (is_compile_check, list) in
        [(false, &mut selection.verdicts), (false, units), (true, compile_checks)]
    {
        for (target, verdict) in list {
            if let Some(of_checks) = of_targets.get(&(is_compile_check, &target.id)) {
                verdict.clone_from(of_checks);
            }
        }
    }
    selected.check_verdicts = verdicts;
}
