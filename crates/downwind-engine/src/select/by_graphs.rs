//! Selects by comparing the graphs of the head and the base.

use std::collections::BTreeSet;

use downwind_core::repo::PatternError;
use downwind_core::select::{Baseline, matching};
use downwind_schema::abridge::abridged_list;
use downwind_schema::learned::LearnedInput;

use super::revisions::{Revisions, against, revisions};
use crate::context::Context;
use crate::failure::Failure;
use crate::graphs::load_snapshots;
use crate::repository::{Base, Revision};
use crate::request::Against;
use crate::selected::{ComparedBase, Evidence, Selected};
use crate::storage::Lookup;

/// How many untracked inputs a note names.
const MOST_NAMED: usize = 5;

pub(super) fn select_by_graphs(
    context: &Context<'_>,
    max_reasons: usize,
) -> Result<Selected, Failure> {
    context.store().open_early();
    let against = against(context);
    let Revisions { head, base } = revisions(context, &against)?;
    let found = base.as_ref().ok().and_then(Option::as_ref);
    let compared = found.filter(|base| !is_the_head(base, &head, &against));
    let learned_inputs = stored_learned_inputs(context);
    let snapshots =
        load_snapshots(context, &head, compared.map(|base| &base.revision), &learned_inputs)?;

    let lost = base.as_ref().err().or(snapshots.base.as_ref().err());
    let why_no_base = why_no_base(&against, found);
    let baseline = match (lost, &snapshots.base) {
        (Some(failure), _) => Baseline::Lost(&failure.cause),
        (None, Ok(Some(snapshot))) => Baseline::Snapshot(snapshot),
        (None, _) => Baseline::Nothing(&why_no_base),
    };
    let is_compared = matches!(baseline, Baseline::Snapshot(_));

    let patterns: &[String] =
        if context.graph_source()?.applies_patterns() { &[] } else { &context.request.patterns };
    let scope = matching(&snapshots.head, patterns).map_err(pattern_failure)?;
    let mut targets = scope.targets.clone();
    targets.extend(scope.units.iter().map(|unit| &unit.target));
    targets.extend(scope.compile_checks.iter().map(|check| &check.trigger));
    let mut selection =
        downwind_core::select::select(&snapshots.head, baseline, &targets, max_reasons);
    let mut units = selection.verdicts.split_off(scope.targets.len());
    let compile_checks = units.split_off(scope.units.len());

    let mut notes: Vec<String> = lost.iter().map(|failure| failure.fix.clone()).collect();
    if found.is_some_and(|base| base.deepened) {
        notes.push(
            "the clone was shallow, so history was fetched to find the merge base".to_owned(),
        );
    }
    notes.extend_from_slice(snapshots.head.notes());
    let untracked = snapshots.head.unversioned();
    if is_compared && !untracked.is_empty() {
        let list = abridged_list(untracked, MOST_NAMED);
        notes.push(format!("`unchanged` does not cover inputs that git does not track: {list}"));
    }

    Ok(Selected {
        evidence: Evidence::Graphs,
        base: found
            .map(|base| ComparedBase { name: base.name.clone(), commit: base.revision.commit }),
        head,
        snapshot: snapshots.head,
        covers_whole_commit: matches!(against, Against::Passed(_)) || !is_compared,
        selection,
        units,
        compile_checks,
        left_out: BTreeSet::new(),
        learned_inputs,
        notes,
    })
}

/// A clean checkout of the default branch is what CI tests after a merge. Compared with itself,
/// it would select nothing.
fn is_the_head(base: &Base, head: &Revision, against: &Against) -> bool {
    base.revision.commit == head.commit
        && match against {
            Against::DefaultBranch => base.revision.tree == head.tree,
            Against::Target(_) => true,
            _ => false,
        }
}

fn why_no_base(against: &Against, found: Option<&Base>) -> String {
    match (against, found) {
        (Against::Passed(_), _) => "no earlier commit is known to have passed".to_owned(),
        (Against::Withheld(why), _) => (*why).to_owned(),
        (_, Some(base)) => format!("the head is on {}, so there is nothing to compare", base.name),
        (_, None) => "--all was given".to_owned(),
    }
}

/// Only a build system that observes its tests learns inputs.
fn stored_learned_inputs(context: &Context<'_>) -> BTreeSet<LearnedInput> {
    if context.observer().is_none() || !context.store().may_hold_records() {
        return BTreeSet::new();
    }
    match context.store().learned_inputs() {
        Lookup::Found(inputs) => inputs.into_iter().collect(),
        // The graphs then have what config and the sources show, as before anything was learned.
        Lookup::Unavailable => BTreeSet::new(),
    }
}

fn pattern_failure(error: PatternError) -> Failure {
    let fix = match &error {
        PatternError::NoMatch { nearest: Some(name), .. } => format!("did you mean `{name}`?"),
        _ => "`downwind affected --all` lists every target; `*` matches any part of a name"
            .to_owned(),
    };
    Failure::usage(error.to_string(), fix)
}
