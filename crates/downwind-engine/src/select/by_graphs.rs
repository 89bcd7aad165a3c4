//! Selects by comparing the graphs of the head and the base.

use crate::config::own_learned_inputs;
use std::collections::BTreeSet;

use downwind_core::graph::Snapshot;
use downwind_core::repo::PatternError;
use downwind_core::select::{Baseline, matching};
use downwind_schema::abridge::abridged_list;
use downwind_schema::decisions::InputEvidence;
use downwind_schema::learned::LearnedInput;
use foldhash::HashMap;

use super::revisions::{Revisions, against, revisions};
use crate::backend::Modelling;
use crate::context::Context;
use crate::failure::Failure;
use crate::graphs::load_snapshots;
use crate::repository::{Base, Revision};
use crate::request::{Against, Usage};
use crate::selected::{ComparedBase, Evidence, Known, Selected};
use crate::storage::Lookup;

/// How many untracked inputs a note names.
const MOST_NAMED: usize = 5;

/// Two revisions, which can be compared by graphs of either kind.
pub(super) struct Comparison {
    against: Against,
    revisions: Revisions,
    learned_inputs: BTreeSet<LearnedInput>,
    pub(super) max_reasons: usize,
}

impl Comparison {
    pub(super) fn new(context: &Context<'_>, max_reasons: usize) -> Result<Self, Failure> {
        context.store().open_early();
        let against = against(context);
        let revisions = revisions(context, &against)?;
        Ok(Self { against, revisions, learned_inputs: stored_learned_inputs(context), max_reasons })
    }

    /// Of the working tree with nothing.
    pub(super) fn of_working_tree(context: &Context<'_>) -> Result<Self, Failure> {
        let revisions = Revisions { head: context.repository()?.head(None)?, base: Ok(None) };
        Ok(Self {
            against: Against::Nothing,
            revisions,
            learned_inputs: BTreeSet::new(),
            max_reasons: 1,
        })
    }

    /// The base, unless there is none or it is the head itself.
    pub(super) fn base(&self) -> Option<&Revision> {
        let found = self.revisions.base.as_ref().ok()?.as_ref()?;
        (!is_the_head(found, &self.revisions.head, &self.against)).then_some(&found.revision)
    }

    /// The selection, and the base's graph if the head's was compared with one.
    pub(super) fn select(
        &self,
        context: &Context<'_>,
        modelling: Modelling,
    ) -> Result<(Selected, Option<Snapshot>), Failure> {
        let Self { against, revisions: Revisions { head, base }, learned_inputs, max_reasons } =
            self;
        let found = base.as_ref().ok().and_then(Option::as_ref);
        let snapshots = load_snapshots(context, head, self.base(), learned_inputs, modelling)?;

        let lost = base.as_ref().err().or(snapshots.base.as_ref().err());
        let why_no_base = why_no_base(against, found);
        let baseline = match (lost, &snapshots.base) {
            (Some(failure), _) => Baseline::Lost(&failure.cause),
            (None, Ok(Some(snapshot))) => Baseline::Snapshot(snapshot),
            (None, _) => Baseline::Nothing(&why_no_base),
        };
        let is_compared = matches!(baseline, Baseline::Snapshot(_));

        let patterns: &[String] = if context.graph_source()?.applies_patterns() {
            &[]
        } else {
            &context.request.patterns
        };
        let scope = matching(&snapshots.head, patterns).map_err(pattern_failure)?;
        let mut targets = scope.targets.clone();
        targets.extend(scope.units.iter().map(|unit| &unit.target));
        targets.extend(scope.compile_checks.iter().map(|check| &check.trigger));
        targets.extend(&scope.tasks);
        let mut selection =
            downwind_core::select::select(&snapshots.head, baseline, &targets, *max_reasons);
        let mut units = selection.verdicts.split_off(scope.targets.len());
        let mut compile_checks = units.split_off(scope.units.len());
        let tasks = compile_checks.split_off(scope.compile_checks.len());

        let takes_base_as_passed = context.evidence() == InputEvidence::Scanned;
        let is_scan =
            modelling == Modelling::Complete && context.observer().is_some() && is_compared;
        let scanned = targets
            .iter()
            .filter(|_| takes_base_as_passed || is_scan)
            .map(|target| target.id.clone())
            .collect();

        let mut notes: Vec<String> = lost.iter().map(|failure| failure.fix.clone()).collect();
        if found.is_some_and(|base| base.deepened) {
            notes.push(
                "the clone was shallow, so history was fetched to find the merge base".to_owned(),
            );
        }
        notes.extend_from_slice(snapshots.head.notes());
        let untracked = snapshots.head.unversioned();
        let is_only_compared = takes_base_as_passed || context.request.usage == Usage::Listing;
        if is_compared && is_only_compared && !untracked.is_empty() {
            let list = abridged_list(untracked, MOST_NAMED);
            notes
                .push(format!("`unchanged` does not cover inputs that git does not track: {list}"));
        }

        let selected = Selected {
            evidence: Evidence::Graphs,
            base: found
                .map(|base| ComparedBase { name: base.name.clone(), commit: base.revision.commit }),
            head: head.clone(),
            snapshot: snapshots.head,
            covers_whole_commit: !takes_base_as_passed
                || matches!(against, Against::Passed(_))
                || !is_compared,
            selection,
            units,
            compile_checks,
            tasks,
            check_verdicts: HashMap::default(),
            scanned,
            left_out: BTreeSet::new(),
            learned_inputs: learned_inputs.clone(),
            notes,
            known: Known::default(),
        };
        Ok((selected, snapshots.base.ok().flatten().filter(|_| is_compared)))
    }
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
        Lookup::Found(inputs) => own_learned_inputs(context.config, inputs).collect(),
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
