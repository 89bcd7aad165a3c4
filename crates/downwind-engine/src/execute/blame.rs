//! Names the targets behind a failed job.

use std::collections::BTreeSet;

use downwind_core::decide::{MOST_RERUNS, Rerun, bisect};
use downwind_core::graph::Unit;
use downwind_schema::ids::{Suite, TargetId};
use downwind_schema::results::Status;

use super::jobs::deadline_of;
use crate::backend::{Job, JobReport, RunMode, Stop};
use crate::context::Context;
use crate::ports::Event;

/// Who is to blame, and how many reruns it took to find out.
#[derive(Default)]
pub(super) struct Blame {
    pub(super) targets: BTreeSet<TargetId>,
    pub(super) reruns: usize,
}

impl Blame {
    /// For a report whose own reruns have looked for the cause.
    pub(super) fn named_by(report: &JobReport, reruns: usize) -> Self {
        Self { targets: named_targets(report), reruns }
    }

    /// Takes the targets that the report names. If it names none, it reruns halves of the suspects.
    /// The results of those reruns are dropped here, so that none can count as a pass.
    pub(super) fn find(
        context: &Context<'_>,
        unit: &Unit,
        job: Job<'_>,
        report: &JobReport,
    ) -> Self {
        let suspects = in_build_order(&job, &unexplained_suites(&job, report));
        let mut blame = Self::named_by(report, 0);
        let rerun = |subset: &[TargetId]| {
            blame.reruns += 1;
            context.emit(Event::Bisecting { rerun: subset.len(), suspects: suspects.len() });
            let suites = job.suites.iter().filter(|suite| subset.contains(&suite.target));
            let rerun = Job {
                suites: &suites.cloned().collect::<Vec<_>>(),
                first: &BTreeSet::new(),
                mode: RunMode::Run,
                deadline: deadline_of(unit),
                on_failure: &|_| {},
                quiet_stdout: true,
                ..job
            };
            match context.workspace.run(&rerun) {
                Ok(report) if report.succeeded => Rerun::Passed,
                Ok(report) if !says_nothing(&report) => match named_targets(&report).pop_first() {
                    Some(target) => Rerun::Blames(target),
                    None => Rerun::Failed,
                },
                _ => Rerun::Stop,
            }
        };
        let culprit = bisect(&suspects, MOST_RERUNS, rerun);
        blame.targets.extend(culprit);
        blame
    }

    /// Fails the unfinished suites of those to blame, and gives the other suites whose greens must go.
    pub(super) fn apply(&self, job: &Job<'_>, report: &mut JobReport) -> BTreeSet<Suite> {
        let blocked = job.suites.iter().filter(|suite| report.blocked.contains(&suite.target));
        let mut revoked: BTreeSet<Suite> = blocked.cloned().collect();
        let (blamed, others): (Vec<&Suite>, Vec<&Suite>) = unexplained_suites(job, report)
            .into_iter()
            .partition(|suite| self.targets.contains(&suite.target));
        // With nobody to blame, no earlier green of any suspect can be left standing.
        if blamed.is_empty() {
            revoked.extend(others.into_iter().cloned());
        }
        for suite in blamed {
            let result =
                report.results.entry(suite.clone()).or_insert_with(|| Status::Failed.into());
            result.status = Status::Failed;
        }
        revoked
    }
}

/// The suspects of a failure that names no target: the suites that did not finish, or all if each
/// of them did. There are none if the job had no such failure.
pub(super) fn unexplained_suites<'j>(job: &Job<'j>, report: &JobReport) -> Vec<&'j Suite> {
    if report.succeeded || says_nothing(report) || !named_targets(report).is_empty() {
        return Vec::new();
    }
    let is_unfinished = |suite: &&Suite| {
        report.results.get(suite).is_none_or(|result| result.status == Status::NotRun)
    };
    let unfinished: Vec<&Suite> = job.suites.iter().filter(is_unfinished).collect();
    if unfinished.is_empty() { job.suites.iter().collect() } else { unfinished }
}

/// Whether the job ended for a reason that says nothing about any target.
fn says_nothing(report: &JobReport) -> bool {
    matches!(report.stop, Some(Stop::Interrupted | Stop::Refused))
}

fn named_targets(report: &JobReport) -> BTreeSet<TargetId> {
    let failed = report.results.iter().filter(|(_, result)| result.status == Status::Failed);
    failed.map(|(suite, _)| suite.target.clone()).chain(report.broken.iter().cloned()).collect()
}

/// The targets of some suites. Dependencies come before their dependents, which would fail with them.
fn in_build_order(job: &Job<'_>, suites: &[&Suite]) -> Vec<TargetId> {
    let targets: BTreeSet<&TargetId> = suites.iter().map(|suite| &suite.target).collect();
    let mut targets: Vec<TargetId> = targets.into_iter().cloned().collect();
    targets.sort_by_cached_key(|id| {
        job.snapshot.reachable(job.snapshot.target(id).map(|target| target.node)).len()
    });
    targets
}
